"""Where semantics and registers go in SPIR-V, which has neither.

Any vertex stage may be drawn with any pixel stage, so a semantic has one location in a whole
project. That is its home, which follows from its name, so most shaders need know of no other.
There are more names than locations. A shader in which two meet tells the build which must move,
and only the shaders that use that name then hear of every interface, and find it the same place.
"""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

from assetkiln.errors import AssetError
from assetkiln_shaders.reflection import Varying, spell_semantic

# Each class of register has its own range of bindings, from here up to the next.
BINDINGS = {"b": 0, "t": 100, "s": 400, "u": 500}
FAR_BINDINGS = {"b": 2000, "s": 3000, "t": 4000}  # for the registers below 1000 that are past that
COUNTER_SHIFT = 200  # a UAV's hidden counter is this far above it
HEAP_BINDINGS = {"resource": 1000, "sampler": 1001, "counter": 1002}  # in set 0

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
_SPARE = (*reversed(range(_OTHERS.start)), *_OTHERS)  # in order of preference
_INTERFACES, _MOVED = "shader-varyings", "shader-moved:"

Semantic = tuple[str, int]


class Peers(Protocol):
    """The part of a step's `Context` through which shaders hear of each other."""

    def tell(self, topic: str, fact: Any) -> None: ...
    def ask(self, topic: str) -> list[Any]: ...


class Slot(NamedTuple):
    """A varying, as far as its place goes."""

    name: str
    first: int  # its semantic's index
    width: int
    pin: int | None  # where the user put it

    @property
    def semantics(self) -> list[Semantic]:
        return [(self.name, self.first + step) for step in range(self.width)]

    def cells(self, moved: Mapping[Semantic, int]) -> list[int]:
        if self.pin is not None:
            return list(range(self.pin, self.pin + self.width))
        return [moved.get(semantic, home(*semantic)) for semantic in self.semantics]


Slots = tuple[Slot, ...]  # the inputs or the outputs of one module


def home(name: str, index: int) -> int:
    if index < len(usual := _USUAL.get(name, ())):
        return usual[index]
    return _OTHERS[(zlib.crc32(name.encode()) + index) % len(_OTHERS)]


class Locations:
    """The locations of all that passes between the stages of one file."""

    def __init__(
        self, interfaces: Iterable[Iterable[Varying]], pins: Mapping[str, int], peers: Peers
    ):
        self._pins = {spell_semantic(semantic): place for semantic, place in pins.items()}
        own = {tuple(map(self._slot, varyings)) for varyings in set(map(tuple, interfaces))} - {()}
        clashing = {name for interface in own for name, _ in _must_move(interface)}
        for interface in sorted(own, key=repr):
            peers.tell(_INTERFACES, interface)
        for name in sorted(clashing):
            peers.tell(_MOVED + name, True)

        free = {slot for interface in own for slot in interface if slot.pin is None}
        heard = [peers.ask(_MOVED + name) for name in sorted({slot.name for slot in free})]
        self.moved: dict[Semantic, int] = {}
        if clashing or any(heard):
            others = {tuple(Slot(*slot) for slot in told) for told in peers.ask(_INTERFACES)}
            mine = {semantic for slot in free for semantic in slot.semantics}
            self.moved = _resettle(own | others, mine)

    def of(self, varying: Varying) -> int:
        return self._slot(varying).cells(self.moved)[0]

    def _slot(self, varying: Varying) -> Slot:
        width, pins = varying.count or 1, list(map(self._pins.get, varying.semantics))
        pin = varying.location if varying.pinned else pins[0]
        run = [None] * width if pin is None else range(pin, pin + width)
        if not varying.pinned and pins != list(run):
            raise AssetError(
                f"'{varying}' takes {width} locations in a row. In `shader.locations`, give all "
                f"of {', '.join(varying.semantics)} such places, or none."
            )
        return Slot(varying.name, varying.index, width, pin)


def _must_move(interface: Slots) -> Iterator[Semantic]:
    """Those whose homes are taken, or not in a row. Rare names give way to the usual ones."""
    owners: dict[int, Slot] = {}
    for slot in sorted(interface, key=lambda s: (s.pin is None, s.name not in _USUAL, s[:3])):
        cells = slot.cells({})
        rival = next((owners[cell] for cell in cells if cell in owners), None)
        if rival and slot.pin is not None:
            raise AssetError(
                f"{rival.name}{rival.first} and {slot.name}{slot.first} are given locations that "
                "overlap. Change one, in `shader.locations` or in its [[vk::location]]."
            )
        if rival or cells != list(range(cells[0], cells[0] + slot.width)):
            yield from slot.semantics
        else:
            owners.update(dict.fromkeys(cells, slot))


def _resettle(interfaces: set[Slots], wanted: set[Semantic]) -> dict[Semantic, int]:
    """A place for each wanted semantic that must move, free in every interface that has it."""
    runs = _runs(interfaces)
    moved = {semantic: -1 for run in runs for semantic in run}
    for run in runs:
        taken: dict[Semantic, set[int]] = {semantic: set() for semantic in run}
        for interface in interfaces:
            free = {
                semantic for slot in interface if slot.pin is None for semantic in slot.semantics
            }
            for semantic in free.intersection(run):
                taken[semantic].update(*(slot.cells(moved) for slot in interface))
        # A run ends where a single vector would go, so as to stay among the low locations.
        for start in (last + 1 - len(run) for last in _SPARE if last + 1 >= len(run)):
            places = {semantic: place for place, semantic in enumerate(run, start)}
            if all(place not in taken[semantic] for semantic, place in places.items()):
                moved |= places
                break
    if lost := sorted(semantic for semantic in wanted if moved.get(semantic) == -1):
        raise AssetError(
            "no location is free for {}{} in every shader that has it. ".format(*lost[0])
            + f"At most {_OTHERS.stop} vectors pass between stages: pack some together, or place "
            "them in `shader.locations`."
        )
    return {semantic: place for semantic, place in moved.items() if semantic in wanted}


def _runs(interfaces: set[Slots]) -> list[list[Semantic]]:
    """What must move, with all that an array in any shader ties to it. The longest come first."""
    slots = {slot for interface in interfaces for slot in interface if slot.pin is None}
    follows = {semantic for slot in slots for semantic in slot.semantics[1:]}
    runs = set()
    for name, first in {semantic for each in interfaces for semantic in _must_move(each)}:
        while (name, first) in follows:
            first -= 1
        stop = first + 1
        while (name, stop) in follows:
            stop += 1
        runs.add((first - stop, name, first, stop))
    return [[(name, at) for at in range(first, stop)] for _, name, first, stop in sorted(runs)]
