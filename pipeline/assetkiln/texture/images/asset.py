"""An image that is an asset of its own, for an engine that takes image files and not textures."""

from msgspec.structs import replace

from assetkiln.errors import AssetError
from assetkiln.image_types import image_type
from assetkiln.model import Bytes, Context, Cooked
from assetkiln.texture import containers
from assetkiln.texture.details import TextureDetails
from assetkiln.texture.images import Format, may_change, needs_recoding, probe
from assetkiln.texture.read.image import read_image
from assetkiln.texture.request import Request


def cook(context: Context, request: Request, format: Format) -> TextureDetails:
    """It keeps its own name unless it becomes WebP."""
    data, recoded = context.read(), None
    if needs_recoding(request := _as_asked(request), data, format):
        from assetkiln.texture.images.recode import recode

        context.doing("encoding an image")
        recoded = recode(request, data, format, loose=True, reserve=context.reserve)
        request.notes += recoded.notes
    else:
        _check_whole(context)
    written = recoded.data if recoded and recoded.data else data
    suffix = "" if image_type(written) == image_type(data) else ".webp"
    details = _described(data, written)
    details.image_file = context.emit(suffix, written)
    if recoded and recoded.psnr is not None:
        details.copied, details.role = False, recoded.role
        details.psnr, details.changes = [recoded.psnr], recoded.changes
    return details


def carried(context: Context) -> TextureDetails:
    """For an image that only models use, all of which hold it."""
    _check_whole(context)
    context.advise(
        "It has no file of its own, since it is in the models that use it. "
        "If the game loads it too, list it in `copy`."
    )
    details = _described(context.read(), context.read())
    details.gpu_bytes, details.copied = 0, False
    return details


def _as_asked(request: Request) -> Request:
    """An editor has its own idea of which way green points, so a name alone flips nothing."""
    settings = request.settings
    if settings.container == "source" and settings.flip_green is None:
        return replace(request, settings=replace(settings, flip_green=False))
    return request


def _check_whole(context: Context) -> None:
    """A damaged image should fail here, and not in the game."""
    context.doing("decoding an image")
    if not containers.name_of(context.read()):
        read_image(context.read(), context.reserve)


def _described(source: Bytes, written: Bytes) -> TextureDetails:
    before = probe.as_uploaded(source)
    after = before if written is source else probe.as_uploaded(written)
    if not (before and after):
        raise AssetError("The image is damaged or of a kind that cannot be read. Export it again.")
    return TextureDetails(
        copied=True,
        format=after.format.name,
        size=[after.width, after.height],
        mips=1,
        shape="2d",
        layers=1,
        alpha="unknown",
        gpu_bytes=after.gpu_bytes,
        source_size=[before.width, before.height],
        source_gpu_bytes=before.gpu_bytes,
    )


def verify(context: Context, cooked: Cooked, entry: TextureDetails, request: Request) -> None:
    from assetkiln.texture.images import recode

    if not entry.file:
        return
    request, data, written = _as_asked(request), context.read(), cooked.read(entry.file)
    try:
        if entry.psnr:
            recode.check(request, data, written, entry.psnr[0])
        elif written != data or (may_change(request, data) and recode.would_change(request, data)):
            raise AssetError("is not its source as the settings ask for it")
    except AssetError as error:
        raise AssetError(f"'{entry.file}' {error}.") from None
