"""One image in a build, whether it is a file of its own or part of a model: its texture files, and
the entry that describes each in the manifest."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from assetkiln.errors import AssetError
from assetkiln.model import Bytes, Context, Cooked, Diagnostic
from assetkiln.texture import containers, convert
from assetkiln.texture.choose import Request
from assetkiln.texture.details import TextureDetails
from assetkiln.texture.header import Header
from assetkiln.texture.roles import by_file

_PSNR_SLACK = 0.015  # dB, for another machine's rounding


def requests(request: Request) -> Iterator[tuple[str, Request]]:
    """The suffix of each file that the image's uses call for, and what is asked of it."""
    for variant, uses in by_file(request.uses).items():
        settings = request.settings
        if variant:  # a rule's role and format are for the main file
            settings = replace(settings, role="auto", format="auto")
        suffix = f"{variant}.{containers.name(settings)}"
        yield suffix, Request(request.name, settings, uses, request.notes)


def cook(context: Context, suffix: str, data: Bytes, request: Request) -> TextureDetails:
    """Write one texture file. What there is to say about it is added to `request.notes`."""
    if container := containers.name_of(data):
        fields = _passed_through(data, request)
        fields[container] = context.emit(suffix, data)
        return TextureDetails(**fields)

    source = load(context, data, request)
    context.doing("compressing a texture")
    texture, plan = convert.compress(source), source.plan
    height, width = source.layers[0].shape[:2]
    fields = describe(texture.header)
    fields[containers.name(request.settings)] = context.emit(suffix, *texture.parts)
    return TextureDetails(
        **fields,
        role=plan.role,
        role_from=source.role_from,
        source_size=[width, height],
        source_gpu_bytes=source.gpu_bytes,
        psnr=[error.psnr for error in texture.errors],
        alpha_cutoff=plan.cutoff,
        angle_error=texture.errors[0].mean_angle if plan.role == "normal" else None,
    )


def load(context: Context, data: Bytes, request: Request) -> convert.TextureSource:
    files = [data, *map(context.read, request.settings.layers)]
    context.doing("decoding an image")
    return convert.load(request, files, context.reserve)


def describe(header: Header) -> dict[str, Any]:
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


def _passed_through(data: Bytes, request: Request) -> dict[str, Any]:
    file = containers.read(data)
    header = file.header
    fix = "Export it again, or build from the image that it was made of."
    if not header.format.code:
        request.warn(f"Direct3D 11 has no format like this DDS's ({header.format.name}). {fix}")
    if header.format.codec and (header.width % 4 or header.height % 4):
        sides = f"{header.width}x{header.height}"
        request.warn(f"Direct3D 11 refuses a compressed DDS of {sides}: no multiple of 4. {fix}")
    if max(header.width, header.height) > request.settings.max_size:
        request.warn(f"A DDS is copied as it is, so it is still over texture.max_size. {fix}")
    size = header.gpu_bytes or file.spare
    entry = describe(header) | {"gpu_bytes": size}
    return {"copied": True, **entry, "source_size": entry["size"], "source_gpu_bytes": size}


def verify(
    context: Context, cooked: Cooked, entry: TextureDetails, data: Bytes, request: Request
) -> None:
    """Decode every mip, and require it to be as near the source as the entry says."""
    file = cooked.read(entry.file)
    if containers.name_of(data):
        if file != data:
            raise AssetError(f"'{entry.file}' is not a copy of its source.")
        return
    errors = convert.measure(load(context, data, request), file)
    for mip, (error, recorded) in enumerate(zip(errors, entry.psnr, strict=True)):
        if error.psnr < recorded - _PSNR_SLACK:
            raise AssetError(
                f"Mip {mip} of '{entry.file}' measures {error.psnr} dB against the source, "
                f"not the {recorded} dB on record."
            )


def report(context: Context, notes: Sequence[Diagnostic], prefix: str = "") -> None:
    for note in dict.fromkeys(notes):
        (context.warn if note.level == "warning" else context.advise)(prefix + note.message)
