"""Images become textures. Every build imports this file, so the work is imported only to do it."""

from typing import TYPE_CHECKING, Any, Literal

from assetkiln.errors import AssetError
from assetkiln.model import Context, Cooked, Metric, Step
from assetkiln.paths import fold
from assetkiln.texture import containers
from assetkiln.texture.settings import TextureSettings

if TYPE_CHECKING:
    from assetkiln.texture.request import Request


def cook(context: Context, settings: TextureSettings) -> None:
    from assetkiln.texture import asset
    from assetkiln.texture.images import asset as image

    requests = requests_of(context, settings)
    request = requests[0][1]
    if not request.uses and context.ask("texture-carried:" + fold(context.source)):
        context.describe(image.carried(context))
        return
    if format := _image_format(context, request):
        entries = [image.cook(context, request, format)]
    else:
        entries = [asset.cook(context, suffix, context.read(), r) for suffix, r in requests]
    request.report(context)
    main, *variants = entries
    context.measure("gpu_bytes", sum(e.gpu_bytes for e in entries), main.source_gpu_bytes)
    context.measure("texture_size", max(main.size), max(main.source_size))
    if main.psnr:
        context.measure("psnr", main.psnr[0])
    if main.angle_error is not None:
        context.measure("angle_error", main.angle_error)
    main.variants = variants
    context.describe(main)
    if variants:
        context.warn(
            "Materials use it in ways that no one texture can serve, so it is also built as "
            f"{' and '.join(entry.file for entry in variants)}. Bind that for "
            f"{', '.join(sorted({use.slot for _, r in requests[1:] for use in r.uses}))}, "
            "or give each use an image of its own."
        )


def _image_format(context: Context, request: "Request") -> Literal["source", "webp"] | None:
    """None if it is a texture file already, or a model wants one of it."""
    container = request.settings.container
    if container in ("source", "webp") and not (request.uses or containers.name_of(context.read())):
        return container
    return None


def verify(context: Context, settings: TextureSettings, cooked: Cooked) -> None:
    from assetkiln.texture import asset
    from assetkiln.texture.details import TextureDetails
    from assetkiln.texture.images import asset as image

    requests, details = requests_of(context, settings), cooked.record.details_as(TextureDetails)
    if not (details.dds or details.ktx2):
        image.verify(context, cooked, details, requests[0][1])
        return
    entries = [details, *details.variants]
    if len(entries) != len(requests):
        raise AssetError("Materials now use it in other ways. Build again.")
    for entry, (_, request) in zip(entries, requests, strict=True):
        asset.verify(context, cooked, entry, context.read(), request)


def inspect(context: Context, settings: TextureSettings) -> dict[str, Any]:
    from assetkiln.image_types import image_type
    from assetkiln.texture import asset

    data = context.read()
    if containers.name_of(data):
        return asset.describe(containers.read(data).header)
    source = asset.load(context, data, requests_of(context, settings)[0][1])
    height, width, channels = source.layers[0].shape
    return {
        "container": image_type(data),
        "size": [width, height],
        "channels": channels,
        "bits": source.layers[0].itemsize * 8,
        "alpha": source.plan.alpha,
        "role": source.plan.role,
        "role_from": source.role_from,
        "gpu_bytes": source.gpu_bytes,
        "would_become": source.plan.format.name,
    }


def requests_of(context: Context, settings: TextureSettings) -> "list[tuple[str, Request]]":
    from assetkiln.texture import asset
    from assetkiln.texture.request import Request
    from assetkiln.texture.roles import INGREDIENT, Use

    uses = [Use(**fact) for fact in context.ask("texture-use:" + fold(context.source))]
    bound = [use for use in uses if use != INGREDIENT]  # no slot needs a DDS of an ingredient
    request = Request(context.source, settings, bound or uses, exists=context.exists)
    is_copied = fold(context.source).endswith(containers.SUFFIXES)
    return [("", request)] if is_copied else [*asset.requests(request)]


STEP = Step(
    name="texture",
    suffixes=(
        *(".png", ".jpg", ".jpeg", ".tga", ".bmp", ".tif", ".tiff", ".webp"),
        *(".hdr", ".exr", *containers.SUFFIXES),
    ),
    settings=TextureSettings,
    cook=cook,
    code=("assetkiln.image_types", "assetkiln.pillow_limit", "assetkiln.srgb", "assetkiln.texture"),
    libraries=("astc-encoder-py", "imagecodecs", "ispc-texcomp", "numpy", "OpenEXR", "pillow"),
    after=("mesh",),
    preload=("assetkiln.texture.asset",),
    metrics={
        "gpu_bytes": Metric("GPU bytes", "bytes", headline=True),
        "texture_size": Metric("Longest side", "texels", total="max"),
        "psnr": Metric("PSNR", "dB", total="min", headline=True, more_is_better=True),
        "angle_error": Metric("Mean normal error", "°", total="max"),
    },
    profiles={
        "web": {"container": "webp"},
        "bevy": {"container": "ktx2"},
        **{editor: {"container": "source"} for editor in ("godot", "unity", "unreal")},
    },
    verify=verify,
    details="assetkiln.texture.details:TextureDetails",
    page="assetkiln_tasks.pages.texture",
    inspect=inspect,
    output_suffixes=containers.SUFFIXES,
)
