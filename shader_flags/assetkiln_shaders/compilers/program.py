"""The user's own dxc, fxc or glslc, run without a shell.

The program works on a copy of the files that the build read, so it can read nothing untracked,
sees only relative paths, and finds includes as Windows would on any system. Which includes it
will want is unknown, so the copy has all that the source names, under whatever condition.
"""

import os
import posixpath
import re
import subprocess
import tempfile
import threading
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from blake3 import blake3

from assetkiln import paths
from assetkiln.errors import AssetError, MachineError
from assetkiln_shaders.compilers.external import Reply, Tool
from assetkiln_shaders.text.preprocessor import rehearse
from assetkiln_shaders.text.source import ShaderSource

_INCLUDE = re.compile(r'(^[ \t]*#[ \t]*include[ \t]*|__has_include *\( *)["<]([^">\n]*)[">]', re.M)
_COMPUTED_INCLUDE = re.compile(r"#[ \t]*include[ \t]+\w")
_UP = "__up__/"  # stands for "../" in the copy


class ProgramTool(Tool):
    def __init__(self, path: str, source: ShaderSource):
        super().__init__(path, source)
        self._scratch = tempfile.TemporaryDirectory(prefix="assetkiln-", ignore_cleanup_errors=True)
        self._lock = threading.Lock()
        self._names: dict[str, str] = {}  # of the copies, by folded path
        self._refusals: dict[str, AssetError] = {}  # of includes that may never be wanted

    def close(self) -> None:
        self._scratch.cleanup()

    def prepare(self, defines: Mapping[str, str]) -> None:
        with self._lock:
            self._copy([self.source.path])
            if self.source.mentions(_COMPUTED_INCLUDE):
                for path in rehearse(self.source, defines):
                    self._copy([self.source.path, path])

    def _copy(self, chain: list[str]) -> str:
        """Copy the last of some files that include each other. Returns the name of its copy."""
        path, source = chain[-1], self.source
        if (key := paths.fold(path)) in self._names:
            return self._names[key]
        name = self._names[key] = _copy_name(path)
        named = {match[2] for match in _INCLUDE.finditer(source.code(path))}

        def redirect(match: re.Match[str]) -> str:
            try:
                found = match[2] in named and source.find(match[2], chain)
                copy = found and self._copy([*chain, found])
            except AssetError as error:
                copy, self._refusals[match[2]] = None, error
            folder = posixpath.dirname(name) or "."
            return f'{match[1]}"{posixpath.relpath(copy, folder)}"' if copy else match[0]

        self._write(name, _INCLUDE.sub(redirect, source.text(path) or "").encode())
        return name

    def _write(self, name: str, content: bytes) -> None:
        place = Path(self._scratch.name, name)
        place.parent.mkdir(parents=True, exist_ok=True)
        place.write_bytes(content)

    def run(self, words: Sequence[str], outputs: Sequence[str]) -> Reply:
        # Debug information records the outputs' names, so they must be the same each time.
        stem = blake3(repr(words).encode()).hexdigest(8)
        files = {option: f"{stem}.{option[1:]}" for option in outputs}
        folders = (folder for folder in self.source.folders if not paths.is_absolute(folder))
        name = _copy_name(self.source.path)
        switch = outputs[0][0]
        ok, report = self._start(
            *words,
            *(word for folder in folders for word in (f"{switch}I", _copy_name(f"{folder}/."))),
            *(word for pair in files.items() for word in pair),
            name if name[0].isalnum() else f"./{name}",
        )
        for include, refusal in self._refusals.items():
            if not ok and include in report:
                raise refusal
        written = {option: self._take(file) for option, file in files.items()}
        return Reply(ok, report.replace(_UP, "../"), written)

    def _take(self, name: str) -> bytes:
        place, content = Path(self._scratch.name, name), b""
        with suppress(FileNotFoundError):
            content = place.read_bytes()
            place.unlink()
        is_preprocessed_text = content.startswith(b"#")
        return content.replace(_UP.encode(), b"../") if is_preprocessed_text else content

    def disassemble(self, code: bytes) -> str:
        name = f"{blake3(code).hexdigest(8)}.{threading.get_ident()}"
        self._write(name, code)
        return self._start("-dumpbin", name)[1]

    def banner(self) -> str:
        return _banner(self.path, os.stat(self.path).st_mtime_ns)

    def _start(self, *words: str) -> tuple[bool, str]:
        scratch = self._scratch.name
        ok, report = _execute([self.path, *words], scratch)
        for folder in (os.path.realpath(scratch), scratch):
            report = report.replace(folder + os.sep, "")
        return ok, report


@lru_cache(maxsize=16)
def _banner(program: str, _modified: int) -> str:
    ok, said = _execute([program, "--version"], None)
    return said if ok else ""


def _execute(command: list[str], folder: str | None) -> tuple[bool, str]:
    name = os.path.basename(command[0])
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise MachineError(f"{name} could not be started: {error.strerror}.") from None
    report = done.stdout.strip()
    # A signal, a Windows exception, or the system's word that the program lacks a library.
    if not 0 <= done.returncode < 0xC0000000 or done.returncode in (126, 127):
        raise MachineError(f"{name} crashed (exit code {done.returncode}). {report}".strip())
    return not done.returncode, report


def _copy_name(path: str) -> str:
    """Inside the scratch folder, wherever the file itself is."""
    if paths.is_absolute(path):
        path = f"__/{zlib.crc32(paths.fold(path).encode()):08x}/{posixpath.basename(path)}"
    return path.replace("../", _UP)
