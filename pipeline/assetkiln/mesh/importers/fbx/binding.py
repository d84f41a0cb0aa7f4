"""Opens a file with ufbx, and works around the faults of its Python binding.

ufbx is the most complete open FBX reader, but its Windows wheel exports no C function, so the
binding is the only way in. Version 0.0.5, which is pinned, has these faults:

1. It returns an element (a node, a mesh...) without counting the reference, and crashes later.
2. After `Scene.free`, the garbage collector still walks the freed table of elements.
3. Lists of indices, weights and keys offer no buffer, and the other lists miscount theirs.
4. It wraps null pointers to plain structs. Never read `dom_node`, `defaults` or `Texture.shader`.

So no object of the binding leaves this file. Callers get a `_Guard`, which has the same attributes,
with sequences as Python lists and numbers as NumPy arrays, vectors in float32. It has no methods.
"""

import ctypes
import gc
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
import ufbx

from assetkiln.mesh.scene import Array


def _record(**fields: str) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


# The items of each list of numbers, as ufbx.h declares them.
_ITEMS: dict[type, np.dtype[Any]] = {
    ufbx.BoolList: np.dtype("?"),
    ufbx.Uint32List: np.dtype("u4"),
    ufbx.RealList: np.dtype("f8"),
    ufbx.Vec2List: np.dtype("2f8"),
    ufbx.Vec3List: np.dtype("3f8"),
    ufbx.Vec4List: np.dtype("4f8"),
    ufbx.EdgeList: np.dtype("2u4"),
    ufbx.FaceList: _record(index_begin="u4", num_indices="u4"),
    ufbx.SkinVertexList: _record(weight_begin="u4", num_weights="u4", dq_weight="f8"),
    ufbx.SkinWeightList: _record(cluster_index="u4", weight="f8"),
    ufbx.KeyframeList: _record(time="f8", value="f8", interpolation="u4", tangents="4f4"),
    ufbx.BakedVec3List: _record(time="f8", value="3f8", flags="u4"),
    ufbx.BakedQuatList: _record(time="f8", value="4f8", flags="u4"),
}
_PLAIN = (int, float, str, bytes, type(None))
_LIST = struct.Struct("PN")
_READ = 0x100  # PyBUF_READ

_memory = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t, ctypes.c_int)(
    ("PyMemoryView_FromMemory", ctypes.pythonapi)
)
_count_reference = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", ctypes.pythonapi))
_untrack = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyObject_GC_UnTrack", ctypes.pythonapi))


@contextmanager
def load(data: bytes, options: ufbx.LoadOpts) -> Iterator[ufbx.Scene]:
    """The file's scene, which is freed on leaving. Arrays taken from it are copies."""
    native: Any = ufbx.load_memory(data, **options)
    del data
    for table in gc.get_referents(native):
        if gc.is_tracked(table):
            _untrack(table)  # fault 2
    guards: dict[int, _Guard] = {}
    try:
        yield cast(ufbx.Scene, _guard(native, guards))
    finally:
        for guard in guards.values():
            vars(guard).clear()
        guards.clear()
        native.free()


@contextmanager
def bake(scene: Any, take: Any, options: ufbx.BakeOpts) -> Iterator[ufbx.BakedAnim]:
    """A take as keys to be interpolated linearly, with its layers and pivots applied."""
    with ufbx.bake_anim(scene._native, take.anim._native, **options) as baked:
        yield cast(ufbx.BakedAnim, _guard(baked, scene._guards))


def attach(node: Any, mesh: Any) -> None:
    """Make a node an instance of another mesh, for all who look at it from now on."""
    node.mesh = mesh
    mesh.instances.append(node)


def doubles(owner: Any, name: str) -> Array:
    """A list of vectors at the file's own precision."""
    return _copy(getattr(owner._native, name), np.float64)


def find_int(props: Any, name: str, default: int) -> int:
    """A property's value, or that of the file's template."""
    return ufbx.find_int(props._native, name, default)


class _Guard:
    def __init__(self, native: object, guards: "dict[int, _Guard]") -> None:
        self._native = native
        self._guards = guards

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError("the FBX file has been closed")
        value = _guard(getattr(self._native, name), self._guards)
        # The binding miscounts only the first fetch of an attribute, so there must be no second.
        if not isinstance(value, np.ndarray):
            setattr(self, name, value)
        return value


def _guard(value: Any, guards: dict[int, _Guard]) -> Any:
    """Stand in for something that the binding has just returned. One object has one guard."""
    if isinstance(value, _PLAIN) or hasattr(value, "_fields"):
        return value
    if type(value) in _ITEMS:
        return _copy(value)
    if hasattr(value, "__len__"):
        return [_guard(item, guards) for item in value]
    if isinstance(value, ufbx.Element):
        _count_reference(value)  # fault 1
    if id(value) not in guards:
        guards[id(value)] = _Guard(value, guards)
    return guards[id(value)]


def _copy(numbers: Any, real: type = np.float32) -> Array:
    """Fault 3: the object of every list ends in the C list's pointer and count."""
    end = id(numbers) + type(numbers).__basicsize__
    address, count = _LIST.unpack(ctypes.string_at(end - _LIST.size, _LIST.size))
    if count != len(numbers):
        raise RuntimeError("This build of ufbx has an unknown layout. Install ufbx==0.0.5.")
    item = _ITEMS[type(numbers)]
    view = np.frombuffer(_memory(address, count * item.itemsize, _READ) if count else b"", item)
    return view.astype(real if item.base == np.float64 else view.dtype)
