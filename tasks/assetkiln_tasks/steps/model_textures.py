"""A model's images: the DDS of each material slot.

An image that is an asset of its own is cooked by the texture step, which is told how it is used.
Any other is cooked here, as one more output of the model. The GLB keeps its images either way.
A model with no such image neither depends on the texture settings nor loads an encoder.
"""

from collections.abc import Iterator
from typing import Any

import msgspec

from assetkiln.errors import AssetError
from assetkiln.mesh.references import media_type
from assetkiln.mesh.scene import Json, Scene
from assetkiln.model import Context, Cooked
from assetkiln.paths import fold
from assetkiln.texture.roles import Use, by_file
from assetkiln.texture.settings import TextureSettings

_UNREADABLE = ("image/ktx2", "image/avif", "image/gif")


def tell_texture_uses(context: Context, scene: Scene) -> None:
    for index, uses in _uses(scene).items():
        if path := _own_asset(context, scene, index):
            for use in uses:
                context.tell("texture-use:" + fold(path), msgspec.to_builtins(use))


def cook_model_textures(context: Context, scene: Scene) -> None:
    entries: list[Json] = []
    files: dict[tuple[int, Use], str] = {}
    for index, uses in _uses(scene).items():
        if path := _own_asset(context, scene, index):
            outputs = {"": uses} if fold(path).endswith(".dds") else by_file(uses)
            files |= {(index, u): path + suffix for suffix, us in outputs.items() for u in us}
        elif settings := context.settings_of("texture"):
            for entry, served in _cook_image(context, scene, index, settings, uses):
                entries.append(entry)
                files |= {(index, use): entry["dds"] for use in served}

    if files:
        materials = [
            {
                use.slot: files[index, use]
                for index, use in _slots(scene, m)
                if (index, use) in files
            }
            for m in scene.document["materials"]
        ]
        context.describe(material_textures=materials)
    if entries:
        context.describe(textures=entries)
        after, before = (sum(e[key] for e in entries) for key in ("gpu_bytes", "source_gpu_bytes"))
        context.measure("texture_bytes", after, before)
        context.measure("texture_size", max(max(entry["size"]) for entry in entries))


def verify_model_textures(context: Context, scene: Scene, cooked: Cooked) -> None:
    entries = {entry["dds"]: entry for entry in cooked.record.details.get("textures", [])}
    if not entries or not (settings := context.settings_of("texture")):
        return
    from assetkiln.texture import asset
    from assetkiln.texture.choose import Request

    for index, uses in _uses(scene).items():
        for suffix, request in asset.requests(Request(_name(scene, index), settings, uses)):
            if entry := entries.pop(f"{context.source}.image{index}{suffix}", None):
                asset.verify(context, cooked, entry, scene.images[index].data, request)
    if entries:
        raise AssetError(f"'{min(entries)}' matches no image of the model. Build again.")


def _cook_image(
    context: Context, scene: Scene, index: int, settings: TextureSettings, uses: list[Use]
) -> Iterator[tuple[Json, list[Use]]]:
    """Each DDS's entry, and the uses that it serves. The geometry is worth having without it."""
    from assetkiln.texture import asset
    from assetkiln.texture.choose import Request

    whole, data = Request(_name(scene, index), settings, uses), scene.images[index].data
    try:
        for suffix, request in asset.requests(whole):
            entry = asset.cook(context, f".image{index}{suffix}", data, request)
            yield {"image": index, **entry}, list(request.uses)
    except AssetError as error:
        whole.warn(f"It has no DDS. {error}")
    label = f"Image {index} ('{whole.name}')" if whole.name else f"Image {index}"
    asset.report(context, whole.notes, f"{label}: ")


def _own_asset(context: Context, scene: Scene, index: int) -> str | None:
    path = scene.images[index].path
    return context.asset(path) if path else None


def _name(scene: Scene, index: int) -> str:
    path = (scene.images[index].path or "").rpartition("/")[2]
    return path or str(scene.document["images"][index].get("name", ""))


def _uses(scene: Scene) -> dict[int, list[Use]]:
    """The distinct uses of every image, but for the stand-ins of one that is used."""
    uses: dict[int, list[Use]] = {index: [] for index in sorted(scene.images)}
    for material in scene.document.get("materials", []):
        for index, use in _slots(scene, material):
            if use not in uses[index]:
                uses[index].append(use)
    stand_ins = {i for t in scene.document.get("textures", []) for i in _images(scene, t)[1:]}
    return {index: found for index, found in uses.items() if found or index not in stand_ins}


def _slots(scene: Scene, material: Json) -> Iterator[tuple[int, Use]]:
    textures = dict(enumerate(scene.document.get("textures", [])))
    for slot, owner in _texture_properties(material):
        if images := _images(scene, textures.get(owner[slot]["index"], {})):
            yield images[0], _use(material, slot, owner)


def _texture_properties(owner: Json) -> Iterator[tuple[str, Json]]:
    """By glTF's naming, so that those of unknown extensions are found too."""
    for key, value in owner.items():
        if isinstance(value, dict) and key != "extras":
            if key.endswith("Texture") and isinstance(value.get("index"), int):
                yield key, owner
            else:
                yield from _texture_properties(value)


def _images(scene: Scene, texture: Json) -> list[int]:
    """The images that a texture offers, with one that we can read first."""
    offers: list[Any] = [texture, *texture.get("extensions", {}).values()]
    sources = [offer.get("source") for offer in offers if isinstance(offer, dict)]
    found = [source for source in sources if isinstance(source, int) and source in scene.images]
    return sorted(found, key=lambda index: media_type(scene.images[index].data) in _UNREADABLE)


def _use(material: Json, slot: str, owner: Json) -> Use:
    mode = material.get("alphaMode")
    if mode not in ("MASK", "BLEND") or not Use(slot, "blend").is_opacity:
        return Use(slot)
    if mode == "BLEND":
        return Use(slot, "blend")
    # The test is on the texel times the factor.
    factor = [*owner.get(slot.removesuffix("Texture") + "Factor", []), 1, 1, 1, 1][3]
    return Use(slot, "mask", material.get("alphaCutoff", 0.5) / factor if factor else None)
