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

    this.leaves = 2 ** Math.ceil(Math.log2(Math.max(count / LEAF, 1)));
    this.corners = new Float32Array(count * 9);
    this.low = new Float32Array(6 * this.leaves).fill(Infinity);
    this.high = new Float32Array(6 * this.leaves).fill(-Infinity);
    const grow = (at, least, most) => {
      this.low[at] = Math.min(this.low[at], least);
      this.high[at] = Math.max(this.high[at], most);
    };
    keys.forEach((key, at) => {
      const [from, leaf] = [9 * (key % MOST_MEASURED), 3 * (this.leaves + ((at / LEAF) | 0))];
      for (let k = 0; k < 9; k++) {
        this.corners[9 * at + k] = loose[from + k];
        grow(leaf + (k % 3), loose[from + k], loose[from + k]);
      }
    });
    for (let at = 6 * this.leaves - 1; at >= 6; at--) {
      grow(3 * ((at / 6) | 0) + (at % 3), this.low[at], this.high[at]);
    }
  }

  distance(x, y, z) {
    const { low, high, leaves, corners } = this;
    const toBox = (node) => {
      const at = 3 * node;
      return (
        Math.max(low[at] - x, 0, x - high[at]) ** 2 +
        Math.max(low[at + 1] - y, 0, y - high[at + 1]) ** 2 +
        Math.max(low[at + 2] - z, 0, z - high[at + 2]) ** 2
      );
    };
    let best = Infinity;
    const visit = (node) => {
      if (node >= leaves) {
        const first = (node - leaves) * LEAF * 9;
        for (let at = first; at < Math.min(first + LEAF * 9, corners.length); at += 9) {
          best = Math.min(best, toTriangle(corners, at, x, y, z));
        }
        return;
      }
      const left = toBox(2 * node);
      const right = toBox(2 * node + 1);
      if (Math.min(left, right) < best) visit(2 * node + (right < left));
      if (Math.max(left, right) < best) visit(2 * node + (right >= left));
    };
    visit(1);
    return Math.sqrt(best);
  }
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
    const t = Math.min(
      Math.max((px * ex + py * ey + pz * ez) / (ex * ex + ey * ey + ez * ez) || 0, 0),
      1,
    );
    best = Math.min(best, (px - t * ex) ** 2 + (py - t * ey) ** 2 + (pz - t * ez) ** 2);
    isOver &&= nx * (ey * pz - ez * py) + ny * (ez * px - ex * pz) + nz * (ex * py - ey * px) > 0;
    height = nx * px + ny * py + nz * pz;
  }
  return isOver ? Math.min(best, height ** 2 / (nx * nx + ny * ny + nz * nz)) : best;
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
      found[at] = surface.distance(points[3 * at], points[3 * at + 1], points[3 * at + 2]);
      largest = Math.max(largest, found[at]);
    }
    attributes.DISTANCE = found;
  }
  return largest;
}
