"""Tells the manifest and the reports what became of a model."""

from assetkiln.mesh.details import AnimationEntry, Upload
from assetkiln.mesh.measure import figures, scenes
from assetkiln.mesh.scene import Scene
from assetkiln.mesh.settings import MeshSettings
from assetkiln.model import Context
from assetkiln_tasks.steps.mesh.images import GlbImages
from assetkiln_tasks.steps.mesh.model import Model, Shape
from assetkiln_tasks.steps.mesh.textures import ModelTextures


def report(
    context: Context,
    model: Model,
    shape: Shape,
    glb: GlbImages | None,
    uploads: list[Upload],
    textures: ModelTextures,
    settings: MeshSettings,
) -> None:
    _report_geometry(context, shape, glb, uploads, textures, settings)
    _report_lods(context, shape, settings)
    if model.shaded:
        model.shaded.report()


def report_animation(context: Context, source: Scene, scene: Scene) -> None:
    if not scene.document.get("animations"):
        return
    clips = scenes.clip_entries(source, scene)
    after, before = (scenes.animation_bytes(s, s.document["animations"]) for s in (scene, source))
    context.measure("animation_bytes", after, before)
    context.measure("animation_keys", sum(c.keys for c in clips), sum(c.source_keys for c in clips))
    context.measure("animation_error", max(clip.error for clip in clips))
    context.describe(animation=AnimationEntry(clips))


def report_draws(context: Context, source: Scene, shape: Shape) -> None:
    optimized = shape.optimized
    chunks = [sum([len(geometry.chunks) for geometry in mesh]) for mesh in optimized.meshes]
    before = scenes.draws(source.document, list(map(len, source.meshes)))
    context.measure("scene_draws", scenes.draws(optimized.scene.document, chunks), before)


def _report_geometry(
    context: Context,
    shape: Shape,
    glb: GlbImages | None,
    uploads: list[Upload],
    textures: ModelTextures,
    settings: MeshSettings,
) -> None:
    """The figures are the GLB's if there is one, then the .kmesh's, then the SDKMESH's."""
    optimized = shape.optimized
    if not glb and "kmesh" in settings.formats:
        from assetkiln_tasks.steps.mesh.kmesh import as_stored

        optimized = as_stored(optimized)
    metrics = figures.metrics(optimized)
    geometry, source_geometry = metrics.pop("gpu_bytes")
    source_images = dict.fromkeys((upload.path for upload in uploads), textures.source_gpu_bytes)
    if glb:
        image_bytes = sum(entry.gpu_bytes for entry in glb.entries)
        geometry += shape.lod_bytes - glb.repeated_bytes
        uploads = [Upload(glb.path, int(geometry), image_bytes), *uploads]
        source_images[glb.path] = sum(entry.source_gpu_bytes for entry in glb.entries)
    _report_uploads(context, uploads, source_geometry or 0, source_images)
    sizes = [entry.size for entry in glb.entries if entry.size] if glb else []
    if side := max([textures.longest_side, *map(max, sizes)]):
        context.measure("texture_size", side)
    for name, (after, before) in metrics.items():
        context.measure(name, after, before)
    context.describe(figures.details(optimized))
    for message in figures.advice(optimized, settings.max_vertices):
        context.advise(message)


def _report_uploads(
    context: Context, uploads: list[Upload], source_geometry: float, source_images: dict[str, int]
) -> None:
    """A game loads one of the outputs, so a budget holds if it holds for the largest."""
    largest = max(uploads, key=lambda upload: upload.gpu_bytes)
    before = source_images[largest.path]
    context.measure("gpu_bytes", largest.gpu_bytes, source_geometry + before)
    if largest.texture_bytes or before:
        context.measure("texture_bytes", largest.texture_bytes, before)
    for upload in uploads if len(uploads) > 1 else ():
        name = f"{upload.path.rpartition('.')[2].lower()}_gpu_bytes"
        context.measure(name, upload.gpu_bytes, source_geometry + source_images[upload.path])
    context.describe(uploads=uploads)


def _report_lods(context: Context, shape: Shape, settings: MeshSettings) -> None:
    if shape.lods:
        from assetkiln.mesh.detail.lods import describe_lods, shortfalls

        context.describe(lods=describe_lods(shape.optimized, shape.lods))
        for message in shortfalls(shape.optimized, shape.lods, settings):
            context.advise(message)
