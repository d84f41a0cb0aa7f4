// Rewrites the GLB IN as OUT with no EXT_meshopt_compression, through npm's meshopt decoder.
import { NodeIO } from "@gltf-transform/core";
import { ALL_EXTENSIONS, EXTMeshoptCompression } from "@gltf-transform/extensions";
import { MeshoptDecoder } from "meshoptimizer";

await MeshoptDecoder.ready;
const io = new NodeIO()
  .registerExtensions(ALL_EXTENSIONS)
  .registerDependencies({ "meshopt.decoder": MeshoptDecoder });
const [source, target] = process.argv.slice(2);
const document = await io.read(source);
document.createExtension(EXTMeshoptCompression).dispose();
await io.write(target, document);
