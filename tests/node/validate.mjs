// Runs the Khronos validator on each file named, and prints {path: [{code, pointer, message}]}.
// Only errors are listed.
import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import validator from "gltf-validator";

const found = {};
for (const path of process.argv.slice(2)) {
  try {
    const report = await validator.validateBytes(new Uint8Array(await readFile(path)), {
      maxIssues: 0,
      externalResourceFunction: async (uri) =>
        new Uint8Array(await readFile(join(dirname(path), decodeURIComponent(uri)))),
    });
    found[path] = report.issues.messages.filter((issue) => issue.severity === 0);
  } catch (error) {
    found[path] = [{ code: "UNREADABLE", message: String(error) }];
  }
}
console.log(JSON.stringify(found));
