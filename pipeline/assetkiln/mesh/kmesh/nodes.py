"""Fills the tables that place meshes: nodes, instances, skins and scenes.

Everything keeps the number that it has in the source and the GLB. Matrices are the three rows of an
affine transform.
"""

import numpy as np

from assetkiln.mesh.document.hierarchy import instances, inverse_binds, parents_first
from assetkiln.mesh.document.transforms import AT_REST, local_matrices, world_matrices
from assetkiln.mesh.kmesh import format as fmt
from assetkiln.mesh.kmesh.tables import Tables, narrowing
from assetkiln.mesh.scene import Array, Json, Scene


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
    records["local"], records["world"] = local[:, :3], world_matrices(scene.document, local)[:, :3]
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
