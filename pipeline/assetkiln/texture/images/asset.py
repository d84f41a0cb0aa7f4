"""An image that is an asset of its own, for an engine that takes image files and not textures."""

from assetkiln.errors import AssetError
from assetkiln.image_types import image_type
from assetkiln.model import Bytes, Context, Cooked
from assetkiln.texture.details import TextureDetails
from assetkiln.texture.images import Format, may_change, needs_recoding, probe
from assetkiln.texture.request import Request


def cook(context: Context, request: Request, format: Format) -> TextureDetails:
    """It keeps its own name unless it becomes WebP."""
    data, recoded = context.read(), None
    if needs_recoding(request, data, format):
        from assetkiln.texture.images.recode import recode

        context.doing("encoding an image")
        recoded = recode(request, data, format, loose=True, reserve=context.reserve)
        request.notes += recoded.notes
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
    context.advise(
        "It has no file of its own, since it is in the models that use it. "
        "If the game loads it too, list it in `copy`."
    )
    details = _described(context.read(), context.read())
    details.gpu_bytes, details.copied = 0, False
    return details


def _described(source: Bytes, written: Bytes) -> TextureDetails:
    before, after = probe.as_uploaded(source), probe.as_uploaded(written)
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
    data, written = context.read(), cooked.read(entry.file)
    try:
        if entry.psnr:
            recode.check(request, data, written, entry.psnr[0])
        elif written != data or (may_change(request, data) and recode.would_change(request, data)):
            raise AssetError("is not its source as the settings ask for it")
    except AssetError as error:
        raise AssetError(f"'{entry.file}' {error}.") from None
