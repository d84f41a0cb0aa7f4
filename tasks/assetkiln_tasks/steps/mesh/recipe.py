"""The recipe for a model. What only some settings need is imported only where they ask for it."""

from typing import TYPE_CHECKING

from msgspec import Struct

from assetkiln.mesh.gltf.write import write_glb
from assetkiln.mesh.load import load
from assetkiln.mesh.measure import figures
from assetkiln.mesh.optimize import Optimized, optimize, working_memory
from assetkiln.mesh.scene import Scene
from assetkiln.mesh.settings import MeshSettings
from assetkiln.model import Context
from assetkiln_tasks.steps.mesh.textures import (
    ModelTextures,
    cook_model_textures,
    tell_texture_uses,
)

if TYPE_CHECKING:
    from assetkiln.mesh.detail.lods import Lods
    from assetkiln_tasks.steps.mesh.shaders import Shaded


class Model(Struct):
    scene: Scene
    lean: Scene  # for a .kmesh: the same object, unless a GLB must keep what no shader reads
    shaded: "Shaded | None" = None


class Shape(Struct):
    """The geometry of a scene, ready to be written."""

    optimized: Optimized
    lods: "Lods"

    @property
    def lod_bytes(self) -> int:
        levels = (level for chain in self.lods.values() for level in chain)
        return sum({id(i): i.nbytes for level in levels for i in level.indices.values()}.values())


def cook_model(context: Context, settings: MeshSettings) -> None:
    model = load_model(context, settings)
    tell_texture_uses(context, model.scene)
    if context.facts_only:
        return

    context.reserve(working_memory(model.scene))
    shape = _shape(model, model.scene, settings)
    _write_glb(context, shape, settings)
    textures = cook_model_textures(context, model.scene)
    uploaded = _write_kmesh(context, model, shape, textures, settings)

    _report_geometry(context, shape, uploaded, textures, settings)
    _report_lods(context, shape, settings)
    if model.shaded:
        model.shaded.report()


def load_model(context: Context, settings: MeshSettings) -> Model:
    if context.facts_only or not (settings.bundle or settings.shader_files):
        scene = load(context, settings)
        return Model(scene, scene)
    from assetkiln_tasks.steps.mesh.shaders import Shaded

    shaded = Shaded(context, settings)
    return Model(shaded.fitted.valid, shaded.fitted.lean, shaded)


def _shape(model: Model, scene: Scene, settings: MeshSettings) -> Shape:
    if "kmesh" in settings.formats and scene is model.lean:
        from assetkiln.mesh.kmesh.repack import repack

        optimized = optimize(scene, settings, repack)
    else:
        optimized = optimize(scene, settings)
    if not (settings.lods or settings.lod_errors):
        return Shape(optimized, {})
    from assetkiln.mesh.detail.lods import make_lods

    return Shape(optimized, make_lods(optimized, settings))


def _write_glb(context: Context, shape: Shape, settings: MeshSettings) -> None:
    if "glb" in settings.formats:
        suffix = "" if context.source.lower().endswith(".glb") else ".glb"
        context.emit(suffix, *write_glb(shape.optimized, shape.lods, compress=settings.compress))


def _write_kmesh(
    context: Context, model: Model, shape: Shape, textures: ModelTextures, settings: MeshSettings
) -> int:
    """Returns how many of its bytes go to the GPU."""
    if "kmesh" not in settings.formats:
        if settings.meshlets or settings.depth_stream or settings.depth_indices:
            context.warn('A GLB holds no meshlets or depth data. Add "kmesh" to mesh.formats.')
        return 0
    from assetkiln_tasks.steps.mesh.kmesh import cook_kmesh

    if model.lean is not model.scene:  # the GLB kept more, and so welded less
        shape = _shape(model, model.lean, settings)
    return cook_kmesh(context, shape.optimized, shape.lods, textures, model.shaded, settings)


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
    context.describe(**figures.details(optimized))
    for message in figures.advice(optimized, settings.max_vertices):
        context.advise(message)


def _report_lods(context: Context, shape: Shape, settings: MeshSettings) -> None:
    if shape.lods:
        from assetkiln.mesh.detail.lods import describe_lods, shortfalls

        context.describe(lods=describe_lods(shape.optimized, shape.lods))
        for message in shortfalls(shape.optimized, shape.lods, settings):
            context.advise(message)
