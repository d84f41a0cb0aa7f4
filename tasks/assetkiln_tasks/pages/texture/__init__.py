"""A texture's page: source, result and difference, the mips, and the format."""

from assetkiln.report.sections import (
    Block,
    Cell,
    Gallery,
    Section,
    Subject,
    Table,
    Tone,
    bar,
    code,
    number,
)
from assetkiln.texture import asset, containers
from assetkiln.texture.details import TextureDetails
from assetkiln.texture.quality import LOSSLESS
from assetkiln_tasks.pages.texture import views
from assetkiln_tasks.steps.texture import requests_of

_ROLE_ORIGINS = {
    "rule": "set by a rule",
    "material": "from the materials that use it",
    "name": "from its name",
    "content": "from its content",
    "format": "from texture.format",
    "default": "by default",
}
_DIFFERENCE = f"Difference × {views.GAIN}"


def _texture(subject: Subject) -> views.Preview | None:
    details = subject.record.details_as(TextureDetails)
    file = containers.read(subject.read(details.file))
    if not views.can_show(file.header.format):
        return None
    texture = views.Preview(file, details.role == "normal")
    if not details.copied and (settings := subject.source_settings()):
        request = requests_of(subject.context, settings)[0][1]
        texture.compare_with(asset.load(subject.context, subject.context.read(), request))
    return texture


def _overview(subject: Subject) -> views.Comparison | None:
    texture = subject.once(_texture)
    return texture.overview() if texture else None


def comparison(subject: Subject) -> Section:
    details, whole = subject.record.details_as(TextureDetails), subject.once(_overview)
    if whole is None:
        return Section("Result", [f"There is no preview of {details.format}."], wide=True)
    notes = {
        "The DDS was copied as it is, so there is no difference.": details.copied,
        "The source is shown resized, as the encoder was given it.": whole.source
        and details.size != details.source_size,
        "Normals are shown at unit length.": details.role == "normal",
        "High dynamic range is tone-mapped.": "BC6H" in details.format,
        f"These are the first {views.MOST_LAYERS} layers.": details.layers > views.MOST_LAYERS,
        "The difference is black where nothing changed. If it shows where it matters, raise "
        "`texture.effort` or choose another `texture.format`.": whole.source,
    }
    return Section(
        "Source, result and difference" if whole.source else "Result",
        [_gallery(whole, details.format)],
        " ".join(note for note, applies in notes.items() if applies),
        wide=True,
        icon=whole.result.copy(),
    )


def close_up(subject: Subject) -> Section | None:
    texture, whole = subject.once(_texture), subject.once(_overview)
    if not (texture and whole and whole.source) or whole.exact:
        return None
    layer, x, y = whole.worst
    part = texture.close_up(layer, x, y)
    place = f"{x}, {y}" + f" of layer {layer}" * (texture.header.layers > 1)
    note = f"Texel for texel, around {place}, where the difference above is strongest."
    return Section("Close-up", [_gallery(part, texture.header.format.name)], note, wide=True)


def _gallery(images: views.Comparison, format: str) -> Gallery:
    captioned = {"Source": images.source, format: images.result, _DIFFERENCE: images.difference}
    return Gallery(
        [
            views.picture(image, caption, images.exact)
            for caption, image in captioned.items()
            if image
        ]
    )


def mips(subject: Subject) -> Section | None:
    texture = subject.once(_texture)
    if not texture or texture.header.mips == 1:
        return None
    first, images = texture.small_mips()
    if first == 0:  # which is shown above
        first, images = 1, images[1:]
    chain = views.picture(views.side_by_side(images), f"From mip {first} down", exact=True)
    return Section("Mips", [Gallery([chain])])


def quality(subject: Subject) -> Section | None:
    details = subject.record.details_as(TextureDetails)
    width, height = details.size[:2]
    rows: list[list[Cell | str]] = [
        [str(mip), f"{max(width >> mip, 1)} × {max(height >> mip, 1)}", _psnr(psnr)]
        for mip, psnr in enumerate(details.psnr)
    ]
    note = "Higher is better. Above 40 dB a difference is hard to see; below 30 it often shows."
    return Section("PSNR", [Table(["Mip", "Size", "PSNR"], rows)], note) if rows else None


def _psnr(psnr: float) -> Cell:
    tone: Tone = "good" if psnr >= 30 else "warning"
    return bar(psnr / 60, "exact" if psnr >= LOSSLESS else f"{psnr:.1f} dB", tone)


def format(subject: Subject) -> Section:
    details = subject.record.details_as(TextureDetails)
    facts: dict[str, Cell | str] = {
        "Format": code(details.format),
        "Size": " × ".join(map(str, details.size)),
        "Source size": " × ".join(map(str, details.source_size)),
        "Mips": str(details.mips),
        "Shape": details.shape + f", {details.layers} layers" * (details.layers > 1),
        "Alpha": details.alpha,
    }
    if details.alpha_cutoff:
        facts["Alpha cutoff"] = number(details.alpha_cutoff)
    if details.role_from:
        facts["Role"] = f"{details.role}, {_ROLE_ORIGINS[details.role_from]}"
    blocks: list[Block] = [facts]
    rows: list[list[Cell | str]] = [
        [code(v.file), str(v.role), code(v.format)] for v in details.variants
    ]
    if rows:
        blocks.append(Table(["Also built as", "Role", "Format"], rows))
    note = "The role decides the format. If it is wrong, set `texture.role` in a rule."
    return Section("Format", blocks, note if details.role else "", wide=True)


SECTIONS = (comparison, close_up, format, mips, quality)
