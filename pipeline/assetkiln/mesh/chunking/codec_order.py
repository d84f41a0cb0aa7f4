"""The order of a chunk's triangles that compresses best."""

from collections.abc import Sequence

import numpy as np

from assetkiln.kernels.codec_order import ROW, Walk
from assetkiln.mesh.arrays import codec, filters, native
from assetkiln.mesh.arrays.batch import Runs
from assetkiln.mesh.arrays.blocks import take_rows
from assetkiln.mesh.arrays.indices import look_up, used_vertices
from assetkiln.mesh.quantize.pack import Stream
from assetkiln.mesh.scene import Array, Indices

_WORTH_MEASURING = 1000  # triangles
_SPREAD_BITS = (np.arange(256)[:, None] >> np.arange(8) & 1) @ 8 ** np.arange(8, dtype=np.int64)


def order_for_codec(
    triangles: Indices, runs: Runs, vertices: Indices, streams: Sequence[Stream]
) -> Indices:
    """Our walk follows the vertices' values, and is usually the smaller. Strips follow only the
    triangles, and so order every copy of a repeated part alike, which gzip then finds.
    """
    used, triangles = used_vertices(triangles)
    rows, firsts = look_up(vertices, used), triangles[runs.starts, 0].astype(np.intp)
    owned = Runs(np.diff(firsts, append=len(rows)))
    coded = _as_coded(streams, rows, owned)
    walk = Walk(triangles.ravel(), coded, _by_place(streams[0].data.take(rows, axis=0), owned))
    ordered = walk.order(runs.ends).reshape(-1, 3)

    for run in np.flatnonzero(runs.counts > _WORTH_MEASURING).tolist():
        faces, first = slice(runs.starts[run], runs.ends[run]), int(firsts[run])
        source, own = triangles[faces] - first, coded[first : owned.ends[run]]
        if not native.is_crowded(source):
            strips = native.order_for_strips(source, len(own))
            if _cost(strips, own) < _cost(ordered[faces] - first, own):
                ordered[faces] = strips + first
    return look_up(used, ordered)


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


def _cost(triangles: Indices, coded: Array) -> float:
    used, indices = used_vertices(triangles)
    vertices = codec.encode(take_rows([coded], used)[0].tobytes(), "ATTRIBUTES", ROW)
    return sum(
        map(codec.download_cost, (vertices, codec.encode(indices.tobytes(), "TRIANGLES", 4)))
    )
