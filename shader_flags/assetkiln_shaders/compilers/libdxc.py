"""DXC in this process, from dxcompiler.dll. It parses the command line itself, as for dxc.exe.

The calls release the GIL, and DXC never touches the disk: includes come from a callback. Numbers
are the slots of the methods in dxcapi.h.
"""

import ctypes
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_void_p, c_wchar_p
from functools import cache
from typing import Any

from assetkiln import paths
from assetkiln.errors import MachineError
from assetkiln_shaders.compilers import com
from assetkiln_shaders.compilers.external import Reply, Tool, text_for_library

_COMPILER_CLASS = com.guid("73e22d93-e6ce-47f3-b5bf-f0664f39c1b0")
_UTILITIES_CLASS = com.guid("6245d6af-66e0-48fd-80b4-4d271796748c")
_COMPILER = com.guid("228b4687-5a6a-4730-900c-9702b2203f54")
_UTILITIES = com.guid("4605c4cb-2019-492a-ada4-65f20bb7d67f")
_VERSION = com.guid("5e13e843-9d25-473c-9ad2-03b2d0b44b1e")
_RESULT = com.guid("58346cda-dde7-4497-9461-6f87af5e0659")
_BLOB = com.guid("8ba5fb08-5195-40e2-ac58-0d989c3a0102")
_COMPILE, _DISASSEMBLE, _CREATE_BLOB, _VERSION_TEXT = 3, 4, 6, 3
_STATUS, _PRIMARY_OUTPUT, _ERRORS, _OUTPUT = 3, 4, 5, 7
_REFLECTION = 8  # a kind of output
_UTF8 = 65001


class _Buffer(ctypes.Structure):
    _fields_ = (("data", c_char_p), ("size", c_size_t), ("encoding", c_uint))


@cache
def load(path: str) -> ctypes.CDLL | None:
    """None if it is not for this Python, as a 32-bit one is not."""
    try:
        # DXC asks for its validator by bare name, which finds only one that is loaded already.
        if os.path.exists(validator := os.path.join(os.path.dirname(path), "dxil.dll")):
            ctypes.CDLL(validator)
        return ctypes.CDLL(path)
    except OSError:
        return None


class DxcLibrary(Tool):
    @contextmanager
    def _create(self, kind: bytes, interface: bytes) -> Iterator[c_void_p]:
        with com.reference() as made:
            if library := load(self.path):
                library.DxcCreateInstance(kind, interface, byref(made))
            if not made:
                raise MachineError(f"'{self.path}' does not load as DXC 1.7 or later.")
            yield made

    def banner(self) -> str:
        text = c_char_p()
        with self._create(_COMPILER_CLASS, _VERSION) as version:
            com.call(version, _VERSION_TEXT, byref(text))
        return (text.value or b"").decode()

    def run(self, words: Sequence[str], outputs: Sequence[str]) -> Reply:
        source = self.source
        name = source.path if source.path[0].isalnum() else f"./{source.path}"
        words = [*words, *(word for folder in source.folders for word in ("-I", folder)), name]
        text = text_for_library(source, source.path) or b"\n"
        with (
            com.callbacks() as guarded,
            self._create(_COMPILER_CLASS, _COMPILER) as compiler,
            self._create(_UTILITIES_CLASS, _UTILITIES) as utilities,
            com.reference() as result,
        ):

            def load_source(_: int, path: str, blob: Any) -> int:
                content = text_for_library(source, paths.join("", path))
                if content is None:
                    return com.NOT_FOUND
                return int(com.call(utilities, _CREATE_BLOB, content, len(content), _UTF8, blob))

            loader = com.method(c_int, c_wchar_p, POINTER(c_void_p))(guarded(load_source))
            handler = com.Object(*com.UNKNOWN, loader)
            arguments = (c_wchar_p * len(words))(*words)
            buffer = byref(_Buffer(text, len(text), _UTF8))
            com.call(
                compiler, _COMPILE, buffer, arguments, len(words), handler, _RESULT, byref(result)
            )
            ok, report, first = _read(result)
            written = {outputs[0]: first}
            if ok and "-Fre" in outputs:
                with com.reference() as blob:
                    com.call(result, _OUTPUT, _REFLECTION, _BLOB, byref(blob), None)
                    written["-Fre"] = com.content(blob)
        if ok and "-Fc" in outputs:
            written["-Fc"] = self.disassemble(first).encode()
        return Reply(ok, report, written)

    def disassemble(self, code: bytes) -> str:
        with self._create(_COMPILER_CLASS, _COMPILER) as compiler, com.reference() as result:
            buffer = byref(_Buffer(code, len(code), 0))
            com.call(compiler, _DISASSEMBLE, buffer, _RESULT, byref(result))
            return _read(result)[2].decode(errors="replace")


def _read(result: c_void_p) -> tuple[bool, str, bytes]:
    """Whether it succeeded, its messages, and its output."""
    if not result:
        raise MachineError("DXC failed, and gave no reason.")
    status = c_int()
    com.call(result, _STATUS, byref(status))
    with com.reference() as errors, com.reference() as output:
        com.call(result, _ERRORS, byref(errors))
        com.call(result, _PRIMARY_OUTPUT, byref(output))
        return status.value >= 0, com.content(errors).decode(errors="replace"), com.content(output)
