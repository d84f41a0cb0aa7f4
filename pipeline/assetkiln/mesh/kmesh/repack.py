"""Packs attributes more tightly than glTF can, within the same tolerances.

This starts from the GLB's streams, and keeps any that it cannot better. As there, a format is
tried on every vertex and its error is measured. Each value is packed from the source's, not from
the GLB's, so errors do not add up; the price is that these streams must take part in the weld.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from assetkiln.mesh.arrays.batch import Runs, unanimous
from assetkiln.mesh.arrays.blocks import columns
from assetkiln.mesh.kmesh import directions
from assetkiln.mesh.kmesh.dxgi import TEN_BITS, Format, format_for
from assetkiln.mesh.kmesh.format import FRAME, OCTAHEDRAL, PLAIN, SCALED_UV_SETS
from assetkiln.mesh.quantize.decode import decode_table
from assetkiln.mesh.quantize.grid import bounds, longest_side
from assetkiln.mesh.quantize.pack import NO_ERROR, Precision, Stream
from assetkiln.mesh.quantize.rounding import rounded
from assetkiln.mesh.scene import Array, Floats, kind_of

SCALED_UVS = tuple(f"TEXCOORD_{number}" for number in range(SCALED_UV_SETS))
_ROUNDED_8_BITS = 0.96  # degrees: the worst that plain rounding does to an 8-bit octahedral normal
_NEAREST_8_BITS = 0.6  # and about the worst that choosing the nearest point does


class Attribute(Stream, eq=False, kw_only=True):
    """A stream as a .kmesh stores it: the first `size` bytes of each row."""

    format: Format
    size: int  # 6 for a position that is read as four channels; 0 for the tangent of a frame
    encoding: int = PLAIN
    grids: list[list[float]] = []  # each member's origin and step, if its integers count steps

    @property
    def stride(self) -> int:
        return self.size

    @property
    def label(self) -> str:
        how = {OCTAHEDRAL: " octahedral", FRAME: " frame"}.get(self.encoding, "")
        return self.format.name + (" scaled" if self.grids else how)


def repack(streams: Sequence[Stream], runs: Runs, precisions: Sequence[Precision]) -> list[Stream]:
    """An `Attribute` for each stream, in order. DXGI has no format for a matrix: it is left out."""
    base = {stream.name: stream for stream in streams if stream.target is None}
    tighter: dict[str, Attribute] = {}
    if precisions[0].packs_positions:
        tighter["POSITION"] = _position(base["POSITION"], runs, precisions)
    if precisions[0].quantize:
        if "NORMAL" in base:
            limits = {s.name: _degrees(s, streams, precisions) for s in base.values()}
            has_room = "POSITION" in tighter and tighter["POSITION"].size % 4 != 0
            tighter |= _directions(base, runs, limits, has_room=has_room)
        tighter |= {name: _uvs(s, runs) for name, s in base.items() if kind_of(name) == "TEXCOORD"}
    return [
        (tighter.get(stream.name) or _same(stream)) if stream.target is None else _morph(stream)
        for stream in streams
        if len(stream.shape) == 1
    ]


def _attribute(stream: Stream, data: Array, format: Format, error: Array) -> Attribute:
    name, source, normalized = stream.name, stream.source, format.normalized
    return Attribute(
        name, source, data, normalized, error, stream.tolerance, format=format, size=format.size
    )


def _same(stream: Stream) -> Attribute:
    data, format = stream.data, format_for(stream.data.dtype, stream.shape[0], stream.normalized)
    if kind_of(stream.name) == "COLOR" and format.channels > stream.shape[0]:
        data = data.copy()
        data[:, 3] = np.iinfo(data.dtype).max  # a shader that reads alpha must find it opaque
    return _attribute(stream, data, format, stream.error)


def _morph(stream: Stream) -> Attribute:
    data = stream.data
    if not kind_of(stream.name):  # it may be in any format, and the shipped HLSL reads only some
        data = np.ascontiguousarray(stream.source.floats())
    format = format_for(data.dtype, stream.shape[0], stream.normalized)
    attribute = _attribute(stream, data, format, stream.error)
    attribute.target = stream.target
    return attribute


def _position(stream: Stream, runs: Runs, precisions: Sequence[Precision]) -> Attribute:
    """The GLB's very points. Some that it keeps as floats, for want of a node, fit 16 bits."""
    data = stream.data
    if precisions[0].decode:
        table = decode_table([precision.decode for precision in precisions])
    else:
        grids = [precision.grid for precision in precisions if precision.grid]
        fits = [longest_side(grid.rounded_box) <= 65535 * grid.finest for grid in grids]
        if not unanimous(np.array(fits)):
            return _same(stream)
        table = np.array([(*grid.rounded_box[0], grid.finest) for grid in grids], np.float32).T
        data, each = np.zeros((len(data), 4), np.uint16), runs.spread(table)
        for axis in range(3):
            data[:, axis] = (stream.data[:, axis] - each[axis]) / each[3]
    attribute = _attribute(stream, data, format_for(data.dtype, 4, True), stream.error)
    attribute.size, attribute.grids = 6, table.T.tolist()
    return attribute


def _degrees(base: Stream, streams: Sequence[Stream], precisions: Sequence[Precision]) -> Array:
    """How far a direction may turn, given what its morph targets have spent."""
    degrees = np.array([precision.tolerance(base.name) for precision in precisions])
    spent = sum(s.error for s in streams if s.name == base.name and s.target is not None)
    left: Array = np.minimum(base.tolerance, degrees - spent)
    return left


def _directions(
    base: dict[str, Stream], runs: Runs, limits: dict[str, Array], *, has_room: bool
) -> dict[str, Attribute]:
    """`has_room` says that the position leaves two bytes of its last word."""
    normal, limit = base["NORMAL"], limits["NORMAL"]
    if has_room and (packed := _octahedral(normal, runs, "i1", limit)):
        return {"NORMAL": packed}
    if "TANGENT" in base and (frame := _frame(normal, base["TANGENT"], runs, limits)):
        return frame
    return {"NORMAL": _octahedral(normal, runs, "i2", limit) or _same(normal)}


def _octahedral(stream: Stream, runs: Runs, dtype: str, limit: Array) -> Attribute | None:
    nearest = dtype == "i1" and unanimous((limit > _NEAREST_8_BITS) & (limit < _ROUNDED_8_BITS))
    packed = rounded(stream.source, runs, dtype, partial(_round_square, nearest), limit)
    if not packed:
        return None
    data, error = packed
    data = np.ascontiguousarray(data[:, : 4 // data.itemsize])
    attribute = _attribute(stream, data, format_for(data.dtype, 2, True), error)
    attribute.encoding = OCTAHEDRAL
    return attribute


def _round_square(
    nearest: bool, block: Floats, runs: Runs, _: int, high: int
) -> tuple[Floats, Array]:
    vectors = directions.unit(block)
    if nearest:
        square = directions.nearest_on_square(vectors, high)
    else:
        square = np.rint(directions.to_square(vectors, high))
    return square, directions.widest_angle(vectors, directions.from_square(square, high), runs)


def _frame(
    normal: Stream, tangent: Stream, runs: Runs, limits: dict[str, Array]
) -> dict[str, Attribute]:
    """Empty if it is too coarse, or the tangents are not at right angles to the normals."""
    pair, words = (normal, tangent), np.empty((len(normal.data), 1), np.uint32)

    def pack_block(rows: slice) -> list[Array]:
        exact = [columns(s.source, rows) for s in pair]
        words[rows, 0] = directions.to_frames(*exact)
        found = zip(exact, directions.from_frames(words[rows, 0]), strict=True)
        return [directions.widest_angle(directions.unit(a[:3]), b[:3], runs) for a, b in found]

    errors = np.max(runs.map_blocks(pack_block), axis=0)
    if not unanimous((errors[0] <= limits["NORMAL"]) & (errors[1] <= limits["TANGENT"])):
        return {}
    frame = {s.name: _attribute(s, words, TEN_BITS, e) for s, e in zip(pair, errors, strict=True)}
    frame["NORMAL"].encoding = frame["TANGENT"].encoding = FRAME
    frame["TANGENT"].size = 0
    return frame


def _uvs(stream: Stream, runs: Runs) -> Attribute:
    if stream.normalized:
        return _same(stream)
    if stream.name in SCALED_UVS and (scaled := _scaled_uvs(stream, runs)):
        return scaled
    exact = np.ascontiguousarray(stream.source.floats())
    with np.errstate(over="ignore"):
        halves = exact.astype(np.float16)
    error = Runs(2 * runs.counts).highest(np.abs(halves - exact).ravel()).astype(float)
    data, error = (halves, error) if unanimous(error <= stream.tolerance) else (exact, NO_ERROR)
    return _attribute(stream, data, format_for(data.dtype, 2, False), error)


def _scaled_uvs(stream: Stream, runs: Runs) -> Attribute | None:
    """Steps are powers of two and the origin is a multiple of them, so decoding is exact."""
    low, high = np.array(bounds(stream.source, runs), float)
    finest = np.maximum((high - low) / 65533, np.maximum(-low, high) * 2.0**-23)
    steps = np.ldexp(1.0, np.frexp(finest.clip(2.0**-30))[1])
    origin = np.floor(low / steps)

    def round_block(block: Floats, *_: object) -> tuple[Floats, Array]:
        block /= runs.spread(steps.astype(np.float32))
        integers = np.rint(block)
        error = (runs.highest(np.abs(block - integers)) * steps).max(axis=0)
        return integers - runs.spread(origin.astype(np.float32)), error

    if not (packed := rounded(stream.source, runs, "u2", round_block, stream.tolerance)):
        return None
    attribute = _attribute(stream, packed[0], format_for(packed[0].dtype, 2, True), packed[1])
    attribute.grids = np.vstack([origin * steps, steps]).T.tolist()
    return attribute
