"""fxc's compiler in this process, from the d3dcompiler_47.dll that every Windows has.

The calls release the GIL. It takes flags rather than a command line, so this reads fxc's options.
"""

import ctypes
from collections.abc import Sequence
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_void_p
from functools import cache
from typing import Any

from assetkiln.errors import AssetError, MachineError
from assetkiln_shaders.compilers import com
from assetkiln_shaders.compilers.external import Reply, Tool, text_for_library

# The bit of each D3DCOMPILE flag, and of each D3DCOMPILER_STRIP flag.
_FLAGS = {
    "nologo": 0,
    "Zi": 1 << 0,
    "Vd": 1 << 1,
    "Od": 1 << 2,
    "Zpr": 1 << 3,
    "Zpc": 1 << 4,
    "Gpp": 1 << 5,
    "Gfa": 1 << 9,
    "Gfp": 1 << 10,
    "Ges": 1 << 11,
    "Gec": 1 << 12,
    "Gis": 1 << 13,
    "WX": 1 << 18,
    "res_may_alias": 1 << 19,
    "enable_unbounded_descriptor_tables": 1 << 20,
    "all_resources_bound": 1 << 21,
}
_LEVELS = {"O0": 1 << 14, "O1": 0, "O2": 3 << 14, "O3": 1 << 15}
_STRIPS = {"Qstrip_reflect": 1, "Qstrip_debug": 2, "Qstrip_priv": 8, "Qstrip_rootsignature": 16}


@cache
def _library(path: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(path)
    except OSError as error:
        raise MachineError(f"'{path}' does not load: {error}") from None


class _Options:
    def __init__(self, words: Sequence[str]):
        self.flags = self.level = self.strips = 0
        self.macros: list[bytes] = []  # names and values by turns
        self.values: dict[str, bytes] = {}
        pending = iter(words)
        for word in pending:
            name = word[1:]
            if name in _FLAGS:
                self.flags |= _FLAGS[name]
            elif name in _LEVELS:
                self.level = _LEVELS[name]
            elif name in _STRIPS:
                self.strips |= _STRIPS[name]
            elif name[:1] == "D":
                macro, equals, value = (name[1:] or next(pending, "")).encode().partition(b"=")
                self.macros += [macro, value if equals else b"1"]
            elif name[:1] in ("E", "T"):
                self.values[name[0]] = (name[1:] or next(pending, "")).encode()
            else:
                raise AssetError(
                    f"Windows's own compiler has no option '{word}'. Remove it from "
                    "`shader.arguments`, or name your fxc in `shader.compiler_path`."
                )


class FxcLibrary(Tool):
    """Its outputs are `/P`; or `/Fo` and, if that is stripped, `whole`."""

    def run(self, words: Sequence[str], outputs: Sequence[str]) -> Reply:
        library, options, source = _library(self.path), _Options(words), self.source
        served: dict[int | None, tuple[list[str], bytes]] = {}  # by address, with its includers

        def serve(chain: list[str]) -> tuple[int | None, bytes]:
            text = text_for_library(source, chain[-1]) or b"\n"
            served[address := ctypes.cast(c_char_p(text), c_void_p).value] = chain, text
            return address, text

        def open_file(_: int, __: int, name: bytes, parent: int, data: Any, size: Any) -> int:
            chain = served.get(parent, ([source.path],))[0]
            path = source.find(name.decode(errors="replace"), chain)
            if path is None:
                return com.NOT_FOUND
            data[0], text = serve([*chain, path])
            size[0] = len(text)
            return 0

        text = serve([source.path])[1]
        macros = (c_char_p * (len(options.macros) + 2))(*options.macros)
        with com.callbacks() as guarded, com.reference() as code, com.reference() as errors:
            opener = com.method(
                c_int, c_int, c_char_p, c_void_p, POINTER(c_void_p), POINTER(c_uint)
            )
            handler = com.Object(
                opener(guarded(open_file)), com.method(c_int, c_void_p)(lambda *_: 0)
            )
            given = text, c_size_t(len(text)), None, macros, handler
            if outputs[0] == "/P":
                status = library.D3DPreprocess(*given, byref(code), byref(errors))
            else:
                chosen = options.values["E"], options.values["T"], options.flags | options.level, 0
                status = library.D3DCompile(*given, *chosen, byref(code), byref(errors))
            whole, report = com.content(code), com.content(errors).decode(errors="replace")
        if status < 0 or outputs[0] == "/P" or not options.strips:
            return Reply(status >= 0, report, {outputs[0]: whole})
        with com.reference() as stripped:
            library.D3DStripShader(whole, c_size_t(len(whole)), options.strips, byref(stripped))
            return Reply(True, report, {"/Fo": com.content(stripped), "whole": whole})
