// Plays a glTF's clips in three.js. Reads [[file, [[clip, seconds, clip, seconds, share]...]]...],
// and prints for each moment every node's world matrix and morph weights. A share blends two clips.
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { MeshoptDecoder } from "meshoptimizer";
import { AnimationMixer, LoopOnce } from "three";
import { GLTFLoader } from "three/examples/jsm/loaders/GLTFLoader.js";

globalThis.self = globalThis;
globalThis.ProgressEvent = class {};
const fetchData = globalThis.fetch;
globalThis.fetch = async (request) =>
  request.url.startsWith("file:") ? new Response(readFileSync(new URL(request.url))) : fetchData(request);

async function load(file) {
  const loader = new GLTFLoader().setMeshoptDecoder(MeshoptDecoder);
  loader.register(() => ({ name: "no textures", loadTexture: async () => null }));
  const gltf = await loader.parseAsync(new Uint8Array(readFileSync(file)).buffer, `file://${dirname(file)}/`);
  return { clips: gltf.animations, nodes: await gltf.parser.getDependencies("node") };
}

function pose({ clips, nodes }, [first, firstTime, second, secondTime, share]) {
  const top = (node) => (node.parent ? top(node.parent) : node);
  const mixers = [...new Set(nodes.map(top))].map((root) => new AnimationMixer(root));
  for (const mixer of mixers) {
    for (const [clip, time, weight] of [[first, firstTime, 1 - share], [second, secondTime, share]]) {
      const action = mixer.clipAction(clips[clip].clone()).setLoop(LoopOnce).setEffectiveWeight(weight);
      action.play().paused = true;
      action.time = time;
    }
    mixer.update(0);
    mixer.getRoot().updateMatrixWorld(true);
  }
  const parts = (node) => [node, ...node.children.filter((child) => !nodes.includes(child))];
  const found = {
    world: nodes.map((node) => node.matrixWorld.toArray()),
    weights: nodes.flatMap((node) => parts(node).find((p) => p.morphTargetInfluences)?.morphTargetInfluences ?? []),
  };
  mixers.forEach((mixer) => mixer.stopAllAction());
  return found;
}

const results = [];
for (const [file, moments] of JSON.parse(readFileSync(0))) {
  const model = await load(file);
  results.push(moments.map((moment) => pose(model, moment)));
}
console.log(JSON.stringify(results));
