"""A model's SDKMESH and its textures. Only a build that asks for one imports this file."""

import io
import posixpath
from collections.abc import Iterator
from functools import cache, partial

import numpy as np
from msgspec.structs import replace

from assetkiln.errors import AssetError
from assetkiln.mesh.details import SdkmeshEntry, Upload
from assetkiln.mesh.optimize import Optimized
from assetkiln.mesh.scene import Array, Scene
from assetkiln.mesh.sdkmesh import format as fmt
from assetkiln.mesh.sdkmesh import write
from assetkiln.mesh.sdkmesh.flatten import Flat, flatten
from assetkiln.mesh.sdkmesh.materials import Map, maps_of, texels_of
from assetkiln.mesh.sdkmesh.read import Sdkmesh
from assetkiln.mesh.settings import MeshSettings
from assetkiln.model import Context, Cooked
from assetkiln.paths import fold
from assetkiln.texture import asset, plain
from assetkiln.texture.details import TextureDetails
from assetkiln.texture.request import Request
from assetkiln.texture.roles import Use
from assetkiln.texture.settings import TextureSettings
from assetkiln_tasks.steps.mesh.details import MeshDetails
from assetkiln_tasks.steps.mesh.encoding import reserve_for, texture_file
from assetkiln_tasks.steps.mesh.slots import label_of, slots_of
from assetkiln_tasks.steps.mesh.textures import ModelTextures

SUFFIX = ".sdkmesh"


def cook_sdkmesh(
    context: Context,
    scene: Scene,
    flat: Flat,
    optimized: Optimized,
    textures: ModelTextures,
    settings: MeshSettings,
) -> Upload:
    maps = _Maps(context, scene, textures.files)
    files: dict[int | None, dict[str, str]] = {}
    made: dict[Map, TextureDetails] = {}
    for material, map, path in maps.wanted(flat):
        if not path and map not in made:
            data, request = maps.image(map)
            file = texture_file(context, request, data, ".dds")
            made[map] = file.named(context.emit_shared(".dds", *file.parts))
        files.setdefault(material, {})[map.kind] = path or made[map].file

    folder = "/" + posixpath.dirname(context.source)
    relative = {
        material: {kind: posixpath.relpath("/" + path, folder) for kind, path in own.items()}
        for material, own in files.items()
    }
    parts, tables = write.write_sdkmesh(flat, optimized, relative, context.source)
    own = {entry.file: entry for entry in made.values()}
    buffers = [
        *tables["vertex_buffers"]["size"].tolist(),
        *tables["index_buffers"]["size"].tolist(),
    ]
    path, gpu_bytes = context.emit(SUFFIX, *parts), sum(buffers)
    context.describe(
        sdkmesh=SdkmeshEntry(path, gpu_bytes, len(tables["subsets"])),
        sdkmesh_textures=[*own.values()],
    )
    if max(buffers) > fmt.MAX_BUFFER_BYTES:
        context.advise(
            "A buffer of its SDKMESH is over 128 MiB: load it with ModelLoader_AllowLargeModels."
        )
    if any("COLOR_0" in primitive.attributes for primitive in flat.scene.primitives()):
        context.warn("DirectXTK ignores the vertex colours of an SDKMESH. Bake them to a texture.")
    lost = write.left_out(scene) + ["LODs"] * bool(settings.lods or settings.lod_errors)
    if lost and set(settings.formats) == {"sdkmesh"}:
        context.warn(
            f"An SDKMESH does not hold {', '.join(lost)}. "
            'Add "glb" or "kmesh" to mesh.formats to keep them.'
        )
    textures.longest_side = max([textures.longest_side, *(max(e.size) for e in own.values())])
    sizes = textures.sizes | {file: entry.gpu_bytes for file, entry in own.items()}
    named = {path for each in files.values() for path in each.values()}
    return Upload(path, gpu_bytes, sum(sizes.get(file, 0) for file in named))


def verify_sdkmesh(
    context: Context,
    scene: Scene,
    data: memoryview,
    cooked: Cooked,
    details: MeshDetails,
    settings: MeshSettings,
) -> None:
    from assetkiln.mesh.verify.documents import Mismatch
    from assetkiln.mesh.verify.sdkmesh import compare_sdkmesh

    flat, maps = flatten(scene), _Maps(context, scene, details.material_textures)
    named = compare_sdkmesh(scene, flat, Sdkmesh(data), replace(settings, quantize=False))
    entries = {entry.file: entry for entry in details.sdkmesh_textures}
    folder, seen = posixpath.dirname(context.source), set()
    for material, map, expected in maps.wanted(flat):
        path = posixpath.normpath(posixpath.join(folder, named[material].get(map.kind, "")))
        if path != expected and (expected or path not in entries):
            raise Mismatch(
                f"the SDKMESH names the wrong {map.kind} texture for material {material}"
            )
        if not expected and (map, path) not in seen:
            seen.add((map, path))
            asset.verify(context, cooked, entries[path], *maps.image(map))


class _Maps:
    """The textures of a scene's materials, as an SDKMESH needs them."""

    def __init__(self, context: Context, scene: Scene, files: list[dict[str, str]]) -> None:
        self._context, self._scene, self._files = context, scene, files
        self._read = cache(partial(_texels, context, scene))

    def wanted(self, flat: Flat) -> Iterator[tuple[int | None, Map, str]]:
        """Each map of each material in use, and the DDS of the build that serves for it, if any."""
        images: dict[int | None, dict[str, int]] = {}
        for use in slots_of(self._scene):
            images.setdefault(use.material, {})[use.slot] = use.image
        for index in dict.fromkeys(p.properties.get("material") for p in flat.scene.primitives()):
            material = {} if index is None else self._scene.document["materials"][index]
            for map in maps_of(material, images.get(index, {})):
                path = (
                    self._files[index].get(map.slot, "")
                    if index is not None and self._files
                    else ""
                )
                yield (
                    index,
                    map,
                    path if fold(path).endswith(".dds") and self._is_as_built(map) else "",
                )

    def _is_as_built(self, map: Map) -> bool:
        """Whether DirectXTK would read the DDS of its image as the material means it."""
        if map.image is None or (map.kind == "rma" and map.occlusion != map.image):
            return False
        if map.kind == "normal":  # DirectXTK takes green to point down.
            return map.factor == (1, 1, 1) and bool(self._settings(map).flip_green)
        texels = None if map.factor == (1, 1, 1) else self._read(map.image)
        return texels is None or np.array_equal(texels_of(map, self._read), texels)

    def _settings(self, map: Map) -> TextureSettings:
        path = None if map.image is None else self._scene.images[map.image].path
        return self._context.settings_of("texture", path) or TextureSettings()

    def image(self, map: Map) -> tuple[bytes, Request]:
        """The image to make a map's DDS of, and how."""
        from PIL import Image

        given, file = self._settings(map), io.BytesIO()
        Image.fromarray(texels_of(map, self._read)).save(file, "PNG", compress_level=0)
        settings = TextureSettings(effort=given.effort, max_size=given.max_size, mips=given.mips)
        if map.image is None and map.occlusion is None:  # one colour, which blocks would round
            settings = replace(settings, format="uncompressed")
        return file.getvalue(), Request(
            "", settings, [Use(map.slot, "blend" if map.blends else "opaque")]
        )


def _texels(context: Context, scene: Scene, image: int) -> Array | None:
    data = scene.images[image].data
    reserve_for(context, [data])
    try:
        source = plain.load(
            Request("", TextureSettings(role="data", alpha="data", mips=False)), data
        )
    except AssetError as error:
        context.warn(f"{label_of(scene, image)}: the SDKMESH is without it. {error}")
        return None
    return plain.mips(source)[0]
