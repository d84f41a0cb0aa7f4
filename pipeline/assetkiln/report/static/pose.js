// A model as pages/mesh/export.py describes it, and where its vertices are at a moment of a clip.
// Matrices are 16 doubles by column, so that a model far from the origin keeps its precision.
"use strict";

const IDENTITY = [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1];
const REST = { translation: [0, 0, 0], rotation: [0, 0, 0, 1], scale: [1, 1, 1] };
const FULL_SCALE = { int8: 127, uint8: 255, int16: 32767, uint16: 65535 };

function multiply(a, b) {
  const out = new Float64Array(16);
  for (let at = 0; at < 16; at++) {
    const [row, column] = [at & 3, at & 12];
    for (let k = 0; k < 4; k++) out[at] += a[row + 4 * k] * b[column + k];
  }
  return out;
}

function compose({ translation, rotation, scale: [sx, sy, sz] }) {
  const length = Math.hypot(...rotation) || 1;
  const [x, y, z, w] = Array.from(rotation, (part) => part / length);
  return [
    (1 - 2 * (y * y + z * z)) * sx,
    2 * (x * y + z * w) * sx,
    2 * (x * z - y * w) * sx,
    0,
    2 * (x * y - z * w) * sy,
    (1 - 2 * (x * x + z * z)) * sy,
    2 * (y * z + x * w) * sy,
    0,
    2 * (x * z + y * w) * sz,
    2 * (y * z - x * w) * sz,
    (1 - 2 * (x * x + y * y)) * sz,
    0,
    ...translation,
    1,
  ];
}

const moveBy = (translation) => compose({ ...REST, translation });

function mirrors(m) {
  const cross = [m[5] * m[10] - m[6] * m[9], m[6] * m[8] - m[4] * m[10], m[4] * m[9] - m[5] * m[8]];
  return m[0] * cross[0] + m[1] * cross[1] + m[2] * cross[2] < 0;
}

// Moves three numbers of `from` into `to`. `w` is 1 for a point, and 0 for a direction.
function transform(m, from, at, w, to, place) {
  const [x, y, z] = [from[at], from[at + 1], from[at + 2]];
  for (let k = 0; k < 3; k++)
    to[place + k] = m[k] * x + m[k + 4] * y + m[k + 8] * z + m[k + 12] * w;
}

// A track's value at a time, by glTF's rules.
function sample({ times, values, path, interpolation }, time) {
  const cubic = interpolation === "CUBICSPLINE";
  const width = values.length / times.length / (cubic ? 3 : 1);
  const row = (at) => Array.from(values.subarray(at * width, (at + 1) * width));
  const value = (key) => row(cubic ? 3 * key + 1 : key);
  let [key, next] = [0, times.length];
  while (next - key > 1) {
    const half = (key + next) >> 1;
    if (times[half] <= time) key = half;
    else next = half;
  }
  if (next === times.length || time <= times[key] || interpolation === "STEP") return value(key);

  const span = times[next] - times[key];
  const [t, a, b] = [(time - times[key]) / span, value(key), value(next)];
  if (cubic) {
    const [out, into, u] = [row(3 * key + 2), row(3 * next), 1 - t];
    return a.map(
      (_, k) =>
        u * u * ((1 + 2 * t) * a[k] + t * span * out[k]) +
        t * t * ((3 - 2 * t) * b[k] - u * span * into[k]),
    );
  }
  let [wa, wb] = [1 - t, t];
  if (path === "rotation") {
    const dot = a.reduce((sum, part, k) => sum + part * b[k], 0);
    const angle = Math.acos(Math.min(Math.abs(dot), 1));
    if (angle > 1e-4) [wa, wb] = [wa, wb].map((share) => Math.sin(share * angle) / Math.sin(angle));
    if (dot < 0) wb = -wb;
  }
  return a.map((part, k) => wa * part + wb * b[k]);
}

class Model {
  constructor({ header, array }) {
    Object.assign(this, header);
    const arrays = header.arrays.map(([place, normalized]) => {
      const stored = array(place);
      const [type, , , columns] = place;
      const values = normalized
        ? new Float32Array(stored).map((code) => Math.max(code / FULL_SCALE[type], -1))
        : stored;
      return Object.assign(values, { columns });
    });
    const floats = (at) => {
      const { columns } = arrays[at];
      if (!(arrays[at] instanceof Float32Array)) arrays[at] = new Float32Array(arrays[at]);
      return Object.assign(arrays[at], { columns });
    };
    const resolve = (owner, names = Object.keys(owner)) => {
      for (const name of names) if (name in owner) owner[name] = floats(owner[name]);
    };
    for (const part of this.meshes.flatMap((mesh) => mesh.parts)) {
      part.indices = arrays[part.indices];
      for (const set of [part.attributes, ...part.targets]) resolve(set);
    }
    for (const node of this.nodes) resolve(node, ["instances"]);
    for (const skin of this.skins) resolve(skin, ["binds"]);
    for (const track of this.clips.flatMap((clip) => clip.tracks))
      resolve(track, ["times", "values"]);
  }

  // What to draw: each part's attributes, and its matrices into the world less `origin`.
  pose({ clip, time = 0, level = 0, origin = [0, 0, 0] } = {}) {
    const moved = this.nodes.map(() => ({}));
    for (const track of this.clips[clip]?.tracks ?? [])
      moved[track.node][track.path] = sample(track, time);
    const [worlds, root] = [[], moveBy(origin.map((part) => -part))];
    for (const [at, parent] of this.order) {
      const node = { ...REST, ...this.nodes[at], ...moved[at] };
      worlds[at] = multiply(worlds[parent] ?? root, node.matrix ?? compose(node));
    }
    const palettes = this.skins.map(({ joints, binds }) =>
      joints.map((joint, at) => multiply(worlds[joint], binds.subarray(16 * at, 16 * at + 16))),
    );

    const [draws, rigid] = [[], new Map()];
    for (const at of this.shown) {
      const node = { ...this.nodes[at], ...moved[at] };
      const { lods, weights } = this.meshes[node.mesh];
      const mesh = this.meshes[lods[Math.min(level, lods.length) - 1] ?? node.mesh];
      const places = Array.from({ length: node.instances?.length / 16 || 1 }, (_, copy) =>
        multiply(worlds[at], node.instances?.subarray(16 * copy, 16 * copy + 16) ?? IDENTITY),
      );
      for (const part of mesh.parts) {
        const palette = part.attributes.WEIGHTS_0 && palettes[node.skin];
        const attributes = skinned(morphed(part, node.weights ?? weights), palette);
        for (const place of palette ? [IDENTITY] : places) {
          const mirrored = mirrors(place);
          // Copies that nothing deforms are drawn together.
          const pair = rigid.get(attributes) ?? rigid.set(attributes, []).get(attributes);
          pair[+mirrored] ??= draws[draws.push({ part, attributes, mirrored, places: [] }) - 1];
          pair[+mirrored].places.push(place);
        }
      }
    }
    return draws;
  }
}

const copyOf = (values) =>
  Object.assign(values.slice(), { columns: values.columns, passing: true });

function morphed({ attributes, targets }, weights) {
  let result = attributes;
  targets.forEach((target, at) => {
    for (const [name, moves] of weights[at] ? Object.entries(target) : []) {
      if (!attributes[name]) continue;
      if (result[name] === attributes[name])
        result = { ...result, [name]: copyOf(attributes[name]) };
      const [values, from, to] = [result[name], moves.columns, result[name].columns];
      for (let row = 0; row < moves.length / from; row++) {
        for (let k = 0; k < from; k++) values[row * to + k] += weights[at] * moves[row * from + k];
      }
    }
  });
  return result;
}

function skinned(attributes, palette) {
  if (!palette) return attributes;
  const names = ["POSITION", "NORMAL", "TANGENT"].filter((name) => attributes[name]);
  const arrays = names.map((name) => copyOf(attributes[name]));
  const sets = Object.keys(attributes)
    .filter((name) => name.startsWith("WEIGHTS_"))
    .map((name) => [attributes[name.replace("WEIGHTS", "JOINTS")], attributes[name]]);
  const blend = new Float64Array(16);
  for (let vertex = 0; vertex < arrays[0].length / 3; vertex++) {
    blend.fill(0);
    for (const [joints, weights] of sets) {
      for (let at = vertex * weights.columns; at < (vertex + 1) * weights.columns; at++) {
        const matrix = weights[at] && palette[joints[at]];
        for (let k = 0; matrix && k < 15; k++) blend[k] += weights[at] * matrix[k];
      }
    }
    for (let k = 0; k < arrays.length; k++) {
      const at = vertex * arrays[k].columns;
      transform(blend, arrays[k], at, k ? 0 : 1, arrays[k], at);
    }
  }
  return { ...attributes, ...Object.fromEntries(names.map((name, k) => [name, arrays[k]])) };
}

// The middle of a box around some draws, and the distance from there to its corners.
function boundsOf(draws) {
  const grow = (box, points) => {
    for (let at = 0; at < points.length; at++) {
      box[at % 3] = Math.min(box[at % 3], points[at]);
      box[3 + (at % 3)] = Math.max(box[3 + (at % 3)], points[at]);
    }
    return box;
  };
  const empty = () => [Infinity, Infinity, Infinity, -Infinity, -Infinity, -Infinity];
  const [whole, corner] = [empty(), [0, 0, 0]];
  for (const {
    attributes: { POSITION },
    places,
  } of draws) {
    const box = (POSITION.box ??= grow(empty(), POSITION));
    for (const place of places) {
      for (let bits = 0; bits < 8; bits++) {
        transform(
          place,
          [0, 1, 2].map((k) => box[k + 3 * ((bits >> k) & 1)]),
          0,
          1,
          corner,
          0,
        );
        grow(whole, corner);
      }
    }
  }
  const radius = Math.hypot(...[0, 1, 2].map((k) => whole[k + 3] - whole[k])) / 2;
  const middle = [0, 1, 2].map((k) => (whole[k] + whole[k + 3]) / 2 || 0);
  return { middle, radius: radius > 0 && radius < Infinity ? radius : 1 };
}

// A few thousand of the vertices of some draws, in the world, and at least one of each copy.
function somePoints(draws) {
  const count = draws.reduce(
    (sum, { attributes, places }) => sum + (places.length * attributes.POSITION.length) / 3,
    0,
  );
  const points = [];
  for (const {
    attributes: { POSITION },
    places,
  } of draws) {
    const step = POSITION.length * places.length <= 300 ? 1 : Math.ceil(count / 20000);
    for (const place of places) {
      for (let at = 0; at < POSITION.length; at += 3 * step)
        transform(place, POSITION, at, 1, (points[points.length] = []), 0);
    }
  }
  return points;
}
