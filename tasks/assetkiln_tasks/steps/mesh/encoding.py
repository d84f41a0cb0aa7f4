"""Encodes a model's images. Each is encoded once in a build, however many models have it."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct

from assetkiln.engine.files import digest_of
from assetkiln.model import Bytes, Context
from assetkiln.parallel import thread_count
from assetkiln.texture import asset
from assetkiln.texture.images import Format, probe
from assetkiln.texture.request import Request

if TYPE_CHECKING:
    from assetkiln.texture.images.recode import Recoded

T = TypeVar("T", bound=Struct)

_BYTES_PER_TEXEL = 24


def reserve_for(context: Context, images: Iterable[Bytes]) -> None:
    """Ask beforehand: a worker that waited for memory within `once` would hold up the others."""
    headers = filter(None, map(probe.as_uploaded, images))
    largest = sorted(header.width * header.height for header in headers)[-thread_count() :]
    context.reserve(_BYTES_PER_TEXEL * sum(largest))


def _once(context: Context, key: object, kind: type[T], encode: Callable[[], T]) -> T:
    def make() -> T:
        context.doing("encoding an image")
        return encode()

    return context.once(key, kind, make)


def texture_file(context: Context, request: Request, data: Bytes, suffix: str) -> asset.Made:
    files = [data, *map(context.read, request.settings.layers)]
    key = [*map(digest_of, files), request.name, request.settings, request.uses, suffix]
    return _once(context, key, asset.Made, lambda: asset.make(suffix, files, request))


def image_file(context: Context, request: Request, data: Bytes, format: Format) -> "Recoded":
    from assetkiln.texture.images import basis  # These load Pillow, which a DDS does not need.
    from assetkiln.texture.images.recode import Recoded, recode

    if format == "dds":
        made = texture_file(context, request, data, ".dds")
        details = made.details
        return Recoded(
            b"".join(made.parts), details.role, details.psnr[0], details.changes, made.notes
        )
    program = basis.find(context, request.settings) if format == "ktx2" else None
    key = [digest_of(data), request.name, request.settings, request.uses, format]
    return _once(context, key, Recoded, lambda: recode(request, data, format, program))
