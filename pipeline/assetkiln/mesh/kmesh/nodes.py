"""Fills the tables that place meshes: nodes, instances, skins and scenes.

Everything keeps the number that it has in the source and the GLB. Matrices are the three rows of an
affine transform.
"""

import numpy as np

from assetkiln.mesh.document.hierarchy import instances, inverse_binds, parents_first
from assetkiln.mesh.kmesh import format as fmt
from assetkiln.mesh.kmesh.tables import Tables, narrowing
from assetkiln.mesh.scene import Array, Json, Scene

AT_REST = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}


@narrowing()
def add_nodes(tables: Tables, scene: Scene) -> Array:
    """Returns the nodes' records."""
    document, records = scene.document, np.zeros(0, fmt.TABLES["nodes"].dtype)
    if nodes := document.get("nodes"):
        records = _node_records(tables, scene, nodes)
        tables.extend("nodes", records)
    for skin in document.get("skins", ()):
        joints = np.empty(len(skin["joints"]), fmt.TABLES["joints"].dtype)
        joints["node"] = skin["joints"]
        joints["inverse_bind"] = inverse_binds(scene, skin).transpose(0, 2, 1)[:, :3]
        name, first = tables.string(skin.get("name")), tables.extend("joints", joints)
        tables.add("skins", name=name, first_joint=first, joint_count=len(joints))
    for index, each in enumerate(document.get("scenes", ())):
        roots = np.array(each.get("nodes", ()), np.uint32)
        tables.add(
            "scenes",
            name=tables.string(each.get("name")),
            flags=fmt.DEFAULT_SCENE if index == document.get("scene", 0) else 0,
            first_root=tables.extend("roots", roots),
            root_count=len(roots),
        )
    return records


def trs_matrices(translations: Array, rotations: Array, scales: Array) -> Array:
    """(count, 4, 4), by rows."""
    rotations = rotations / np.linalg.norm(rotations, axis=1, keepdims=True).clip(1e-30)
    axes, w = rotations[:, None, :3], rotations[:, None, 3:]
    turned = np.eye(3) + 2 * np.cross(axes, np.cross(axes, np.eye(3)) + w * np.eye(3))
    matrices = np.zeros((len(rotations), 4, 4))
    matrices[:, :3, :3] = (turned * scales[:, :, None]).transpose(0, 2, 1)
    matrices[:, :3, 3], matrices[:, 3, 3] = translations, 1
    return matrices


def local_matrices(nodes: list[Json]) -> Array:
    matrices = trs_matrices(
        *(np.array([node.get(key, rest) for node in nodes], float) for key, rest in AT_REST.items())
    )
    for index, node in enumerate(nodes):
        if "matrix" in node:
            matrices[index].T.flat = node["matrix"]
    return matrices


def _world_matrices(local: Array, records: Array) -> Array:
    """One generation at a time."""
    world, order = local.copy(), np.argsort(records["depth"], kind="stable")
    for rows in np.split(order, np.bincount(records["depth"]).cumsum()[:-1])[1:]:
        world[rows] = world[records["parent"][rows]] @ local[rows]
    return world


def _node_records(tables: Tables, scene: Scene, nodes: list[Json]) -> Array:
    local = local_matrices(nodes)
    parents, depths = [fmt.NONE] * len(nodes), [0] * len(nodes)
    for index, parent in parents_first(scene.document):
        if parent is not None:
            parents[index], depths[index] = parent, depths[parent] + 1

    records = np.zeros(len(nodes), fmt.TABLES["nodes"].dtype)
    records["name"] = [tables.string(node.get("name")) for node in nodes]
    records["extras"] = [tables.extras(node) for node in nodes]
    records["parent"], records["depth"] = parents, depths
    records["local"], records["world"] = local[:, :3], _world_matrices(local, records)[:, :3]
    for key in ("mesh", "skin"):
        records[key] = [node.get(key, fmt.NONE) for node in nodes]
    for index, node in enumerate(nodes):
        if weights := node.get("weights"):
            first = tables.extend("weights", np.array(weights, np.float32))
            records[["first_weight", "weight_count"]][index] = first, len(weights)
        if "extensions" in node and (arrays := instances(scene, node)):
            copies = np.empty(len(next(iter(arrays.values()))), fmt.TABLES["instances"].dtype)
            for key, rest in AT_REST.items():
                copies[key] = arrays.get(key.upper(), rest)
            first = tables.extend("instances", copies)
            records[["first_instance", "instance_count"]][index] = first, len(copies)
    return records
