"""What needs collision shapes: each mesh as it stands at rest, and who is to get them."""

import numpy as np
from msgspec import Struct

from assetkiln.mesh.arrays.indices import used_vertices
from assetkiln.mesh.document.hierarchy import inverse_binds
from assetkiln.mesh.document.proxies import find_proxies
from assetkiln.mesh.document.transforms import local_matrices, world_matrices
from assetkiln.mesh.scene import Array, Floats, Indices, Primitive, Scene, skin_sets


class Body(Struct, eq=False):
    mesh: int
    nodes: list[int]  # that place it
    points: Floats  # in the mesh's units or, if it is skinned, in the world
    triangles: Indices
    is_skinned: bool
    given: str | None  # the kind of shape that an artist made it as


def find_bodies(scene: Scene) -> list[Body]:
    document, proxies = scene.document, find_proxies(scene)
    nodes = document.get("nodes", [])
    replaced = {node for proxy in proxies.values() for node in proxy.stands_for}
    placed = {node.get("mesh") for node in nodes}
    users: dict[tuple[int, int | None, str | None], list[int]] = {}
    for index, node in enumerate(nodes):
        if "mesh" in node and index not in replaced:
            given = proxies[index].kind if index in proxies else None
            users.setdefault((node["mesh"], node.get("skin"), given), []).append(index)
    users |= {(mesh, None, None): [] for mesh in range(len(scene.meshes)) if mesh not in placed}

    palettes, bodies = _palettes(scene), []
    for (mesh, skin, given), own in users.items():
        weights = (own and nodes[own[0]].get("weights")) or document["meshes"][mesh].get("weights")
        palette = None if skin is None else palettes[skin]
        points, triangles, count = [], [np.zeros((0, 3), np.uint32)], 0
        for primitive in scene.meshes[mesh]:
            rows, indices = used_vertices(primitive.indices)
            points.append(_at_rest(primitive, rows, weights or [], palette))
            if primitive.corners == 3:
                triangles.append(indices + np.uint32(count))
            count += len(rows)
        if points and (not given or len(triangles) > 1):
            whole = np.vstack(points), np.vstack(triangles)
            bodies.append(Body(mesh, own, *whole, skin is not None, given))
    return bodies


def _palettes(scene: Scene) -> list[Array]:
    """For each skin, its joints' (3, 4) matrices."""
    if not (skins := scene.document.get("skins")):
        return []
    worlds = world_matrices(scene.document, local_matrices(scene.document["nodes"]))
    return [
        (worlds[s["joints"]] @ inverse_binds(scene, s).transpose(0, 2, 1))[:, :3] for s in skins
    ]


def _at_rest(
    primitive: Primitive, rows: Array, weights: list[float], palette: Array | None
) -> Floats:
    points = primitive.attributes["POSITION"].take(rows).floats()
    for weight, target in zip(weights, primitive.targets, strict=False):
        if weight and "POSITION" in target:
            points = points + np.float32(weight) * target["POSITION"].take(rows).floats()
    if palette is None or not (sets := skin_sets(primitive)):
        return points
    posed, whole = np.zeros(points.shape), np.c_[points, np.ones(len(points))]
    for suffix in sets:
        joints = primitive.attributes["JOINTS" + suffix].take(rows).values.astype(np.intp)
        pulls = primitive.attributes["WEIGHTS" + suffix].take(rows).floats()
        for joint, pull in zip(joints.T, pulls.T, strict=True):
            matrices = palette.take(joint, axis=0, mode="clip")
            posed += pull[:, None] * np.einsum("vrc,vc->vr", matrices, whole)
    return posed.astype(np.float32)
