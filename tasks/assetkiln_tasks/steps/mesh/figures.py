"""Tells the manifest and the reports what became of a model."""

from assetkiln.mesh.measure import figures
from assetkiln.mesh.settings import MeshSettings
from assetkiln.model import Context
from assetkiln_tasks.steps.mesh.model import Model, Shape
from assetkiln_tasks.steps.mesh.textures import ModelTextures


def report(
    context: Context,
    model: Model,
    shape: Shape,
    uploaded: int,
    textures: ModelTextures,
    settings: MeshSettings,
) -> None:
    _report_geometry(context, shape, uploaded, textures, settings)
    _report_lods(context, shape, settings)
    if model.shaded:
        model.shaded.report()


def _report_geometry(
    context: Context, shape: Shape, uploaded: int, textures: ModelTextures, settings: MeshSettings
) -> None:
    """The figures are the GLB's if there is one, and otherwise the .kmesh's."""
    optimized, has_glb = shape.optimized, "glb" in settings.formats
    if not has_glb:
        from assetkiln_tasks.steps.mesh.kmesh import as_stored

        optimized = as_stored(optimized)
    metrics = figures.metrics(optimized)
    after, before = metrics["gpu_bytes"]
    after = after + shape.lod_bytes if has_glb else uploaded
    metrics["gpu_bytes"] = after + textures.gpu_bytes, (before or 0) + textures.source_gpu_bytes
    for name, (after, before) in metrics.items():
        context.measure(name, after, before)
    context.describe(figures.details(optimized))
    for message in figures.advice(optimized, settings.max_vertices):
        context.advise(message)


def _report_lods(context: Context, shape: Shape, settings: MeshSettings) -> None:
    if shape.lods:
        from assetkiln.mesh.detail.lods import describe_lods, shortfalls

        context.describe(lods=describe_lods(shape.optimized, shape.lods))
        for message in shortfalls(shape.optimized, shape.lods, settings):
            context.advise(message)
