"""What would make a model's geometry and clips smaller, and why it is larger than its source."""

from collections.abc import Iterator
from typing import Any

from assetkiln.mesh.settings import MeshSettings
from assetkiln.report.sections import Saving, Subject, Trial
from assetkiln.units import count, show
from assetkiln_tasks.pages.mesh.scenes import details_of

_SMALLEST_TRIED = 32 << 10  # bytes of geometry and keys; many small props are not cooked again
_TOLERANCE = "0.05%"
# Leaves images as the source has them, since encoding them is most of a build.
_NO_IMAGES = {
    "texture": None,
    "mesh.texture_files": False,
    "mesh.image_format": "source",
    "mesh.images": "shared",
}


def savings(subject: Subject, least: float) -> Iterator[Saving]:
    """A change that cannot save `least` bytes is not tried."""
    settings: MeshSettings = subject.source_settings()
    details, metrics = subject.once(details_of), subject.record.metrics
    also = _NO_IMAGES if details.images or details.textures else {}
    geometry = max(upload.geometry_bytes for upload in details.uploads)
    files = {output.path: output.bytes for output in subject.record.outputs}
    held = sum(image.bytes for image in details.images if not image.path)
    stored = max(files[upload.path] for upload in details.uploads) - held
    is_large = max(geometry, stored) >= max(_SMALLEST_TRIED, least)

    def tried(changes: dict[str, Any]) -> Trial | None:
        return subject.trial(changes, also)

    may_pack = settings.quantize and settings.positions != "packed"
    if may_pack and 4 * len(details.uploads) * metrics["vertices"].after >= least:
        cost = f"Vertices move by up to {show(settings.position_tolerance * 1000, 'mm')}"
        cost += " or the share of the size that you set" if any(settings.position_shares) else ""
        cost += ", and meshes get a scale that game code can see."
        if trial := tried({"mesh.positions": "packed"}):
            yield trial.saving("Pack its positions in 16 bits", cost)
    if not is_large:
        return
    if not settings.quantize and (trial := tried({"mesh.quantize": True})):
        cost = "The loader must have KHR_mesh_quantization."
        yield trial.saving("Pack its normals, UVs and colours", cost)
    extras = {each.name for layout in details.layouts for each in layout} - {"POSITION", "NORMAL"}
    may_drop = extras and settings.unused_attributes == "keep" and not details.shading
    if may_drop and (trial := tried({"mesh.unused_attributes": "drop"})):
        cost = "A shader of your own can then no longer read them."
        yield trial.saving("Drop the attributes that no material reads", cost)
    if not settings.compress and (trial := tried({"mesh.compress": True})):
        cost = (
            "The loader needs meshoptimizer's decoder, which is EXT_meshopt_compression in a GLB."
        )
        yield trial.saving("Compress its vertices, indices and keys", cost)
    has_clips = "animation_keys" in metrics and not settings.animation_tolerance
    if has_clips and (trial := tried({"mesh.animation_tolerance": _TOLERANCE})):
        cost = f"A posed vertex may stray by {_TOLERANCE} of the model's size."
        yield trial.saving("Store its clips with fewer keys and bits", cost)
    draws = metrics["scene_draws"].after
    if draws > 1 and not settings.merge and (trial := tried({"mesh.merge": True})):
        left = trial.record.metrics["scene_draws"].after
        cost = f"{draws:,.0f} draws become {left:,.0f}. Merged nodes can no longer be found by "
        yield trial.saving("Merge its static meshes", cost + "name: see `mesh.merge_keep`.")


def growth(subject: Subject) -> Iterator[str]:
    metrics = subject.record.metrics
    for name, label, reasons in (
        ("gpu_bytes", "On the GPU it", _on_gpu),
        ("bytes", "On disk it", _on_disk),
    ):
        figure = metrics[name]
        if figure.before and figure.after > 1.05 * figure.before:
            sizes = (show(size, "bytes") for size in (figure.before, figure.after))
            yield " ".join(["{} went from {} to {}.".format(label, *sizes), *reasons(subject)])


def _on_gpu(subject: Subject) -> Iterator[str]:
    details, metrics = subject.once(details_of), subject.record.metrics
    made = {each.name for layout in details.layouts for each in layout if not each.source_bytes}
    if made:
        yield f"The source has no {' or '.join(sorted(made))}, so the build made that."
    vertices = metrics["vertices"]
    if (more := vertices.after - (vertices.before or vertices.after)) > 0:
        where = "where normals or tangents differ across an edge, and where chunks meet"
        yield f"It has {more:,.0f} more vertices, {where}."
    if levels := max((len(chain.triangles) - 1 for chain in details.lods), default=0):
        yield f"It has the indices of {count(levels, 'LOD')}."
    if details.kmesh:
        yield "A .kmesh also counts its meshlets and depth indices, if it has them."
    if (images := metrics.get("texture_bytes")) and images.after > (images.before or 0):
        yield f"Its images take {show(images.after - (images.before or 0), 'bytes')} more."


def _on_disk(subject: Subject) -> Iterator[str]:
    details = subject.once(details_of)
    files = {output.path: output.bytes for output in subject.record.outputs}
    if len(details.uploads) > 1:
        each = (
            f"{show(files[u.path], 'bytes')} as .{u.path.rpartition('.')[2]}"
            for u in details.uploads
        )
        yield f"It is written in {len(details.uploads)} formats: {', '.join(each)}."
    if textures := sum({entry.file: files[entry.file] for entry in details.textures}.values()):
        yield f"Its images are also written as texture files, which take {show(textures, 'bytes')}."
    if (more := sum(image.bytes - image.source_bytes for image in details.images)) > 0:
        yield f"The GLB's images take {show(more, 'bytes')} more in their new format."
    geometry = details.uploads[0].geometry_bytes if details.uploads else 0
    source = subject.record.metrics["bytes"].before or 0
    if geometry > source - sum(image.source_bytes for image in details.images):
        yield (
            f"Its vertices and indices take {show(geometry, 'bytes')} as a GPU reads them, which "
            "is more than the source stores, as that is compressed or has fewer attributes."
        )
