"""Encodes a model's images. Each is encoded once in a build, however many models have it."""

from collections.abc import Iterable

from assetkiln.engine.files import digest_of
from assetkiln.model import Bytes, Context
from assetkiln.parallel import thread_count
from assetkiln.texture import asset
from assetkiln.texture.images import Format, basis, probe
from assetkiln.texture.images.recode import Recoded, recode
from assetkiln.texture.request import Request

_BYTES_PER_TEXEL = 24


def reserve_for(context: Context, images: Iterable[Bytes]) -> None:
    """Ask beforehand: a worker that waited for memory within `once` would hold up the others."""
    headers = filter(None, map(probe.as_uploaded, images))
    largest = sorted(header.width * header.height for header in headers)[-thread_count() :]
    context.reserve(_BYTES_PER_TEXEL * sum(largest))
    context.doing("encoding an image")


def texture_file(context: Context, request: Request, data: Bytes, suffix: str) -> asset.Made:
    files = [data, *map(context.read, request.settings.layers)]
    key = [*map(digest_of, files), request.name, request.settings, request.uses, suffix]
    return context.once(key, asset.Made, lambda: asset.make(suffix, files, request))


def image_file(context: Context, request: Request, data: Bytes, format: Format) -> Recoded:
    if format == "dds":
        made = texture_file(context, request, data, ".dds")
        details = made.details
        return Recoded(
            b"".join(made.parts), details.role, details.psnr[0], details.changes, made.notes
        )
    program = basis.find(context, request.settings) if format == "ktx2" else None
    key = [digest_of(data), request.name, request.settings, request.uses, format]
    return context.once(key, Recoded, lambda: recode(request, data, format, program))
