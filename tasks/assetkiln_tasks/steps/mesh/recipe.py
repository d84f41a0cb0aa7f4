"""The recipe for a model: what happens to it, in order."""

from assetkiln.mesh.optimize import working_memory
from assetkiln.mesh.passes import run_passes
from assetkiln.mesh.quantize.shares import sized_for
from assetkiln.mesh.settings import MeshSettings
from assetkiln.model import Context
from assetkiln_tasks.steps.mesh.collision import write_collision
from assetkiln_tasks.steps.mesh.figures import report, report_animation, report_draws
from assetkiln_tasks.steps.mesh.model import (
    add_lods,
    fit_to_shaders,
    flatten_for_sdkmesh,
    load_source,
    pack_weld_split_order,
)
from assetkiln_tasks.steps.mesh.outputs import write_glb, write_kmesh, write_sdkmesh
from assetkiln_tasks.steps.mesh.textures import cook_model_textures, tell_texture_uses


def cook_model(context: Context, settings: MeshSettings) -> None:
    source, shaded = load_source(context, settings)
    tell_texture_uses(context, source, settings)
    if context.facts_only:
        return
    context.reserve(working_memory(source))
    settings = sized_for(source, settings)

    scene = run_passes(source, settings)
    model = flatten_for_sdkmesh(fit_to_shaders(scene, shaded), scene, settings)
    geometry = pack_weld_split_order(model, model.scene, settings)
    shape = add_lods(geometry, settings)

    glb = write_glb(context, shape, settings)
    textures = cook_model_textures(context, model.scene, settings)
    uploads = write_kmesh(context, model, shape, textures, settings)
    write_collision(context, source, settings)
    uploads += write_sdkmesh(context, model, shape, textures, settings)
    report(context, model, shape, glb, uploads, textures, settings)
    report_animation(context, source, scene)
    report_draws(context, source, shape)
