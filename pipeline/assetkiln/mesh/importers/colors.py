"""Vertex colours of formats other than glTF.

glTF multiplies a base colour texture by `COLOR_0`. The programs that write other formats show the
texture alone, and artists keep masks in the colours: for wind, for blending, or all black by
accident. So colours under a texture move to custom attributes, which only a shader that asks reads.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from msgspec.structs import replace

from assetkiln.mesh.scene import Accessor, Primitive, Scene, kind_of

SRGB_GAIN = 12.92  # the slope near black, where 8 linear bits would band


def set_aside_masks(scene: Scene, advise: Callable[[str], None]) -> None:
    masked = [primitive for primitive in scene.primitives() if _darkens_texture(scene, primitive)]
    narrowed = cache(_narrowed)  # so that what was shared stays shared
    for primitive in masked:
        primitive.attributes = dict(
            (data_name(name), narrowed(each)) if kind_of(name) == "COLOR" else (name, each)
            for name, each in primitive.attributes.items()
        )
    if masked:
        advise(
            "Vertex colours under a texture are kept as the attribute _COLOR0, and do not tint it. "
            "If they should, set mesh.tint_textures = true."
        )


def data_name(color_set: str) -> str:
    """_COLOR0 for COLOR_0, which feeds the same input of a shader."""
    return "_" + color_set.replace("_", "")


def _darkens_texture(scene: Scene, primitive: Primitive) -> bool:
    if "COLOR_0" not in primitive.attributes or "material" not in primitive.properties:
        return False
    material = scene.document["materials"][primitive.properties["material"]]
    is_textured = "baseColorTexture" in material["pbrMetallicRoughness"]
    return is_textured and bool((primitive.attributes["COLOR_0"].floats() != 1).any())


def _narrowed(colors: Accessor) -> Accessor:
    """Custom attributes are stored as they are, and most masks were painted in 8 bits."""
    values = colors.floats()
    narrow = replace(colors, values=np.rint(values * 255).astype(np.uint8), normalized=True)
    return narrow if np.array_equal(narrow.floats(), values) else colors
