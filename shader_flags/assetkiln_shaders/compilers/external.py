"""Compiling with the user's own dxc, fxc or glslc, run without a shell.

The program works on a copy of the files that the build read, so it can read nothing untracked,
sees only relative paths, and finds includes as Windows would on any system.
"""

import os
import posixpath
import re
import subprocess
import tempfile
import zlib
from collections.abc import Callable, Hashable, Sequence

from assetkiln import paths
from assetkiln.errors import AssetError
from assetkiln_shaders.compilers.arguments import ARGUMENTS, Call
from assetkiln_shaders.compilers.base import Compiled, Unit
from assetkiln_shaders.hlsl.source import INCLUDE, CompileError, ShaderSource
from assetkiln_shaders.settings import ShaderSettings

_CONDITION = re.compile(r"^[ \t]*#[ \t]*(?:if|ifdef|ifndef|elif)\b((?:\\\n|.)*)", re.M)
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)", re.M)
_PRAGMA = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+(?!once|warning|pack_matrix|message)", re.M)
_WARNING = re.compile(r"^.+:\d+: warning\b.*", re.M)  # those with a place in the source
_NOT_THE_COMPILERS = re.compile(r"__cplusplus|__XBOX_(?!ONE|SCARLETT)\w+")


class External:
    """Use it only once every unit has been preprocessed, so that all includes are known."""

    def __init__(
        self,
        source: ShaderSource,
        settings: ShaderSettings,
        target: str,
        find_program: Callable[[str], str | None],
        *,
        debug: bool,
        strip: bool,
    ):
        path = settings.compiler_path
        program = find_program(posixpath.join(".", path) if path else settings.compiler)
        if program is None:
            where = f"at '{posixpath.basename(path)}'" if path else "on PATH"
            raise AssetError(
                f"the compiler {settings.compiler} was not found {where}. "
                "Install it, or set `shader.compiler_path`."
            )
        self.target = target
        self._main = _copy_name(source.spelling(source.path))
        self._program, self._source, self._settings = program, source, settings
        self._debug, self._strip = debug, strip
        self._may_differ = _may_differ(source, settings)
        self._copies = self._copy_texts()

    def key(self, unit: Unit) -> Hashable:
        heard = (item for item in unit.defines.items() if self._may_differ or item[0][:2] == "__")
        return unit.entry, unit.stage, tuple(heard), " ".join(unit.outline.tokens)

    def batches(self, units: Sequence[Unit]) -> list[list[int]]:
        return [[number] for number in range(len(units))]

    def compile_batch(self, units: Sequence[Unit]) -> None:
        return None

    def _copy_texts(self) -> dict[str, str]:
        """The text of each file to copy, with its includes naming the other copies."""
        source, copies = self._source, {}
        known = source.files_read()
        pending = list(map(source.spelling, known))
        names = {paths.fold(path): _copy_name(path) for path in pending}

        def name_of(path: str) -> str:
            return names.setdefault(paths.fold(path), _copy_name(path))

        def redirect(match: re.Match[str]) -> str:
            found = source.find(path, match[2], None if self._may_differ else known)
            if found is None:
                return match[0]
            pending.append(found)
            folder = posixpath.dirname(name_of(path))
            return f'{match[1]}"{posixpath.relpath(name_of(found), folder or ".")}"'

        for path in pending:
            if name_of(path) not in copies:
                copies[name_of(path)] = INCLUDE.sub(redirect, source.text(path) or "")
        return copies

    def compile(self, unit: Unit) -> Compiled:
        settings = self._settings
        folders = [folder for folder in self._source.folders if not paths.is_absolute(folder)]
        folders = [posixpath.join(folder, "").replace("../", "__/") + "." for folder in folders]
        call = Call(unit, settings, self.target, folders, "kiln.out", self._debug, self._strip)
        name = self._main
        command = [self._program, *ARGUMENTS[settings.compiler](call), *settings.arguments]
        command.append(name if name[0].isalnum() else f"./{name}")
        with tempfile.TemporaryDirectory(prefix="assetkiln-") as scratch:
            for path, text in self._copies.items():
                os.makedirs(os.path.dirname(os.path.join(scratch, path)), exist_ok=True)
                with open(os.path.join(scratch, path), "wb") as file:
                    file.write(text.encode())
            report = self._run(command, scratch)
            try:
                with open(os.path.join(scratch, call.output), "rb") as file:
                    code = file.read()
            except FileNotFoundError:
                code = b""
        if not code:
            raise CompileError(f"{settings.compiler} reported success but wrote no code. {report}")
        return Compiled(code, _WARNING.findall(report))

    def _run(self, command: list[str], scratch: str) -> str:
        name = self._settings.compiler
        try:
            done = subprocess.run(
                command,
                cwd=scratch,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
            )
        except OSError as error:
            raise AssetError(f"{name} could not be started: {error.strerror}.") from None
        report = done.stdout.strip()
        for folder in (os.path.realpath(scratch), scratch):
            report = report.replace(folder + os.sep, "")
        report = re.sub(r"(?m)^(\S.*?)\((\d+),(\d+)(?:-\d+)?\) ?:", r"\1:\2:\3:", report)  # fxc
        report = re.sub(r"(?m)^[^\s:]+(?=:\d)", _as_the_user_spells, report)
        if not 0 <= done.returncode < 0xC0000000:  # a signal, or a Windows exception
            raise AssetError(f"{name} crashed (exit code {done.returncode}). {report}".strip())
        if done.returncode:
            raise CompileError(report or f"{name} failed with exit code {done.returncode}.")
        return report


def _may_differ(source: ShaderSource, settings: ShaderSettings) -> bool:
    """Whether the program may see more than our preprocessor did, as through its own macros."""
    text = "\n".join(source.files_read().values())
    defined = set(_DEFINE.findall(text))
    tested = set(re.findall(r"\b_[_A-Z]\w*", " ".join(_CONDITION.findall(text))))
    unknown = tested - defined - settings.defines.keys() - settings.permutations.keys()
    return bool(
        any(not _NOT_THE_COMPILERS.fullmatch(name) for name in unknown)
        or any(name.startswith("__XBOX_") for name in defined)
        or any(re.match(r"[-/](D|rootsig)", word) for word in settings.arguments)
        or _PRAGMA.search(text)
    )


def _copy_name(path: str) -> str:
    """Inside the scratch folder, wherever the file itself is."""
    if paths.is_absolute(path):
        path = f"__/{zlib.crc32(paths.fold(path).encode()):08x}/{posixpath.basename(path)}"
    return path.replace("../", "__/")


def _as_the_user_spells(path: re.Match[str]) -> str:
    return paths.join("", path[0]).replace("__/", "../")
