"""A texture's page: source, result and difference texel by texel, the format, and the mips."""

from itertools import zip_longest

from assetkiln.errors import AssetError
from assetkiln.report.sections import (
    Block,
    Cell,
    Section,
    Subject,
    Table,
    Tone,
    Viewer,
    bar,
    code,
    number,
)
from assetkiln.texture.details import TextureDetails
from assetkiln.texture.quality import LOSSLESS
from assetkiln_tasks.pages.texture import stored, viewer
from assetkiln_tasks.pages.texture.comparison import Original, compare
from assetkiln_tasks.pages.texture.sizes import growth, savings
from assetkiln_tasks.steps.texture import requests_of

__all__ = ["SECTIONS", "growth", "savings"]

_ROLE_ORIGINS = {
    "rule": "set by a rule",
    "material": "from the materials that use it",
    "name": "from its name",
    "content": "from its content",
    "format": "from texture.format",
    "default": "by default",
}
_WHY_EXACT = {
    "size": "Blocks would change its size",
    "error": "Blocks would lose too much",
}


def texels(subject: Subject) -> Section:
    details = subject.record.details_as(TextureDetails)
    if not details.file:
        return Section("Result", ["It has no file of its own: the models that use it hold it."])
    context, settings = subject.context, not details.copied and subject.source_settings()
    originals = (
        [Original(context.read(), r) for _, r in requests_of(context, settings)] if settings else []
    )
    entries, found = [details, *details.variants], []
    for entry, original in zip_longest(entries, originals[: len(entries)]):
        written = subject.read(entry.file)
        try:
            found.append(compare(context, written, original, entry))
        except AssetError as error:
            if not details.copied:
                raise
            return Section("Result", [str(error)], wide=True)
    main = found[0]
    shown = [
        viewer.data(subject, f"As {e.role}", each) for e, each in zip(entries, found, strict=True)
    ]
    blocks: list[Block] = [Viewer("texture", shown)]
    notes = {
        viewer.HOW: True,
        "The file was copied as it is, so there is no difference.": details.copied,
        f"These are the first {len(main.layers)} layers.": details.layers > len(main.layers),
        "This is the first slice.": details.shape == "volume",
    }
    return Section(
        "Source, result and difference" if originals else "Result",
        blocks,
        " ".join(note for note, applies in notes.items() if applies),
        wide=True,
        icon=stored.icon(main.layers[0][0].result, main.has_opacity),
        explains=("psnr", "angle_error"),
    )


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
    if details.exact:
        facts["Kept exact"] = _WHY_EXACT.get(details.exact, f"It looks like {details.exact}")
    if details.worst_block and details.worst_block < LOSSLESS:
        facts["Worst block"] = number(details.worst_block, "dB")
    if details.role_from:
        facts["Role"] = f"{details.role}, {_ROLE_ORIGINS[details.role_from]}"
    blocks: list[Block] = [facts]
    rows: list[list[Cell | str]] = [
        [code(v.file), str(v.role), code(v.format)] for v in details.variants
    ]
    if rows:
        blocks.append(Table(["Also built as", "Role", "Format"], rows))
    note = "The role decides the format. If it is wrong, set `texture.role` in a rule. "
    note += "`texture.max_size` limits the size."
    return Section("Format", blocks, note if details.role else "", explains=("texture_size",))


SECTIONS = (texels, format, quality)
