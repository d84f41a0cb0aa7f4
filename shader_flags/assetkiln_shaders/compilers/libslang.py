"""The C interface of the Slang library in the slangpy wheel, which is never imported itself.

The calls release the GIL. A session costs 0.15 s and serves one thread at a time, so sessions
are pooled for the life of the process. Slang never touches the disk: files come from a callback.
"""

import ctypes
import importlib.util
import os
import queue
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_size_t, c_void_p
from functools import cache
from typing import Any

from msgspec import Struct

from assetkiln.errors import AssetError

Loader = Callable[[str], bytes | None]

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
_HLSL, _STANDARD_OUTPUT = 2, 1
_WHOLE_PROGRAM = 1 << 8 | 1 << 10  # with the default flag, to write SPIR-V directly
_NOT_FOUND, _NO_INTERFACE = -0x7DFFFFFB, -0x7FFFBFFE
_sessions: queue.SimpleQueue[c_void_p] = queue.SimpleQueue()


class Message(Struct):
    code: int
    severity: str
    path: str
    line: int
    column: int
    text: str


class SlangResult(Struct):
    ok: bool
    messages: list[Message]
    output: bytes = b""  # the code, or the preprocessed text
    reflection: bytes = b""  # JSON


@cache
def _folder() -> str:
    spec = importlib.util.find_spec("slangpy")
    if spec is None or spec.origin is None:
        raise AssetError("the Slang compiler is missing. Run `pip install slangpy==0.43.1`.")
    return os.path.dirname(spec.origin)


@cache
def _library() -> ctypes.CDLL:
    names = [name for name in os.listdir(_folder()) if re.match(r"(lib)?slang-compiler\.", name)]
    shared = [name for name in names if not name.endswith(".lib")]
    library = ctypes.CDLL(os.path.join(_folder(), min(shared)))
    for name in (
        "spCreateSession",
        "spCreateCompileRequest",
        "spGetReflection",
        "slang_createBlob",
    ):
        getattr(library, name).restype = c_void_p
    library.spGetDiagnosticOutput.restype = c_char_p
    return library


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


def has_dxc() -> bool:
    """Only the Windows wheels carry DXC."""
    return any("dxcompiler" in name for name in os.listdir(_folder()))


def _method(result: Any, *arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    return CFUNCTYPE(result, c_void_p, *arguments)


class _Object:
    """A COM object whose methods are Python functions. It lives as long as this wrapper."""

    _UNKNOWN = (
        _method(c_int, c_void_p, c_void_p)(lambda *_: _NO_INTERFACE),  # queryInterface
        _method(c_int)(lambda _: 2),  # addRef
        _method(c_int)(lambda _: 1),  # release
    )

    def __init__(self, *methods: Any):
        self._methods = (*self._UNKNOWN, *methods)
        addresses = [ctypes.cast(method, c_void_p) for method in self._methods]
        self._table = (c_void_p * len(addresses))(*addresses)
        self._as_parameter_ = ctypes.pointer(ctypes.pointer(self._table))


def _file_system(load: Loader, failures: list[Exception]) -> _Object:
    def load_file(_: int, path: bytes, blob: Any) -> int:
        try:
            content = load(path.decode(errors="replace"))
        except Exception as error:  # it cannot cross the library, so it is raised afterwards
            failures.append(error)
            return _NOT_FOUND
        if content is None:
            return _NOT_FOUND
        blob[0] = _library().slang_createBlob(content, c_size_t(len(content)))
        return 0

    return _Object(
        _method(c_void_p, c_void_p)(lambda *_: None),  # castAs
        _method(c_int, c_char_p, POINTER(c_void_p))(load_file),
    )


def _writer(pieces: list[bytes]) -> _Object:
    def write(_: int, characters: int, count: int) -> int:
        pieces.append(ctypes.string_at(characters, count))
        return 0

    return _Object(
        None,  # beginAppendBuffer and
        None,  # endAppendBuffer, which the preprocessor does not call
        _method(c_int, c_void_p, c_size_t)(write),
        _method(None)(lambda _: None),  # flush
        _method(ctypes.c_bool)(lambda _: False),  # isConsole
        _method(c_int, c_int)(lambda *_: 0),  # setMode
    )


def _take_blob(blob: c_void_p) -> bytes:
    table = ctypes.cast(blob, POINTER(POINTER(c_void_p)))[0]
    release, pointer, size = (CFUNCTYPE(c_size_t, c_void_p)(table[slot]) for slot in (2, 3, 4))
    content = ctypes.string_at(pointer(blob), size(blob))
    release(blob)
    return content


@contextmanager
def _request(
    path: str, text: bytes, arguments: Sequence[str], load: Loader, target: str, profile: str
) -> Iterator[c_void_p]:
    library = _library()
    failures: list[Exception] = []
    files = _file_system(load, failures)
    encoded = [word.encode() for word in ("-enable-machine-readable-diagnostics", *arguments)]
    with _session() as session:
        request = c_void_p(library.spCreateCompileRequest(session))
        try:
            library.spAddCodeGenTarget(request, _TARGETS[target])
            library.spSetTargetProfile(request, 0, library.spFindProfile(session, profile.encode()))
            words = (c_char_p * len(encoded))(*encoded)
            if library.spProcessCommandLineArguments(request, words, len(encoded)) < 0:
                raise AssetError(library.spGetDiagnosticOutput(request).decode(errors="replace"))
            library.spSetFileSystem(request, files)
            library.spAddTranslationUnit(request, _HLSL, b"shader")
            library.spAddTranslationUnitSourceString(request, 0, path.encode(), text)
            yield request
        finally:
            library.spDestroyCompileRequest(request)
    if failures:
        raise failures[0]


def _run(request: c_void_p) -> SlangResult:
    ok = _library().spCompile(request) >= 0
    return SlangResult(
        ok, _parse(_library().spGetDiagnosticOutput(request).decode(errors="replace"))
    )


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


def preprocess(
    path: str, text: bytes, defines: Mapping[str, str], folders: Sequence[str], load: Loader
) -> SlangResult:
    """The tokens of a file and its includes, with spaces between them."""
    pieces: list[bytes] = []
    writer = _writer(pieces)
    with _request(path, text, ["-E"], load, "spirv", "spirv_1_3") as request:
        _library().spSetWriter(request, _STANDARD_OUTPUT, writer)
        for folder in folders:
            _library().spAddSearchPath(request, folder.encode())
        for name, value in defines.items():
            _library().spAddPreprocessorDefine(request, name.encode(), value.encode())
        result = _run(request)
    result.output = b"".join(pieces)
    return result


def compile_text(
    text: str, entries: Mapping[str, str], arguments: Sequence[str], target: str, profile: str
) -> SlangResult:
    """Compile entry points of preprocessed text, each with its stage, into one module."""
    library = _library()
    if target == "dxil":
        arguments = [*arguments, "-dxc-path", _folder()]
    with _request("shader", text.encode(), arguments, lambda _: None, target, profile) as request:
        for entry, stage in entries.items():
            library.spAddEntryPoint(request, 0, entry.encode(), _STAGES[stage])
        if len(entries) > 1:
            library.spSetTargetFlags(request, 0, _WHOLE_PROGRAM)
        result, code, reflection = _run(request), c_void_p(), c_void_p()
        if result.ok and len(entries) > 1:
            library.spGetTargetCodeBlob(request, 0, byref(code))
        elif result.ok:
            library.spGetEntryPointCodeBlob(request, 0, 0, byref(code))
        result.ok = bool(code)
        if code:
            layout = c_void_p(library.spGetReflection(request))
            library.spReflection_ToJson(layout, request, byref(reflection))
            result.output, result.reflection = _take_blob(code), _take_blob(reflection)
    return result
