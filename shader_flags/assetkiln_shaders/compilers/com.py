"""COM objects through ctypes, as Slang and Direct3D's compilers use them."""

import ctypes
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import CFUNCTYPE, POINTER, c_int, c_size_t, c_void_p
from typing import Any

NO_INTERFACE, NOT_FOUND = -0x7FFFBFFE, -0x7FF8FFFE
_RELEASE, _BLOB_POINTER, _BLOB_SIZE = 2, 3, 4


def guid(text: str) -> bytes:
    return uuid.UUID(text).bytes_le


def call(this: c_void_p, slot: int, *arguments: Any, result: Any = c_int) -> Any:
    """The method at a slot of an object's table. Every argument is as wide as a pointer."""
    table = ctypes.cast(this, POINTER(POINTER(c_void_p)))[0]
    return CFUNCTYPE(result, *[c_void_p] * (len(arguments) + 1))(table[slot])(this, *arguments)


@contextmanager
def reference() -> Iterator[c_void_p]:
    """A place for a call to put an object, which is released afterwards."""
    pointer = c_void_p()
    try:
        yield pointer
    finally:
        if pointer:
            call(pointer, _RELEASE)


def content(blob: c_void_p) -> bytes:
    if not blob:
        return b""
    start, size = (call(blob, slot, result=c_size_t) for slot in (_BLOB_POINTER, _BLOB_SIZE))
    return ctypes.string_at(start, size)


def method(result: Any, *arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    return CFUNCTYPE(result, c_void_p, *arguments)


# queryInterface, addRef and release, for an object that outlives the call that it is given to.
UNKNOWN = (
    method(c_int, c_void_p, c_void_p)(lambda *_: NO_INTERFACE),
    method(c_int)(lambda _: 2),
    method(c_int)(lambda _: 1),
)


class Object:
    """An object whose methods are Python functions. It lives as long as this wrapper."""

    def __init__(self, *methods: Any):
        self._methods = methods
        addresses = [ctypes.cast(each, c_void_p) for each in methods]
        self._table = (c_void_p * len(addresses))(*addresses)
        self._as_parameter_ = ctypes.pointer(ctypes.pointer(self._table))


@contextmanager
def callbacks() -> Iterator[Callable[[Callable[..., int]], Callable[..., int]]]:
    """Gives a decorator. An exception cannot cross a library, so it is raised afterwards."""
    failures: list[Exception] = []

    def guarded(function: Callable[..., int]) -> Callable[..., int]:
        def callback(*arguments: Any) -> int:
            try:
                return function(*arguments)
            except Exception as error:
                failures.append(error)
                return NOT_FOUND

        return callback

    yield guarded
    if failures:
        raise failures[0]
