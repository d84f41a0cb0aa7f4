"""Nodes' transforms as float64 matrices, (count, 4, 4), that act on column vectors."""

import numpy as np

from assetkiln.mesh.document.hierarchy import instances, parents_first
from assetkiln.mesh.scene import Array, Json, Scene

AT_REST = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}


def turned(rotations: Array, vectors: Array) -> Array:
    """By quaternions that broadcast against them, and that are taken to be of unit length."""
    axes, w = rotations[..., :3], rotations[..., 3:]
    moved: Array = vectors + 2 * np.cross(axes, np.cross(axes, vectors) + w * vectors)
    return moved


def trs_matrices(translations: Array, rotations: Array, scales: Array) -> Array:
    rotations = rotations / np.linalg.norm(rotations, axis=1, keepdims=True).clip(1e-30)
    axes = turned(rotations[:, None], np.eye(3))
    matrices = np.zeros((len(rotations), 4, 4))
    matrices[:, :3, :3] = (axes * scales[:, :, None]).transpose(0, 2, 1)
    matrices[:, :3, 3], matrices[:, 3, 3] = translations, 1
    return matrices


def rest_values(nodes: list[Json], path: str) -> Array:
    """Each node's translation, rotation or scale."""
    default = AT_REST[path]
    return np.array([node.get(path, default) for node in nodes], float).reshape(-1, len(default))


def local_matrices(nodes: list[Json]) -> Array:
    matrices = trs_matrices(*(rest_values(nodes, path) for path in AT_REST))
    for index, node in enumerate(nodes):
        if "matrix" in node:
            matrices[index].T.flat = node["matrix"]
    return matrices


def world_matrices(document: Json, local: Array) -> Array:
    """One generation at a time."""
    parents, depths = np.zeros(len(local), np.intp), [0] * len(local)
    for index, parent in parents_first(document):
        if parent is not None:
            parents[index], depths[index] = parent, depths[parent] + 1
    world, order = local.copy(), np.argsort(depths, kind="stable")
    for rows in np.split(order, np.bincount(np.array(depths, np.intp)).cumsum()[:-1])[1:]:
        world[rows] = product(world[parents[rows]], local[rows])
    return world


def instance_matrices(scene: Scene, node: Json) -> Array:
    """Where a node draws its mesh, in its own space: once, unless it has GPU instances."""
    arrays = instances(scene, node)
    if not arrays:
        return np.eye(4)[None]
    count = len(next(iter(arrays.values())))
    parts = (arrays.get(path.upper(), np.tile(v, (count, 1))) for path, v in AT_REST.items())
    return trs_matrices(*(part.astype(float) for part in parts))


def product(left: Array, right: Array) -> Array:
    """`left @ right`, but without BLAS, whose last digits depend on the processor."""
    total: Array = left[..., :, :1] * right[..., :1, :]
    for inner in range(1, left.shape[-1]):
        total += left[..., :, inner : inner + 1] * right[..., inner : inner + 1, :]
    return total


def transformed(matrices: Array, points: Array) -> Array:
    """(..., 3) points under matrices that broadcast against them."""
    moved: Array = product(matrices[..., :3, :3], points[..., None])[..., 0] + matrices[..., :3, 3]
    return moved


def placed_boxes(matrices: Array, boxes: Array) -> Array:
    """The bounds of each box under its matrix. Boxes are (count, 2, 3): low and high corners."""
    centres = transformed(matrices, boxes.sum(axis=1) / 2)
    halves = (np.abs(matrices[:, :3, :3]) * np.diff(boxes, axis=1) / 2).sum(axis=2)
    return np.stack([centres - halves, centres + halves], axis=1)
