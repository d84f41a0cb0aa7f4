"""Seeded meshes, irregular as scans and sculpts are. A plain grid flatters an optimizer."""

from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Shape:
    positions: np.ndarray
    normals: np.ndarray
    uvs: np.ndarray
    triangles: np.ndarray

    def with_vertices(self, rows: np.ndarray, triangles: np.ndarray) -> "Shape":
        return Shape(self.positions[rows], self.normals[rows], self.uvs[rows], triangles)


def rock(triangles: int, seed: int, size: float = 10.0) -> Shape:
    """A lumpy ring, `size` metres across, with about that many triangles.

    It is made of rows with unequal numbers of unevenly spaced vertices, each zipped to the next,
    so valences run from 4 to 9 or so and no pattern repeats.
    """
    random = np.random.default_rng(seed)
    rows = max(2, round((triangles / 5) ** 0.5))
    counts = (triangles / 2 / (rows - 1) * random.uniform(0.85, 1.15, rows)).astype(int) + 2
    along = [(np.arange(n) + random.uniform(-0.45, 0.45, n) + 0.5) / n for n in counts]
    starts = np.cumsum([0, *counts])
    faces = [_zip(along[r], along[r + 1], starts[r], starts[r + 1]) for r in range(rows - 1)]

    u = np.concatenate(along)
    v = (np.arange(rows).repeat(counts) + random.uniform(0.3, 0.7, len(u))) / rows
    uvs = np.stack([u, v], axis=1).astype(np.float32)
    around, through = (2 * np.pi * uvs).T
    lumps = random.uniform(0, 6, 2).astype(np.float32)
    radius = 0.15 + 0.03 * np.sin(5 * around + lumps[0]) * np.sin(3 * through + lumps[1])
    outward = np.stack([np.cos(around), 0 * around, np.sin(around)], axis=1)
    normals = outward * np.cos(through)[:, None]
    normals[:, 1] = np.sin(through)
    positions = (0.32 * outward + radius[:, None] * normals) * np.float32(size)
    return Shape(positions, normals, uvs, np.concatenate(faces).astype(np.uint32))


def terrain(triangles: int, seed: int, size: float = 200.0) -> Shape:
    """Hills over a Delaunay triangulation of random points, which stay in their random order."""
    from scipy.spatial import Delaunay

    uvs = np.random.default_rng(seed).random((triangles // 2, 2), np.float32)
    u, v = 20 * uvs.T
    positions = np.stack([u, 0.3 * np.sin(u) * np.sin(v), -v], axis=1) * np.float32(size / 20)
    normals = np.stack([-0.3 * np.cos(u) * np.sin(v), 1 + 0 * u, 0.3 * np.sin(u) * np.cos(v)], 1)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    return Shape(positions, normals, uvs, Delaunay(uvs).simplices.astype(np.uint32))


def scans(folder: Path, triangles: int) -> Shape:
    """A folder's real models side by side, again and again, as one mesh of about that size."""
    import trimesh

    meshes = [
        trimesh.load_mesh(file, process=False) for file in sorted(folder.glob("*.[op][bl][jy]"))
    ]
    positions, normals, faces = [], [], []
    for number, mesh in enumerate(cycle(meshes)):
        if sum(map(len, faces)) >= triangles:
            break
        faces.append(mesh.faces + sum(map(len, positions)))
        place = (number % 6, number // 6 % 6, number // 36)
        positions.append((mesh.vertices - mesh.bounds[0]) / mesh.extents.max() + place)
        known = mesh.vertex_normals.any(axis=1, keepdims=True)
        normals.append(np.where(known, mesh.vertex_normals, (0, 1, 0)))
    points = np.concatenate(positions, dtype=np.float32)
    uvs = (points[:, :2] + points[:, 2:] / 3) / (2 * points.max())
    return Shape(
        points, np.concatenate(normals, dtype="f4"), uvs, np.concatenate(faces).astype("u4")
    )


def shuffled(shape: Shape, seed: int) -> Shape:
    """The same surface, with its vertices and triangles in no order."""
    random = np.random.default_rng(seed)
    rows = random.permutation(len(shape.positions))
    mixed = replace(shape, triangles=shape.triangles[random.permutation(len(shape.triangles))])
    return shape.with_vertices(rows, np.argsort(rows).astype(np.uint32)[mixed.triangles])


def soup(shape: Shape) -> Shape:
    """The same surface, with three vertices of its own for every triangle."""
    rows = shape.triangles.ravel()
    return shape.with_vertices(rows, np.arange(len(rows), dtype=np.uint32).reshape(-1, 3))


def _zip(lower: np.ndarray, upper: np.ndarray, first_lower: int, first_upper: int) -> np.ndarray:
    """The triangles between two rows: each one steps forward on whichever row is behind."""
    on_upper = np.argsort(np.concatenate([lower[1:], upper[1:]])) >= len(lower) - 1
    a = first_lower + np.cumsum(~on_upper) - ~on_upper
    b = first_upper + np.cumsum(on_upper) - on_upper
    return np.stack([a, b, np.where(on_upper, b + 1, a + 1)], axis=1)
