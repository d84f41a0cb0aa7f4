"""Models: read, pack, split, order and write. Every build imports this file, so it stays light."""

from assetkiln.mesh.importers.formats import SUFFIXES
from assetkiln.mesh.settings import MeshSettings
from assetkiln.model import Context, Metric, Step


def cook(context: Context, settings: MeshSettings) -> None:
    from assetkiln.mesh import figures
    from assetkiln.mesh.gltf.write import write_glb
    from assetkiln.mesh.load import load
    from assetkiln.mesh.optimize import optimize, working_memory
    from assetkiln_tasks.steps.model_textures import cook_model_textures, tell_texture_uses

    scene = load(context, settings)
    tell_texture_uses(context, scene)
    if context.facts_only:
        return

    context.reserve(working_memory(scene))
    optimized = optimize(scene, settings)
    context.emit("" if context.source.lower().endswith(".glb") else ".glb", *write_glb(optimized))

    for name, (after, before) in figures.metrics(optimized).items():
        context.measure(name, after, before)
    context.describe(**figures.details(optimized))
    for message in figures.advice(optimized, settings.max_vertices):
        context.advise(message)
    cook_model_textures(context, scene)


STEP = Step(
    name="mesh",
    suffixes=SUFFIXES,
    settings=MeshSettings,
    cook=cook,
    code=("assetkiln.mesh", "assetkiln.texture.roles", "assetkiln_tasks.steps.model_textures"),
    libraries=("DracoPy", "mapbox-earcut", "meshoptimizer", "numpy", "pillow", "ufbx"),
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
        "texture_bytes": Metric("GPU bytes of embedded textures", "bytes"),
        "texture_size": Metric("Longest side of an embedded texture", "texels", total="max"),
    },
)
