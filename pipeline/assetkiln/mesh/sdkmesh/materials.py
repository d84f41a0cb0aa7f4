"""What a glTF material becomes in an SDKMESH, whose own is four textures and an opacity.

It has no factors, and DirectXTK draws a material that lacks an albedo, normal or RMA texture black.
So each is a `Map`: an image as it is where that means the same, and otherwise one that is made.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from assetkiln import srgb
from assetkiln.mesh.document.materials import base_color, texture_slots
from assetkiln.mesh.document.schema import convert, walk
from assetkiln.mesh.scene import Array, Json

_ALBEDO_SLOTS = ("baseColorTexture", "diffuseTexture")
_BLENDS = 254.5 / 255  # A loader blends a material only if its opacity is under 1.


class Map(Struct, frozen=True):
    """A texture of `kind`, one of `format.MAPS`: an image, or else white, times a factor."""

    kind: str
    slot: str  # glTF's
    image: int | None
    factor: tuple[float, float, float]
    occlusion: int | None = None  # for RMA: the image whose red it takes
    blends: bool = False  # for an albedo: its alpha counts


class _Surface(Struct, rename="camel", frozen=True):
    roughness_factor: float = 1
    metallic_factor: float = 1


class _Slot(Struct, frozen=True):
    scale: float = 1
    strength: float = 1


class _Material(Struct, rename="camel"):
    pbr_metallic_roughness: _Surface = _Surface()
    normal_texture: _Slot = _Slot()
    occlusion_texture: _Slot = _Slot()
    emissive_factor: tuple[float, float, float] = (0, 0, 0)


class _Transform(Struct):
    offset: tuple[float, float] = (0, 0)
    rotation: float = 0
    scale: tuple[float, float] = (1, 1)


def opacity(material: Json) -> float:
    """An alpha test becomes blending. To a loader, 0 would mean opaque."""
    if material.get("alphaMode") not in ("MASK", "BLEND"):
        return 1
    return min(max(base_color(material)[3], 1e-6), _BLENDS)


def _main_slot(material: Json) -> str | None:
    slots = texture_slots(material)
    return next((name for name in (*_ALBEDO_SLOTS, "normalTexture", *slots) if name in slots), None)


def uv_mapping(material: Json) -> tuple[str, Array | None]:
    """The UV set that becomes the one that every texture is sampled by, and its transform."""
    if not (name := _main_slot(material)):
        return "TEXCOORD_0", None
    slot = next(owner[key] for owner, key in walk(material) if key == name)
    uvs = f"TEXCOORD_{texture_slots(material)[name][1]}"
    if not (given := slot.get("extensions", {}).get("KHR_texture_transform")):
        return uvs, None
    transform = convert(given, _Transform)
    cos, sin = (round(f(transform.rotation), 12) for f in (math.cos, math.sin))
    (u, v), (across, down) = transform.offset, transform.scale
    return uvs, np.array([[cos * across, sin * down, u], [-sin * across, cos * down, v]])


def other_uv_slots(material: Json) -> list[str]:
    slots, main = texture_slots(material), _main_slot(material)
    return [name for name, (_, uvs) in slots.items() if main and uvs != slots[main][1]]


def maps_of(material: Json, images: Mapping[str, int]) -> list[Map]:
    """`images` has the image of each slot."""
    images = {slot: image for slot, image in images.items() if slot not in other_uv_slots(material)}
    given: _Material = convert(material, _Material)
    surface, bump = given.pbr_metallic_roughness, given.normal_texture.scale

    def of(kind: str, slot: str, factor: tuple[float, float, float]) -> Map:
        return Map(kind, slot, images.get(slot), factor)

    albedo = next((slot for slot in _ALBEDO_SLOTS if slot in images), _ALBEDO_SLOTS[0])
    rma = given.occlusion_texture.strength, surface.roughness_factor, surface.metallic_factor
    maps = [
        replace(of("albedo", albedo, base_color(material)[:3]), blends=opacity(material) < 1),
        of("normal", "normalTexture", (bump, bump, 1)),
        replace(
            of("rma", "metallicRoughnessTexture", rma), occlusion=images.get("occlusionTexture")
        ),
    ]
    if any(given.emissive_factor):
        maps.append(of("emissive", "emissiveTexture", given.emissive_factor))
    return maps


def texels_of(map: Map, read: Callable[[int], Array | None]) -> Array:
    """8-bit RGBA, which `read` gives of an image too, unless that is damaged."""
    plain = (128, 128, 255, 255) if map.kind == "normal" else 255
    image, occlusion = (None if i is None else read(i) for i in (map.image, map.occlusion))
    texels = np.full((4, 4, 4), plain, np.uint8) if image is None else image.copy()
    levels = np.arange(256, dtype=np.uint8)[:, None]
    factor = np.array(map.factor, np.float32)
    if map.kind == "normal":
        tables = (levels - 127.5) * factor * (1, -1, 1) + 127.5
    elif map.kind == "rma":
        texels = _with_red(texels, occlusion)
        tables = levels * factor + (255 * (1 - factor[0]), 0, 0)
    else:
        tables = srgb.from_linear(srgb.to_linear(levels) * factor)
    for channel, table in enumerate(np.rint(tables.T).clip(0, 255).astype(np.uint8)):
        texels[:, :, channel] = table[texels[:, :, channel]]
    return texels


def _with_red(texels: Array, other: Array | None) -> Array:
    """At the size of the larger."""
    if other is None:
        texels[:, :, 0] = 255
        return texels
    height, width = np.maximum(texels.shape, other.shape)[:2]

    def stretched(image: Array) -> Array:
        rows = image.take(np.arange(height) * len(image) // height, axis=0)
        return np.asarray(rows.take(np.arange(width) * image.shape[1] // width, axis=1))

    return np.dstack([stretched(other)[:, :, :1], stretched(texels)[:, :, 1:]])
