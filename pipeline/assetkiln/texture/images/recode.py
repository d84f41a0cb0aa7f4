"""An image under its texture settings, in the file format that an engine's own loader takes."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from assetkiln.errors import AssetError
from assetkiln.image_types import image_type
from assetkiln.model import Bytes, Diagnostic
from assetkiln.texture import containers, convert, plain
from assetkiln.texture.details import Change
from assetkiln.texture.images import WRITABLE, Format, is_in_format, pictures, probe
from assetkiln.texture.images.basis import Basis
from assetkiln.texture.images.pictures import LONGEST_WEBP_SIDE, Encoded, Picture
from assetkiln.texture.quality import PSNR_SLACK
from assetkiln.texture.read.decoded import Reserve
from assetkiln.texture.request import Request
from assetkiln.texture.settings import Role
from assetkiln.texture.source import TextureSource
from assetkiln.texture.strips import Array

_WEBP = ("webp", "smallest")
_BASIS_FLOOR = 32  # dB. ETC1S has a few poor blocks in any picture, so only the mean counts.
# The changes that are asked for. The others are not worth encoding an image again.
_ASKED: set[Change] = {"resized", "green flipped", "premultiplied"}


class Recoded(Struct):
    data: bytes | None = None  # None if the source's own bytes are the best
    role: Role | None = None
    psnr: float | None = None  # against the source with its changes
    changes: list[Change] = []
    notes: list[Diagnostic] = []


def recode(
    request: Request,
    data: Bytes,
    format: Format,
    basis: Basis | None = None,
    *,
    loose: bool = False,
    reserve: Reserve = lambda size: None,
) -> Recoded:
    """A `loose` file's name says what it is, so it becomes WebP or stays of its own type."""
    source = _load(request, data, format == "ktx2", reserve)
    if basis and not pictures.must_be_exact(source):
        return _result(source, _basis(source, plain.mips(source), basis))
    if basis:
        result = recode(request, data, "png")
        why = f"It is no KTX2, so that it stays exact ({source.plan.exact or 'by a rule'})."
        result.notes.append(Diagnostic("advice", f'{why} Or set texture.format = "compressed".'))
        return result

    kind, plan = image_type(data) or "", source.plan
    # An engine that is handed a file of its own can keep more bits than these encoders have.
    is_deep = loose and source.layers[0].dtype != np.uint8 and bool(plan.exact)
    if format in _WEBP and (is_deep or max(plan.width, plan.height) > LONGEST_WEBP_SIDE):
        format = "source" if loose else "png"
    is_changed = _is_changed(source)
    if not is_changed and is_in_format(data, format):
        return Recoded()
    if is_deep:
        source.request.warn("It now has 8 bits a channel. Give it a rule that leaves it as it is.")

    picture = Picture(source)
    if format in _WEBP or (format == "source" and kind == "WEBP"):
        encoded = picture.webp(or_jpeg=format == "smallest")
        is_no_gain = format == "smallest" and kind == "JPEG" and len(data) <= len(encoded.data)
        return Recoded() if is_no_gain and not is_changed else _result(source, encoded)
    if kind == "JPEG":
        return _result(source, picture.jpeg() or picture.lossless("JPEG" if loose else "PNG"))
    return _result(source, picture.lossless(kind if loose else "PNG"))


def would_change(request: Request, data: Bytes) -> bool:
    return image_type(data) in WRITABLE and _is_changed(_load(request, data, False))


def _is_changed(source: TextureSource) -> bool:
    drops_alpha = source.request.settings.alpha == "none" and "alpha dropped" in source.changes
    return drops_alpha or not _ASKED.isdisjoint(source.changes)


def _load(
    request: Request, data: Bytes, is_basis: bool, reserve: Reserve = lambda size: None
) -> TextureSource:
    """Basis Universal needs whole blocks and mips. Any other file is one flat mip, of any size."""
    mips = request.settings.mips and is_basis
    flat = replace(request.settings, mips=mips, shape="2d", grid=None, layers=())
    # What a block format such as BC1 would drop is no concern of these files.
    planned = replace(request, settings=replace(flat, format="uncompressed"), notes=[])
    source = plain.load(planned, data, 4 if is_basis else 1, reserve)
    # An engine makes mips of the hidden colours too, so changing them would change the look.
    plan = replace(source.plan, bleed=source.plan.bleed and is_basis)
    return replace(source, request=replace(planned, settings=flat), plan=plan)


def _basis(source: TextureSource, mips: list[Array], basis: Basis) -> Encoded:
    """ETC1S is several times smaller, but keeps too little of each channel for normals or data."""
    plan, settings = source.plan, source.request.settings

    def encode(uastc: bool) -> Encoded:
        alpha, srgb = plan.alpha != "none", plan.format.is_srgb
        data = basis.encode(mips, uastc=uastc, srgb=srgb, alpha=alpha, effort=settings.effort)
        return Encoded(data, plain.loss(source, mips[0], basis.decode(data)))

    floor = settings.min_psnr or _BASIS_FLOOR
    if plan.role == "color" and (small := encode(False)).loss.psnr >= floor:
        return small
    fine = encode(True)
    if fine.loss.psnr < floor:
        source.request.warn(
            f"It measures {fine.loss.psnr} dB as UASTC, below {floor:g}. "
            'To keep it exact, set texture.format = "uncompressed".'
        )
    return fine


def _result(source: TextureSource, encoded: Encoded) -> Recoded:
    plan, notes = source.plan, source.request.notes
    return Recoded(encoded.data, plan.role, encoded.loss.psnr, source.changes, notes)


def check(
    request: Request, data: Bytes, written: Bytes, psnr: float, basis: Basis | None = None
) -> None:
    """Decode what was made of `data`, and require it to be as near as `psnr` says."""
    if image_type(written) == "DDS":
        stored = containers.read(written)
        source = convert.as_built(convert.load(request, [data]), stored.header)
        measured = convert.measure(source, stored)[0].psnr
    else:
        source = _load(request, data, basis is not None)
        header, wanted = probe.as_uploaded(written, mips=False), source.header
        if not header or header.mip_sizes() != wanted.mip_sizes():
            raise AssetError(f"is not of {wanted.width}x{wanted.height} with {wanted.mips} mips")
        got = basis.decode(written) if basis else pictures.decoded(written)
        measured = plain.loss(source, plain.mips(source)[0], got).psnr
    if measured < psnr - PSNR_SLACK:
        raise AssetError(f"measures {measured} dB against its source, not the {psnr} dB on record")
