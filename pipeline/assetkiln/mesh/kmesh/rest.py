"""Fills the tables of the rest pose, which a clip starts from. A still model needs none."""

import numpy as np

from assetkiln.mesh.document.hierarchy import quaternions_of
from assetkiln.mesh.document.transforms import AT_REST, rest_values, trs_matrices
from assetkiln.mesh.kmesh import format as fmt
from assetkiln.mesh.kmesh.tables import Tables, narrowing
from assetkiln.mesh.kmesh.tracks import weight_count
from assetkiln.mesh.scene import Array, Scene


@narrowing()
def add_rest_pose(tables: Tables, scene: Scene, placed: Array) -> None:
    """`placed` has the records of the nodes."""
    if not any(map(tables.count, ("clips", "skins", "targets"))):
        return
    nodes = scene.document.get("nodes", [])
    records = np.zeros(len(nodes), fmt.TABLES["rests"].dtype)
    for key in AT_REST:
        records[key] = rest_values(nodes, key)
    for index, node in enumerate(nodes):
        if count := weight_count(scene, node):
            given = node.get("weights") or scene.document["meshes"][node["mesh"]].get("weights", [])
            weights = np.array([*given, *[0] * count][:count], np.float32)
            first = tables.extend("rest_weights", weights)
            records[["first_weight", "weight_count"]][index] = first, count
    if matrices := [index for index, node in enumerate(nodes) if "matrix" in node]:
        _take_apart(placed["local"][matrices].astype(float), records, matrices)
    tables.extend("rests", records)
    tables.extend("order", np.argsort(placed["depth"], kind="stable").astype(np.uint32))


def _take_apart(matrices: Array, records: Array, rows: list[int]) -> None:
    """One that no translation, rotation and scale can make, as with shear, stays a matrix."""
    linear = matrices[:, :, :3]
    scales = np.sqrt((linear * linear).sum(axis=1))
    scales[np.linalg.det(linear) < 0, 0] *= -1
    rotations = quaternions_of(linear / np.where(scales, scales, 1)[:, None])
    parts = matrices[:, :, 3], rotations, scales
    for key, values in zip(AT_REST, parts, strict=True):
        records[key][rows] = values
    errors = np.abs(trs_matrices(*parts)[:, :3, :3] - linear).max(axis=1)
    records["flags"][rows] = fmt.KEEPS_MATRIX * (errors > 1e-5 * np.abs(scales)).any(axis=1)
