"""The images that a model embeds. Those that are files of their own have their own pages."""

import msgspec

from assetkiln.report.sections import Block, Cell, Section, Subject, Table, code, number
from assetkiln.texture.details import TextureDetails


def embedded(subject: Subject) -> Section | None:
    entries = msgspec.convert(subject.record.details.get("textures", []), list[TextureDetails])
    if not entries:
        return None
    rows: list[list[Cell | str]] = [
        [
            f"image {entry.image}",
            entry.role or "",
            code(entry.format),
            " × ".join(map(str, entry.size)),
            number(entry.gpu_bytes, "bytes"),
            number(entry.psnr[0] if entry.psnr else None, "dB"),
        ]
        for entry in entries
    ]
    table = Table(["Image", "Role", "Format", "Size", "GPU bytes", "PSNR"], rows)
    blocks: list[Block] = [table]
    note = "To shrink them, set `texture.max_size` in a rule for this model."
    return Section("Embedded textures", blocks, note, wide=True)
