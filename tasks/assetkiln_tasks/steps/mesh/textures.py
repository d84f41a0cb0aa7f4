"""A model's images: the DDS of each material slot.

An image that is an asset of its own is cooked by the texture step, which is told how it is used.
Any other is cooked here, as one more output of the model. The GLB keeps its images either way.
A model with no such image neither depends on the texture settings nor loads an encoder.
"""

from collections.abc import Iterable, Iterator

import msgspec

from assetkiln.errors import AssetError
from assetkiln.image_types import media_type
from assetkiln.mesh.document.materials import TextureUse, texture_uses
from assetkiln.mesh.scene import Json, Scene
from assetkiln.model import Context, Cooked
from assetkiln.paths import fold
from assetkiln.texture import containers
from assetkiln.texture.details import TextureDetails
from assetkiln.texture.roles import INGREDIENT, PRECEDENCE, Use, by_file, roles_of_uses
from assetkiln.texture.settings import Role, TextureSettings

_UNREADABLE = ("image/ktx2", "image/avif", "image/gif")


class ModelTextures(msgspec.Struct):
    """Sizes are of the files made here. An image that is an asset of its own counts there."""

    files: list[Json]  # for each material, the DDS of each slot
    sizes: dict[str, int]  # on the GPU, by DDS
    source_gpu_bytes: int

    @property
    def gpu_bytes(self) -> int:
        return sum(self.sizes.values())


def tell_texture_uses(context: Context, scene: Scene) -> None:
    for index, uses in _uses(scene, texture_uses(scene.document)).items():
        if path := _own_asset(context, scene, index):
            for use in uses:
                context.tell("texture-use:" + fold(path), msgspec.to_builtins(use))
                if use.role in PRECEDENCE[:-1] and use.channels != "a":
                    context.tell(f"texture-{use.role}:{fold(path)}", True)
    for path in filter(None, map(context.asset, sorted(scene.ingredients))):
        context.tell("texture-use:" + fold(path), msgspec.to_builtins(INGREDIENT))


def cook_model_textures(context: Context, scene: Scene) -> ModelTextures:
    entries: list[TextureDetails] = []
    files: dict[tuple[int, Use], str] = {}
    slots = _slots(scene)
    for index, uses in _wanted(scene, slots).items():
        if path := _own_asset(context, scene, index):
            outputs = _files_of_asset(context, path, uses)
            files |= {(index, u): path + suffix for suffix, us in outputs.items() for u in us}
        elif settings := context.settings_of("texture"):
            for entry, served in _cook_image(context, scene, index, settings, uses):
                entries.append(entry)
                files |= {(index, use): entry.file for use in served}

    materials: list[Json] = [{} for _ in scene.document.get("materials", ())]
    if files:
        for slot in slots:
            if file := files.get((slot.image, _use(slot))):
                materials[slot.material][slot.slot] = file
        context.describe(material_textures=materials)
    sizes = {entry.file: entry.gpu_bytes for entry in entries}
    sources = {entry.image: entry.source_gpu_bytes for entry in entries}  # one may make two
    textures = ModelTextures(materials, sizes, sum(sources.values()))
    if entries:
        context.describe(textures=entries)
        context.measure("texture_bytes", textures.gpu_bytes, textures.source_gpu_bytes)
        context.measure("texture_size", max(max(entry.size) for entry in entries))
    return textures


def verify_model_textures(context: Context, scene: Scene, cooked: Cooked) -> None:
    listed = msgspec.convert(cooked.record.details.get("textures", []), list[TextureDetails])
    entries = {entry.file: entry for entry in listed}
    if not entries or not (settings := context.settings_of("texture")):
        return
    from assetkiln.texture import asset
    from assetkiln.texture.request import Request

    for index, uses in _wanted(scene, _slots(scene)).items():
        for suffix, request in asset.requests(Request(_name(scene, index), settings, uses)):
            if entry := entries.pop(f"{context.source}.image{index}{suffix}", None):
                asset.verify(context, cooked, entry, scene.images[index].data, request)
    if entries:
        raise AssetError(f"'{min(entries)}' matches no image of the model. Build again.")


def _cook_image(
    context: Context, scene: Scene, index: int, settings: TextureSettings, uses: list[Use]
) -> Iterator[tuple[TextureDetails, list[Use]]]:
    """Each DDS's entry, and the uses that it serves. The geometry is worth having without it."""
    from assetkiln.texture import asset
    from assetkiln.texture.request import Request

    whole, data = Request(_name(scene, index), settings, uses), scene.images[index].data
    try:
        for suffix, request in asset.requests(whole):
            entry = asset.cook(context, f".image{index}{suffix}", data, request)
            yield msgspec.structs.replace(entry, image=index), list(request.uses)
    except AssetError as error:
        whole.warn(f"It has no DDS. {error}")
    label = f"Image {index} ('{whole.name}')" if whole.name else f"Image {index}"
    asset.report(context, whole.notes, f"{label}: ")


def _files_of_asset(context: Context, path: str, uses: list[Use]) -> dict[str, list[Use]]:
    """What the texture step will write for these uses, by suffix."""
    if fold(path).endswith(containers.SUFFIXES):
        return {"": uses}
    container = containers.name(TextureSettings())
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


def _name(scene: Scene, index: int) -> str:
    path = (scene.images[index].path or "").rpartition("/")[2]
    return path or str(scene.document["images"][index].get("name", ""))


def _slots(scene: Scene) -> list[TextureUse]:
    """One image for each slot. Where a texture offers several, it is one that we can read."""
    offers = [use for use in texture_uses(scene.document) if use.image in scene.images]
    offers.sort(key=lambda use: media_type(scene.images[use.image].data) in _UNREADABLE)
    chosen: dict[tuple[int, str], TextureUse] = {}
    for use in offers:
        chosen.setdefault((use.material, use.slot), use)
    return list(chosen.values())


def _wanted(scene: Scene, slots: list[TextureUse]) -> dict[int, list[Use]]:
    """The images to make a DDS of: all but the alternatives to one that a slot has."""
    offered = {use.image for use in texture_uses(scene.document)}
    return {i: uses for i, uses in _uses(scene, slots).items() if uses or i not in offered}


def _uses(scene: Scene, slots: Iterable[TextureUse]) -> dict[int, list[Use]]:
    """The distinct uses of each image that could be read."""
    uses: dict[int, dict[Use, None]] = {index: {} for index in sorted(scene.images)}
    for slot in slots:
        uses.get(slot.image, {})[_use(slot)] = None
    return {index: list(found) for index, found in uses.items()}


def _use(slot: TextureUse) -> Use:
    return Use(slot.slot, slot.alpha, slot.cutoff, slot.nearest)
