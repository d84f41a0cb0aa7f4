"""The images of a model's GLB, under `mesh.image_format`, `mesh.images` and the texture settings.

An image that those leave as it is costs a look at its header, and loads no decoder or encoder.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from assetkiln.engine.files import digest_of
from assetkiln.errors import AssetError, MachineError
from assetkiln.image_types import image_type
from assetkiln.mesh.details import ImageEntry
from assetkiln.mesh.document.images import sampled, with_images, with_uris
from assetkiln.mesh.document.materials import texture_uses
from assetkiln.mesh.scene import Image, Scene
from assetkiln.mesh.settings import MeshSettings
from assetkiln.model import Bytes, Context
from assetkiln.parallel import parallel_map
from assetkiln.texture.images import Format, needs_recoding, probe
from assetkiln.texture.request import Request
from assetkiln.texture.roles import Use, roles_of_uses
from assetkiln.texture.settings import TextureSettings
from assetkiln_tasks.steps.mesh.slots import label_of, name_of, slots_of, uses_by_image

if TYPE_CHECKING:
    from assetkiln.texture.images.recode import Recoded


class GlbImages(Struct):
    scene: Scene  # to write
    entries: list[ImageEntry] = []
    path: str = ""  # of the GLB, once it is written,
    repeated_bytes: int = 0  # and of its geometry that was found to be in it already


class Wish(Struct):
    """What one image is to become."""

    request: Request
    format: Format


def cook_images(context: Context, scene: Scene, settings: MeshSettings) -> GlbImages:
    if not scene.images:
        return GlbImages(scene)
    wishes = wishes_of(context, scene, settings)
    recoded = _recode_all(context, scene, wishes)
    files = {index: Image(each.data) for index, each in recoded.items() if each.data}
    stored = with_images(scene, files, sole_images(wishes, settings))

    entries = _entries(scene, stored, recoded)
    if not settings.texture_files:  # Otherwise making those tells of damage.
        for entry in (entry for entry in entries if not entry.size):
            context.warn(f"{label_of(scene, entry.image)} cannot be read. Export it again.")
    if settings.images == "shared":
        for entry in entries:
            suffix = ".jpg" if entry.type == "jpeg" else f".{entry.type}"
            entry.path = context.emit_shared(suffix, stored.images[entry.image].data)
        climb = "../" * context.source.count("/")
        stored = with_uris(stored, {entry.image: f"{climb}{entry.path}" for entry in entries})
    return GlbImages(stored, entries)


def wishes_of(context: Context, scene: Scene, settings: MeshSettings) -> dict[int, Wish]:
    """For each image that a material maps. Under another format, for one image of each texture."""
    is_kept = settings.image_format == "source"
    slots = texture_uses(scene.document) if is_kept else slots_of(scene)
    return {
        index: _wish(context, scene, index, uses, settings.image_format)
        for index, uses in uses_by_image(scene, slots).items()
        if uses
    }


def sole_images(wishes: dict[int, Wish], settings: MeshSettings) -> Sequence[int]:
    """Those that take the place of all that their textures offer."""
    return [] if settings.image_format == "source" else list(wishes)


def _wish(context: Context, scene: Scene, index: int, uses: list[Use], format: Format) -> Wish:
    own = context.settings_of("texture", scene.images[index].path) or TextureSettings()
    # glTF has only flat images, and straight alpha.
    own = replace(own, shape="2d", grid=None, layers=(), premultiply=False)
    if own.container != "dds":  # which is the container of `image_format = "dds"`
        own = replace(own, container="dds", format="auto" if own.format == "astc" else own.format)
    request = Request(name_of(scene, index), own, uses)
    if len(roles := roles_of_uses(uses)) > 1 and format in ("ktx2", "dds"):
        request.advise(
            f"It is no {format.upper()}, since materials use it as {' and as '.join(roles)}, "
            "and no one texture is right for both. Give each use an image of its own."
        )
        format = "png"
    if format == "source" and image_type(scene.images[index].data) in ("BMP", "TGA", "TIFF"):
        format = "png"  # A GLB cannot hold those, though a browser may show one beside a .gltf.
    return Wish(request, format)


def _recode_all(context: Context, scene: Scene, wishes: dict[int, Wish]) -> "dict[int, Recoded]":
    data = {index: scene.images[index].data for index in wishes}
    work = [i for i, wish in wishes.items() if needs_recoding(wish.request, data[i], wish.format)]
    results = []
    if work:
        from assetkiln_tasks.steps.mesh.encoding import reserve_for

        reserve_for(context, map(data.__getitem__, work))
        results = parallel_map(lambda index: _recode(context, data[index], wishes[index]), work)
    for index, wish in wishes.items():
        wish.request.report(context, f"{label_of(scene, index)}: ")
    return {index: each for index, each in zip(work, results, strict=True) if each}


def _recode(context: Context, data: Bytes, wish: Wish) -> "Recoded | None":
    """The geometry is worth having even if an image is damaged."""
    from assetkiln_tasks.steps.mesh.encoding import image_file

    try:
        recoded = image_file(context, wish.request, data, wish.format)
    except MachineError:
        raise
    except AssetError as error:
        wish.request.warn(f"The GLB has it as it was. {error}")
        return None
    wish.request.notes += recoded.notes
    return recoded


def uploaded_bytes(scene: Scene) -> dict[int, int]:
    """What a loader uploads of each image.

    In WebGL, sampler and colour space belong to the texture, so each pair of them is an upload.
    """
    uploads = {
        (each.image, each.sampler, Use(each.slot).role == "color"): each.has_mips
        for each in sampled(scene)
        if each.image in scene.images
    }
    sizes = dict.fromkeys(scene.images, 0)
    for (index, _, _), has_mips in uploads.items():
        if header := probe.as_uploaded(scene.images[index].data, has_mips):
            sizes[index] += header.gpu_bytes
    return sizes


def _entries(source: Scene, stored: Scene, recoded: "dict[int, Recoded]") -> list[ImageEntry]:
    before, after, entries = uploaded_bytes(source), uploaded_bytes(stored), []
    for index, image in sorted(stored.images.items()):
        header, made = probe.as_uploaded(image.data), recoded.get(index)
        entries.append(
            ImageEntry(
                image=index,
                type=(image_type(image.data) or "bin").lower(),
                bytes=len(image.data),
                hash=digest_of(image.data),
                size=[header.width, header.height] if header else [],
                gpu_bytes=after[index],
                source_bytes=len(source.images[index].data),
                source_gpu_bytes=before[index],
                psnr=made.psnr if made else None,
                changes=list(made.changes) if made else [],
            )
        )
    return entries
