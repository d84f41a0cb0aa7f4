"""What the optimizer and the texture step need to know about materials."""

from collections.abc import Iterator

from msgspec import Struct

from assetkiln.mesh.document.schema import convert, index_into, indices_at, walk
from assetkiln.mesh.scene import Json, Primitive

_NEAREST = 9728
_COVERAGE_SLOTS = ("baseColorTexture", "diffuseTexture")  # whose alpha the alpha mode reads


class TextureUse(Struct, frozen=True):
    material: int
    slot: str  # the glTF property, such as "normalTexture"
    image: int
    alpha: str  # "opaque", "mask" or "blend"
    cutoff: float | None
    nearest: bool  # its sampler shows each texel as a square


class _Transform(Struct, rename="camel", frozen=True):
    scale: tuple[float, float] = (1, 1)
    tex_coord: int | None = None


class _SlotExtensions(Struct, frozen=True):
    KHR_texture_transform: _Transform = _Transform()


class Slot(Struct, rename="camel"):
    index: int
    tex_coord: int = 0
    extensions: _SlotExtensions = _SlotExtensions()

    @property
    def uv_set(self) -> int:
        override = self.extensions.KHR_texture_transform.tex_coord
        return self.tex_coord if override is None else override

    @property
    def scale(self) -> tuple[float, float]:
        return self.extensions.KHR_texture_transform.scale


class _Factors(Struct, rename="camel"):
    base_color_factor: tuple[float, float, float, float] = (1, 1, 1, 1)


def texture_uses(document: Json) -> Iterator[TextureUse]:
    """Every image that a material samples, in the core slots and in any extension's."""
    textures = document.get("textures", ())
    for index, material in enumerate(document.get("materials", ())):
        for name, slot in material_slots(material):
            texture = textures[index_into(len(textures), slot.index, f"a material's {name}")]
            mode = material.get("alphaMode") if name in _COVERAGE_SLOTS else None
            alpha = {"MASK": "mask", "BLEND": "blend"}.get(mode or "", "opaque")
            cutoff = _texel_cutoff(material) if alpha == "mask" else None
            nearest = is_nearest(document, texture)
            for image in sorted(indices_at(texture, ["source", "extensions/*/source"])):
                yield TextureUse(index, name, image, alpha, cutoff, nearest)


def is_nearest(document: Json, texture: Json) -> bool:
    if "sampler" not in texture:
        return False
    samplers = document.get("samplers", ())
    sampler = samplers[index_into(len(samplers), texture["sampler"], "a texture's sampler")]
    return bool(sampler.get("magFilter") == _NEAREST)


def _texel_cutoff(material: Json) -> float | None:
    """The alpha test is on the texel times the material's factor."""
    factor = base_color(material)[3]
    return float(material.get("alphaCutoff", 0.5)) / factor if factor else None


def materials_of(primitive: Primitive) -> list[int]:
    """Its own, and those of its variants."""
    properties = primitive.properties
    own = [properties["material"]] if "material" in properties else []
    if "extensions" not in properties:
        return own
    variants = properties["extensions"].get("KHR_materials_variants", {})
    return own + [mapping["material"] for mapping in variants.get("mappings", ())]


def is_blended(document: Json, primitive: Primitive) -> bool:
    """Whether the order of its triangles can show."""
    return "BLEND" in [document["materials"][m].get("alphaMode") for m in materials_of(primitive)]


def tangent_uvs(material: Json) -> str | None:
    """The UV set of its normal map, or else of another map that is in tangent space."""
    slots = dict(material_slots(material))
    for name in ("normalTexture", "clearcoatNormalTexture", "anisotropyTexture"):
        if slot := slots.get(name):
            return f"TEXCOORD_{slot.uv_set}"
    return None


def texture_slots(material: Json) -> dict[str, tuple[int, int]]:
    """The texture and the UV set of each slot."""
    return {name: (slot.index, slot.uv_set) for name, slot in material_slots(material)}


def coverage_uvs(material: Json) -> set[str]:
    """The UV sets of the textures that its alpha comes from."""
    return {
        f"TEXCOORD_{s.uv_set}" for name, s in material_slots(material) if name in _COVERAGE_SLOTS
    }


def base_color(material: Json) -> tuple[float, float, float, float]:
    factors: _Factors = convert(material.get("pbrMetallicRoughness", {}), _Factors)
    return factors.base_color_factor


def material_slots(material: Json) -> Iterator[tuple[str, Slot]]:
    for owner, key in walk({k: v for k, v in material.items() if k != "extras"}):
        if str(key).endswith("Texture") and type(owner[key]) is dict and "index" in owner[key]:
            yield key, convert(owner[key], Slot)
