"""What in a material would show an error in a vertex: its gloss, and how it samples textures."""

from functools import cache

from msgspec import Struct

from assetkiln.image_types import image_size
from assetkiln.mesh.document.hierarchy import channels
from assetkiln.mesh.document.materials import is_nearest, material_slots
from assetkiln.mesh.document.schema import convert, index_into, indices_at
from assetkiln.mesh.scene import Json, Scene

ASSUMED_SIDE = 4096  # of an image whose size cannot be told, or that game code will assign

# Any other extension may add a layer, or a shader, that is glossier than the base.
_NO_GLOSSIER = {
    "KHR_materials_emissive_strength",
    "KHR_materials_ior",
    "KHR_materials_specular",
    "KHR_materials_unlit",
}


class Sampling(Struct, frozen=True):
    """How one texture is read through a UV set."""

    uv_set: str
    size: tuple[int, int] = (ASSUMED_SIDE, ASSUMED_SIDE)
    scale: tuple[float, float] = (1, 1)  # the most that a texture transform multiplies U and V
    is_nearest: bool = False

    @property
    def texels(self) -> tuple[float, float]:
        """To a unit of U, and of V."""
        return self.size[0] * self.scale[0], self.size[1] * self.scale[1]


class Look(Struct, frozen=True):
    roughness: float  # the least that it can have anywhere
    samplings: tuple[Sampling, ...]


class _Base(Struct, rename="camel"):
    roughness_factor: float = 1
    metallic_roughness_texture: Json = {}


def looks_of(scene: Scene) -> list[Look]:
    """One for each material."""
    document, textures = scene.document, scene.document.get("textures", ())
    peaks: dict[str, float] = {}  # of the animated texture scales, by material
    polished = set()
    for pointer, _, sampler in channels(scene):
        match pointer.split("/"):
            case ["", "materials", material, *_, "KHR_texture_transform", "scale"]:
                values = scene.accessors[sampler["output"]].floats()
                peaks[material] = max(peaks.get(material, 0), float(abs(values).max()))
            case ["", "materials", material, *_, "roughnessFactor"]:
                polished.add(material)

    @cache
    def size_of(image: int | None) -> tuple[int, int]:
        size = image_size(scene.images[image].data) if image in scene.images else None
        return size or (ASSUMED_SIDE, ASSUMED_SIDE)

    def look(index: int, material: Json) -> Look:
        samplings = []
        for name, slot in material_slots(material):
            texture = textures[index_into(len(textures), slot.index, f"a material's {name}")]
            u, v = (max(abs(each), peaks.get(str(index), 0)) for each in slot.scale)
            images = sorted(indices_at(texture, ["source", "extensions/*/source"]))
            uv_set, sharp = f"TEXCOORD_{slot.uv_set}", is_nearest(document, texture)
            sizes = [*map(size_of, images)] or [size_of(None)]
            samplings += [Sampling(uv_set, size, (u, v), sharp) for size in sizes]
        return Look(0 if str(index) in polished else _least_roughness(material), (*samplings,))

    return [look(*each) for each in enumerate(document.get("materials", ()))]


def _least_roughness(material: Json) -> float:
    base: _Base = convert(material.get("pbrMetallicRoughness", {}), _Base)
    is_layered = set(material.get("extensions") or ()) - _NO_GLOSSIER
    return 0 if is_layered or base.metallic_roughness_texture else min(base.roughness_factor, 1)
