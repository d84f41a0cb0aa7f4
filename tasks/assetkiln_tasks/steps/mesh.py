"""Models: read, pack, split, order and write. Every build imports this file, so it stays light."""

from typing import TYPE_CHECKING

from typing import Any

from assetkiln.mesh.importers.formats import SUFFIXES
from assetkiln.mesh.settings import MeshSettings
from assetkiln.model import Context, Cooked, Metric, Step

if TYPE_CHECKING:
    from assetkiln.mesh.lods import Lods
    from assetkiln.mesh.optimize import Optimized, Repack


def cook(context: Context, settings: MeshSettings) -> None:
    from assetkiln.mesh.gltf.write import write_glb
    from assetkiln.mesh.load import load
    from assetkiln.mesh.optimize import optimize, working_memory
    from assetkiln_tasks.steps.model_textures import cook_model_textures, tell_texture_uses

    scene = load(context, settings)
    tell_texture_uses(context, scene)
    if context.facts_only:
        return

    context.reserve(working_memory(scene))
    optimized = optimize(scene, settings, _repack(settings))
    lods = _make_lods(context, optimized, settings) if settings.lods or settings.lod_errors else {}
    if "glb" in settings.formats:
        suffix = "" if context.source.lower().endswith(".glb") else ".glb"
        context.emit(suffix, *write_glb(optimized, lods, compress=settings.compress))
    textures = cook_model_textures(context, scene)

    gpu_bytes = None
    if "kmesh" in settings.formats:
        from assetkiln_tasks.steps.model_kmesh import as_stored, cook_kmesh

        uploaded = cook_kmesh(context, optimized, lods, textures, settings)
        if "glb" not in settings.formats:  # or else the figures are the GLB's
            optimized, gpu_bytes = as_stored(optimized), uploaded
    elif settings.meshlets or settings.depth_stream or settings.depth_indices:
        context.warn('A GLB holds no meshlets or depth data. Add "kmesh" to mesh.formats.')
    _report(context, optimized, lods, gpu_bytes, settings)


def _repack(settings: MeshSettings) -> "Repack | None":
    if "kmesh" not in settings.formats:
        return None
    from assetkiln.mesh.kmesh.repack import repack

    return repack


def _make_lods(context: Context, optimized: "Optimized", settings: MeshSettings) -> "Lods":
    from assetkiln.mesh.lods import describe_lods, make_lods, shortfalls

    lods = make_lods(optimized, settings)
    context.describe(lods=describe_lods(optimized, lods))
    for message in shortfalls(optimized, lods, settings):
        context.advise(message)
    return lods


def _report(
    context: Context,
    optimized: "Optimized",
    lods: "Lods",
    gpu_bytes: int | None,
    settings: MeshSettings,
) -> None:
    from assetkiln.mesh import figures

    metrics = figures.metrics(optimized)
    lists = {id(i): i.nbytes for chain in lods.values() for n in chain for i in n.indices.values()}
    after, before = metrics["gpu_bytes"]
    metrics["gpu_bytes"] = gpu_bytes or after + sum(lists.values()), before
    for name, (after, before) in metrics.items():
        context.measure(name, after, before)
    context.describe(**figures.details(optimized))
    for message in figures.advice(optimized, settings.max_vertices):
        context.advise(message)


def verify(context: Context, settings: MeshSettings, cooked: Cooked) -> None:
    from assetkiln.mesh.gltf.read import read_gltf
    from assetkiln.mesh.kmesh.read import Kmesh
    from assetkiln.mesh.load import load
    from assetkiln.mesh.verify.compare import compare, working_memory
    from assetkiln.mesh.verify.kmesh import compare_kmesh
    from assetkiln.mesh.verify.lods import without_lods
    from assetkiln_tasks.steps.model_textures import verify_model_textures

    scene = load(context, settings)
    context.reserve(working_memory(scene))
    for output in cooked.record.outputs:
        if output.path.lower().endswith(".glb"):
            written = read_gltf(context, cooked.read(output.path))
            has_lods = settings.lods or settings.lod_errors
            compare(scene, without_lods(scene, written) if has_lods else written, settings)
        elif output.path.endswith(".kmesh"):
            compare_kmesh(scene, Kmesh(cooked.read(output.path)), settings)
    verify_model_textures(context, scene, cooked)


def inspect(context: Context, settings: MeshSettings) -> dict[str, Any]:
    from msgspec.structs import replace

    from assetkiln.mesh.inspect import inspect_scene
    from assetkiln.mesh.kmesh.read import Kmesh
    from assetkiln.mesh.kmesh.summary import summarize
    from assetkiln.mesh.load import load

    if context.source.lower().endswith(".kmesh"):
        return summarize(Kmesh(context.read()))
    return inspect_scene(load(context, replace(settings, normals="never", tangents="never")))


STEP = Step(
    name="mesh",
    suffixes=SUFFIXES,
    settings=MeshSettings,
    cook=cook,
    verify=verify,
    page="assetkiln_tasks.pages.mesh",
    inspect=inspect,
    output_suffixes=(".kmesh",),
    code=(
        "assetkiln.mesh",
        "assetkiln.texture.roles",
        "assetkiln_tasks.steps.model_kmesh",
        "assetkiln_tasks.steps.model_textures",
    ),
    libraries=("DracoPy", "mapbox-earcut", "meshoptimizer", "numpy", "pillow", "trimesh", "ufbx"),
    after=("shader",),
    preload=("assetkiln.mesh.figures", "assetkiln.mesh.gltf.write", "assetkiln.mesh.load"),
    metrics={
        "gpu_bytes": Metric("GPU bytes", "bytes", headline=True),
        "triangles": Metric("Triangles", headline=True),
        "vertices": Metric("Vertices", headline=True),
        "acmr": Metric("ACMR (GCN model)", total="mean", headline=True),
        "atvr": Metric("ATVR (GCN model)", total="mean"),
        "chunks": Metric("Chunks"),
        "duplicated_vertices": Metric("Vertices repeated across chunks"),
        "degenerate_triangles": Metric("Degenerate triangles"),
        "bytes_per_vertex": Metric("Bytes per vertex", "bytes", total="mean"),
        "meshlets": Metric("Meshlets"),
        "texture_bytes": Metric("GPU bytes of embedded textures", "bytes"),
        "texture_size": Metric("Longest side of an embedded texture", "texels", total="max"),
    },
)
