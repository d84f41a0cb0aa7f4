"""The attributes that must stay although no shader reads them."""

from assetkiln.mesh.document.extensions import unknown_on
from assetkiln.mesh.document.materials import materials_of, texture_slots
from assetkiln.mesh.scene import Json, Primitive, kind_of

_PAIRED = {"JOINTS": "WEIGHTS", "WEIGHTS": "JOINTS"}


def needed_by_skin(primitive: Primitive) -> frozenset[str]:
    """They place the mesh, as positions do, and an engine may apply them in an earlier pass."""
    return frozenset(name for name in primitive.attributes if kind_of(name) in _PAIRED)


def needed_by_gltf(document: Json, primitive: Primitive, kept: frozenset[str]) -> frozenset[str]:
    """`kept`, and whatever else the primitive must have to be valid glTF."""
    has = frozenset(primitive.attributes)
    if unknown_on(primitive.properties):  # it may refer to any of them
        return has
    names = set(kept)
    for index in materials_of(primitive):
        material = document["materials"][index]
        slots = texture_slots(material)
        names |= {f"TEXCOORD_{uv_set}" for _, uv_set in slots.values()}
        is_anisotropic = "KHR_materials_anisotropy" in material.get("extensions", {})
        # A loader can make tangents only for a base normal map.
        if (is_anisotropic or "clearcoatNormalTexture" in slots) and "normalTexture" not in slots:
            names.add("TANGENT")
    for target in primitive.targets:
        if target and names.isdisjoint(target):  # a target may not be empty
            names.add(min(target))
    if "TANGENT" in names:  # without normals, tangents are ignored
        names.add("NORMAL")
    for name in list(names):
        kind, _, number = name.partition("_")
        if number and kind_of(name):  # sets are numbered from 0 without a gap
            kinds = (kind, _PAIRED.get(kind))
            names |= {n for n in has if kind_of(n) in kinds and _number(n) <= int(number)}
    return has & names


def _number(name: str) -> int:
    return int(name.partition("_")[2])
