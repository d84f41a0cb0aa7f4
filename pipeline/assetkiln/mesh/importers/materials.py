"""Materials of older formats as glTF's metallic-roughness ones.

A texture replaces its factor, as it does in the programs that write these formats: Maya saves a
textured material's colour as black. Opacity, roughness and metalness maps are files of their own
there, and are packed into the channels that glTF reads.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from assetkiln.mesh.importers.textures import Picture, Textures, as_png
from assetkiln.mesh.scene import Json

if TYPE_CHECKING:
    from PIL.Image import Image as Pixels

T = TypeVar("T")
Color = tuple[float, float, float]


class Map(Struct):
    """A texture, and its placement with V up."""

    picture: Picture
    texcoord: int = 0
    offset: tuple[float, float] = (0.0, 0.0)
    scale: tuple[float, float] = (1.0, 1.0)
    rotation: float = 0.0  # radians, anticlockwise
    clamp: bool = False
    strength: float = 1.0  # of a normal map


class Phong(Struct):
    name: str = ""
    color: Color = (1.0, 1.0, 1.0)
    opacity: float = 1.0
    emissive: Color = (0.0, 0.0, 0.0)
    shininess: float = 0.0  # the specular exponent
    specular: Color = (1.0, 1.0, 1.0)  # black means no highlight, whatever the shininess
    roughness: float | None = None  # wins over shininess
    metallic: float = 0.0
    # By role: color, opacity, normal, bump, emissive, roughness, metallic, occlusion.
    maps: dict[str, Map] = {}
    extras: Json = {}


def add_material(textures: Textures, phong: Phong) -> int:
    """Add the material and its textures to the scene, and return its index."""
    maps = phong.maps
    pbr: Json = {}
    material: Json = {"name": phong.name} if phong.name else {}
    material["pbrMetallicRoughness"] = pbr

    def attach(owner: Json, slot: str, source: Map | None) -> bool:
        if source and (info := _texture_info(textures, source)):
            owner[slot] = info
        return slot in owner

    base, alpha_mode = _base_color(textures, phong)
    colored = attach(pbr, "baseColorTexture", base) and "color" in maps
    opacity = 1.0 if alpha_mode else phong.opacity
    pbr["baseColorFactor"] = _fractions(*((1, 1, 1) if colored else phong.color), opacity)
    if alpha_mode or opacity < 1:
        material["alphaMode"] = alpha_mode or "BLEND"

    packed = attach(pbr, "metallicRoughnessTexture", _metallic_roughness(textures, maps))
    pbr["metallicFactor"], pbr["roughnessFactor"] = _fractions(
        1 if packed and "metallic" in maps else phong.metallic,
        1 if packed and "roughness" in maps else _roughness(phong),
    )

    normal = maps.get("normal") or _bump_as_normal(textures, phong)
    if attach(material, "normalTexture", normal) and normal and normal.strength != 1:
        material["normalTexture"]["scale"] = normal.strength
    attach(material, "occlusionTexture", maps.get("occlusion"))
    glow = (
        (1, 1, 1) if attach(material, "emissiveTexture", maps.get("emissive")) else phong.emissive
    )
    if (peak := max(glow)) > 0:
        material["emissiveFactor"] = _fractions(*(value / max(peak, 1) for value in glow))
    if peak > 1:
        textures.scene.extend(material, "KHR_materials_emissive_strength", emissiveStrength=peak)
    for role in ("opacity", "roughness", "metallic", "bump"):
        if role in maps and (path := maps[role].picture.path):
            textures.scene.ingredients.add(path)
    if phong.extras:
        material["extras"] = phong.extras
    return textures.scene.add("materials", material)


def _fractions(*values: float) -> list[float]:
    return [round(min(1.0, max(0.0, float(value))), 6) for value in values]


def _roughness(phong: Phong) -> float:
    if phong.roughness is not None:
        return phong.roughness
    if not any(phong.specular):
        return 1.0
    # A Blinn-Phong exponent n has the highlight of a microfacet width sqrt(2 / (n + 2)), and
    # glTF's roughness is the square root of that width.
    return math.sqrt(math.sqrt(2 / (max(phong.shininess, 0) + 2)))


def _texture_info(textures: Textures, source: Map) -> Json | None:
    if (index := textures.add(source.picture, source.clamp)) is None:
        return None
    info: Json = {"index": index} | ({"texCoord": source.texcoord} if source.texcoord else {})
    (u, v), (width, height), turn = source.offset, source.scale, source.rotation
    if (u, v, width, height, turn) != (0, 0, 1, 1, 0):
        # The same placement, with V down both before and after it.
        offset = [u - height * math.sin(turn), 1 - v - height * math.cos(turn)]
        transform = {"offset": offset, "rotation": turn, "scale": [width, height]}
        textures.scene.extend(info, "KHR_texture_transform", **transform)
    return info


def _once(textures: Textures, function: Callable[..., T], *sources: Map | None) -> T:
    """`function` of some pictures. Many materials share them, and decoding is slow."""
    pictures = [source and source.picture for source in sources]
    key = (function, *pictures)
    if key not in textures.derived:
        textures.derived[key] = function(textures, *pictures)
    return textures.derived[key]  # type: ignore[return-value]


def _base_color(textures: Textures, phong: Phong) -> tuple[Map | None, str | None]:
    """The base colour map, and the alpha mode that its opacity map calls for."""
    color, opacity = phong.maps.get("color"), phong.maps.get("opacity")
    if opacity is None or (found := _once(textures, _pack_opacity, color, opacity)) is None:
        return color, None
    return replace(color or opacity, picture=found[0]), found[1]


def _pack_opacity(
    textures: Textures, color: Picture | None, opacity: Picture
) -> tuple[Picture, str] | None:
    import PIL.Image

    if (pixels := textures.decode(opacity)) is None:
        return None
    has_alpha = pixels.mode == "RGBA" and pixels.getchannel("A").histogram()[255] < _area(pixels)
    if color is opacity and not has_alpha:
        return None  # exporters link a colour map's alpha whether or not it has any
    alpha = pixels.getchannel("A") if has_alpha else pixels.convert("L")
    # A cut-out has half-clear texels only along its edges.
    mode = "MASK" if sum(alpha.histogram()[16:240]) < 0.1 * _area(alpha) else "BLEND"
    if color is opacity:
        return opacity, mode
    base = (color and textures.decode(color)) or PIL.Image.new("RGB", alpha.size, "white")
    name = _joint_name(color, opacity)
    packed, alpha = _at_one_size(textures, name, [base.convert("RGB"), alpha])
    packed.putalpha(alpha)
    return Picture(as_png(packed), name), mode


def _metallic_roughness(textures: Textures, maps: dict[str, Map]) -> Map | None:
    roughness, metallic = maps.get("roughness"), maps.get("metallic")
    if (placed := roughness or metallic) is None:
        return None
    picture = _once(textures, _pack_metallic_roughness, roughness, metallic)
    return replace(placed, picture=picture) if picture else None


def _pack_metallic_roughness(
    textures: Textures, roughness: Picture | None, metallic: Picture | None
) -> Picture | None:
    import PIL.Image

    if roughness is metallic:
        return roughness  # one file for both is packed already
    white = PIL.Image.new("RGB", (1, 1), "white")
    layers = [textures.decode(picture) if picture else white for picture in (roughness, metallic)]
    if not all(layers):
        return None
    name = _joint_name(roughness, metallic)
    channels = [layer.convert("L") for layer in (white, *layers) if layer]
    return Picture(as_png(PIL.Image.merge("RGB", _at_one_size(textures, name, channels))), name)


def _at_one_size(textures: Textures, name: str, layers: "list[Pixels]") -> "list[Pixels]":
    """As wide as the widest and as tall as the tallest, so that none loses a texel."""
    size = max(layer.width for layer in layers), max(layer.height for layer in layers)
    for width, height in sorted({layer.size for layer in layers} - {size, (1, 1)}):
        textures.context.advise(
            f"A map of {width}x{height} was resized to {size[0]}x{size[1]}, to be packed into "
            f"'{name}'. Save them at one size."
        )
    return [layer.resize(size) for layer in layers]


def _bump_as_normal(textures: Textures, phong: Phong) -> Map | None:
    """Exporters put normal maps and height maps in the same slot. The colours tell which."""
    bump = phong.maps.get("bump")
    return bump if bump and _once(textures, _is_normal_map, bump) else None


def _is_normal_map(textures: Textures, picture: Picture) -> bool:
    if (pixels := textures.decode(picture)) is None:
        return False
    red, green, blue = np.asarray(pixels.convert("RGB").resize((8, 8))).mean(axis=(0, 1))
    if blue > 160 and abs(red - 128) < 32 and abs(green - 128) < 32:
        return True
    textures.context.warn(
        f"The bump map '{picture.name}' holds heights, which glTF has no place for, so it was left "
        "out. Bake it into a tangent-space normal map."
    )
    return False


def _area(pixels: "Pixels") -> int:
    return pixels.width * pixels.height


def _joint_name(*pictures: Picture | None) -> str:
    return "+".join(picture.name for picture in pictures if picture)
