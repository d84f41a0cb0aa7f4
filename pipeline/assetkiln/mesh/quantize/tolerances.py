"""How far normals, UVs and colours may be rounded. It follows their use, unless it is set.

Where the use cannot be told, as with no material, the guess is the one that loses less.
"""

from collections import defaultdict
from functools import cache

from assetkiln.mesh.document.hierarchy import Placement
from assetkiln.mesh.document.looks import Sampling, looks_of
from assetkiln.mesh.document.materials import materials_of
from assetkiln.mesh.quantize.atlas import on_texel_grid
from assetkiln.mesh.scene import Accessor, Primitive, Scene, kind_of
from assetkiln.mesh.settings import MeshSettings

TEXELS = 4096  # the texture size that `uv_tolerance` is stated at
_GLOSSY, _GLOSSY_DEGREES = 0.5, 0.05  # a roughness, and the tolerance below it
_FILTERED, _SHARP = 1 / 4, 1 / 256  # of a texel
_SHOWN_COLOR = 0.51 / 65535  # 8 linear bits would band in the dark, unless they are exact


def attribute_tolerances(
    scene: Scene, placements: list[Placement], settings: MeshSettings
) -> dict[Accessor, float]:
    """In degrees, or in the attribute's own units. Shared values take their strictest use."""
    looks, found = looks_of(scene), dict[Accessor, float]()
    sampled: dict[Sampling, list[Primitive]] = defaultdict(list)

    def tighten(accessor: Accessor, tolerance: float) -> None:
        found[accessor] = min(found.get(accessor, tolerance), tolerance)

    @cache
    def use_of(name: str, *materials: int) -> tuple[float | None, list[Sampling]]:
        """Its tolerance, if it is rounded at all, and what may make that tighter."""
        own = [looks[material] for material in materials]
        match kind_of(name):
            case "NORMAL" | "TANGENT":
                roughness = min((look.roughness for look in own), default=0)
                return _degrees(roughness, settings), []
            case "COLOR":
                return _color(name, scene, settings), []
            case "TEXCOORD":
                samplings = {s for look in own for s in look.samplings if s.uv_set == name}
                return _uv(name, samplings, settings)
        return None, []

    for primitives, placement in zip(scene.meshes, placements, strict=True):
        for primitive in primitives:
            materials = materials_of(primitive)
            for name, accessor in primitive.attributes.items():
                tolerance, samplings = use_of(name, *materials)
                if tolerance is not None:
                    is_direction = name in ("NORMAL", "TANGENT")
                    tighten(accessor, tolerance / placement.stretch if is_direction else tolerance)
                for sampling in samplings:
                    sampled[sampling].append(primitive)

    for sampling, primitives in sampled.items():
        for primitive in on_texel_grid(primitives, sampling.uv_set, sampling.texels):
            tighten(primitive.attributes[sampling.uv_set], _SHARP / _finest(sampling, settings))
    return found


def _degrees(roughness: float, settings: MeshSettings) -> float:
    """A highlight's width grows with the square of roughness, and hides as much more."""
    if settings.normal_tolerance is not None:
        return settings.normal_tolerance
    return _GLOSSY_DEGREES if roughness < _GLOSSY else roughness**2


def _color(name: str, scene: Scene, settings: MeshSettings) -> float:
    """Only the first set is shown. The others may hold ids or flags."""
    if settings.color_tolerance is not None:
        return settings.color_tolerance / scene.color_gain
    return _SHOWN_COLOR if name == "COLOR_0" else 0


def _uv(
    name: str, samplings: set[Sampling], settings: MeshSettings
) -> tuple[float, list[Sampling]]:
    """The tolerance, and the textures that may yet turn out to be atlases."""
    if settings.uv_tolerance is not None:
        scale = max([1, *(max(each.scale) for each in samplings)])
        return settings.uv_tolerance / TEXELS / scale, []
    if not samplings and name != "TEXCOORD_0":
        return 0, []  # a pivot, an index or a lightmap
    samplings = samplings or {Sampling(name)}
    tolerance = min(
        (_SHARP if s.is_nearest else _FILTERED) / _finest(s, settings) for s in samplings
    )
    return tolerance, [each for each in samplings if not each.is_nearest]


def _finest(sampling: Sampling, settings: MeshSettings) -> float:
    """Texels to a unit of UV. An image may be swapped for a larger one without cooking again."""
    return max(*sampling.size, settings.uv_texels) * max(*sampling.scale, 1)
