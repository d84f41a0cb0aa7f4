"""The texture file of each material slot, for an engine that binds them itself.

An image that is an asset of its own is cooked by the texture step, which is told how it is used.
Any other is cooked here, as one more output of the model. images.py has the GLB's own images.
"""

from collections.abc import Iterator, Sequence

import msgspec

from assetkiln.errors import AssetError
from assetkiln.mesh.document.materials import TextureUse, texture_uses
from assetkiln.mesh.scene import Json, Scene
from assetkiln.mesh.settings import MeshSettings
from assetkiln.model import Context, Cooked
from assetkiln.paths import fold
from assetkiln.texture import containers
from assetkiln.texture.details import TextureDetails
from assetkiln.texture.request import Request
from assetkiln.texture.roles import INGREDIENT, PRECEDENCE, Use, by_file, roles_of_uses
from assetkiln.texture.settings import Role
from assetkiln_tasks.steps.mesh.slots import label_of, name_of, slots_of, use_of, uses_by_image


class ModelTextures(msgspec.Struct):
    """Sizes are of the files made here. An image that is an asset of its own counts there."""

    files: list[Json]  # for each material, the DDS of each slot
    sizes: dict[str, int]  # on the GPU, by DDS
    source_gpu_bytes: int
    longest_side: int

    @property
    def gpu_bytes(self) -> int:
        return sum(self.sizes.values())


def tell_texture_uses(context: Context, scene: Scene, settings: MeshSettings) -> None:
    if not settings.texture_files:
        paths = {*scene.ingredients, *filter(None, (each.path for each in scene.images.values()))}
        for own in filter(None, map(context.asset, sorted(paths))):
            context.tell("texture-carried:" + fold(own), True)
        return
    for index, uses in uses_by_image(scene, texture_uses(scene.document)).items():
        if path := _own_asset(context, scene, index):
            for use in uses:
                context.tell("texture-use:" + fold(path), msgspec.to_builtins(use))
                if use.role in PRECEDENCE[:-1] and use.channels != "a":
                    context.tell(f"texture-{use.role}:{fold(path)}", True)
    for path in filter(None, map(context.asset, sorted(scene.ingredients))):
        context.tell("texture-use:" + fold(path), msgspec.to_builtins(INGREDIENT))


def cook_model_textures(context: Context, scene: Scene, settings: MeshSettings) -> ModelTextures:
    entries: list[TextureDetails] = []
    files: dict[tuple[int, Use], str] = {}
    slots = slots_of(scene)
    for index, uses in _wanted(scene, slots).items() if settings.texture_files else ():
        if path := _own_asset(context, scene, index):
            outputs = _files_of_asset(context, path, uses)
            files |= {(index, u): path + suffix for suffix, us in outputs.items() for u in us}
        elif own := context.settings_of("texture"):
            request, is_shared = (
                Request(name_of(scene, index), own, uses),
                settings.images == "shared",
            )
            for entry, served in _cook_image(context, scene, index, request, is_shared):
                entries.append(entry)
                files |= {(index, use): entry.file for use in served}

    materials: list[Json] = [{} for _ in scene.document.get("materials", ())]
    if files:
        for slot in slots:
            if file := files.get((slot.image, use_of(slot))):
                materials[slot.material][slot.slot] = file
        context.describe(material_textures=materials)
    sizes = {entry.file: entry.gpu_bytes for entry in entries}
    sources = {entry.image: entry.source_gpu_bytes for entry in entries}  # one may make two
    if entries:
        context.describe(textures=entries)
    side = max((max(entry.size) for entry in entries), default=0)
    return ModelTextures(materials, sizes, sum(sources.values()), side)


def verify_model_textures(
    context: Context, scene: Scene, cooked: Cooked, entries: Sequence[TextureDetails]
) -> None:
    if not entries or not (settings := context.settings_of("texture")):
        return
    from assetkiln.texture import asset

    left = list(entries)
    for index, uses in _wanted(scene, slots_of(scene)).items():
        for _, request in asset.requests(Request(name_of(scene, index), settings, uses)):
            if left and left[0].image == index:
                asset.verify(context, cooked, left.pop(0), scene.images[index].data, request)
    if left:
        raise AssetError(f"'{left[0].file}' matches no image of the model. Build again.")


def _cook_image(
    context: Context, scene: Scene, index: int, whole: Request, is_shared: bool
) -> Iterator[tuple[TextureDetails, list[Use]]]:
    """Each file's entry, and the uses that it serves. The geometry is worth having without it."""
    from assetkiln.texture import asset
    from assetkiln_tasks.steps.mesh.encoding import reserve_for, texture_file

    data = scene.images[index].data
    reserve_for(context, [data])
    try:
        for suffix, request in asset.requests(whole):
            made = texture_file(context, request, data, suffix)
            whole.notes += made.notes
            if is_shared:
                path = context.emit_shared(suffix[suffix.rindex(".") :], *made.parts)
            else:
                path = context.emit(f".image{index}{suffix}", *made.parts)
            yield msgspec.structs.replace(made.named(path), image=index), list(request.uses)
    except AssetError as error:
        whole.warn(f"It has no {containers.name(whole.settings.container).upper()}. {error}")
    whole.report(context, f"{label_of(scene, index)}: ")


def _files_of_asset(context: Context, path: str, uses: list[Use]) -> dict[str, list[Use]]:
    """What the texture step will write for these uses, by suffix."""
    if fold(path).endswith(containers.SUFFIXES):
        return {"": uses}
    container = containers.name(context.setting_of(path, "container"))
    files = by_file(uses, _outranking_role(context, path, uses))
    return {f"{variant}.{container}": served for variant, served in files.items()}


def _outranking_role(context: Context, path: str, uses: list[Use]) -> Role | None:
    """The role in which another model takes the image's main file from this one."""
    own = roles_of_uses(uses)
    rivals = PRECEDENCE[: PRECEDENCE.index(own[0])] if own else ()
    return next((role for role in rivals if context.ask(f"texture-{role}:{fold(path)}")), None)


def _own_asset(context: Context, scene: Scene, index: int) -> str | None:
    path = scene.images[index].path
    return context.asset(path) if path else None


def _wanted(scene: Scene, slots: list[TextureUse]) -> dict[int, list[Use]]:
    """The images to make a DDS of: all but the alternatives to one that a slot has."""
    offered = {use.image for use in texture_uses(scene.document)}
    return {i: uses for i, uses in uses_by_image(scene, slots).items() if uses or i not in offered}
