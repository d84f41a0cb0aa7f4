"""Proves that collision shapes are closed, convex and in place, and contain their mesh."""

import numpy as np
from scipy.spatial import ConvexHull

from assetkiln.mesh.arrays.blocks import map_blocks
from assetkiln.mesh.collision.bodies import Body, find_bodies
from assetkiln.mesh.document.hierarchy import instances
from assetkiln.mesh.scene import Array, Json, Primitive, Scene, mesh_label
from assetkiln.mesh.settings import MeshSettings
from assetkiln.mesh.verify.cracks import open_edges, surfaces
from assetkiln.mesh.verify.documents import Mismatch
from assetkiln.mesh.verify.poses import instance_matrices, world_matrices

_FLOAT32 = 2.0**-21  # a few roundings
# Where a triangle is tried besides its corners, since it may cross a gap between two hulls.
_SHARES = np.array([(1, 1, 0), (0, 1, 1), (1, 0, 1)]) / 2


def check_collision(source: Scene, output: Scene, settings: MeshSettings) -> None:
    bodies = find_bodies(source)
    if len(bodies) != len(output.meshes):
        raise Mismatch(f"it has collision shapes for {len(output.meshes)} of {len(bodies)} meshes")
    _check_places(source, output, bodies)
    for body, shapes in zip(bodies, output.meshes, strict=True):
        if fault := (_unlike if body.given else _fault)(body, shapes, settings):
            raise Mismatch(f"the collision of {mesh_label(source, body.mesh)} {fault}")


def _check_places(source: Scene, output: Scene, bodies: list[Body]) -> None:
    was, now = (scene.document.get("nodes", []) for scene in (source, output))
    before, after = (world_matrices(Scene({"nodes": nodes}))[0] for nodes in (was, now))
    placed = {
        node.get("extras", {}).get("node", index): (index, node)
        for index, node in enumerate(now)
        if "mesh" in node
    }
    wanted = {node: mesh for mesh, body in enumerate(bodies) for node in body.nodes}
    if wanted != {number: node["mesh"] for number, (_, node) in placed.items()}:
        raise Mismatch("its collision shapes are on the wrong nodes")
    for number, (index, node) in placed.items():
        is_skinned = bodies[node["mesh"]].is_skinned
        expected = np.eye(4) if is_skinned else _copies(source, was[number], before[number])
        found = _copies(output, node, after[index])
        if expected.shape != found.shape or not np.allclose(expected, found, 1e-6, 1e-9):
            raise Mismatch(f"the collision shapes of node {number} are in the wrong place")


def _copies(scene: Scene, node: Json, world: Array) -> Array:
    is_instanced = any(name[0] != "_" for name in instances(scene, node))
    return world @ instance_matrices(scene, node) if is_instanced else world


def _unlike(body: Body, shapes: list[Primitive], _: MeshSettings) -> str | None:
    def faces(corners: Array) -> set[bytes]:
        """Those with area, each from every corner, so that only the winding matters."""
        corners = corners[(corners != corners[:, [1, 2, 0]]).any(axis=2).all(axis=1)] + 0
        return {face.tobytes() for turn in range(3) for face in np.roll(corners, turn, axis=1)}

    found = np.vstack([shape.attributes["POSITION"].floats()[shape.indices] for shape in shapes])
    is_same = faces(found) == faces(body.points[body.triangles])
    return None if is_same else "is not as the artist made it"


def _fault(body: Body, shapes: list[Primitive], settings: MeshSettings) -> str | None:
    cap = 8 if settings.collision == "box" else settings.collision_vertices
    most = settings.collision_hulls if settings.collision == "hulls" else 1
    if len(shapes) > most or any(shape.vertex_count > cap for shape in shapes):
        return "has too many shapes or vertices"
    middle, planes = body.points.mean(axis=0, dtype=float), []
    for shape in shapes:
        vertices = shape.attributes["POSITION"].floats() - middle
        hull = ConvexHull(vertices, qhull_options="Q12")
        a, b, c = (vertices - vertices.mean(axis=0))[shape.indices.T]
        volume = np.einsum("ij,ij->", a, np.cross(b, c)) / 6
        if open_edges([surfaces([shape])]) or not np.isclose(volume, hull.volume, 1e-4, 0):
            return "has a shape that is not closed, convex and facing out"
        planes.append(hull.equations)

    places = body.points - middle
    if len(shapes) > 1:
        corners = places[body.triangles]
        places = np.vstack([places, corners.mean(axis=1), *(_SHARES @ corners).transpose(1, 0, 2)])

    def furthest(rows: slice) -> float:
        block = np.c_[places[rows], np.ones(len(places[rows]))].T
        return float(np.min([(each @ block).max(axis=0) for each in planes], axis=0).max())

    reach = max(float(np.abs(shape.attributes["POSITION"].values).max()) for shape in shapes)
    if (outside := max(map_blocks(furthest, len(places), 4096))) > reach * _FLOAT32:
        return f"leaves a point outside, by {outside:.3g} of the mesh's units"
    return None
