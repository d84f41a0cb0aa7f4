"""Which attribute feeds a vertex input, and which material slot a texture variable."""

import re
from collections.abc import Iterable, Mapping

from assetkiln.mesh.kmesh.layout import semantics_of
from assetkiln.patterns import name_matches

ENGINE = "engine"  # it is not the model's to supply

_SYNONYMS = {
    "JOINTS": "BLENDINDICES",
    "BONEINDICES": "BLENDINDICES",
    "WEIGHTS": "BLENDWEIGHT",
    "BLENDWEIGHTS": "BLENDWEIGHT",
    "BONEWEIGHTS": "BLENDWEIGHT",
    "UV": "TEXCOORD",
    "SV_POSITION": "POSITION",
}

# Whole names, since `diffuseIrradiance` and `sceneNormals` are not a material's.
_SLOT_NAMES = {
    "baseColorTexture": "albedo base basecolor basecolour color colour diffuse main",
    "normalTexture": "normal normals bump",
    "metallicRoughnessTexture": "arm metallicroughness metalrough orm roughness roughnessmetallic",
    "occlusionTexture": "ao occlusion",
    "emissiveTexture": "emission emissive",
    "clearcoatTexture": "clearcoat",
    "clearcoatNormalTexture": "clearcoatnormal",
    "clearcoatRoughnessTexture": "clearcoatroughness",
    "transmissionTexture": "transmission",
}
_SLOTS = {name: slot for slot, names in _SLOT_NAMES.items() for name in names.split()}
_AFFIXES = ("g", "t", "tx", "tex", "texture", "map")


def feeders(
    semantics: Iterable[str], attributes: Iterable[str], chosen: Mapping[str, str]
) -> dict[str, str | None]:
    """For each semantic, an attribute, `ENGINE` or None. `chosen` is `mesh.semantics`."""
    names = sorted(attributes)
    own = dict(zip(semantics_of(names), names, strict=True))

    def feeder(semantic: str) -> str | None:
        stem = semantic.rstrip("0123456789")
        index = int(semantic[len(stem) :])
        for pattern, source in reversed(list(chosen.items())):
            if name_matches(semantic, pattern) or (index == 0 and name_matches(stem, pattern)):
                return source if source == ENGINE or source in names else None
        standard = stem.rstrip("_")  # as in TEXCOORD_0
        spellings = (stem, _SYNONYMS.get(standard, standard), "_" + stem)
        found = next((own[each, index] for each in spellings if (each, index) in own), None)
        return found or (ENGINE if stem.startswith("INSTANCE") else None)

    return {semantic: feeder(semantic) for semantic in sorted(semantics)}


def slot_of(variable: str, chosen: Mapping[str, str]) -> str:
    """A material slot or `ENGINE`. `chosen` is `mesh.texture_slots`."""
    if variable in chosen:
        return chosen[variable]
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", variable)
    name = "".join(word.lower() for word in words if word.lower() not in _AFFIXES)
    return _SLOTS.get(name or "main", ENGINE)
