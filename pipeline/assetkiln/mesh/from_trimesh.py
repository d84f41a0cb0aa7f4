"""The optimizer for a mesh that a program already holds: a `trimesh.Trimesh` in, chunks out."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import Struct

from assetkiln.errors import AssetError
from assetkiln.mesh.arrays.indices import used_vertices
from assetkiln.mesh.optimize import optimize
from assetkiln.mesh.quantize.decode import UNCHANGED
from assetkiln.mesh.repair import repair
from assetkiln.mesh.scene import Accessor, Array, Primitive, Scene
from assetkiln.mesh.settings import MeshSettings

if TYPE_CHECKING:
    from trimesh import Trimesh


class MeshChunk(Struct, eq=False):
    """One draw's worth of a mesh, ready to upload."""

    indices: Array  # uint16, (triangles, 3)
    attributes: dict[str, Array]  # packed, by glTF name; rows are padded to four bytes
    source_vertices: Array  # for each vertex, its row in the source mesh
    origin: tuple[float, ...]
    step: float

    @property
    def positions(self) -> Array:
        decoded: Array = np.array(self.origin) + self.step * self.attributes["POSITION"][:, :3]
        return decoded


def split_mesh(
    mesh: "Trimesh", settings: MeshSettings | None = None, *, normals: bool = True
) -> list[MeshChunk]:
    """Weld, pack, split and order a mesh as a build does. Repairs are Python warnings."""
    if not len(mesh.faces):
        raise AssetError("the mesh has no faces.")
    faces = np.asarray(mesh.faces)
    if faces.min() < 0 or faces.max() >= len(mesh.vertices):
        raise AssetError("a face names a vertex that the mesh does not have.")
    rows, indices = used_vertices(faces.astype(np.uint32))
    attributes = {name: values.take(rows) for name, values in _attributes(mesh, normals).items()}
    scene = Scene({})
    index = scene.add_mesh([Primitive(attributes, indices)])
    scene.add("scenes", {"nodes": [scene.add("nodes", {"mesh": index})]})
    repair(scene, warnings.warn)

    optimized = optimize(scene, settings or MeshSettings())
    [[geometry]], decode = optimized.meshes, optimized.decodes[0] or UNCHANGED
    return [
        MeshChunk(
            chunk.indices,
            {stream.name: stream.data.take(chunk.vertices, axis=0) for stream in geometry.streams},
            rows[chunk.vertices],
            decode.origin,
            decode.step,
        )
        for chunk in geometry.chunks
    ]


def _attributes(mesh: "Trimesh", normals: bool) -> dict[str, Accessor]:
    visual: Any = mesh.visual
    attributes = {"POSITION": _floats(mesh.vertices)}
    if normals:
        attributes["NORMAL"] = _floats(mesh.vertex_normals)
    if getattr(visual, "uv", None) is not None:
        attributes["TEXCOORD_0"] = _floats(visual.uv * (1, -1) + (0, 1))  # trimesh's V points up
    if visual.kind == "vertex":
        attributes["COLOR_0"] = Accessor(np.array(visual.vertex_colors, np.uint8), normalized=True)
    return attributes


def _floats(values: Any) -> Accessor:
    return Accessor(np.array(values, np.float32))
