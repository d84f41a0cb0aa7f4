// Compares models as they are drawn, with glTF-Transform and none of assetkiln's code.
//
//   node compare.mjs SOURCE OUTPUT [SOURCE OUTPUT]...
//
// Prints {source: null, or the first difference}. At rest and in each animation, every node must
// draw the same triangles, lines and points in world space: same winding, material and UVs.
import { readFile } from "node:fs/promises";
import { Logger, NodeIO } from "@gltf-transform/core";
import { ALL_EXTENSIONS } from "@gltf-transform/extensions";
import draco from "draco3dgltf";
import { MeshoptDecoder } from "meshoptimizer";
import { drawn, poses } from "./pose.mjs";

const METRES = 0.001;
const UV = 0.25 / 4096 + 1e-6;
const CELL = 8 * METRES;

const io = new NodeIO()
  .setLogger(new Logger(Logger.Verbosity.SILENT))
  .setStrictResources(false)
  .registerExtensions(ALL_EXTENSIONS)
  .registerDependencies({
    "draco3d.decoder": await draco.createDecoderModule(),
    "meshopt.decoder": MeshoptDecoder,
  });

async function read(path) {
  const bytes = await readFile(path);
  const size = bytes.toString("latin1", 0, 4) === "glTF" ? bytes.readUInt32LE(12) : 0;
  if (size % 4 === 0) return (await io.read(path)).getRoot();
  // Some exporters do not pad a GLB's JSON, which glTF-Transform refuses.
  const padding = Buffer.alloc(4 - (size % 4), " ");
  bytes.writeUInt32LE(size + padding.length, 12);
  const padded = Buffer.concat([bytes.subarray(0, 20 + size), padding, bytes.subarray(20 + size)]);
  return (await io.readBinary(new Uint8Array(padded))).getRoot();
}

// A vertex is [x, y, z, u, v], and an element is a list of one, two or three.
const apart = (a, b) => Math.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2);
const close = (a, b) =>
  apart(a, b) <= METRES && !(Math.abs(a[3] - b[3]) > UV || Math.abs(a[4] - b[4]) > UV);
const centre = (element) =>
  [0, 1, 2].map((axis) => element.reduce((sum, v) => sum + v[axis], 0) / element.length);
const mayCollapse = (element) =>
  element.length === 3 && element.some((v, i) => apart(v, element[(i + 1) % 3]) <= 2 * METRES);
// A mesh with nothing left to draw holds one triangle that is a single vertex.
const isDrawn = (element) => element.length < 3 || element.some((v) => v !== element[0]);

function alike(a, b) {
  const turns = a.length === 3 ? [0, 1, 2] : [0];
  return turns.some((turn) => a.every((v, i) => close(v, b[(i + turn) % b.length])));
}

/** The first of `wanted` that is not among `elements`. */
function firstAbsent(wanted, elements) {
  const key = (x, y, z) => (x * 73856093) ^ (y * 19349663) ^ (z * 83492791);
  const cells = new Map();
  for (const element of elements) {
    const cell = key(...centre(element).map((x) => Math.floor(x / CELL)));
    if (!cells.has(cell)) cells.set(cell, []);
    cells.get(cell).push(element);
  }
  const around = (x) => [...new Set([x - METRES, x + METRES].map((end) => Math.floor(end / CELL)))];
  return wanted.find((element) => {
    const [xs, ys, zs] = centre(element).map(around);
    const holds = (x, y, z) => cells.get(key(x, y, z))?.some((other) => alike(element, other));
    return !xs.some((x) => ys.some((y) => zs.some((z) => holds(x, y, z))));
  });
}

function difference(source, output) {
  const count = source.listNodes().length;
  if (source.listAnimations().length !== output.listAnimations().length) return "animations differ";
  for (const pose of poses(source)) {
    const [before, after] = [source, output].map((root) => drawn(root, pose, count));
    for (const batch of new Set([...before.keys(), ...after.keys()])) {
      const [was, now] = [before.get(batch) ?? [], after.get(batch)?.filter(isDrawn) ?? []];
      const needed = was.filter((element) => !mayCollapse(element));
      const where = `${batch}, ${pose ? `clip ${pose.animation} at ${pose.time} s` : "at rest"}`;
      if (now.length < needed.length || now.length > was.length) {
        return `${where}: ${was.length} elements became ${now.length}`;
      }
      const lost = firstAbsent(needed, now);
      if (lost) return `${where}: lost one at ${centre(lost)}`;
      const extra = firstAbsent(now, was);
      if (extra) return `${where}: gained one at ${centre(extra)}`;
    }
  }
  return null;
}

const paths = process.argv.slice(2);
const found = {};
for (let at = 0; at < paths.length; at += 2) {
  try {
    const [source, output] = await Promise.all(paths.slice(at, at + 2).map(read));
    found[paths[at]] = difference(source, output);
  } catch (error) {
    found[paths[at]] = `unreadable: ${error.message}`;
  }
}
console.log(JSON.stringify(found));
