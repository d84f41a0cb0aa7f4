"""The images that a model embeds. Those that are files of their own have their own pages."""

import msgspec

from assetkiln.report.sections import Block, Cell, Gallery, Section, Subject, Table, code, number
from assetkiln.texture import containers
from assetkiln.texture.details import TextureDetails

_MOST_PICTURES = 16


def embedded(subject: Subject) -> Section | None:
    entries = msgspec.convert(subject.record.details.get("textures", []), list[TextureDetails])
    if not entries:
        return None
    from assetkiln_tasks.pages.texture import views

    pictures = []
    for entry in entries[:_MOST_PICTURES]:
        file = containers.read(subject.read(entry.file))
        if views.can_show(file.header.format):
            image = views.Preview(file, entry.role == "normal").small_mips()[1][0]
            pictures.append(views.picture(image, f"image {entry.image}", exact=False))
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
    blocks: list[Block] = [Gallery(pictures, small=True), table]
    note = "To shrink them, set `texture.max_size` in a rule for this model."
    return Section("Embedded textures", blocks, note, wide=True)
