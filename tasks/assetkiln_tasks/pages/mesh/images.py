"""A model's images: those in its GLB, and the texture files that are made of those it embeds."""

from collections.abc import Iterator

from msgspec import Struct

from assetkiln.errors import AssetError
from assetkiln.mesh.scene import Scene
from assetkiln.model import Bytes
from assetkiln.report.sections import (
    Block,
    Cell,
    Part,
    Section,
    Subject,
    Table,
    Viewer,
    code,
    link,
    number,
)
from assetkiln.texture import asset
from assetkiln.texture.details import TextureDetails
from assetkiln.texture.quality import LOSSLESS
from assetkiln.texture.request import Request
from assetkiln_tasks.pages.mesh.scenes import details_of, output_scene, source_scene
from assetkiln_tasks.pages.texture import viewer
from assetkiln_tasks.pages.texture.comparison import Original, compare
from assetkiln_tasks.steps.mesh.images import wishes_of
from assetkiln_tasks.steps.mesh.slots import label_of, name_of, slots_of, uses_by_image

Row = list[Cell | str]

_MOST_COMPARED = 64
_HEAD = ["Image", "Stored", "Format", "Size", "File", "GPU bytes", "PSNR"]


class _Pair(Struct):
    """Something written, and what it was made from if that is here."""

    name: str
    written: Bytes
    entry: TextureDetails | None = None
    original: Original | None = None


def images(subject: Subject) -> Section | None:
    details = subject.once(details_of)
    if not (details.images or details.textures):
        return None
    source = subject.once(source_scene)
    blocks: list[Block] = [Table(_HEAD, list(_rows(subject, source)))]
    notes = ["An image that is an asset of its own has its texture file on its own page."]
    pairs, shown = [*_in_glb(subject, source), *_in_files(subject, source)], []
    for pair in pairs[:_MOST_COMPARED]:
        try:
            found = compare(subject.context, pair.written, pair.original, pair.entry)
            shown.append(viewer.data(subject, pair.name, found))
        except AssetError as error:
            notes.append(f"{pair.name}: {error}")
    if shown:
        blocks.insert(0, Viewer("texture", shown))
        notes.insert(0, viewer.HOW)
    if len(pairs) > _MOST_COMPARED:
        notes.append(f"The first {_MOST_COMPARED} are compared.")
    explains = "texture_bytes", "texture_size"
    return Section("Images", blocks, " ".join(notes), wide=True, explains=explains)


def _label(source: Scene | None, index: int) -> str:
    return label_of(source, index) if source and index in source.images else f"Image {index}"


def _rows(subject: Subject, source: Scene | None) -> Iterator[Row]:
    details = subject.once(details_of)
    sizes = {output.path: output.bytes for output in subject.record.outputs}

    def name(index: int) -> Cell | str:
        path = source.images[index].path if source and index in source.images else None
        own = path and subject.context.asset(path)
        return link(own) if own else _label(source, index)

    def figures(size: list[int], file: int, gpu: int, psnr: float | None) -> Row:
        measured = Cell("exact", "number") if psnr == LOSSLESS else number(psnr, "dB")
        return [" × ".join(map(str, size)), number(file, "bytes"), number(gpu, "bytes"), measured]

    for image in details.images:
        place = ("Shared" if image.path else "In the GLB") + ", as it was" * (image.psnr is None)
        own = figures(image.size, image.bytes, image.gpu_bytes, image.psnr)
        yield [name(image.image), place, code(image.type.upper()), *own]
    for entry in details.textures:
        own = figures(entry.size, sizes[entry.file], entry.gpu_bytes, next(iter(entry.psnr), None))
        yield [
            name(entry.image or 0),
            code(entry.file.rpartition("/")[2]),
            code(entry.format),
            *own,
        ]


def _in_glb(subject: Subject, source: Scene | None) -> Iterator[_Pair]:
    """Those that are not the source's own bytes."""
    entries = subject.once(details_of).images
    written = subject.once(output_scene).images if entries else {}
    wishes = wishes_of(subject.context, source, subject.source_settings()) if source else {}
    for entry in (entry for entry in entries if entry.image in written):
        pair = _Pair(f"{_label(source, entry.image)} in the GLB", written[entry.image].data)
        if source and entry.image in wishes:
            pair.original = Original(source.images[entry.image].data, wishes[entry.image].request)
        is_changed = pair.original.data != pair.written if pair.original else entry.psnr
        if is_changed:
            yield pair


def _in_files(subject: Subject, source: Scene | None) -> Iterator[_Pair]:
    entries, requests = subject.once(details_of).textures, {}
    if entries and source and (settings := subject.context.settings_of("texture")):
        for index, uses in uses_by_image(source, slots_of(source)).items():
            whole = Request(name_of(source, index), settings, uses)
            requests[index] = [request for _, request in asset.requests(whole)]
    for entry in entries:
        index, suffix = entry.image or 0, entry.file.rpartition(".")[2].upper()
        pair = _Pair(f"{_label(source, index)} as {suffix}", subject.read(entry.file), entry)
        if source and requests.get(index):  # An image's files come in the order of its requests.
            pair.original = Original(source.images[index].data, requests[index].pop(0))
        yield pair


def parts(subject: Subject) -> Iterator[Part]:
    """What `mesh.images = "shared"` would store once."""
    details = subject.once(details_of)
    outputs = {output.path: output for output in subject.record.outputs}
    for image in (image for image in details.images if not image.path):
        yield Part(image.hash, image.bytes, "an image", outputs[details.uploads[0].path].hash)
    for entry in details.textures:
        if entry.file.startswith(subject.record.source):
            file = outputs[entry.file]
            yield Part(file.hash, file.bytes, "a texture file", file.hash)
