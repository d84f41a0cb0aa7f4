// Reads the KTX2 files named as arguments with ktx-parse, and prints what it finds in each.
import { readFileSync } from "node:fs";
import * as ktx from "ktx-parse";

const named = (prefix, value) =>
  Object.keys(ktx).find((name) => name.startsWith(prefix) && ktx[name] === value)?.slice(prefix.length);

const found = process.argv.slice(2).map((path) => {
  const file = ktx.read(readFileSync(path));
  const [descriptor] = file.dataFormatDescriptor;
  return {
    ...file,
    ...descriptor,
    vkFormat: named("VK_FORMAT_", file.vkFormat),
    transferFunction: named("KHR_DF_TRANSFER_", descriptor.transferFunction),
    levels: file.levels.map((level) => Buffer.from(level.levelData).toString("base64")),
  };
});
console.log(JSON.stringify(found));
