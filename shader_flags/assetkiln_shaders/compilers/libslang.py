"""The C interface of the Slang library in the slangpy wheel, which is never imported itself.

The calls release the GIL. A session costs 0.15 s and serves one thread at a time, so sessions
are pooled for the life of the process. Slang never touches the disk: files come from a callback.
"""

import ctypes
import importlib.util
import os
import queue
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_void_p
from functools import cache
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from assetkiln.errors import AssetError, MachineError
from assetkiln_shaders.compilers import com
from assetkiln_shaders.compilers.base import GET_DXC

BUNDLED_DXC = (
    "package:slangpy/dxcompiler.dll"  # for `Context.program`. Only Windows's wheel has it.
)

_TARGETS = {"spirv": 6, "dxil": 10}
_STAGES = {
    "vertex": 1,
    "hull": 2,
    "domain": 3,
    "geometry": 4,
    "pixel": 5,
    "compute": 6,
    "mesh": 13,
    "amplification": 14,
}
_SLANG, _HLSL = 1, 2
_WHOLE_PROGRAM = 1 << 8 | 1 << 10  # with the default flag, to write SPIR-V directly
_NOT_FOUND = -0x7DFFFFFB
_LACKS_LIBRARY = re.compile(r"failed to load (downstream|dynamic)|dynamic library")
_sessions: queue.SimpleQueue[c_void_p] = queue.SimpleQueue()


class Message(Struct):
    code: int
    severity: str
    path: str
    line: int
    column: int
    text: str


class Request(NamedTuple):
    arguments: Sequence[str]
    target: str
    profile: str
    path: str = "shader"  # its suffix gives the language
    load: Callable[[str], bytes | None] = lambda _: None


class SlangResult(Struct):
    ok: bool
    messages: list[Message]
    output: bytes = b""
    reflection: bytes = b""  # JSON

    def entry_points(self) -> list[dict[str, Any]]:
        entries: list[dict[str, Any]] = msgspec.json.decode(self.reflection)["entryPoints"]
        return entries


def is_installed() -> bool:
    return importlib.util.find_spec("slangpy") is not None


@cache
def folder() -> str:
    spec = importlib.util.find_spec("slangpy")
    if spec is None or spec.origin is None:
        raise MachineError(
            "this machine has no shader compiler. Slang comes from `pip install slangpy==0.43.1` "
            "on Windows x64, on Linux with glibc 2.34 and on macOS 26 for Apple silicon. "
            f"Elsewhere, HLSL needs DXC. {GET_DXC}"
        )
    if sys.platform == "win32":  # Slang loads its optimizer by bare name.
        os.add_dll_directory(os.path.dirname(spec.origin))
    return os.path.dirname(spec.origin)


def _load(stem: str) -> ctypes.CDLL:
    shared = rf"(lib)?{stem}(-[\d.]+)?(\.[\d.]+)?\.(dll|dylib|so[\d.]*)"
    try:
        name = min(name for name in os.listdir(folder()) if re.fullmatch(shared, name))
        return ctypes.CDLL(os.path.join(folder(), name))
    except (OSError, ValueError) as error:
        raise MachineError(f"Slang's {stem} does not load ({error}). Reinstall slangpy.") from None


@cache
def _library() -> ctypes.CDLL:
    library = _load("slang-compiler")
    for name in (
        "spCreateSession",
        "spCreateCompileRequest",
        "spGetReflection",
        "slang_createBlob",
    ):
        getattr(library, name).restype = c_void_p
    library.spGetDiagnosticOutput.restype = library.spGetBuildTagString.restype = c_char_p
    return library


def version() -> str:
    return str(_library().spGetBuildTagString().decode())


@cache
def _spirv_tools() -> ctypes.CDLL:
    library = _load("slang-glslang")
    library.glslang_validateSPIRV.restype = ctypes.c_bool
    return library


def is_valid_spirv(code: bytes) -> bool:
    return bool(_spirv_tools().glslang_validateSPIRV(code, len(code) // 4))


@contextmanager
def _session() -> Iterator[c_void_p]:
    try:
        session = _sessions.get_nowait()
    except queue.Empty:
        session = c_void_p(_library().spCreateSession(None))
    try:
        yield session
    finally:
        _sessions.put(session)


def compile_text(text: str, entries: Mapping[str, str], request: Request) -> SlangResult:
    """Compile entry points, each with its stage, into one module."""
    library = _library()
    with _open(text, request) as job, com.reference() as code, com.reference() as reflection:
        for entry, stage in entries.items():
            library.spAddEntryPoint(job, 0, entry.encode(), _STAGES[stage])
        if len(entries) > 1:
            library.spSetTargetFlags(job, 0, _WHOLE_PROGRAM)
        if library.spCompile(job) >= 0:
            if len(entries) > 1:
                library.spGetTargetCodeBlob(job, 0, byref(code))
            elif entries:
                library.spGetEntryPointCodeBlob(job, 0, 0, byref(code))
        if code:
            library.spReflection_ToJson(
                c_void_p(library.spGetReflection(job)), job, byref(reflection)
            )
        report = library.spGetDiagnosticOutput(job).decode(errors="replace")
        if _LACKS_LIBRARY.search(report):  # It would carry on without, and write other code.
            raise MachineError(f"Slang cannot load a part of itself. Reinstall slangpy. {report}")
        messages = _parse(report)
        ok = bool(code) and not any("error" in message.severity for message in messages)
        return SlangResult(ok, messages, com.content(code), com.content(reflection))


@contextmanager
def _open(text: str, request: Request) -> Iterator[c_void_p]:
    library = _library()

    def load_file(_: int, path: bytes, blob: Any) -> int:
        content = request.load(path.decode(errors="replace"))
        if content is None:
            return _NOT_FOUND
        blob[0] = library.slang_createBlob(content, c_size_t(len(content)))
        return 0

    arguments = ["-enable-machine-readable-diagnostics", *request.arguments]
    arguments += ["-dxc-path", folder()] * (request.target == "dxil")
    words = (c_char_p * len(arguments))(*(word.encode() for word in arguments))
    language = _SLANG if request.path.lower().endswith(".slang") else _HLSL
    with com.callbacks() as guarded, _session() as session:
        cast_as = com.method(c_void_p, c_void_p)(lambda *_: None)
        loader = com.method(c_int, c_char_p, POINTER(c_void_p))(guarded(load_file))
        files = com.Object(*com.UNKNOWN, cast_as, loader)
        job = c_void_p(library.spCreateCompileRequest(session))
        try:
            library.spAddCodeGenTarget(job, _TARGETS[request.target])
            profile = library.spFindProfile(session, request.profile.encode())
            library.spSetTargetProfile(job, 0, profile)
            if library.spProcessCommandLineArguments(job, words, len(words)) < 0:
                raise AssetError(library.spGetDiagnosticOutput(job).decode(errors="replace"))
            library.spSetFileSystem(job, files)
            library.spAddTranslationUnit(job, language, b"shader")
            library.spAddTranslationUnitSourceString(job, 0, request.path.encode(), text.encode())
            yield job
        finally:
            library.spDestroyCompileRequest(job)


def _parse(report: str) -> list[Message]:
    """A row has a code, a severity, a range and a title; the `span` row after it says more."""
    messages: list[Message] = []
    is_titled = False
    for row in report.splitlines():
        match row.split("\t", 7):
            case [_, "span", _, _, _, _, _, text]:
                if is_titled and text:
                    messages[-1].text = text
                is_titled = False
            case [code, severity, path, line, column, _, _, text]:
                number = int(code[1:]) if code[1:].isdigit() else 0
                messages.append(Message(number, severity, path, int(line), int(column), text))
                is_titled = True
            case [text, *_] if text.strip():
                messages.append(Message(0, "text", "", 0, 0, text))
    return messages
