"""Which reader a source goes to. Every build imports this file, so readers load only when used."""

import posixpath
from importlib import import_module
from typing import TYPE_CHECKING

from assetkiln.mesh.settings import MeshSettings
from assetkiln.model import Context

if TYPE_CHECKING:
    from assetkiln.mesh.scene import Scene

GLTF_SUFFIXES = (".glb", ".gltf")
# Modules with a `read(builder, data)`.
_READERS = {
    ".obj": "obj",
    ".ply": "ply",
    ".stl": "stl",
    ".off": "off",
    ".xyz": "xyz",
    ".dae": "collada.read",
    ".3mf": "three_mf.read",
}
SUFFIXES = (*GLTF_SUFFIXES, ".fbx", *_READERS)
# Formats that models are exported in. Working files such as .blend and .max are expected to stay.
_UNREAD = "3ds abc amf drc e57 iges igs las laz lwo md2 md3 md5mesh pcd step stp usd usda usdc"
_UNREAD += " usdz vox vrm wrl x x3d zae"
UNREAD = {f".{name}": "Export it as glTF or FBX" for name in _UNREAD.split()}

_MEMORY_FACTOR = 5  # about how many bytes a reader needs for each byte of its file


def read_scene(context: Context, settings: MeshSettings) -> "Scene":
    suffix = "." + posixpath.basename(context.source).rpartition(".")[2].lower()
    if suffix == ".fbx":
        from assetkiln.mesh.importers.fbx.read import read_fbx

        return read_fbx(context, settings)
    if suffix not in _READERS:
        from assetkiln.mesh.gltf.read import read_gltf

        return read_gltf(context)

    from assetkiln.mesh.importers.builder import Builder

    data, builder = context.read(), Builder(context, settings)
    context.reserve(_MEMORY_FACTOR * len(data))
    import_module(f"{__package__}.{_READERS[suffix]}").read(builder, data)
    return builder.finish()
