"""Compares each of a model's outputs with its source."""

from assetkiln.mesh.gltf.read import read_gltf
from assetkiln.mesh.kmesh.read import Kmesh
from assetkiln.mesh.quantize.shares import sized_for
from assetkiln.mesh.settings import MeshSettings
from assetkiln.mesh.verify.compare import compare, working_memory
from assetkiln.mesh.verify.kmesh import compare_kmesh
from assetkiln.mesh.verify.lods import without_lods
from assetkiln.mesh.verify.passes import check_passes
from assetkiln.mesh.verify.sizes import check_shares
from assetkiln.model import Context, Cooked
from assetkiln_tasks.steps.mesh.collision import COLLISION, verify_collision
from assetkiln_tasks.steps.mesh.details import MeshDetails
from assetkiln_tasks.steps.mesh.image_checks import with_source_images
from assetkiln_tasks.steps.mesh.model import fit_to_shaders, load_source
from assetkiln_tasks.steps.mesh.textures import verify_model_textures


def verify_model(context: Context, settings: MeshSettings, cooked: Cooked) -> None:
    source, shaded = load_source(context, settings)
    details = cooked.record.details_as(MeshDetails)
    context.reserve(working_memory(source))
    given, settings = settings, sized_for(source, settings)
    check_shares(source, given, settings)
    scene = check_passes(source, settings)
    model = fit_to_shaders(scene, shaded)
    for output in cooked.record.outputs:
        if output.path.lower().endswith(".glb") and output.path != context.source + COLLISION:
            written = read_gltf(context, cooked.read(output.path), cooked.read)
            written = with_source_images(context, model.scene, written, details.images, settings)
            if settings.lods or settings.lod_errors:
                written = without_lods(model.scene, written)
            compare(model.scene, written, settings, details.meshes)
        elif output.path.endswith(".kmesh"):
            file = Kmesh(cooked.read(output.path))
            compare_kmesh(model.lean, file, settings)
            if model.shaded and details.bundle:
                model.shaded.verify_bundle(file, details.bundle, cooked)
        elif output.path.endswith(".sdkmesh"):
            from assetkiln_tasks.steps.mesh.sdkmesh import verify_sdkmesh

            verify_sdkmesh(context, scene, cooked.read(output.path), cooked, details, settings)
    verify_collision(context, source, settings, cooked)
    verify_model_textures(context, model.scene, cooked, details.textures)
