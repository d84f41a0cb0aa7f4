"""Stores each attribute in the narrowest glTF format that meets its tolerance.

Errors are measured, not predicted: a format is tried on every vertex, and the next wider one is
tried if it fails. The last resort is the source's own values, which have no error. A whole batch
is packed at once, so an error or a tolerance is an array, with a figure for each of its members.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from assetkiln.mesh.arrays.batch import Batch, Runs, unanimous
from assetkiln.mesh.arrays.blocks import columns
from assetkiln.mesh.quantize.decode import Decode, decode_table
from assetkiln.mesh.quantize.grid import Grid, seams_of, snap
from assetkiln.mesh.quantize.octahedral import octahedral
from assetkiln.mesh.quantize.rounding import (
    Rounder,
    longest,
    round_directions,
    round_turns,
    round_values,
    round_weights,
    rounded,
    rows_for,
    store,
)
from assetkiln.mesh.scene import Accessor, Array, kind_of, skin_sets

NO_ERROR = np.zeros(1)  # for every member


class Precision(Struct, frozen=True):
    """What the packing of one primitive may lose. Lengths are in the mesh's units."""

    quantize: bool = False  # False: lose nothing, and use only core glTF's formats
    packs_positions: bool = False  # into 16 bits, wherever a format has room for their decode
    grid: Grid | None = None  # None: positions are exact
    decode: Decode | None = None
    morph_step: float = 0  # 0: morph targets are exact
    position: float = 0
    weight: float = 0
    others: tuple[tuple[str, float], ...] = ()
    for_codec: bool = False  # use no more of a format's bits than the tolerance needs
    float_uvs: bool = False  # their steps are then the low bits, where the codec wants them

    def tolerance(self, name: str) -> float:
        """Of a UV or colour set or, in degrees, of the normals or the tangents."""
        return dict(self.others).get(name, 0)


class Stream(Struct, eq=False):
    """One attribute of a batch, packed. It has a row for each of the source's vertices."""

    name: str
    source: Accessor
    data: Array  # (vertices, components), with zeros up to a multiple of four bytes
    normalized: bool
    error: Array = NO_ERROR  # in the units of `Precision`
    tolerance: Array = NO_ERROR
    target: int | None = None  # the morph target that it belongs to
    octahedral: Array | None = None  # `data` in meshoptimizer's filter, if it was decoded from that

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


def pack(batch: Batch, precisions: Sequence[Precision]) -> list[Stream]:
    """The attributes, position first, and then those of the morph targets.

    The members all have a grid or all lack one, and likewise a decode. May raise `Disagreement`.
    """
    packer, first = _Packer(batch, precisions), batch.primitives[0]
    skin = {stream.name: stream for stream in packer.skin()}
    bases = {"POSITION": packer.positions()}
    for name in first.attributes:
        bases[name] = bases.get(name) or skin.get(name) or packer.attribute(name)
    streams = list(bases.values())
    for index, target in enumerate(first.targets):
        for name in target:
            streams.append(packer.morph(name, batch.attribute(name, index), bases.get(name)))
            streams[-1].target = index
    return streams


def padded(values: Array) -> Array:
    """Contiguous rows in glTF's layout, where vectors and matrix columns fill whole words."""
    width = values.shape[-1]
    if spare := -width % (4 // values.itemsize):
        wider = np.zeros((*values.shape[:-1], width + spare), values.dtype)
        wider[..., :width] = values
        values = wider
    return np.ascontiguousarray(values).reshape(len(values), -1)


class _Packer:
    def __init__(self, batch: Batch, precisions: Sequence[Precision]) -> None:
        self._batch, self._runs, self._first = batch, batch.vertices, batch.primitives[0]
        self._precisions, self._quantize = precisions, precisions[0].quantize
        self._grids = [precision.grid for precision in precisions if precision.grid]
        steps = [precision.grid.step if precision.grid else 1 for precision in precisions]
        self._steps = self._runs.spread(np.array(steps, np.float32))
        self._decodes = None
        if precisions[0].decode:
            self._decodes = self._runs.spread(decode_table([p.decode for p in precisions]))

    def _each(self, tolerance: Callable[[Precision], float]) -> Array:
        return np.array([tolerance(precision) for precision in self._precisions], float)

    def positions(self) -> Stream:
        accessor, decodes = self._batch.attribute("POSITION"), self._decodes
        if not self._grids:
            return Stream("POSITION", accessor, _without_negative_zero(accessor.floats()), False)
        data = rows_for(accessor, "f4" if decodes is None else "u2")
        seam_rows, seam_points = seams_of(self._grids, self._runs)

        def round_block(rows: slice) -> Array:
            exact = columns(accessor, rows)
            points = snap(exact, self._steps)
            seam = slice(*np.searchsorted(seam_rows, [rows.start, rows.stop]))
            points[:, seam_rows[seam] - rows.start] = seam_points[seam].T
            exact -= points
            if decodes is not None:
                points -= decodes[:3]
                points /= decodes[3]
            store(data[rows], points)
            return longest(exact, self._runs)

        error = np.max(self._runs.map_blocks(round_block), axis=0)
        return Stream("POSITION", accessor, data, False, error, self._each(lambda p: p.position))

    def attribute(self, name: str) -> Stream:
        accessor = self._batch.attribute(name)
        tolerance = self._each(lambda p: p.tolerance(name))
        rounder: Rounder
        match kind_of(name) if self._quantize else None:
            case "NORMAL" | "TANGENT":
                types, rounder = ("i1", "i2"), round_directions
                if any(name in target for target in self._first.targets):
                    tolerance /= 2  # the rest is the targets'
            case "TEXCOORD":
                types, rounder = ("u2", "i2"), round_values
            case "COLOR":
                types, rounder = ("u1", "u2"), round_values
            case _:
                return _unchanged(name, accessor, core=True)
        narrower = [each for each in types if np.dtype(each).itemsize < accessor.values.itemsize]
        stream = self._narrowest(name, accessor, narrower, rounder, tolerance)
        if self._precisions[0].for_codec:
            if stream and rounder is round_directions:
                stream = self._octahedral(stream)
            elif narrower and kind_of(name) == "TEXCOORD" and unanimous(tolerance > 0):
                as_integers = None if self._precisions[0].float_uvs else stream
                stream = self._coarser(name, accessor, as_integers, tolerance)
            elif narrower and kind_of(name) == "COLOR" and unanimous(tolerance > 0):
                plain = stream or _unchanged(name, accessor, core=False)
                if plain.data.itemsize > 1:
                    as_integers = plain if plain.normalized else None
                    stream = self._coarser(name, accessor, as_integers, tolerance)
        return stream or replace(_unchanged(name, accessor, core=False), tolerance=tolerance)

    def _coarser(
        self, name: str, source: Accessor, plain: Stream | None, tolerance: Array
    ) -> Stream:
        """With zeros in the low bits that the tolerance can spare, which then compress away."""
        exact = columns(source, slice(None))
        steps = self._runs.spread(np.ldexp(np.float32(1), np.frexp(tolerance.clip(2.0**-60))[1]))
        if plain is None:  # floats, of which the EXPONENTIAL filter stores only the other bits
            data, stored = rows_for(source, "f4"), snap(exact, steps)
            misses = np.abs(stored - exact)
        else:
            high, data = np.iinfo(plain.data.dtype).max, plain.data.copy()
            stored = snap(exact * high, (steps * (high + 1)).clip(1)).clip(-high, high)
            is_far = np.abs(stored / high - exact) > self._runs.spread(tolerance)
            np.copyto(stored, data.T[: len(stored)], where=is_far)
            misses = np.abs(stored / high - exact)
        store(data, stored)
        error = self._runs.highest(misses.max(axis=0)).astype(float)
        return Stream(name, source, data, plain is not None, error, tolerance)

    def _octahedral(self, plain: Stream) -> Stream:
        """The same format, through a filter that makes it a third smaller when compressed."""
        tolerance = plain.tolerance
        coded, data, error = octahedral(plain.source, self._runs, plain.data.dtype, tolerance)
        if not unanimous(error <= tolerance):
            return plain
        return replace(plain, data=data, error=error, octahedral=coded)

    def _narrowest(
        self, name: str, source: Accessor, types: Sequence[str], rounder: Rounder, tolerance: Array
    ) -> Stream | None:
        for dtype in types:
            if packed := rounded(source, self._runs, dtype, rounder, tolerance):
                return Stream(name, source, packed[0], True, packed[1], tolerance)
        return None

    def morph(self, name: str, accessor: Accessor, base: Stream | None) -> Stream:
        """All targets may act at once, so they share what the base leaves of the tolerance."""
        if self._grids and name == "POSITION":
            return self._morph_positions(accessor)
        if not kind_of(name):
            return _unchanged(name, accessor, core=True)
        if self._quantize and base and name in ("NORMAL", "TANGENT"):
            left = self._each(lambda p: p.tolerance(name)) - base.error
            tolerance = left / len(self._first.targets)
            if stream := self._narrowest(name, accessor, ("i1", "i2"), round_turns, tolerance):
                return stream
        return Stream(name, accessor, padded(accessor.floats()), False)

    def _morph_positions(self, accessor: Accessor) -> Stream:
        moves, error = columns(accessor, slice(None)), NO_ERROR
        if step := self._precisions[0].morph_step:
            exact, moves = moves, snap(moves, np.array(step, np.float32))
            error = longest(moves - exact, self._runs)
        dtype = "f4"
        if self._decodes is not None:
            moves /= self._decodes[3]
            fits = self._runs.highest(np.abs(moves)).max(axis=0) <= 32767
            if unanimous(fits & (self._each(lambda p: p.decode.step if p.decode else 0) <= step)):
                dtype = "i2"
        data = rows_for(accessor, dtype)
        store(data, moves)
        return Stream("POSITION", accessor, data, False, error, self._each(lambda p: p.position))

    def skin(self) -> Iterator[Stream]:
        sets = skin_sets(self._first)
        weights = self._weights([f"WEIGHTS{suffix}" for suffix in sets]) if sets else []
        for suffix, stream in zip(sets, weights, strict=True):
            source = self._batch.attribute(f"JOINTS{suffix}")
            joints = source.values * (stream.data != 0)  # a joint with no say must stop no weld
            few = unanimous(Runs(4 * self._runs.counts).highest(joints.ravel()) < 256)
            narrow = joints.astype(np.uint8 if few else np.uint16, copy=False)
            yield Stream(f"JOINTS{suffix}", source, padded(narrow), False)
            yield stream

    def _weights(self, names: list[str]) -> list[Stream]:
        """A vertex's weights are rounded together, across all sets, to keep their sum."""
        sources = {name: self._batch.attribute(name) for name in names}
        narrowest = min(source.values.itemsize for source in sources.values())
        if self._quantize and narrowest > 1:
            every = Accessor(np.hstack([source.floats() for source in sources.values()]))
            types, tolerance = ("u1", "u2")[: narrowest // 2], self._each(lambda p: p.weight)
            if whole := self._narrowest("", every, types, round_weights, tolerance):
                parts = zip(names, np.hsplit(whole.data, len(names)), strict=True)
                return [replace(whole, name=n, source=sources[n], data=padded(p)) for n, p in parts]
        return [_unchanged(name, source, core=True) for name, source in sources.items()]


def _without_negative_zero(values: Array) -> Array:
    """-0.0 and 0.0 must be the same bits to weld. Few meshes have one, so few need a copy."""
    if values.flags.c_contiguous and values.view(np.int32).min() != -(2**31):
        return values
    return np.add(values, np.float32(0), order="C")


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
