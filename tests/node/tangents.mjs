// Reference MikkTSpace. Reads [{positions, normals, uvs}] of unindexed triangles as JSON on
// standard input, and prints the tangents of each.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const { generateTangents } = createRequire(import.meta.url)("mikktspace");
const tangents = JSON.parse(readFileSync(0)).map(({ positions, normals, uvs }) => [
  ...generateTangents(...[positions, normals, uvs].map((values) => new Float32Array(values))),
]);
console.log(JSON.stringify(tangents));
