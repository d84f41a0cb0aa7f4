"""What DXC, fxc and glslc have in common: each preprocesses for itself, and takes a command line.

A tool runs that command line, either as the user's program or as a library in this process.
"""

import re
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from blake3 import blake3

from assetkiln import paths
from assetkiln.errors import MachineError
from assetkiln_shaders.compilers.base import MOST_ERRORS, Compiled, Compiler, Order, Unit
from assetkiln_shaders.hlsl.syntax import doubtful
from assetkiln_shaders.settings import LIBRARY_STAGES, Stage
from assetkiln_shaders.text.preprocessor import preprocess
from assetkiln_shaders.text.source import ShaderSource
from assetkiln_shaders.text.tokens import CompileError, Preprocessed, read_output

# What makes the code depend on a define that leaves no mark on the text that we see.
_HIDDEN = re.compile(r"#\s*define\s+__XBOX_|__SHADER_TARGET_M(IN|AJ)OR|__HLSL_VERSION")
_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once", re.M)
_QUOTED_LINE = re.compile(r"^.*\n[ \t~]*\^[~ ]*$(\n +\S.*$)?", re.M)
_PLACE = re.compile(r"^.+:\d+:", re.M)
_ASIDE = re.compile(r"(^|: )(warning|note)\b[\w ]*:|^In file included")
_WARNING = re.compile(r"^.+:\d+: warning\b.*", re.M)  # those with a place in the source
# Ordinary in Direct3D's HLSL, so they must not fail a strict build.
_MILD = re.compile(
    r"-Wconversion|-Weffects|-Wfor-redef|-Wignored-attr|X3554|X3206|X3571|X3078|X4717"
)


class Reply(NamedTuple):
    ok: bool
    report: str
    outputs: Mapping[str, bytes]  # by the option that would name its file, such as "-Fo"


class Tool:
    """Made for one shader, whose file and include folders it adds to each command line."""

    def __init__(self, path: str, source: ShaderSource):
        self.path, self.source = path, source

    def prepare(self, defines: Mapping[str, str]) -> None:
        """Called before a permutation is preprocessed."""

    def run(self, words: Sequence[str], outputs: Sequence[str]) -> Reply:
        raise NotImplementedError

    def disassemble(self, code: bytes) -> str:
        raise NotImplementedError

    def banner(self) -> str:
        """What it says to `--version`."""
        return ""

    def close(self) -> None:
        pass


def text_for_library(source: ShaderSource, path: str) -> bytes | None:
    """A file, under a line that names it as the build does.

    `#pragma once` becomes a guard, since DXC takes two spellings for two files and the
    d3dcompiler of Windows 8 does not know the pragma.
    """
    if (text := source.text(path)) is None:
        return None
    named = f'#line 1 "{path}"\n'
    if not _ONCE.search(source.code(path)):
        return (named + text).encode()
    guard = f"__ONCE_{blake3(paths.fold(path).encode()).hexdigest(8)}"
    return f"#ifndef {guard}\n#define {guard}\n{named}{_ONCE.sub('', text)}\n\n#endif\n".encode()


class External(Compiler):
    def __init__(self, order: Order, tool: Tool):
        super().__init__(order)
        self.tool = tool

    def close(self) -> None:
        self.tool.close()

    def version(self) -> str:
        numbers = re.findall(r"\d+(?:\.\d+)+", re.split(r"[;\n]", self.tool.banner())[0])
        return str(max(numbers, key=len, default=""))

    def preprocessing(self, defines: Mapping[str, str], stage: Stage | None) -> Reply:
        """With the text as its only output."""
        raise NotImplementedError

    def preprocess(self, defines: Mapping[str, str], stage: Stage | None) -> Preprocessed:
        self.tool.prepare(defines)
        reply = self.preprocessing(defines, stage)
        text = b"".join(reply.outputs.values())
        if not text and not _PLACE.search(_tidy(reply.report)):
            # DXC before 1.7 has another option for this, and a studio's wrapper may have none.
            self._hears_every_define = True
            return preprocess(self.order.source, defines)
        code = self.output(reply).decode(errors="replace").replace("\r\n", "\n").rstrip("\0")
        return read_output(code, self.order.source.path)

    @cached_property
    def _hears_every_define(self) -> bool:
        order = self.order
        return order.debug or order.has_argument("rootsig") or order.source.mentions(_HIDDEN)

    def key(self, unit: Unit) -> Hashable:
        outline = unit.outline
        heard = [d for d in unit.defines.items() if self._hears_every_define or d[0][:2] == "__"]
        if unit.stage in LIBRARY_STAGES:
            return *heard, " ".join(outline.tokens)
        doubts = map(outline.texts.get, doubtful(outline))
        return unit.entry, unit.stage, *heard, outline.essence(unit.entry), *doubts

    def output(self, reply: Reply) -> bytes:
        """The first that was asked for. Raises the compiler's errors."""
        first = next(iter(reply.outputs.values()), b"")
        if reply.ok and first:
            return first
        if reply.ok:
            raise MachineError(f"{self.title} reported success but wrote no code. {reply.report}")
        lines = _tidy(reply.report).splitlines()
        errors = [line for line in lines if not _ASIDE.search(line)]
        report = "\n".join(list(filter(str.strip, errors or lines))[:MOST_ERRORS])
        raise CompileError(report or f"{self.title} failed, and gave no reason.")

    def compiled(self, reply: Reply) -> Compiled:
        code, said = self.output(reply), _WARNING.findall(_tidy(reply.report))
        mild = [line for line in said if _MILD.search(line)]
        return Compiled(code, [line for line in said if line not in mild], mild)


def direct3d_words(order: Order, defines: Mapping[str, str], switch: str) -> list[str]:
    """What dxc took over from fxc, but for the entry point and the profile."""
    settings = order.settings
    words = [word for name, value in defines.items() for word in (f"{switch}D", f"{name}={value}")]
    options = ["Zpr" if settings.matrices == "row_major" else "Zpc"]
    options += ["O3" if settings.optimize else "Od", *["Zi"] * order.debug]
    if order.is_final and order.target != "spirv":
        options += ["Qstrip_debug", "Qstrip_reflect"]
    return words + [switch + option for option in options]


def _tidy(report: str) -> str:
    """With each place as `path:line:column:`, and the path as the build spells it."""
    report = _QUOTED_LINE.sub("", report.replace("\r", "").rstrip("\0"))
    report = re.sub(r"(?m)^(\S.*?)\((\d+),(\d+)(?:-\d+)?\) ?:", r"\1:\2:\3:", report)  # fxc
    return re.sub(
        r"(?m)^(?!In file )[^\s:][^:\n]*(?=:\d+:)", lambda m: paths.join("", m[0]), report
    )
