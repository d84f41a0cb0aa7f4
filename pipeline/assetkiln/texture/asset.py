"""One image in a build, whether it is a file of its own or part of a model: its texture files, and
the entry that describes each in the manifest."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from assetkiln.errors import AssetError
from assetkiln.model import Bytes, Context, Cooked, Diagnostic
from assetkiln.texture import containers, convert
from assetkiln.texture.details import TextureDetails, WhyExact
from assetkiln.texture.header import Header
from assetkiln.texture.plan import TexturePlan
from assetkiln.texture.quality import PSNR_SLACK
from assetkiln.texture.read.decoded import Reserve
from assetkiln.texture.request import Request
from assetkiln.texture.roles import by_file
from assetkiln.texture.source import TextureSource


class Made(Struct):
    """A texture file that has no name yet, and what there is to say about it."""

    parts: list[bytes]
    details: TextureDetails
    notes: list[Diagnostic]

    def named(self, path: str) -> TextureDetails:
        return replace(self.details, **{containers.name_of(self.parts[0]) or "dds": path})


def requests(request: Request) -> Iterator[tuple[str, Request]]:
    """The suffix of each file that the image's uses call for, and what is asked of it."""
    for variant, uses in by_file(request.uses).items():
        settings = request.settings
        if variant:  # a rule's role, and a format that suits one role, are for the main file
            is_family = settings.format in ("compressed", "uncompressed", "astc")
            settings = replace(
                settings, role="auto", format=settings.format if is_family else "auto"
            )
        suffix = f"{variant}.{containers.name(settings.container)}"
        yield suffix, replace(request, settings=settings, uses=uses)


def cook(context: Context, suffix: str, data: Bytes, request: Request) -> TextureDetails:
    """Write one texture file. What there is to say about it is added to `request.notes`."""
    files = [data, *map(context.read, request.settings.layers)]
    context.doing("compressing a texture")
    made = make(suffix, files, request, context.reserve)
    request.notes += made.notes
    return made.named(context.emit(suffix, *made.parts))


def make(
    suffix: str, files: Sequence[Bytes], request: Request, reserve: Reserve = lambda size: None
) -> Made:
    """`files` holds the image, and then any further layers."""
    request, container = replace(request, notes=[]), containers.name_of(files[0])
    if container and suffix.rpartition(".")[2] in ("", container):
        details = TextureDetails(**_passed_through(files[0], request))
        return Made([bytes(files[0])], details, request.notes)

    source = convert.load(request, files, reserve)
    texture = convert.compress(source)
    plan = texture.source.plan
    details = TextureDetails(
        **describe(texture.header),
        role=plan.role,
        role_from=source.role_from,
        source_size=list(source.size),
        source_gpu_bytes=source.gpu_bytes,
        psnr=[error.psnr for error in texture.errors],
        worst_block=texture.errors[0].worst_block,
        exact=_why_exact(source, plan),
        changes=texture.source.changes,
        alpha_cutoff=plan.cutoff,
        angle_error=texture.errors[0].mean_angle if plan.role == "normal" else None,
    )
    return Made(texture.parts, details, request.notes)


def _why_exact(source: TextureSource, taken: TexturePlan) -> WhyExact | None:
    if source.request.settings.format != "auto":
        return None
    if taken.exact or taken.format.codec:
        return taken.exact
    if source.plan.format.codec:
        return "error"
    return "size" if taken.width % 4 or taken.height % 4 else "precise data"


def load(context: Context, data: Bytes, request: Request) -> TextureSource:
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
    for doubt in file.doubts:
        request.warn(f"{doubt} {fix}")
    if max(header.width, header.height) > request.settings.max_size:
        request.warn(f"It is copied as it is, so it is still over texture.max_size. {fix}")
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
    stored = containers.read(file)
    source = convert.as_built(load(context, data, request), stored.header)
    errors = convert.measure(source, stored)
    for mip, (error, recorded) in enumerate(zip(errors, entry.psnr, strict=True)):
        if error.psnr < recorded - PSNR_SLACK:
            raise AssetError(
                f"Mip {mip} of '{entry.file}' measures {error.psnr} dB against the source, "
                f"not the {recorded} dB on record."
            )
    top = errors[0]
    if top.worst_block < (entry.worst_block or 0) - PSNR_SLACK:
        raise AssetError(
            f"A block of '{entry.file}' measures {top.worst_block} dB against the source, "
            f"and the worst on record is {entry.worst_block} dB."
        )
    if not convert.is_good_enough(source, errors):
        raise AssetError(
            f"'{entry.file}' measures {top.psnr} dB, and {top.worst_block} dB in its worst block, "
            "which is below the floor."
        )
