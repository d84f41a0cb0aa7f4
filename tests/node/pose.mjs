// What a glTF-Transform document draws, in world space: animated, morphed, skinned and instanced.
// Matrices are column-major. Channels that use KHR_animation_pointer are not played.
import { MathUtils } from "@gltf-transform/core";

const MOMENTS = [0.37, 0.81]; // of an animation's length
const MAX_ANIMATIONS = 3;
const MAX_INSTANCES = 16; // of one node; more are sampled evenly
const IDENTITY = [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1];

const range = (count) => Array.from({ length: count }, (_, index) => index);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const along = (m, r, x, y, z, w) => m[r] * x + m[4 + r] * y + m[8 + r] * z + m[12 + r] * w;
const apply = (m, [x, y, z]) => [0, 1, 2].map((r) => along(m, r, x, y, z, 1));
const product = (a, b) =>
  IDENTITY.map((_, i) => along(a, i & 3, b[i & 12], b[(i & 12) + 1], b[(i & 12) + 2], b[i | 3]));
const row = (accessor, index) => accessor?.getElement(index, []);

/** null for the rest pose, and then {animation, time} for some moments of each animation. */
export function poses(root) {
  const animations = root.listAnimations().slice(0, MAX_ANIMATIONS);
  const moments = animations.flatMap((clip, animation) => {
    const length = Math.max(...clip.listSamplers().map((s) => s.getInput().getMax([])[0]));
    return MOMENTS.map((share) => ({ animation, time: share * length }));
  });
  return [null, ...moments];
}

/** Elements by node, material and kind. A node past the source's `count` draws for its parent. */
export function drawn(root, pose, count) {
  const nodes = root.listNodes();
  const animated = playing(root, pose);
  const worlds = new Map([[null, IDENTITY]]);
  const world = (node) => {
    if (!worlds.has(node)) {
      const { translation, rotation, scale } = animated.get(node) ?? {};
      const parts = [translation ?? node.getTranslation(), rotation ?? node.getRotation()];
      const local = MathUtils.compose(...parts, scale ?? node.getScale(), []);
      worlds.set(node, product(world(node.getParentNode()), local));
    }
    return worlds.get(node);
  };

  const batches = new Map();
  nodes.forEach((node, index) => {
    const owner = index < count ? index : nodes.indexOf(node.getParentNode());
    if (owner < 0) return; // a LOD, which stands outside the scene
    const skin = node.getSkin();
    const palette = skin?.listJoints().map((joint, at) => {
      return product(world(joint), row(skin.getInverseBindMatrices(), at) ?? IDENTITY);
    });
    const copies = instances(node);
    const stride = Math.ceil(copies.length / MAX_INSTANCES);
    const own = node.getWeights().length ? node.getWeights() : node.getMesh()?.getWeights();
    for (const primitive of node.getMesh()?.listPrimitives() ?? []) {
      const lists = elements(primitive);
      const material = root.listMaterials().indexOf(primitive.getMaterial());
      const kind = ["points", "lines", "triangles"][lists[0]?.length - 1];
      const key = `node ${owner} x${copies.length}, material ${material}, ${kind}`;
      if (!batches.has(key)) batches.set(key, []);
      for (const instance of copies.filter((_, at) => at % stride === 0)) {
        const matrix = product(world(node), instance);
        const placed = vertices(primitive, animated.get(node)?.weights ?? own, palette, matrix);
        for (const list of lists) batches.get(key).push(list.map((vertex) => placed[vertex]));
      }
    }
  });
  return batches;
}

function playing(root, pose) {
  const animated = new Map();
  for (const channel of pose ? root.listAnimations()[pose.animation].listChannels() : []) {
    const [node, path] = [channel.getTargetNode(), channel.getTargetPath()];
    if (!node) continue;
    const value = sample(channel.getSampler(), pose.time, path === "rotation");
    animated.set(node, { ...animated.get(node), [path]: value });
  }
  return animated;
}

/** Straight between the two nearest keys, whatever the sampler's own curve. */
function sample(sampler, time, isRotation) {
  const [times, output] = [sampler.getInput().getArray(), sampler.getOutput()];
  const parts = sampler.getInterpolation() === "CUBICSPLINE" ? 3 : 1;
  const rows = output.getCount() / times.length / parts;
  const key = (k) => range(rows).flatMap((r) => row(output, (k * parts + (parts >> 1)) * rows + r));
  const next = times.findIndex((each) => each > time);
  const last = times.length - 1;
  const [from, to] = next < 0 ? [last, last] : [Math.max(next - 1, 0), next];
  const share = from === to ? 0 : (time - times[from]) / (times[to] - times[from]);
  const [a, b] = [key(from), key(to)];
  const sign = isRotation && sum(a.map((x, i) => x * b[i])) < 0 ? -1 : 1;
  const value = a.map((x, i) => x + share * (sign * b[i] - x));
  return isRotation ? value.map((x) => x / Math.hypot(...value)) : value;
}

function instances(node) {
  const batch = node.getExtension("EXT_mesh_gpu_instancing");
  if (!batch) return [IDENTITY];
  const defaults = { TRANSLATION: [0, 0, 0], ROTATION: [0, 0, 0, 1], SCALE: [1, 1, 1] };
  return range(batch.listAttributes()[0].getCount()).map((at) => {
    const parts = Object.entries(defaults).map(([key, v]) => row(batch.getAttribute(key), at) ?? v);
    return MathUtils.compose(...parts, []);
  });
}

function elements(primitive) {
  const count = primitive.getAttribute("POSITION")?.getCount() ?? 0;
  const order = primitive.getIndices()?.getArray() ?? range(count);
  const n = order.length;
  const [size, corners] = [
    [n, (i) => [i]],
    [n >> 1, (i) => [2 * i, 2 * i + 1]],
    [n, (i) => [i, (i + 1) % n]],
    [n - 1, (i) => [i, i + 1]],
    [Math.floor(n / 3), (i) => [3 * i, 3 * i + 1, 3 * i + 2]],
    [n - 2, (i) => [i, i + 1 + (i % 2), i + 2 - (i % 2)]],
    [n - 2, (i) => [i + 1, i + 2, 0]],
  ][primitive.getMode()];
  return range(count && size).map((i) => corners(i).map((corner) => order[corner]));
}

function vertices(primitive, morphWeights, palette, matrix) {
  const [positions, uvs] = ["POSITION", "TEXCOORD_0"].map((name) => primitive.getAttribute(name));
  const moves = primitive.listTargets().map((target) => target.getAttribute("POSITION"));
  const sets = primitive.listSemantics().filter((name) => name.startsWith("JOINTS_"));
  const [joints, weights] = ["JOINTS_", "WEIGHTS_"].map((kind) =>
    sets.map((name) => primitive.getAttribute(name.replace("JOINTS_", kind))),
  );
  const add = (point, move, weight) => point.map((x, axis) => x + weight * move[axis]);

  return range(positions?.getCount() ?? 0).map((at) => {
    let point = row(positions, at);
    moves.forEach((move, target) => {
      if (move && morphWeights[target]) point = add(point, row(move, at), morphWeights[target]);
    });
    let placed = apply(matrix, point);
    if (palette && sets.length) {
      const [bones, shares] = [joints, weights].map((all) => all.flatMap((set) => row(set, at)));
      placed = [0, 0, 0];
      shares.forEach((share, slot) => {
        if (share) placed = add(placed, apply(palette[bones[slot]], point), share / sum(shares));
      });
    }
    return [...placed, ...(row(uvs, at) ?? [0, 0])];
  });
}
