// How far each vertex of one posed model is from the surface of another.
"use strict";

const MOST_MEASURED = 2 ** 22; // triangles; their numbers share a double with a 30-bit Morton code
const LEAF = 4; // triangles

// Every copy of every draw, in the world.
function flatten(draws) {
  const count = draws.reduce(
    (sum, { part, places }) => sum + (places.length * part.indices.length) / part.corners,
    0,
  );
  if (count > MOST_MEASURED) throw new Error("This scene has too many triangles to measure here.");
  return draws.flatMap(({ part, attributes: { POSITION }, places }) =>
    places.map((place) => {
      const points = Object.assign(new Float32Array(POSITION.length), {
        columns: 3,
        passing: true,
      });
      for (let at = 0; at < points.length; at += 3) transform(place, POSITION, at, 1, points, at);
      return {
        part,
        attributes: { POSITION: points },
        mirrored: mirrors(place),
        places: [IDENTITY],
      };
    }),
  );
}

// Triangles in Morton order, under a binary tree of boxes. A line or a point is a thin triangle.
class Surface {
  constructor(flat) {
    const count = flat.reduce((sum, { part }) => sum + part.indices.length / part.corners, 0);
    const loose = new Float32Array(count * 9);
    let to = 0;
    for (const {
      part: { indices, corners },
      attributes: { POSITION },
    } of flat) {
      for (let first = 0; first < indices.length; first += corners) {
        for (let k = 0; k < 9; k++) {
          loose[to++] = POSITION[3 * indices[first + Math.min((k / 3) | 0, corners - 1)] + (k % 3)];
        }
      }
    }
    const { middle, radius } = boundsOf(flat);
    const keys = new Float64Array(count)
      .map((_, at) => {
        let code = 0;
        for (let axis = 0; axis < 3; axis++) {
          const cell = ((loose[9 * at + axis] - middle[axis]) / radius) * 511 + 512;
          for (let bit = 0; bit < 10; bit++) code |= ((cell >> bit) & 1) << (3 * bit + axis);
        }
        return code * MOST_MEASURED + at;
      })
      .sort();

    this.corners = new Float32Array(count * 9);
    this.codes = new Int32Array(count);
    keys.forEach((key, at) => {
      this.codes[at] = key / MOST_MEASURED;
      const from = 9 * (key % MOST_MEASURED);
      for (let k = 0; k < 9; k++) this.corners[9 * at + k] = loose[from + k];
    });
    // Each node has a box of six numbers, and two links: its children, or its triangles negated.
    this.boxes = new Float32Array(12 * count + 6);
    this.links = new Int32Array(4 * count + 2);
    this.nodes = 0;
    this.build(0, count);
  }

  // Splits where the first bit of the codes changes, which is a plane in space.
  build(first, end) {
    const { boxes, codes, corners, links } = this;
    const node = this.nodes++;
    boxes.fill(Infinity, 6 * node, 6 * node + 3).fill(-Infinity, 6 * node + 3, 6 * node + 6);
    if (end - first <= LEAF) {
      for (let at = 9 * first; at < 9 * end; at++) this.grow(node, at % 3, corners[at]);
      [links[2 * node], links[2 * node + 1]] = [-first, -end];
      return node;
    }
    const shift = 31 - Math.clz32(codes[first] ^ codes[end - 1]);
    let [low, split] = [first, shift < 0 ? (first + end) >> 1 : end - 1];
    while (shift >= 0 && split - low > 1) {
      const half = (low + split) >> 1;
      if ((codes[half] >> shift) & 1) split = half;
      else low = half;
    }
    for (let side = 0; side < 2; side++) {
      const child = (links[2 * node + side] = side
        ? this.build(split, end)
        : this.build(first, split));
      for (let k = 0; k < 6; k++) this.grow(node, k % 3, boxes[6 * child + k]);
    }
    return node;
  }

  grow(node, axis, value) {
    const at = 6 * node + axis;
    if (value < this.boxes[at]) this.boxes[at] = value;
    if (value > this.boxes[at + 3]) this.boxes[at + 3] = value;
  }

  toBox(node, x, y, z) {
    const { boxes } = this;
    const dx = Math.max(boxes[6 * node] - x, 0, x - boxes[6 * node + 3]);
    const dy = Math.max(boxes[6 * node + 1] - y, 0, y - boxes[6 * node + 4]);
    const dz = Math.max(boxes[6 * node + 2] - z, 0, z - boxes[6 * node + 5]);
    return squared(dx, dy, dz);
  }

  // The squared distance to the nearest triangle under a node, or `best` if that is nearer.
  nearest(x, y, z, node = 0, best = Infinity) {
    const left = this.links[2 * node];
    const right = this.links[2 * node + 1];
    if (right <= 0) {
      for (let at = -left; at < -right && best; at++) {
        best = Math.min(best, toTriangle(this.corners, 9 * at, x, y, z));
      }
      return best;
    }
    const toLeft = this.toBox(left, x, y, z);
    const toRight = this.toBox(right, x, y, z);
    if (Math.min(toLeft, toRight) < best)
      best = this.nearest(x, y, z, toLeft <= toRight ? left : right, best);
    if (Math.max(toLeft, toRight) < best)
      best = this.nearest(x, y, z, toLeft <= toRight ? right : left, best);
    return best;
  }
}

function squared(x, y, z) {
  return x * x + y * y + z * z;
}

// The squared distance: to the plane if the point is over the triangle, or else to an edge.
function toTriangle(c, at, x, y, z) {
  const ux = c[at + 3] - c[at],
    uy = c[at + 4] - c[at + 1],
    uz = c[at + 5] - c[at + 2];
  const vx = c[at + 6] - c[at],
    vy = c[at + 7] - c[at + 1],
    vz = c[at + 8] - c[at + 2];
  const nx = uy * vz - uz * vy,
    ny = uz * vx - ux * vz,
    nz = ux * vy - uy * vx;
  let best = Infinity,
    isOver = true,
    height = 0;
  for (let edge = 0; edge < 3; edge++) {
    const a = at + 3 * edge,
      b = at + 3 * ((edge + 1) % 3);
    const ex = c[b] - c[a],
      ey = c[b + 1] - c[a + 1],
      ez = c[b + 2] - c[a + 2];
    const px = x - c[a],
      py = y - c[a + 1],
      pz = z - c[a + 2];
    const t = Math.min(Math.max((px * ex + py * ey + pz * ez) / squared(ex, ey, ez) || 0, 0), 1);
    best = Math.min(best, squared(px - t * ex, py - t * ey, pz - t * ez));
    isOver &&= nx * (ey * pz - ez * py) + ny * (ez * px - ex * pz) + nz * (ex * py - ey * px) > 0;
    height = nx * px + ny * py + nz * pz;
  }
  return isOver ? Math.min(best, (height * height) / squared(nx, ny, nz)) : best;
}

// Gives each flat draw a DISTANCE from `other` for the vertices that it uses. Returns the largest.
function measureDistances(flat, other) {
  const surface = new Surface(other);
  let largest = 0;
  for (const { part, attributes } of flat) {
    const points = attributes.POSITION;
    const found = Object.assign(new Float32Array(points.length / 3).fill(-1), {
      columns: 1,
      passing: true,
    });
    for (const at of part.indices) {
      if (found[at] >= 0) continue;
      found[at] = Math.sqrt(
        surface.nearest(points[3 * at], points[3 * at + 1], points[3 * at + 2]),
      );
      largest = Math.max(largest, found[at]);
    }
    attributes.DISTANCE = found;
  }
  return largest;
}
