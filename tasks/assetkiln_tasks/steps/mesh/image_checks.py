"""Compares the images of a model's GLB with those of its source."""

from collections.abc import Sequence

from msgspec.structs import replace

from assetkiln.errors import AssetError, MachineError
from assetkiln.image_types import image_type
from assetkiln.mesh.details import ImageEntry
from assetkiln.mesh.document.images import with_images
from assetkiln.mesh.scene import Scene
from assetkiln.mesh.settings import MeshSettings
from assetkiln.mesh.verify.documents import Mismatch, json_difference
from assetkiln.model import Bytes, Context
from assetkiln.texture.images import basis, may_change, recode
from assetkiln_tasks.steps.mesh.images import Wish, sole_images, wishes_of

_LISTS = ("extensionsUsed", "extensionsRequired")


def with_source_images(
    context: Context,
    source: Scene,
    written: Scene,
    entries: Sequence[ImageEntry],
    settings: MeshSettings,
) -> Scene:
    """Checks `written`'s images, and gives it the source's, so that the rest can be compared."""
    wishes, files = wishes_of(context, source, settings), {}
    psnrs = {entry.image: entry.psnr for entry in entries}
    for index, wish in wishes.items():
        if index not in written.images:
            raise Mismatch(f"image {index} is missing")
        try:
            _check(
                context,
                wish,
                source.images[index].data,
                written.images[index].data,
                psnrs.get(index),
            )
        except MachineError:
            raise
        except AssetError as error:
            raise Mismatch(f"image {index} {error}") from None
        if psnrs.get(index) is not None:
            files[index] = written.images[index]

    expected = with_images(source, files, sole_images(wishes, settings))
    for index, image in expected.images.items():
        if image.data and (index not in written.images or written.images[index].data != image.data):
            raise Mismatch(f"image {index} differs")
    ours, theirs = ({"textures": s.document.get("textures", [])} for s in (expected, written))
    if difference := json_difference(ours, theirs):
        raise Mismatch(difference)

    document = written.document | {"textures": source.document.get("textures", [])}
    for key in _LISTS:  # Undo just what `with_images` did, so that a missing name still shows.
        was, now = (set(scene.document.get(key, ())) for scene in (source, expected))
        document[key] = sorted(set(document.get(key, ())) ^ was ^ now)
    images = {index: replace(image, path=None) for index, image in source.images.items()}
    return replace(written, document=document, images=written.images | images)


def _check(context: Context, wish: Wish, source: Bytes, written: Bytes, psnr: float | None) -> None:
    request = wish.request
    if psnr is not None:
        program = basis.find(context, request.settings) if image_type(written) == "KTX2" else None
        recode.check(request, source, written, psnr, program)
    elif may_change(request, source) and recode.would_change(request, source):
        raise AssetError("was not resized or flipped as its settings ask")
