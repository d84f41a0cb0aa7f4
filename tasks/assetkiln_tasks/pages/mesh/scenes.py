"""The geometry that a model's page draws and measures, read once for all its sections."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from assetkiln.mesh.gltf.read import read_gltf
from assetkiln.mesh.load import load
from assetkiln.mesh.scene import Floats, Indices, Json, Primitive, Scene
from assetkiln.paths import join
from assetkiln.report.sections import Subject
from assetkiln_tasks.steps.mesh.details import MeshDetails

_WRAPS = {1: 10497, 2: 33648, 3: 33071}  # OpenGL's, by Direct3D's
_SDKMESH_SLOTS = {
    "albedo": ["baseColorTexture"],
    "normal": ["normalTexture"],
    "rma": ["metallicRoughnessTexture", "occlusionTexture"],
    "emissive": ["emissiveTexture"],
}


def details_of(subject: Subject) -> MeshDetails:
    return subject.record.details_as(MeshDetails)


class Written(Struct):
    """One output, read back. Each of its primitives is one chunk."""

    name: str
    scene: Scene
    texture_files: list[dict[str, str]] = []  # for each material, the file of each slot
    sampling: dict[tuple[int, str], Json] = {}  # what the scene's materials leave out, for a slot


def written(subject: Subject) -> list[Written]:
    """The GLB first, if there is one."""
    record, details = subject.record, subject.once(details_of)
    subject.context.reserve(4 * int(record.metrics["gpu_bytes"].after) + (24 << 20))
    found: list[Written] = []
    for path in (output.path for output in record.outputs):
        if path in (record.source, record.source + ".glb"):
            found.insert(
                0, Written("GLB", read_gltf(subject.context, subject.read(path), subject.read))
            )
        elif path.endswith(".kmesh"):
            found.append(_kmesh(subject.read(path), details.material_textures))
        elif path.endswith(".sdkmesh"):
            found.append(_sdkmesh(path, subject.read(path)))
    return found


def output_scene(subject: Subject) -> Scene:
    return subject.once(written)[0].scene


def _kmesh(data: memoryview, texture_files: list[dict[str, str]]) -> Written:
    """With its levels of detail as further meshes, marked as a GLB's are."""
    from assetkiln.mesh.kmesh.format import MAG_NEAREST
    from assetkiln.mesh.kmesh.read import Kmesh

    file = Kmesh(data)
    scene = file.scene()
    for index, mesh in enumerate(file.tables["meshes"]):
        parts = file.tables["parts"][file.run(mesh, "chunk", "chunks")["part"]]
        for level in range(1, mesh["level_count"]):
            draws = zip(scene.meshes[index], file.draws(mesh, level), parts, strict=True)
            simpler = [replace(full, indices=file.indices(*draw)) for full, *draw in draws]
            scene.add_mesh(simpler, extras={"lod": {"mesh": index, "level": level}})
    sampling = {
        (index, file.string(texture["slot"])): {
            "wrap": [_WRAPS[int(texture[axis])] for axis in ("address_u", "address_v")],
            "nearest": bool(texture["filter"] & MAG_NEAREST),
        }
        for index, material in enumerate(file.tables["materials"])
        for texture in file.run(material, "texture", "textures")
    }
    return Written(".kmesh", scene, texture_files, sampling)


def _sdkmesh(path: str, data: memoryview) -> Written:
    """As DirectXTK draws it, which takes a normal map's green to point down."""
    from assetkiln.mesh.sdkmesh.read import Sdkmesh

    found = Written("SDKMESH", Sdkmesh(data).scene())
    for index, material in enumerate(found.scene.document["materials"]):
        named = material["extras"]
        material["emissiveFactor"] = [int("emissive" in named)] * 3
        files = {slot: join(path, named[kind]) for kind in named for slot in _SDKMESH_SLOTS[kind]}
        found.texture_files.append(files)
        found.sampling[index, "normalTexture"] = {"greenDown": True}
    return found


def collision_scene(subject: Subject) -> Scene | None:
    path = subject.record.source + ".collision.glb"
    if not any(output.path == path for output in subject.record.outputs):
        return None
    return read_gltf(subject.context, subject.read(path))


def source_scene(subject: Subject) -> Scene | None:
    if (settings := subject.source_settings()) is None:
        return None
    subject.context.reserve(3 * int(subject.record.metrics["gpu_bytes"].before or 0))
    return load(subject.context, settings)


def joined(primitives: list[Primitive]) -> tuple[Floats, Indices]:
    """The positions and triangles of several primitives as one. Shared vertices come once."""
    firsts, count = {}, 0
    for primitive in primitives:
        if (positions := primitive.attributes["POSITION"]) not in firsts:
            firsts[positions], count = np.uint32(count), count + len(positions)
    triangles = [p.indices + firsts[p.attributes["POSITION"]] for p in primitives]
    return np.concatenate([each.floats() for each in firsts]), np.concatenate(triangles)
