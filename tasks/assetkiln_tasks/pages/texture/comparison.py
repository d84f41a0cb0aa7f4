"""A written image or texture file, mip by mip, beside what it was made from."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from assetkiln.image_types import image_type
from assetkiln.model import Bytes, Context
from assetkiln.texture import asset, containers, convert, plain
from assetkiln.texture.details import TextureDetails
from assetkiln.texture.header import TextureFile
from assetkiln.texture.mips import mip_chain
from assetkiln.texture.request import Request
from assetkiln.texture.source import TextureSource
from assetkiln.texture.strips import Strips
from assetkiln_tasks.pages.texture import stored
from assetkiln_tasks.pages.texture.stored import Channels

_MOST_TEXELS = 2 * 4096**2  # in the top mips of the layers that are shown
_MOST_LAYERS = 64
_CHANGES = {
    "converted to sRGB": "It was converted from its own colour profile, and is shown so",
    "turned upright": "It was turned upright, and is shown so",
    "alpha dropped": "Its alpha was dropped",
    "green flipped": "Its green was flipped",
    "normalized": "Its normals were made of unit length",
    "premultiplied": "Its colour was multiplied by its alpha",
    "clear texels recolored": "Clear texels took their neighbours' colour, to avoid dark edges",
}


class Original(Struct):
    data: Bytes
    request: Request


class Mip(Struct):
    result: Channels
    given: Channels | None = None  # to the encoder; None if there is no source to compare with
    file: Channels | None = None  # the artist's own texels, if `given` is not simply those


class Comparison(Struct):
    format: str
    layers: list[list[Mip]]  # each from the largest mip down
    has_opacity: bool
    is_color: bool = True
    cutoff: float | None = None
    is_cube: bool = False
    changes: str = ""  # what was done on purpose


def compare(
    context: Context, written: Bytes, original: Original | None, entry: TextureDetails | None = None
) -> Comparison:
    """`entry` says what the texels mean where there is no original to say it."""
    is_copy = original is not None and original.data == written
    source = None
    if file := stored.texture_file(written):
        if original and not is_copy:
            source = asset.load(context, original.data, original.request)
            source = convert.as_built(source, file.header)
        role = source.plan.role if source else entry and entry.role
        found = _of_file(file, role == "normal")
    else:
        result, is_basis = stored.any_image(context, written), image_type(written) == "KTX2"
        if original and not is_copy:
            request = replace(original.request, notes=[])
            request.settings = replace(request.settings, mips=False)
            source = plain.load(request, original.data, 4 if is_basis else 1)
        mip = Mip(result, result if is_copy else None)
        name = containers.read(written).header.format.name if is_basis else image_type(written)
        found = Comparison(name or "", [[mip]], result.layout.endswith("A"))

    if source:
        _add_source(found, source)
    elif entry:
        found.has_opacity &= entry.alpha not in ("opaque", "custom")
        found.is_color, found.cutoff = entry.role not in ("normal", "data"), entry.alpha_cutoff
    return found


def _of_file(file: TextureFile, is_normal: bool) -> Comparison:
    header = file.header
    shown = min(header.layers, _MOST_LAYERS, _MOST_TEXELS // (header.width * header.height) or 1)
    layers = [
        [Mip(stored.decoded(file, layer, mip, is_normal)) for mip in range(header.mips)]
        for layer in range(shown)
    ]
    has_alpha = layers[0][0].result.layout.endswith("A")
    return Comparison(header.format.name, layers, has_alpha, is_cube=header.cube)


def _add_source(found: Comparison, source: TextureSource) -> None:
    plan, made = source.plan, source.changes
    layout = stored.layout_of(plan.format, plan.role == "normal")
    for mips, texels in zip(found.layers, source.layers, strict=False):
        for mip, given in zip(mips, [*mip_chain(texels, plan)][::-1], strict=False):
            mip.given = Channels(given, layout)
        holds_all = texels.dtype == plan.format.dtype and texels.shape[2] <= len(layout)
        if made or not holds_all:
            mips[0].file = Channels(Strips.of(texels), stored.layout_of_image(texels))
    found.has_opacity, found.cutoff = plan.alpha == "opacity", plan.cutoff
    found.is_color = plan.role in ("color", "hdr")
    found.changes = " ".join(changes(source.size, (plan.width, plan.height), made))


def changes(was: Sequence[int], size: Sequence[int], made: Sequence[str]) -> Iterator[str]:
    words = _CHANGES | {"resized": "It was resized from {} × {} to {} × {}".format(*was, *size)}
    return (words.get(change, change.capitalize()) + "." for change in made)
