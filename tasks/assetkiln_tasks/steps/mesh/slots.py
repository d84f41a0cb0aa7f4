"""How a model's materials use its images, in the terms of the texture pipeline."""

from collections.abc import Iterable

from assetkiln.image_types import image_type
from assetkiln.mesh.document.materials import TextureUse, texture_uses
from assetkiln.mesh.scene import Scene
from assetkiln.texture.roles import Use

# Where a texture offers several images, these are the least fit to be worked from, in this order.
_SECOND_BEST = ("WEBP", "DDS", "KTX2", "AVIF", "GIF")


def slots_of(scene: Scene) -> list[TextureUse]:
    """One image for each slot: the best to work from, of those that its texture offers."""

    def rank(use: TextureUse) -> int:
        kind = image_type(scene.images[use.image].data)
        return _SECOND_BEST.index(kind) if kind in _SECOND_BEST else -1

    chosen: dict[tuple[int, str], TextureUse] = {}
    offers = (use for use in texture_uses(scene.document) if use.image in scene.images)
    for use in sorted(offers, key=rank):
        chosen.setdefault((use.material, use.slot), use)
    return list(chosen.values())


def uses_by_image(scene: Scene, slots: Iterable[TextureUse]) -> dict[int, list[Use]]:
    """The distinct uses of each image that could be read."""
    uses: dict[int, dict[Use, None]] = {index: {} for index in sorted(scene.images)}
    for slot in slots:
        uses.get(slot.image, {})[use_of(slot)] = None
    return {index: list(found) for index, found in uses.items()}


def use_of(slot: TextureUse) -> Use:
    return Use(slot.slot, slot.alpha, slot.cutoff, slot.nearest)


def name_of(scene: Scene, index: int) -> str:
    path = (scene.images[index].path or "").rpartition("/")[2]
    return path or str(scene.document["images"][index].get("name", ""))


def label_of(scene: Scene, index: int) -> str:
    name = name_of(scene, index)
    return f"Image {index} ('{name}')" if name else f"Image {index}"
