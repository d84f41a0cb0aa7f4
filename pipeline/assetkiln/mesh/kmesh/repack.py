"""Packs attributes more tightly than glTF can, within the same tolerances.

This starts from the GLB's streams, and keeps any that it cannot better. As there, a format is
tried on every vertex and its error is measured. Each value is packed from the source's, not from
the GLB's, so errors do not add up; the price is that these streams must take part in the weld.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from assetkiln.mesh.blocks import columns, map_blocks
from assetkiln.mesh.grid import bounds, longest_side, union
from assetkiln.mesh.kmesh import directions
from assetkiln.mesh.kmesh.dxgi import TEN_BITS, Format, format_for
from assetkiln.mesh.kmesh.format import FRAME, OCTAHEDRAL, PLAIN, SCALED_UV_SETS
from assetkiln.mesh.pack import Precision, Stream, rounded
from assetkiln.mesh.repair import kind_of
from assetkiln.mesh.scene import Array, Floats
from assetkiln.mesh.settings import power_of_two

SCALED_UVS = tuple(f"TEXCOORD_{number}" for number in range(SCALED_UV_SETS))
_ROUNDED_8_BITS = 0.96  # degrees: the worst that plain rounding does to an 8-bit octahedral normal
_NEAREST_8_BITS = 0.6  # and about the worst that choosing the nearest point does


class Attribute(Stream, eq=False, kw_only=True):
    """A stream as a .kmesh stores it: the first `size` bytes of each row."""

    format: Format
    size: int  # 6 for a position that is read as four channels; 0 for the tangent of a frame
    encoding: int = PLAIN
    grid: tuple[float, ...] = ()  # the origin and then the step, if its integers count steps

    @property
    def stride(self) -> int:
        return self.size

    @property
    def label(self) -> str:
        how = {OCTAHEDRAL: " octahedral", FRAME: " frame"}.get(self.encoding, "")
        return self.format.name + (" scaled" if self.grid else how)


def repack(streams: Sequence[Stream], precision: Precision) -> list[Stream]:
    """An `Attribute` for each stream, in order. DXGI has no format for a matrix: it is left out."""
    base = {stream.name: stream for stream in streams if stream.target is None}
    tighter: dict[str, Attribute] = {}
    if precision.grid:
        tighter["POSITION"] = position = _position(base["POSITION"], precision)
        if "NORMAL" in base:
            limits = {s.name: _degrees(s, streams, precision) for s in base.values()}
            tighter |= _directions(base, limits, has_room=position.size % 4 != 0)
        tighter |= {name: _uvs(s) for name, s in base.items() if kind_of(name) == "TEXCOORD"}
    return [
        (tighter.get(stream.name) or _same(stream)) if stream.target is None else _morph(stream)
        for stream in streams
        if len(stream.shape) == 1
    ]


def _attribute(stream: Stream, data: Array, format: Format, error: float) -> Attribute:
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


def _position(stream: Stream, precision: Precision) -> Attribute:
    """The GLB's very points. Some that it keeps as floats, for want of a node, fit 16 bits."""
    data = stream.data
    if precision.decode:
        origin, step = precision.decode.origin, precision.decode.step
    else:
        assert precision.grid
        (origin, end), step = union(precision.grid.corners()), precision.grid.finest
        if longest_side(origin, end) > 65535 * step:
            return _same(stream)
        data = np.zeros((len(data), 4), np.uint16)
        for axis in range(3):
            data[:, axis] = (stream.data[:, axis] - np.float32(origin[axis])) / np.float32(step)
    attribute = _attribute(stream, data, format_for(data.dtype, 4, True), stream.error)
    attribute.size, attribute.grid = 6, (*origin, step)
    return attribute


def _degrees(base: Stream, streams: Sequence[Stream], precision: Precision) -> float:
    """How far a direction may turn, given what its morph targets have spent."""
    spent = sum(s.error for s in streams if s.name == base.name and s.target is not None)
    return min(base.tolerance, precision.degrees - spent)


def _directions(
    base: dict[str, Stream], limits: dict[str, float], *, has_room: bool
) -> dict[str, Attribute]:
    """`has_room` says that the position leaves two bytes of its last word."""
    normal, limit = base["NORMAL"], limits["NORMAL"]
    if has_room and (packed := _octahedral(normal, "i1", limit)):
        return {"NORMAL": packed}
    if "TANGENT" in base and (frame := _frame(normal, base["TANGENT"], limits)):
        return frame
    return {"NORMAL": _octahedral(normal, "i2", limit) or _same(normal)}


def _octahedral(stream: Stream, dtype: str, limit: float) -> Attribute | None:
    nearest = dtype == "i1" and _NEAREST_8_BITS < limit < _ROUNDED_8_BITS
    data, error = rounded(stream.source, dtype, partial(_round_square, nearest), limit)
    if error > limit:
        return None
    data = np.ascontiguousarray(data[:, : 4 // data.itemsize])
    attribute = _attribute(stream, data, format_for(data.dtype, 2, True), error)
    attribute.encoding = OCTAHEDRAL
    return attribute


def _round_square(nearest: bool, block: Floats, _: int, high: int) -> tuple[Floats, float]:
    vectors = directions.unit(block)
    if nearest:
        square = directions.nearest_on_square(vectors, high)
    else:
        square = np.rint(directions.to_square(vectors, high))
    return square, directions.widest_angle(vectors, directions.from_square(square, high))


def _frame(normal: Stream, tangent: Stream, limits: dict[str, float]) -> dict[str, Attribute]:
    """Empty if it is too coarse, or the tangents are not at right angles to the normals."""
    words = np.empty((len(normal.data), 1), np.uint32)

    def pack_block(rows: slice) -> list[float]:
        exact = [columns(s.source, rows) for s in pair]
        words[rows, 0] = directions.to_frames(*exact)
        found = zip(exact, directions.from_frames(words[rows, 0]), strict=True)
        return [directions.widest_angle(directions.unit(a[:3]), b[:3]) for a, b in found]

    pair = (normal, tangent)
    errors = np.max(map_blocks(pack_block, len(words)), axis=0).tolist()
    frame = {s.name: _attribute(s, words, TEN_BITS, e) for s, e in zip(pair, errors, strict=True)}
    frame["NORMAL"].encoding = frame["TANGENT"].encoding = FRAME
    frame["TANGENT"].size = 0
    return frame if all(a.error <= limits[name] for name, a in frame.items()) else {}


def _uvs(stream: Stream) -> Attribute:
    if stream.normalized:
        return _same(stream)
    if stream.name in SCALED_UVS and (scaled := _scaled_uvs(stream)):
        return scaled
    exact = np.ascontiguousarray(stream.source.floats())
    with np.errstate(over="ignore"):
        halves = exact.astype(np.float16)
    error = float(np.abs(halves - exact).max())
    data, error = (halves, error) if error <= stream.tolerance else (exact, 0)
    return _attribute(stream, data, format_for(data.dtype, 2, False), error)


def _scaled_uvs(stream: Stream) -> Attribute | None:
    """Steps are powers of two and the origin is a multiple of them, so decoding is exact."""
    low, high = np.array(bounds(stream.source))
    finest = np.maximum((high - low) / 65533, np.maximum(-low, high) * 2.0**-23)
    steps = np.array([2 * power_of_two(max(step, 2.0**-30)) for step in finest])
    origin = np.floor(low / steps)

    def round_block(block: Floats, *_: int) -> tuple[Floats, float]:
        block /= steps[:, None].astype(np.float32)
        integers = np.rint(block)
        error = (np.abs(block - integers).max(axis=1) * steps).max()
        return integers - origin[:, None].astype(np.float32), float(error)

    data, error = rounded(stream.source, "u2", round_block, stream.tolerance)
    if error > stream.tolerance:
        return None
    attribute = _attribute(stream, data, format_for(data.dtype, 2, True), error)
    attribute.grid = (*(origin * steps).tolist(), *steps.tolist())
    return attribute
