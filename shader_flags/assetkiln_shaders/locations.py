"""Where semantics and registers go in SPIR-V, which has neither.

Stages in separate files are cooked without seeing each other, so a semantic's location depends
on that semantic alone. There are more names than locations: see `Locations` for when two meet.
"""

import zlib
from collections.abc import Iterable, Mapping

from assetkiln.errors import AssetError
from assetkiln_shaders.reflection import Varying, spell_semantic

# Each class of register has its own range of bindings, from here up to the next.
BINDINGS = {"b": 0, "t": 100, "s": 400, "u": 500}
COUNTER_SHIFT = 200  # a UAV's hidden counter is this far above it

# The usual semantics fill the 16 locations that every Vulkan device has.
_USUAL = {
    "TEXCOORD": range(10),
    "COLOR": range(10, 12),
    "NORMAL": range(12, 13),
    "TANGENT": range(13, 14),
    "BINORMAL": range(14, 15),
    "BITANGENT": range(14, 15),
    "POSITION": range(15, 16),
}
_OTHERS = range(16, 31)


def home(varying: Varying) -> int:
    """The first location of a varying, unless another has taken it."""
    width = varying.count or 1
    usual = _USUAL.get(varying.name, ())
    if varying.index + width <= len(usual):
        return usual[varying.index]
    starts = max(len(_OTHERS) - width + 1, 1)
    return _OTHERS[(zlib.crc32(varying.name.encode()) + varying.index) % starts]


class Locations:
    """The locations of all that passes between the stages of one file.

    Of two semantics with one home, the one declared first stays. Direct3D itself wants stages to
    declare what they share in one order, so files that follow it make the same choice. Others may
    not, so `displaced` lists each move, for the user to pin.
    """

    def __init__(self, varyings: Iterable[Varying], pins: Mapping[str, int]):
        self.displaced: dict[str, int] = {}
        self._pins = {spell_semantic(semantic): place for semantic, place in pins.items()}
        self._places: dict[str, int] = {}
        self._owners: dict[int, str] = {}
        # An array goes before its elements, which another stage may declare one by one.
        distinct = list(dict.fromkeys(item for item in varyings if not item.pinned))
        inside = {semantic for item in distinct for semantic in item.semantics[1:]}
        for item in sorted(
            distinct, key=lambda v: (v.semantic not in self._pins, v.semantic in inside)
        ):
            self._place(item)

    def of(self, varying: Varying) -> int:
        return varying.location if varying.pinned else self._places[varying.semantic]

    def _place(self, varying: Varying) -> None:
        fixed = self._places.get(varying.semantic, self._pins.get(varying.semantic))
        spare = (*_OTHERS, *reversed(range(_OTHERS.start)))
        for start in (home(varying), *spare) if fixed is None else (fixed,):
            cells = list(enumerate(varying.semantics, start))
            if all(self._is_free(place, semantic) for place, semantic in cells):
                self._owners.update(cells)
                self._places.update((semantic, place) for place, semantic in cells)
                if fixed is None and start != home(varying):
                    self.displaced[varying.semantic] = start
                return
        raise AssetError(
            f"no location is free for '{varying}'. At most {_OTHERS.stop} vectors pass between "
            "stages, and those in `shader.locations` must not overlap."
        )

    def _is_free(self, place: int, semantic: str) -> bool:
        if place >= _OTHERS.stop and self._pins.get(semantic) != place:
            return False
        return (
            self._owners.get(place, semantic) == semantic
            and self._places.get(semantic, place) == place
        )
