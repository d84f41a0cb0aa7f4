"""Packs the keys of tracks into as few bits as hold them exactly, and unpacks them.

Nothing is rounded here. The animation pass has put each track's values on a grid as coarse as
`mesh.animation_tolerance` allows, and this finds that grid again. A component that is on none keeps
its 32-bit floats. All the rows of a track are equally long, so a sampler finds one by multiplying.
"""

from collections.abc import Sequence

import numpy as np

from assetkiln.mesh.arrays.batch import Runs
from assetkiln.mesh.arrays.filters import from_quaternions
from assetkiln.mesh.kmesh import format as fmt
from assetkiln.mesh.kmesh.tracks import COMPONENTS, StoredTrack
from assetkiln.mesh.scene import Accessor, Array

_GRID_BITS = 24  # float32 counts no further exactly


def pack_keys(tracks: Sequence[StoredTrack], times: Array) -> tuple[Array, Array]:
    """The tracks' records, and the words that those refer to. `times` has every key's, in order."""
    stored = [
        t.values if t.values.filtered is None else Accessor(t.values.filtered) for t in tracks
    ]
    runs = Runs([len(each) for each in stored])
    values = np.zeros((4, runs.ends[-1]), np.float32)
    for each, start, end in zip(stored, runs.starts.tolist(), runs.ends.tolist(), strict=True):
        values[: each.values.shape[1], start:end] = each.values.T
    keys = np.array([len(track.times) for track in tracks])
    moments = times.searchsorted(np.concatenate([track.times for track in tracks]))
    moments = moments.repeat((runs.counts // keys).repeat(keys))  # a cubic key is three rows

    records = np.zeros(len(tracks), fmt.TABLES["tracks"].dtype)
    records["node"], records["property"] = zip(*((t.node, t.property) for t in tracks), strict=True)
    records["flags"] = [
        t.interpolation | fmt.THREE_PARTS * (t.values.filtered is not None) for t in tracks
    ]
    records["key_count"], records["first_time"] = keys, moments[runs.starts]
    moments -= runs.spread(moments[runs.starts])
    time_bits = _bit_length(runs.highest(moments))

    origin, step, bits, counts = _find_grids(values, runs)
    unit = np.array([_unit(each) for each in stored])
    raw = (values * runs.spread(unit)).astype(np.float32).view(np.uint32)
    fields = np.vstack([moments, np.where(runs.spread(bits) == fmt.RAW_BITS, raw, counts)])
    records["time_bits"], records["bits"] = time_bits, bits.T
    records["origin"], records["step"] = (origin * unit).T, step * unit
    records["first_word"], words = _words(fields, np.vstack([time_bits, bits]), runs)
    return records, words


def _unit(values: Accessor) -> float:
    return 1 / np.iinfo(values.values.dtype).max if values.normalized else 1


def _bit_length(numbers: Array) -> Array:
    lengths: Array = np.frexp(numbers)[1].astype(np.int64)
    return lengths


def _find_grids(values: Array, runs: Runs) -> tuple[Array, Array, Array, Array]:
    """Each track's origin, step and bits, and each value as a count of steps from its origin."""
    origin = runs.lowest(values).astype(np.float64)
    offsets = values - runs.spread(origin)
    finest = np.ldexp(1.0, np.frexp(runs.highest(offsets).max(axis=0))[1] - _GRID_BITS)
    offsets /= runs.spread(finest)
    counts = offsets.astype(np.int64)
    is_whole = runs.lowest(counts == offsets)
    counts *= runs.spread(is_whole)
    common = np.gcd.reduceat(np.gcd.reduce(counts), runs.starts).clip(1)
    counts //= runs.spread(common)
    bits = np.where(is_whole, _bit_length(runs.highest(counts)), fmt.RAW_BITS)
    return origin, finest * common, bits, counts


def _words(fields: Array, bits: Array, runs: Runs) -> tuple[Array, Array]:
    """Where each track starts, and the rows' fields end to end, lowest bit first."""
    row_bits = bits.sum(axis=0)
    sizes = -(-row_bits * runs.counts // 32)
    firsts, total = sizes.cumsum() - sizes, int(sizes.sum())
    rows = np.arange(runs.ends[-1]) - runs.spread(runs.starts)
    places = rows * runs.spread(row_bits) + runs.spread(32 * firsts + bits.cumsum(axis=0) - bits)
    shifted, word = (fields << (places & 31)).ravel(), (places >> 5).ravel()
    # No two fields share a bit, so adding them joins them.
    words = np.bincount(word, shifted & 0xFFFFFFFF, total + 2)
    words += np.bincount(word + 1, shifted >> 32, total + 2)
    return firsts, words[:total].astype(np.uint32)


def unpack_keys(record: np.void, times: Array, words: Array) -> StoredTrack:
    """Raises `IndexError` if the record refers to what is not there."""
    node, property, flags = record[["node", "property", "flags"]].tolist()
    interpolation = flags & fmt.INTERPOLATION_BITS
    parts = 3 if interpolation == fmt.CUBIC else 1
    rows = parts * int(record["key_count"])
    bits = np.array([record["time_bits"], *record["bits"]], np.int64)
    size = -(-rows * int(bits.sum()) // 32)
    own = np.append(words[record["first_word"] :][:size], [0, 0]).astype(np.int64)
    if len(own) < size + 2 or bits.max() > fmt.RAW_BITS or not 0 < rows <= max(32 * size, 3):
        raise IndexError
    places = np.arange(rows)[:, None] * bits.sum() + (bits.cumsum() - bits)
    pairs = own[places >> 5] | own[(places >> 5) + 1] << 32
    fields = (pairs >> (places & 31) & (1 << bits) - 1).astype(np.uint32)

    on_grid = record["origin"] + record["step"] * fields[:, 1:].astype(np.float32)
    values = np.where(bits[1:] == fmt.RAW_BITS, fields[:, 1:].view(np.float32), on_grid)
    if flags & fmt.THREE_PARTS:
        values = from_quaternions(values.astype(np.int16, order="C")).floats()
    kept = Accessor(np.ascontiguousarray(values[:, : COMPONENTS[min(property, fmt.WEIGHT)]]))
    moments = fields[::parts, 0].astype(np.int64) + int(record["first_time"])
    return StoredTrack(node, property, interpolation, times[moments], kept)
