"""The prototype of every meshoptimizer function that we call. ctypes releases the GIL for each.

The package's own Python wrappers misread arrays of the wrong shape, stride or type, and importing
them is slow, so only its library is loaded. Pass arrays as `native.address(array)`.
"""

import ctypes
from ctypes import c_float, c_int, c_size_t, c_uint, c_void_p
from importlib.machinery import PathFinder
from importlib.util import find_spec
from typing import Any

from assetkiln.errors import AssetError


def _load() -> ctypes.CDLL:
    package = find_spec("meshoptimizer")
    folders = list(package.submodule_search_locations or ()) if package else []
    module = PathFinder.find_spec("_meshoptimizer", folders)
    if not module or not module.origin:
        raise AssetError("meshoptimizer's library is missing. Install assetkiln again.")
    return ctypes.CDLL(module.origin)


_library = _load()


def _function(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *arguments)((f"meshopt_{name}", _library))


class _Fetch(ctypes.Structure):
    _fields_ = (("fetched", c_uint), ("overfetch", c_float))


class _Overdraw(ctypes.Structure):
    _fields_ = (("covered", c_uint), ("shaded", c_uint), ("overdraw", c_float))


class _Bounds(ctypes.Structure):
    _fields_ = (("values", c_float * 12),)  # sphere, cone apex, axis and cutoff, and those in bytes


_P, _N = c_void_p, c_size_t

optimize_vertex_cache = _function("optimizeVertexCache", None, _P, _P, _N, _N)
optimize_vertex_cache_strip = _function("optimizeVertexCacheStrip", None, _P, _P, _N, _N)
optimize_vertex_cache_fifo = _function("optimizeVertexCacheFifo", None, _P, _P, _N, _N, c_uint)
optimize_overdraw = _function("optimizeOverdraw", None, _P, _P, _N, _P, _N, _N, c_float)

analyze_vertex_fetch = _function("analyzeVertexFetch", _Fetch, _P, _N, _N, _N)
analyze_overdraw = _function("analyzeOverdraw", _Overdraw, _P, _N, _P, _N, _N)

encode_index_buffer = _function("encodeIndexBuffer", _N, _P, _N, _P, _N)
encode_index_buffer_bound = _function("encodeIndexBufferBound", _N, _N, _N)
encode_index_sequence = _function("encodeIndexSequence", _N, _P, _N, _P, _N)
encode_index_sequence_bound = _function("encodeIndexSequenceBound", _N, _N, _N)

decode_vertex_buffer = _function("decodeVertexBuffer", c_int, _P, _N, _N, _P, _N)
decode_index_buffer = _function("decodeIndexBuffer", c_int, _P, _N, _N, _P, _N)
decode_index_sequence = _function("decodeIndexSequence", c_int, _P, _N, _N, _P, _N)
decode_filter_oct = _function("decodeFilterOct", None, _P, _N, _N)
decode_filter_quat = _function("decodeFilterQuat", None, _P, _N, _N)
decode_filter_exp = _function("decodeFilterExp", None, _P, _N, _N)

build_meshlets_bound = _function("buildMeshletsBound", _N, _N, _N, _N)
build_meshlets = _function("buildMeshlets", _N, _P, _P, _P, _P, _N, _P, _N, _N, _N, _N, c_float)
build_meshlets_scan = _function("buildMeshletsScan", _N, _P, _P, _P, _P, _N, _N, _N, _N)
compute_meshlet_bounds = _function("computeMeshletBounds", _Bounds, _P, _P, _N, _P, _N, _N)

simplify_with_attributes = _function(
    "simplifyWithAttributes",
    _N,
    *(_P, _P, _N),  # the result, and the indices
    *(_P, _N, _N),  # the points
    *(_P, _N, _P, _N),  # the traits, and their weights
    _P,  # the locks
    *(_N, c_float, c_uint, _P),  # the target, the limit, the options and the error
)
