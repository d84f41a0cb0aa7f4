"""What would make a model's images smaller.

Encoding them all again in every other format would take several times the build. The texture files
that the build made already say what the GPU's formats would take, and a sample says it for WebP.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from assetkiln.errors import AssetError
from assetkiln.image_types import image_type
from assetkiln.mesh.details import ImageEntry
from assetkiln.mesh.document.images import sampled
from assetkiln.mesh.scene import Scene
from assetkiln.mesh.settings import MeshSettings
from assetkiln.report.sections import Saving, Subject
from assetkiln.texture import containers, plain
from assetkiln.texture.formats import BY_NAME
from assetkiln.texture.header import Header
from assetkiln.texture.images import WRITABLE
from assetkiln.texture.images.pictures import Picture
from assetkiln.texture.request import Request
from assetkiln.texture.roles import Use, roles_of_uses
from assetkiln_tasks.pages.mesh.scenes import details_of, source_scene
from assetkiln_tasks.steps.mesh.images import wishes_of
from assetkiln_tasks.steps.mesh.slots import slots_of

_SMALLEST_TRIED = 16 << 10
_TILE, _TILES = 64, 4  # a sample is so many tiles a side


def savings(subject: Subject) -> Iterator[Saving]:
    settings: MeshSettings = subject.source_settings()
    details, metrics = subject.once(details_of), subject.record.metrics
    if "texture_bytes" not in metrics or metrics["texture_bytes"].after < _SMALLEST_TRIED:
        return
    side = max(int(metrics["texture_size"].after) // 2, 4)
    trial = subject.trial({"texture.max_size": side})
    if trial:
        cost = "Its largest images lose their top mip, which only a close view shows."
        yield trial.saving(f"Limit its images to {side:,} texels a side", cost)

    files = {output.path: output.bytes for output in subject.record.outputs}
    is_spare = set(settings.formats) == {"glb"} and details.textures
    if is_spare and (lines := subject.rule({"mesh.texture_files": False})):
        size = sum(files[path] for path in {entry.file for entry in details.textures})
        cost = "The GLB does not refer to them. Keep them if your engine binds them itself."
        yield Saving(0, size, "Write no texture files beside the GLB", cost, lines)

    source = subject.once(source_scene)
    if source and details.images and settings.image_format not in ("ktx2", "dds"):
        yield from _gpu_formats(subject, source, settings)
    if source and details.images and settings.image_format in ("source", "png"):
        yield from _webp(subject, source, settings)


def _gpu_formats(subject: Subject, source: Scene, settings: MeshSettings) -> Iterator[Saving]:
    details, wishes = subject.once(details_of), wishes_of(subject.context, source, settings)
    uses = {(s.image, s.sampler, Use(s.slot).role == "color") for s in sampled(source)}
    uploads = Counter(image for image, _, _ in uses)
    made = {
        use.image: path
        for use in slots_of(source)
        if use.material < len(details.material_textures)
        and (path := details.material_textures[use.material].get(use.slot))
    }
    dds = basis = growth = 0
    for image in details.images:
        wish = wishes.get(image.image)
        is_open = wish and len(roles_of_uses(wish.request.uses)) == 1 and image.image in made
        if not is_open or image_type(source.images[image.image].data) not in WRITABLE:
            continue
        data = subject.read(made[image.image])
        header, times = containers.read(data).header, uploads[image.image]
        dds += image.gpu_bytes - times * header.gpu_bytes
        growth += header.gpu_bytes - image.bytes
        if header.format.codec:  # or else it is kept exact
            basis += image.gpu_bytes - times * _as_basis(header).gpu_bytes

    # The figure is that of the largest output, and the others stay as they are.
    glb, *others = (upload.gpu_bytes for upload in details.uploads)
    room = max(glb - max(others, default=0), 0)
    if lines := subject.rule({"mesh.image_format": "ktx2"}):
        cost = "They stay compressed on the GPU, with some loss. The build needs the `basisu` or "
        cost += "`ktx` program, and the loader KHR_texture_basisu."
        yield Saving(min(basis, room), 0, "Store the GLB's images as KTX2", cost, lines)
    is_dds = all(path.endswith(".dds") for path in made.values())
    if is_dds and (lines := subject.rule({"mesh.image_format": "dds"})):
        cost = "The loader must have MSFT_texture_dds, which few stock engines do."
        yield Saving(min(dds, room), -growth, "Store the GLB's images as DDS", cost, lines)


def _as_basis(header: Header) -> Header:
    """A desktop loader makes BC7 of it."""
    return replace(header, format=BY_NAME["BC7_UNORM"])


def _webp(subject: Subject, source: Scene, settings: MeshSettings) -> Iterator[Saving]:
    if not (lines := subject.rule({"mesh.image_format": "smallest"})):
        return
    wishes, saved = wishes_of(subject.context, source, settings), 0
    for image in {image.hash: image for image in subject.once(details_of).images}.values():
        if image.image in wishes and image.type in ("png", "jpeg") and image.bytes > 4096:
            try:
                size = _webp_bytes(wishes[image.image].request, source, image)
            except AssetError:
                continue  # The build has warned of it.
            saved += max(image.bytes - size, 0)
    cost = "They lose a little, and take as much on the GPU. The loader must have EXT_texture_webp."
    yield Saving(0, saved, "Store the GLB's images as WebP", cost, lines, is_estimate=True)


def _webp_bytes(request: Request, source: Scene, image: ImageEntry) -> int:
    """From tiles that are spread over it."""
    request = replace(request, settings=replace(request.settings, mips=False))
    whole = plain.load(request, source.images[image.image].data)
    plan, texels = whole.plan, whole.layers[0]
    if (plan.width, plan.height) != whole.size:
        texels = plain.mips(whole)[0]
    for axis, side in enumerate(texels.shape[:2]):
        if side > _TILE * _TILES:
            starts = ((np.arange(_TILES) + 0.5) * side / _TILES - _TILE / 2).astype(int) // 16 * 16
            texels = texels.take((starts[:, None] + np.arange(_TILE)).ravel(), axis)
    height, width = texels.shape[:2]
    share = width * height / (plan.width * plan.height)
    sample = replace(whole, layers=[texels], plan=replace(plan, width=width, height=height))
    return int(len(Picture(sample).webp(or_jpeg=True).data) / share)
