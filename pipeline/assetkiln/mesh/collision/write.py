"""The recipe for collision: shapes for each body, and a GLB that places them as the model does.

It has the source's nodes under the same numbers. A body is a mesh, and each shape a primitive.
"""

import numpy as np
from msgspec import to_builtins
from scipy.spatial.transform import Rotation

from assetkiln.mesh.collision.bodies import Body, find_bodies
from assetkiln.mesh.collision.convex import Shape, box_around, hull_around, volume_of, with_volume
from assetkiln.mesh.collision.decompose import hulls_around
from assetkiln.mesh.details import BodyEntry, BoxEntry, ShapeEntry
from assetkiln.mesh.document.hierarchy import INSTANCING, instances, place_meshes, subtrees
from assetkiln.mesh.gltf.write import write_glb
from assetkiln.mesh.optimize import optimize
from assetkiln.mesh.scene import Accessor, Json, Primitive, Scene, copied
from assetkiln.mesh.settings import MeshSettings
from assetkiln.model import Bytes

_THICKNESS = 0.001  # metres, of the shape around a flat mesh
_KEPT = ("name", "children", "translation", "rotation", "scale", "matrix")
_AS_IT_IS = MeshSettings(quantize=False, effort="fast", max_vertices=2**31 - 1)


def write_collision(source: Scene, settings: MeshSettings) -> tuple[list[Bytes], list[BodyEntry]]:
    """The file, in parts, and an entry for each of its meshes."""
    scene, placements, entries = _bare(source), place_meshes(source), []
    for body in find_bodies(source):
        scale = 1 if body.is_skinned else placements[body.mesh].scale
        shapes = _shapes(body, _THICKNESS / scale, settings)
        entries.append(entry := _entry(source, body, shapes))
        primitives = [
            Primitive(
                {"POSITION": Accessor(shape.vertices)},
                shape.triangles,
                properties={"extras": to_builtins(described)},
            )
            for shape, described in zip(shapes, entry.shapes, strict=True)
        ]
        mesh = scene.add_mesh(primitives, **({"name": entry.name} if entry.name else {}))
        for node in body.nodes:
            _place(scene, source, node, mesh, body)
    return write_glb(optimize(scene, _AS_IT_IS)), entries


def _shapes(body: Body, thickness: float, settings: MeshSettings) -> list[Shape]:
    if body.given:
        box = box_around(with_volume(body.points, thickness)).box if body.given == "box" else None
        vertices, numbers = np.unique(body.points + 0, axis=0, return_inverse=True)
        return [Shape(vertices, numbers.ravel().astype(np.uint32)[body.triangles], box)]
    cap = settings.collision_vertices
    if settings.collision == "hulls":
        return hulls_around(body.points, body.triangles, thickness, cap, settings.collision_hulls)
    points = with_volume(body.points, thickness)
    return [box_around(points) if settings.collision == "box" else hull_around(points, cap)]


def _entry(source: Scene, body: Body, shapes: list[Shape]) -> BodyEntry:
    described = [
        ShapeEntry(
            kind=body.given or ("box" if shape.box else "hull"),
            vertices=len(shape.vertices),
            volume=_short(volume_of(shape.vertices, shape.triangles)),
            box=_box_entry(shape),
        )
        for shape in shapes
    ]
    volume = sum(shape.volume for shape in described)
    own = _short(min(volume_of(body.points, body.triangles), volume))
    name = source.document["meshes"][body.mesh].get("name")
    return BodyEntry(
        mesh=body.mesh,
        name=name if isinstance(name, str) else "",
        given=bool(body.given),
        shapes=described,
        mesh_volume=own,
        added_volume=_short(max(volume - own, 0)),
    )


def _box_entry(shape: Shape) -> BoxEntry | None:
    if not (box := shape.box):
        return None
    parts = box.center, Rotation.from_matrix(box.axes.T).as_quat(canonical=True), box.half_size
    return BoxEntry(*([float(f"{x + 0:.9g}") for x in part] for part in parts))


def _short(value: float) -> float:
    return float(f"{value:.6g}")


def _bare(source: Scene) -> Scene:
    """The source's hierarchy, with nothing on it."""
    document: Json = {"asset": {"version": "2.0"}}
    document["nodes"] = [_only(node, _KEPT) for node in source.document.get("nodes", ())]
    document["scenes"] = [_only(s, ("name", "nodes")) for s in source.document.get("scenes", ())]
    return Scene(copied(document | _only(source.document, ("scene",))))


def _only(item: Json, keys: tuple[str, ...]) -> Json:
    return {key: item[key] for key in keys if key in item}


def _place(scene: Scene, source: Scene, index: int, mesh: int, body: Body) -> None:
    node = scene.document["nodes"][index]
    if body.is_skinned:  # its shapes are in the world, so they go on a new root
        root = scene.add(
            "nodes", _only(node, ("name",)) | {"mesh": mesh, "extras": {"node": index}}
        )
        for stage in scene.document["scenes"]:
            if index in subtrees(scene.document, stage.get("nodes", [])):
                stage.setdefault("nodes", []).append(root)
        return
    node["mesh"] = mesh
    arrays = instances(source, source.document["nodes"][index])
    if own := {n: scene.add_accessor(Accessor(a)) for n, a in arrays.items() if n[0] != "_"}:
        scene.extend(node, INSTANCING, attributes=own)
