"""The texture recipe: an image in, a texture file out, and the check of one against the other."""

from collections.abc import Iterable, Iterator
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from assetkiln.errors import AssetError
from assetkiln.model import Bytes, Effort
from assetkiln.texture import bc7, blocks, containers
from assetkiln.texture.choose import candidates
from assetkiln.texture.header import Header, Mips, TextureFile
from assetkiln.texture.mips import mip_chain
from assetkiln.texture.plan import TexturePlan
from assetkiln.texture.quality import FLOOR, Loss, compare
from assetkiln.texture.source import TextureSource, load
from assetkiln.texture.strips import Array, Strips

__all__ = ["Texture", "as_built", "compress", "is_good_enough", "load", "measure"]

_UNSEEN = 36  # dB, in every block of a tile, and of the smaller mips of an exact image
_TILE_TEXELS = 32 * 32  # with no material, so small an image is seen texel by texel
_SMALL_TEXELS = 128 * 128

Strip = tuple[bytes, Loss]


class Texture(Struct):
    source: TextureSource  # with the plan that was taken
    parts: list[bytes]  # of the file
    errors: list[Loss]  # of each mip

    @property
    def header(self) -> Header:
        return self.source.header


def compress(source: TextureSource) -> Texture:
    """The texture, in the smallest of its possible formats that measures well enough."""
    request, settings = source.request, source.request.settings
    for each in _candidates(source):
        texels, errors = _encode(each)
        if is_good_enough(each, errors):
            break
    each.report_size()
    psnr, format = errors[0].psnr, each.plan.format
    if psnr < (settings.min_psnr or FLOOR):
        better = "bc7" if format.codec in ("bc1", "bc3") else "uncompressed"
        (request.warn if settings.min_psnr else request.advise)(
            f"It measures {psnr} dB as {format.name}, below {settings.min_psnr or FLOOR:g}. "
            f'For more, set texture.format = "{better}".'
        )
    return Texture(each, containers.write(settings, each.header, texels), errors)


def _candidates(source: TextureSource) -> Iterator[TextureSource]:
    for plan in candidates(source.request, source.plan, source.size, source.layers[0].dtype):
        yield replace(source, plan=plan)


def is_good_enough(source: TextureSource, errors: list[Loss]) -> bool:
    """Whether the mips are within the floor. A format that the user names has none."""
    settings, plan, top = source.request.settings, source.plan, errors[0]
    if settings.format not in ("auto", "compressed") or not plan.format.codec:
        return True
    if plan.format.codec == "bc1" and top.psnr < (settings.min_psnr or 0):
        return False
    if settings.format == "compressed":
        return True
    if plan.exact:
        return not top.squared and min(mip.worst_block for mip in errors) >= _UNSEEN
    is_tile = plan.role == "color" and plan.width * plan.height <= _TILE_TEXELS
    if is_tile and not (source.request.uses or settings.min_psnr):
        return top.worst_block >= _UNSEEN
    return top.is_within(min(settings.min_psnr or FLOOR, FLOOR))


def _encode(source: TextureSource) -> tuple[Mips, list[Loss]]:
    plan, effort = source.plan, source.request.settings.effort
    texels: Mips = []
    errors = [Loss()] * plan.mips
    for layer in source.layers:
        mips = _encode_chain(mip_chain(layer, plan), plan, effort)[::-1]
        texels.append([[data for data, _ in strips] for strips in mips])
        for mip, strips in enumerate(mips):
            errors[mip] = sum((error for _, error in strips), errors[mip])
    return texels, errors


def _encode_chain(chain: Iterable[Strips], plan: TexturePlan, effort: Effort) -> list[list[Strip]]:
    """The strips of each mip, from the smallest up."""
    how = plan.format, effort, plan.cutoff or 0.5

    def measured(rows: Array, data: bytes) -> Strip:
        return data, _measure(rows, data, plan)

    def encoded(rows: Array, _: int) -> Strip:
        is_whole = not (len(rows) % 4 or rows.shape[1] % 4)
        if plan.format.codec == "bc7" and is_whole and plan.role != "normal":
            data, errors = bc7.encode(rows, effort)  # Decoding would only find the same errors.
            return data, Loss.of(errors, 16 * len(errors), 3 if plan.alpha == "none" else 4)
        return measured(rows, blocks.encode(rows, *how))

    small, large = [], []
    for mip in chain:
        if mip.width * mip.height <= _SMALL_TEXELS:
            small.append(mip.array())
        else:
            large.append(mip.each(encoded, plan.format.block))
    together = blocks.encode_together(small, *how) if small else []
    return [[strip] for strip in map(measured, small, together)] + large


def _measure(rows: Array, data: Bytes, plan: TexturePlan) -> Loss:
    return compare(rows, blocks.decode(data, plan.format, rows.shape[1], len(rows)), plan)


def as_built(source: TextureSource, header: Header) -> TextureSource:
    """The source with the plan that gave a file. `AssetError` if none of its plans would."""
    for each in _candidates(source):
        expected = each.header
        if header.alpha_mode == "unknown" and not each.plan.premultiply:  # KTX2 says no more
            expected = replace(expected, alpha_mode="unknown")
        if header == expected:
            return each
    raise AssetError(f"The texture is {_outline(header)}, but should be {_outline(source.header)}.")


def measure(source: TextureSource, file: TextureFile) -> list[Loss]:
    """The error of each mip of a file, whose source is `as_built`."""
    plan = source.plan
    if file.spare:
        raise AssetError(f"The texture has {file.spare:,} bytes more than its texels need.")

    def against(stored: memoryview, rows: Array, top: int) -> Loss:
        start, stop = (plan.format.bytes(rows.shape[1], row) for row in (top, top + len(rows)))
        return _measure(rows, stored[start:stop], plan)

    errors = [Loss()] * plan.mips
    for index, layer in enumerate(source.layers):
        for texels, mip in zip(mip_chain(layer, plan), reversed(range(plan.mips)), strict=True):
            strips = texels.each(partial(against, file.texels(index, mip)), plan.format.block)
            errors[mip] = sum(strips, errors[mip])
    if not plan.format.codec and errors[0].squared:
        raise AssetError("The texture is uncompressed, but its texels are not the source's.")
    return errors


def _outline(header: Header) -> str:
    return (
        f"{header.format.name} of {header.width}x{header.height}x{header.layers} with "
        f"{header.mips} mips and {header.alpha_mode} alpha"
    )
