"""What every compiler is given and gives back."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from assetkiln_shaders.flags import Flags
from assetkiln_shaders.hlsl.outline import Outline
from assetkiln_shaders.reflection import Reflection, Varying
from assetkiln_shaders.settings import ShaderSettings, Stage
from assetkiln_shaders.text.source import ShaderSource
from assetkiln_shaders.text.tokens import CompileError, Place, Preprocessed

MOST_ERRORS = 10  # in one message
GET_DXC = (
    "DXC comes with the Vulkan SDK, or from github.com/microsoft/DirectXShaderCompiler: put `dxc` "
    "on PATH or in `shader.compiler_path`."
)
OLDER_HLSL = (
    'It is not HLSL 2021, so it is compiled as 2018. `shader.language = "2018"` saves the first '
    "attempt."
)


class Order(NamedTuple):
    """What holds for all the compiles of one shader."""

    source: ShaderSource
    settings: ShaderSettings
    target: str  # "spirv", "dxil" or "dxbc"

    @property
    def is_final(self) -> bool:
        return "full-precompile" in Flags.of(self.settings)

    @property
    def debug(self) -> bool:
        return self.settings.debug_info and not self.is_final

    @property
    def has_16bit_types(self) -> bool:
        return self.settings.enable_16bit_types or self.has_argument("enable-16bit-types")

    @property
    def has_own_bindings(self) -> bool:
        """Whether the user tells the compiler where registers go in SPIR-V."""
        placing = r".fvk-([btsu]-shift|bind-register)"
        return any(re.match(placing, word) for word in self.settings.arguments)

    @property
    def language(self) -> str:
        """The version of HLSL, or "auto"."""
        given = re.search(r"[-/]HV ?(20\w\w)", " ".join(self.settings.arguments))
        return given[1] if given else str(self.settings.language)

    def arguments_for_slang(self) -> tuple[dict[str, str], list[str]]:
        """The defines among the user's arguments, and the arguments that Slang cannot follow."""
        line = "\n".join(self.settings.arguments)
        define = r"(?m)^[-/]D\n?(\w+)(?:=(.*))?$"
        defines = {m[1]: "1" if m[2] is None else m[2] for m in re.finditer(define, line)}
        rest = re.sub(rf"{define}|[-/]HV\n?20\w\w|[-/]enable-16bit-types", "", line)
        return defines, rest.split()

    def has_argument(self, start: str) -> bool:
        return any(word[1:].startswith(start) for word in self.settings.arguments)


class Unit(Struct):
    """One entry point under one set of defines."""

    entry: str
    stage: Stage
    defines: Mapping[str, str]  # the user's and the flags'
    text: Preprocessed
    outline: Outline  # of that text
    checks: frozenset[str] = frozenset()  # functions that it does not call, to be checked too

    @property
    def place(self) -> Place:
        functions = self.outline.functions.get(self.entry)
        return self.text.place(functions[-1].function or 0 if functions else 0)


class Declared(NamedTuple):
    """Inputs and outputs as the source has them, used or not, at Slang's locations."""

    inputs: list[Varying]
    outputs: list[Varying]
    is_slangs_code: bool = True  # or else Slang only surveyed what another compiler built


class Compiled(Struct):
    code: bytes
    warnings: list[str] = []
    advice: list[str] = []
    reflection: Reflection | None = None  # of DXIL and DXBC. That of SPIR-V waits for linking.
    declared: Declared | None = None
    bindings: dict[str, tuple[int, int]] = {}  # those that the code does not have yet


class Compiler:
    """Made for one shader. Any thread may preprocess and compile."""

    name: str  # as in `shader.compiler`
    title: str  # as in a sentence

    def __init__(self, order: Order):
        self.order = order

    def version(self) -> str:
        raise NotImplementedError

    def preprocess(self, defines: Mapping[str, str], stage: Stage | None) -> Preprocessed:
        raise NotImplementedError

    def key(self, unit: Unit) -> Hashable:
        """Equal for units that must give the same code, so that only one is compiled."""
        raise NotImplementedError

    def batches(self, units: Sequence[Unit]) -> list[list[int]]:
        """The numbers of the units, in groups that are quicker to compile together."""
        return [[number] for number in range(len(units))]

    def compile_batch(self, units: Sequence[Unit]) -> list[Compiled] | None:
        """None if they must be compiled one by one, as when any has an error."""
        return None

    def compile(self, unit: Unit) -> Compiled:
        """Raises `CompileError`, with the user's file, line and column."""
        raise NotImplementedError

    def invalid_code(self, unit: Unit, reason: str) -> CompileError:
        return CompileError(f"{unit.place}: {self.title} wrote invalid SPIR-V for this: {reason}")

    def close(self) -> None:
        """Remove what it kept on disk."""
