"""What the reflections of DXIL and DXBC have in common."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from assetkiln_shaders.reflection import NEIGHBOURHOOD, Depth, Reflection, Resource, Varying
from assetkiln_shaders.settings import Stage

# By the number that both formats give an interpolation mode.
INTERPOLATIONS: dict[int, tuple[str, ...]] = {
    1: ("flat",),
    3: ("centroid",),
    4: ("noperspective",),
    5: ("noperspective", "centroid"),
    6: ("sample",),
    7: ("noperspective", "sample"),
}
_CAUSES = {
    "SV_DEPTH0": "depth write",
    "SV_DEPTHGREATEREQUAL0": "conservative depth write",
    "SV_DEPTHLESSEQUAL0": "conservative depth write",
    "SV_COVERAGE0": "coverage write",
    "SV_STENCILREF0": "stencil write",
}


class Element(NamedTuple):
    """A row of a signature."""

    varying: Varying
    is_system_value: bool


class Conduct(NamedTuple):
    """What the instructions do."""

    instructions: int
    samples: int
    discards: bool
    writes_uav: bool
    is_early: bool  # it has [earlydepthstencil]
    threads: tuple[int, ...] | None


def resource(
    name: str, kind: str, letter: str, space: int, number: int, count: int, *, has_counter: bool
) -> list[Resource]:
    """A binding, and its counter if it has one. A count below zero is unbounded."""
    bound = Resource(name, kind, space, number, f"{letter}{number}", max(count, 0))
    return [bound, *[replace(bound, name=f"{name}.counter", kind="counter")] * has_counter]


def with_layout(constants: Resource, size: int, members: dict[str, int]) -> Resource:
    return replace(constants, bytes=-(-size // 16) * 16, members=members)


def reflection(
    stage: Stage,
    model: str,
    inputs: list[Element],
    outputs: list[Element],
    bound: Iterable[Resource],
    conduct: Conduct,
) -> Reflection:
    is_pixel = stage == "pixel"
    resources = sorted(bound, key=lambda item: (item.set, (item.register or "")[:1], item.binding))
    textures = [item.name for item in resources if item.kind == "texture" and item.count == 1]
    is_filter = is_pixel and len(textures) == 1 and conduct.samples >= NEIGHBOURHOOD
    written = [_CAUSES[v.semantic] for v, _ in outputs if v.semantic in _CAUSES]
    causes = ["discard"] * conduct.discards + written + ["UAV write"] * conduct.writes_uav
    return Reflection(
        stage,
        tuple(
            v if is_pixel else replace(v, interpolation=()) for v, system in inputs if not system
        ),
        tuple(replace(v, used=True, interpolation=()) for v, system in outputs if not system),
        tuple(resources),
        conduct.instructions,
        conduct.samples,
        textures[0] if is_filter else None,
        Depth.of(causes, forced=conduct.is_early) if is_pixel else None,
        conduct.threads,
        preserves_inputs=is_pixel,  # a signature has every input, read or not
        shader_model=model,
    )
