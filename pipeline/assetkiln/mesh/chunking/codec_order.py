"""The order of a chunk's triangles, and then of its vertices, that compresses best."""

from collections.abc import Callable, Sequence

import numpy as np

from assetkiln.kernels.codec_order import ROW, Walk
from assetkiln.mesh.arrays import codec, filters, native
from assetkiln.mesh.arrays.batch import Runs
from assetkiln.mesh.arrays.blocks import take_rows
from assetkiln.mesh.arrays.indices import distinct_rows, look_up, used_vertices
from assetkiln.mesh.quantize.pack import Stream
from assetkiln.mesh.scene import Array, Indices

_WORTH_MEASURING, _SAMPLE = 250, 2**16  # triangles
_LONGEST_REPEAT = 2**13  # triangles; gzip does not look back much further
_MOST_SHADED = 1.05  # vertices in the source's order, for each that the walk shades
_MOST_GROUPED = 0.96  # of the cost, as grouping also hides repeats between chunks from gzip
_SPREAD_BITS = (np.arange(256)[:, None] >> np.arange(8) & 1) @ 8 ** np.arange(8, dtype=np.int64)


def order_for_codec(
    triangles: Indices, runs: Runs, vertices: Indices, streams: Sequence[Stream]
) -> Indices:
    """Each run takes our walk, which follows the vertices' values, unless a rival measures smaller.

    The rivals order every copy of a repeated part alike, and gzip then finds the repeats.
    """
    used, triangles = used_vertices(triangles)
    rows, firsts = look_up(vertices, used), triangles[runs.starts, 0].astype(np.intp)
    owned = Runs(np.diff(firsts, append=len(rows)))
    coded, points = _as_coded(streams, rows, owned), streams[0].data.take(rows, axis=0)
    ordered, starts = Walk(triangles.ravel(), coded, _by_place(points, owned)).order(runs.ends)

    for run in np.flatnonzero(runs.counts > _WORTH_MEASURING).tolist():
        faces, own = slice(runs.starts[run], runs.ends[run]), slice(firsts[run], owned.ends[run])
        source, walked = (each[faces] - int(own.start) for each in (triangles, ordered))
        surfaces = np.diff(np.flatnonzero(starts[faces]), append=len(source))
        may_repeat = surfaces[surfaces < _LONGEST_REPEAT].sum() > len(source) / 8
        if may_repeat and not native.is_crowded(source):
            ordered[faces] = _smallest(source, walked, coded[own], points[own]) + int(own.start)
    return look_up(used, ordered)


def group_vertices(
    triangles: Array, rows: Indices, streams: Sequence[Stream]
) -> tuple[Array, Indices]:
    """The same triangles, with the vertices at each place side by side if that measures smaller.

    A hard-edged model then pays for each position once, but more for its indices and its normals.
    """
    if len(rows) < max(_WORTH_MEASURING, len(triangles)):  # a smooth surface has half as many
        return triangles, rows
    order = distinct_rows([streams[0].data.take(rows, axis=0)]).numbers.argsort(kind="stable")
    grouped = order.argsort().astype(triangles.dtype)[triangles]
    coded = _as_coded(streams, rows, Runs([len(rows)]))
    if _cost(grouped, coded[order]) < _MOST_GROUPED * _cost(triangles, coded):
        return grouped, rows[order]
    return triangles, rows


def _smallest(source: Indices, walked: Indices, coded: Array, points: Array) -> Indices:
    """Of the walk, strips, and the source's own order. A large run is judged by a part of it."""
    orders: list[Callable[[Indices], Indices]] = [
        lambda part: walked if part is source else _walk_part(part, coded, points),
        lambda part: native.order_for_strips(part, len(coded)),
        lambda part: part,
    ]
    part = source if len(source) <= 2 * _SAMPLE else source[len(source) // 2 :][:_SAMPLE]
    tried = [order(part) for order in orders]
    if native.transformed_vertices(part) > _MOST_SHADED * native.transformed_vertices(tried[0]):
        tried.pop()
    numbered = map(used_vertices, tried)
    best = int(np.argmin([_cost(own, take_rows([coded], used)[0]) for used, own in numbered]))
    return tried[best] if part is source else orders[best](source)


def _walk_part(triangles: Indices, coded: Array, points: Array) -> Indices:
    used, triangles = used_vertices(triangles)
    walk = Walk(triangles.ravel(), coded[used], _by_place(points[used], Runs([len(used)])))
    return look_up(used, walk.order(Runs([len(triangles)]).ends)[0])


def _as_coded(streams: Sequence[Stream], rows: Indices, runs: Runs) -> Array:
    """The first bytes of those vertices, as the codec will be given them."""
    coded, at = np.zeros((len(rows), ROW // 4), np.uint32), 0
    for stream in streams:
        if at < ROW // 4:
            data = stream.data if stream.octahedral is None else stream.octahedral
            (data,) = take_rows([data], rows)
            if data.dtype == np.float32:
                steps = filters.grid_steps(data, runs.starts).repeat(runs.counts)
                on_grid = np.flatnonzero(steps)
                data.view(np.int32)[on_grid] = filters.as_exponential(
                    data[on_grid], steps[on_grid, None]
                )
            words = data.view(np.uint32)[:, : ROW // 4 - at]
            coded[:, at : (at := at + words.shape[1])] = words
    return coded.view(np.uint8)


def _by_place(points: Array, runs: Runs) -> Indices:
    """Run by run, in Morton order."""
    columns = points[:, :3].T.astype(np.float64, order="C")
    columns -= runs.spread(runs.lowest(columns))
    columns /= runs.spread(runs.highest(columns).max(axis=0).clip(1e-30))
    cells = (columns * 65535).astype(np.uint16)
    spread = _SPREAD_BITS[cells >> 8] << 24 | _SPREAD_BITS[cells & 255]
    keys = runs.spread(np.arange(len(runs)) << 48) | spread[0] | spread[1] << 1 | spread[2] << 2
    order: Indices = keys.argsort(kind="stable").astype(np.uint32)
    return order


def _cost(triangles: Array, coded: Array) -> float:
    parts = (
        codec.encode(coded.data.cast("B"), "ATTRIBUTES", ROW),
        codec.encode(triangles.data.cast("B"), "TRIANGLES", triangles.itemsize),
    )
    return sum(map(codec.download_cost, parts))
