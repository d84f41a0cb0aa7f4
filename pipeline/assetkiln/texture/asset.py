"""One image in a build, whether it is a file of its own or part of a model: its DDS files, and the
entry that describes each in the manifest."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from assetkiln.errors import AssetError
from assetkiln.model import Bytes, Context, Cooked, Diagnostic
from assetkiln.texture import convert, dds
from assetkiln.texture.choose import Request
from assetkiln.texture.roles import by_file

Entry = dict[str, Any]

_PSNR_SLACK = 0.015  # dB, for another machine's rounding


def requests(request: Request) -> Iterator[tuple[str, Request]]:
    """The suffix of each DDS that the image's uses call for, and what is asked of it."""
    for suffix, uses in by_file(request.uses).items():
        settings = request.settings
        if suffix != ".dds":  # a rule's role and format are for the main file
            settings = replace(settings, role="auto", format="auto")
        yield suffix, Request(request.name, settings, uses, request.notes)


def cook(context: Context, suffix: str, data: Bytes, request: Request) -> Entry:
    """Write one DDS. What there is to say about it is added to `request.notes`."""
    if dds.is_dds(data):
        entry = _passed_through(data, request)
        return {"dds": context.emit(suffix, data), **entry}

    source = load(context, data, request)
    context.doing("compressing a texture")
    texture, plan = convert.compress(source), source.plan
    height, width = source.layers[0].shape[:2]
    entry = {
        "dds": context.emit(suffix, *texture.parts),
        "role": plan.role,
        "role_from": source.role_from,
        **describe(texture.header),
        "source_size": [width, height],
        "source_gpu_bytes": source.gpu_bytes,
        "psnr": [error.psnr for error in texture.errors],
    }
    if plan.cutoff:
        entry["alpha_cutoff"] = plan.cutoff
    if plan.role == "normal":
        entry["angle_error"] = texture.errors[0].mean_angle
    return entry


def load(context: Context, data: Bytes, request: Request) -> convert.Source:
    files = [data, *map(context.read, request.settings.layers)]
    context.doing("decoding an image")
    return convert.load(request, files, context.reserve)


def describe(header: dds.Header) -> Entry:
    """What a loader needs."""
    shape = "cube" if header.cube else "array" if header.layers > 1 else "2d"
    return {
        "format": header.format.name,
        "size": [header.width, header.height] + [header.depth] * (header.depth > 1),
        "mips": header.mips,
        "shape": "volume" if header.depth > 1 else shape,
        "layers": header.layers,
        "alpha": header.alpha_mode,
        "gpu_bytes": header.gpu_bytes,
    }


def _passed_through(data: Bytes, request: Request) -> Entry:
    header = dds.read_header(data)
    fix = "Export it again, or build from the image that it was made of."
    if not header.format.code:
        request.warn(f"Direct3D 11 has no format like this DDS's ({header.format.name}). {fix}")
    if header.format.codec and (header.width % 4 or header.height % 4):
        sides = f"{header.width}x{header.height}"
        request.warn(f"Direct3D 11 refuses a compressed DDS of {sides}: no multiple of 4. {fix}")
    if max(header.width, header.height) > request.settings.max_size:
        request.warn(f"A DDS is copied as it is, so it is still over texture.max_size. {fix}")
    size = header.gpu_bytes or len(data) - header.size
    entry = describe(header) | {"gpu_bytes": size}
    return {"copied": True, **entry, "source_size": entry["size"], "source_gpu_bytes": size}


def verify(context: Context, cooked: Cooked, entry: Entry, data: Bytes, request: Request) -> None:
    """Decode every mip, and require it to be as near the source as the entry says."""
    file = cooked.read(entry["dds"])
    if dds.is_dds(data):
        if file != data:
            raise AssetError(f"'{entry['dds']}' is not a copy of its source.")
        return
    errors = convert.measure(load(context, data, request), file)
    for mip, (error, recorded) in enumerate(zip(errors, entry["psnr"], strict=True)):
        if error.psnr < recorded - _PSNR_SLACK:
            raise AssetError(
                f"Mip {mip} of '{entry['dds']}' measures {error.psnr} dB against the source, "
                f"not the {recorded} dB on record."
            )


def report(context: Context, notes: Sequence[Diagnostic], prefix: str = "") -> None:
    for note in dict.fromkeys(notes):
        (context.warn if note.level == "warning" else context.advise)(prefix + note.message)
