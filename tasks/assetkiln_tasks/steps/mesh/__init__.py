"""Models. Every build imports this file, so it stays light: the recipe is in recipe.py."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from assetkiln.mesh.importers.formats import SUFFIXES, UNREAD
from assetkiln.mesh.settings import MeshSettings
from assetkiln.model import Context, Cooked, Metric, Record, Step
from assetkiln_tasks.steps.mesh.profiles import PROFILES, required_extensions


def cook(context: Context, settings: MeshSettings) -> None:
    from assetkiln_tasks.steps.mesh.recipe import cook_model

    cook_model(context, settings)


def verify(context: Context, settings: MeshSettings, cooked: Cooked) -> None:
    from assetkiln_tasks.steps.mesh.checks import verify_model

    verify_model(context, settings, cooked)


def inspect(context: Context, settings: MeshSettings) -> dict[str, Any]:
    from msgspec.structs import replace

    from assetkiln.mesh.kmesh.read import Kmesh
    from assetkiln.mesh.kmesh.summary import summarize
    from assetkiln.mesh.load import load
    from assetkiln.mesh.measure.inspect import inspect_scene
    from assetkiln.mesh.sdkmesh.read import Sdkmesh

    if context.source.lower().endswith(".kmesh"):
        return summarize(Kmesh(context.read()))
    if context.source.lower().endswith(".sdkmesh"):
        return Sdkmesh(context.read()).summary()
    return inspect_scene(load(context, replace(settings, normals="never", tangents="never")))


def summarize(records: Sequence[Record]) -> Struct:
    from assetkiln_tasks.steps.mesh.summary import content_memory

    return content_memory(records)


STEP = Step(
    name="mesh",
    suffixes=SUFFIXES,
    unread=UNREAD,
    settings=MeshSettings,
    cook=cook,
    verify=verify,
    details="assetkiln_tasks.steps.mesh.details:MeshDetails",
    page="assetkiln_tasks.pages.mesh",
    inspect=inspect,
    output_suffixes=(".kmesh", ".sdkmesh"),
    code=(
        "assetkiln.image_types",
        "assetkiln.mesh",
        "assetkiln.patterns",
        "assetkiln.pillow_limit",
        "assetkiln.srgb",
        "assetkiln.texture.containers",
        "assetkiln.texture.formats",
        "assetkiln.texture.header",
        "assetkiln.texture.images",
        "assetkiln.texture.names",
        "assetkiln.texture.roles",
        "assetkiln.units",
    ),
    libraries=(
        "DracoPy",
        "imagecodecs",
        "mapbox-earcut",
        "meshoptimizer",
        "numpy",
        "pillow",
        "scipy",
        "trimesh",
        "ufbx",
        "vhacdx",
    ),
    after=("shader",),
    confers=True,  # about images that they use in different roles
    consults=lambda settings: settings.shader_files,
    profiles=PROFILES,
    closing_line=required_extensions,
    summarize=summarize,
    summary="assetkiln.mesh.details:ContentMemory",
    summary_topic="bundled",
    preload=("assetkiln_tasks.steps.mesh.recipe", "assetkiln_tasks.steps.mesh.encoding"),
    metrics={
        "gpu_bytes": Metric("GPU bytes", "bytes", headline=True),
        "glb_gpu_bytes": Metric("GPU bytes of the GLB", "bytes", headline=True),
        "kmesh_gpu_bytes": Metric("GPU bytes of the .kmesh", "bytes", headline=True),
        "sdkmesh_gpu_bytes": Metric("GPU bytes of the SDKMESH", "bytes", headline=True),
        "triangles": Metric("Triangles", headline=True),
        "vertices": Metric("Vertices", headline=True),
        "acmr": Metric("ACMR (GCN model)", total="mean", per="triangles", headline=True),
        "atvr": Metric("ATVR (GCN model)", total="mean", per="vertices"),
        "chunks": Metric("Chunks"),
        "duplicated_vertices": Metric("Vertices repeated across chunks"),
        "degenerate_triangles": Metric("Degenerate triangles"),
        "bytes_per_vertex": Metric("Bytes per vertex", "bytes", total="mean", per="vertices"),
        "scene_draws": Metric("Draws to show every node"),
        "animation_bytes": Metric("Bytes of animation", "bytes"),
        "animation_keys": Metric("Animation keys"),
        "animation_error": Metric("Furthest that animation strays", "m", total="max"),
        "meshlets": Metric("Meshlets"),
        "collision_shapes": Metric("Collision shapes"),
        "collision_added_volume": Metric("Collision volume that is not mesh", "%", total="max"),
        "draws": Metric("Draw calls"),
        "binds": Metric("Binds and state sets"),
        "context_rolls": Metric("Context rolls (model)"),
        "context_rolls_preserved": Metric("Context rolls with preserve-inputs (model)"),
        "context_rolls_unpreserved": Metric("Context rolls without preserve-inputs (model)"),
        "texture_bytes": Metric("GPU bytes in textures", "bytes"),
        "texture_size": Metric("Longest side of a texture", "texels", total="max"),
    },
)
