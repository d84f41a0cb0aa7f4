"""Stores each attribute in the narrowest glTF format that meets its tolerance.

Errors are measured, not predicted: a format is tried on every vertex, and the next wider one is
tried if it fails. The last resort is the source's own values, which have no error.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
from msgspec import Struct

from assetkiln.mesh.blocks import columns, map_blocks
from assetkiln.mesh.gltf.decode import Decode
from assetkiln.mesh.grid import Grid, snap
from assetkiln.mesh.repair import kind_of, skin_sets
from assetkiln.mesh.scene import Accessor, Array, Floats, Primitive

# Takes (components, rows) values and the integer type's limits; gives integers and the worst error.
Rounder = Callable[[Floats, int, int], tuple[Floats, float]]

_LIMITS = {"i1": (-127, 127), "u1": (0, 255), "i2": (-32767, 32767), "u2": (0, 65535)}


class Precision(Struct, frozen=True):
    """What the packing of one primitive may lose. Lengths are in the mesh's units."""

    grid: Grid | None = None  # None: lose nothing, and use only core glTF's formats
    decode: Decode | None = None
    round_morphs: bool = False
    position: float = 0
    degrees: float = 0
    color: float = 0
    weight: float = 0
    uv: float = 0
    uv_magnification: tuple[tuple[str, float], ...] = ()


class Stream(Struct, eq=False):
    """One attribute of one primitive, packed. It has a row for each of the source's vertices."""

    name: str
    source: Accessor
    data: Array  # (vertices, components), with zeros up to a multiple of four bytes
    normalized: bool
    error: float = 0  # in the units of `Precision`
    tolerance: float = 0
    target: int | None = None  # the morph target that it belongs to

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.source.values.shape[1:])

    @property
    def stride(self) -> int:
        return int(self.data.shape[1] * self.data.itemsize)

    @property
    def label(self) -> str:
        """The name of its format, if that is not one of glTF's."""
        return ""

    @property
    def is_core(self) -> bool:
        """Whether glTF allows its format without KHR_mesh_quantization."""
        return _is_core(self.name, self.data, self.normalized)


def pack(primitive: Primitive, precision: Precision) -> list[Stream]:
    """The primitive's attributes, position first, and then those of its morph targets."""
    attributes = primitive.attributes
    skin = {stream.name: stream for stream in _skin(primitive, precision)}
    streams = [_positions(attributes["POSITION"], precision)]
    for name, accessor in attributes.items():
        if name != "POSITION":
            morphs = sum(name in target for target in primitive.targets)
            streams.append(skin.get(name) or _attribute(name, accessor, precision, morphs))
    bases = {stream.name: stream for stream in streams}
    for index, target in enumerate(primitive.targets):
        for name, accessor in target.items():
            stream = _morph(name, accessor, precision, bases.get(name), len(primitive.targets))
            stream.target = index
            streams.append(stream)
    return streams


def padded(values: Array) -> Array:
    """Contiguous rows in glTF's layout, where vectors and matrix columns fill whole words."""
    width = values.shape[-1]
    if spare := -width % (4 // values.itemsize):
        wider = np.zeros((*values.shape[:-1], width + spare), values.dtype)
        wider[..., :width] = values
        values = wider
    return np.ascontiguousarray(values).reshape(len(values), -1)


def _attribute(name: str, accessor: Accessor, precision: Precision, morphs: int) -> Stream:
    if precision.grid:
        match kind_of(name):
            case "NORMAL" | "TANGENT":
                tolerance = precision.degrees / (2 if morphs else 1)  # the rest is the targets'
                return _narrowest(name, accessor, ("i1", "i2"), _round_directions, tolerance)
            case "TEXCOORD":
                tolerance = precision.uv / dict(precision.uv_magnification).get(name, 1)
                return _narrowest(name, accessor, ("u2", "i2"), _round_values, tolerance)
            case "COLOR":
                return _narrowest(name, accessor, ("u1", "u2"), _round_values, precision.color)
    return _unchanged(name, accessor, core=True)


def _narrowest(
    name: str, accessor: Accessor, types: tuple[str, ...], rounder: Rounder, tolerance: float
) -> Stream:
    for dtype in types:
        if np.dtype(dtype).itemsize < accessor.values.itemsize:
            data, error = rounded(accessor, dtype, rounder, tolerance)
            if error <= tolerance:
                return Stream(name, accessor, data, True, error, tolerance)
    stream = _unchanged(name, accessor, core=False)
    stream.tolerance = tolerance
    return stream


def rounded(accessor: Accessor, dtype: str, rounder: Rounder, limit: float) -> tuple[Array, float]:
    data = _rows_for(accessor, dtype)
    errors = [0.0]

    def round_block(rows: slice) -> None:
        if max(errors) <= limit:  # or else the format has already lost
            integers, error = rounder(columns(accessor, rows), *_LIMITS[dtype])
            errors.append(error)
            _store(data[rows], integers)

    map_blocks(round_block, len(accessor))
    return data, max(errors)


def _unchanged(name: str, accessor: Accessor, *, core: bool) -> Stream:
    values, normalized, kind = accessor.values, accessor.normalized, kind_of(name)
    signed_unit = kind in ("NORMAL", "TANGENT") and normalized and values.dtype.kind == "i"
    extended = signed_unit or (kind == "TEXCOORD" and values.itemsize < 4)
    if _is_core(name, values, normalized) or (extended and not core):
        return Stream(name, accessor, padded(values), normalized)
    return Stream(name, accessor, padded(accessor.floats()), False)


def _is_core(name: str, values: Array, normalized: bool) -> bool:
    kind = kind_of(name)
    if kind in ("", "JOINTS") or values.dtype == np.float32:
        return True
    return kind in ("TEXCOORD", "COLOR", "WEIGHTS") and normalized and values.dtype.kind == "u"


def _rows_for(accessor: Accessor, dtype: str) -> Array:
    width = accessor.values.shape[1]
    return np.zeros((len(accessor), width + -width % (4 // np.dtype(dtype).itemsize)), dtype)


def _store(rows: Array, block: Floats) -> None:
    for component, values in enumerate(block):
        rows[:, component] = values


def _longest(vectors: Floats) -> float:
    return math.sqrt(np.einsum("ij,ij->j", vectors, vectors).max())


def _round_values(block: Floats, low: int, high: int) -> tuple[Floats, float]:
    block *= high
    integers = np.rint(block)
    np.minimum(np.maximum(integers, low, out=integers), high, out=integers)
    block -= integers
    return integers, float(np.abs(block, out=block).max()) / high


def _round_directions(block: Floats, _: int, high: int) -> tuple[Floats, float]:
    vectors = block[:3]
    vectors *= high / np.sqrt(np.einsum("ij,ij->j", vectors, vectors))
    block[3:] *= high
    integers = np.rint(block)
    miss = integers[:3] - vectors
    along = np.einsum("ij,ij->j", miss, vectors) / high
    across = np.einsum("ij,ij->j", miss, miss) - along * along
    along += high
    tangent = math.sqrt(max((across / (along * along)).max(), 0))
    return integers, math.degrees(math.atan(tangent))


def _positions(accessor: Accessor, precision: Precision) -> Stream:
    grid, decode = precision.grid, precision.decode
    if grid is None:
        return _unchanged("POSITION", accessor, core=True)
    data = _rows_for(accessor, "u2" if decode else "f4")

    def round_block(rows: slice) -> float:
        exact = columns(accessor, rows)
        points = snap(exact, grid.step)
        if grid.seam_rows is not None and grid.seam_points is not None:
            seam = slice(*np.searchsorted(grid.seam_rows, [rows.start, rows.stop]))
            points[:, grid.seam_rows[seam] - rows.start] = grid.seam_points[seam].T
        exact -= points
        if decode:
            points -= np.array(decode.origin, np.float32)[:, None]
            points /= decode.step
        _store(data[rows], points)
        return _longest(exact)

    error = max(map_blocks(round_block, len(accessor)))
    return Stream("POSITION", accessor, data, False, error, precision.position)


def _morph(
    name: str, accessor: Accessor, precision: Precision, base: Stream | None, targets: int
) -> Stream:
    """All targets may act at once, so they share what the base leaves of the tolerance."""
    if precision.grid and name == "POSITION":
        return _morph_positions(accessor, precision, precision.grid.step)
    if not kind_of(name):
        return _unchanged(name, accessor, core=True)
    exact = Stream(name, accessor, padded(accessor.floats()), False)
    if precision.grid and base and name in ("NORMAL", "TANGENT"):
        tolerance = (precision.degrees - base.error) / targets
        for dtype in ("i1", "i2"):
            data, error = rounded(accessor, dtype, _round_turns, tolerance)
            if error <= tolerance:
                return Stream(name, accessor, data, True, error, tolerance)
    return exact


def _round_turns(block: Floats, low: int, high: int) -> tuple[Floats, float]:
    """A morphed normal can be short before it is normalized. This allows for half a unit."""
    integers, error = _round_values(block, low, high)
    return integers, math.degrees(2 * math.sqrt(3) * error)


def _morph_positions(accessor: Accessor, precision: Precision, step: float) -> Stream:
    exact = accessor.floats()
    moves = snap(exact, step) if precision.round_morphs else exact
    error = _longest((moves - exact).T) if precision.round_morphs else 0
    if precision.decode:
        moves = moves / np.float32(precision.decode.step)
        if precision.round_morphs and np.abs(moves).max() <= 32767:
            moves = moves.astype(np.int16)
    return Stream("POSITION", accessor, padded(moves), False, error, precision.position)


def _skin(primitive: Primitive, precision: Precision) -> Iterator[Stream]:
    sets = skin_sets(primitive)
    if not sets:
        return
    names = [f"WEIGHTS{suffix}" for suffix in sets]
    weights = _weights(names, [primitive.attributes[name] for name in names], precision)
    for suffix, stream in zip(sets, weights, strict=True):
        source = primitive.attributes[f"JOINTS{suffix}"]
        joints = source.values * (stream.data != 0)  # so that a joint with no say stops no weld
        narrow = joints.astype(np.uint8 if joints.max() < 256 else np.uint16, copy=False)
        yield Stream(f"JOINTS{suffix}", source, padded(narrow), False)
        yield stream


def _weights(names: list[str], sources: list[Accessor], precision: Precision) -> list[Stream]:
    """A vertex's weights are rounded together, across all sets, to keep their sum."""
    narrowest = min(source.values.itemsize for source in sources)
    if precision.grid and narrowest > 1:
        every = Accessor(np.hstack([source.floats() for source in sources]))
        for dtype in ("u1", "u2")[: narrowest // 2]:
            data, error = rounded(every, dtype, _round_weights, precision.weight)
            if error <= precision.weight:
                parts = zip(names, sources, np.hsplit(data, len(names)), strict=True)
                return [Stream(n, s, padded(p), True, error, precision.weight) for n, s, p in parts]
    return [_unchanged(name, s, core=True) for name, s in zip(names, sources, strict=True)]


def _round_weights(block: Floats, _: int, high: int) -> tuple[Floats, float]:
    """Rounds the running total, which ends on exactly one and leaves a zero weight at zero."""
    block *= high
    integers = np.empty_like(block)
    total, given = np.zeros((2, block.shape[1]), np.float32)
    for influence, weights in enumerate(block):
        total += weights
        rounded = np.rint(total)
        integers[influence], given = rounded - given, rounded
    return integers, float(np.abs(integers - block).max()) / high
