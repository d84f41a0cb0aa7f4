"""Models: read, pack, split, order and write. Every build imports this file, so it stays light."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from assetkiln.mesh.importers.formats import SUFFIXES, UNREAD
from assetkiln.mesh.settings import MeshSettings
from assetkiln.model import Context, Cooked, Metric, Record, Step

if TYPE_CHECKING:
    from assetkiln.mesh.lods import Lods
    from assetkiln.mesh.optimize import Optimized, Repack
    from assetkiln.mesh.scene import Scene
    from assetkiln_tasks.steps.model_shaders import Shaded


def cook(context: Context, settings: MeshSettings) -> None:
    from assetkiln.mesh.gltf.write import write_glb
    from assetkiln.mesh.optimize import optimize, working_memory
    from assetkiln_tasks.steps.model_textures import cook_model_textures, tell_texture_uses

    scene, shaded = _load(context, settings)
    tell_texture_uses(context, scene)
    if context.facts_only:
        return

    context.reserve(working_memory(scene))
    optimized = optimize(scene, settings, _repack(settings))
    lods = _make_lods(context, optimized, settings) if settings.lods or settings.lod_errors else {}
    if "glb" in settings.formats:
        suffix = "" if context.source.lower().endswith(".glb") else ".glb"
        context.emit(suffix, *write_glb(optimized, lods, compress=settings.compress))
    textures, embedded = cook_model_textures(context, scene)

    gpu_bytes = None
    if "kmesh" in settings.formats:
        from assetkiln_tasks.steps.model_kmesh import as_stored, cook_kmesh

        sizes = {entry["dds"]: entry["gpu_bytes"] for entry in embedded}
        tables_of = partial(shaded.kmesh_tables, sizes) if shaded else None
        uploaded = cook_kmesh(context, optimized, lods, textures, settings, tables_of)
        if "glb" not in settings.formats:  # or else the figures are the GLB's
            optimized, gpu_bytes = as_stored(optimized), uploaded
    elif settings.meshlets or settings.depth_stream or settings.depth_indices:
        context.warn('A GLB holds no meshlets or depth data. Add "kmesh" to mesh.formats.')
    if shaded:
        shaded.report()
    _report(context, optimized, lods, gpu_bytes, embedded, settings)


def _load(context: Context, settings: MeshSettings) -> "tuple[Scene, Shaded | None]":
    if context.facts_only or not (settings.bundle or settings.shader_files):
        from assetkiln.mesh.load import load

        return load(context, settings), None
    from assetkiln_tasks.steps.model_shaders import Shaded

    shaded = Shaded(context, settings)
    return shaded.fitted.valid, shaded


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
    embedded: list[dict[str, Any]],
    settings: MeshSettings,
) -> None:
    from assetkiln.mesh import figures
    from assetkiln_tasks.steps.model_textures import texture_bytes

    metrics = figures.metrics(optimized)
    lists = {id(i): i.nbytes for chain in lods.values() for n in chain for i in n.indices.values()}
    after, before = metrics["gpu_bytes"]
    after = gpu_bytes or after + sum(lists.values())
    # A texture that is an asset of its own counts there, however many models use it.
    textures_after, textures_before = texture_bytes(embedded)
    metrics["gpu_bytes"] = after + textures_after, (before or 0) + textures_before
    for name, (after, before) in metrics.items():
        context.measure(name, after, before)
    context.describe(**figures.details(optimized))
    for message in figures.advice(optimized, settings.max_vertices):
        context.advise(message)


def verify(context: Context, settings: MeshSettings, cooked: Cooked) -> None:
    from assetkiln.mesh.gltf.read import read_gltf
    from assetkiln.mesh.kmesh.read import Kmesh
    from assetkiln.mesh.verify.compare import compare, working_memory
    from assetkiln.mesh.verify.kmesh import compare_kmesh
    from assetkiln.mesh.verify.lods import without_lods
    from assetkiln_tasks.steps.model_textures import verify_model_textures

    scene, shaded = _load(context, settings)
    context.reserve(working_memory(scene))
    for output in cooked.record.outputs:
        if output.path.lower().endswith(".glb"):
            written = read_gltf(context, cooked.read(output.path))
            has_lods = settings.lods or settings.lod_errors
            written = without_lods(scene, written) if has_lods else written
            compare(scene, written, settings, cooked.record.details)
        elif output.path.endswith(".kmesh"):
            file = Kmesh(cooked.read(output.path))
            compare_kmesh(shaded.fitted.lean if shaded else scene, file, settings)
            if shaded and settings.bundle:
                shaded.verify_bundle(file, cooked)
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


def summarize(records: Sequence[Record]) -> dict[str, Any]:
    from assetkiln.mesh.bundle.memory import content_memory

    return content_memory(records)


STEP = Step(
    name="mesh",
    suffixes=SUFFIXES,
    unread=UNREAD,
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
        "assetkiln_tasks.steps.model_shaders",
        "assetkiln_tasks.steps.model_textures",
    ),
    libraries=("DracoPy", "mapbox-earcut", "meshoptimizer", "numpy", "pillow", "ufbx"),
    after=("shader",),
    confers=True,  # about images that they use in different roles
    consults=lambda settings: settings.shader_files,
    summarize=summarize,
    summary_topic="bundled",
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
        "draws": Metric("Draw calls"),
        "binds": Metric("Binds and state sets"),
        "context_rolls": Metric("Context rolls (model)"),
        "context_rolls_preserved": Metric("Context rolls with preserve-inputs (model)"),
        "context_rolls_unpreserved": Metric("Context rolls without preserve-inputs (model)"),
        "texture_bytes": Metric("GPU bytes in embedded textures", "bytes"),
        "texture_size": Metric("Longest side of an embedded texture", "texels", total="max"),
    },
)
