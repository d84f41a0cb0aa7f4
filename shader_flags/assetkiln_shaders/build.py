"""Building one shader: every entry point under every permutation, each distinct text once."""

from collections.abc import Hashable
from itertools import zip_longest
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from assetkiln.errors import AssetError
from assetkiln.parallel import parallel_map
from assetkiln_shaders.compilers.base import Compiled, Compiler, Unit
from assetkiln_shaders.compilers.slang import Slang
from assetkiln_shaders.flags import ORDERS, PIXEL_ONLY
from assetkiln_shaders.hlsl.source import CompileError, FileReader, ShaderSource
from assetkiln_shaders.linking import SpirvProgram
from assetkiln_shaders.locations import Locations, Peers
from assetkiln_shaders.permutations import Permutation
from assetkiln_shaders.reflection import Reflection
from assetkiln_shaders.settings import ShaderSettings, Stage
from assetkiln_shaders.worklist import Wanted, Worklist

TARGETS = {
    "slang": ("spirv", "dxil"),
    "dxc": ("dxil", "spirv"),
    "fxc": ("dxbc",),
    "glslc": ("spirv",),
}


class Host(FileReader, Peers, Protocol):
    """The part of a step's `Context` that building needs."""

    def program(self, name: str) -> str | None: ...
    def doing(self, activity: str) -> None: ...


class Variant(Struct):
    """One entry point under one permutation."""

    entry: str
    stage: Stage
    permutation: Permutation
    code: bytes
    reflection: Reflection | None  # None if the code is not SPIR-V and Slang cannot stand in


class Shader(Struct):
    target: str
    variants: list[Variant]
    compiled: int  # how many distinct texts there were
    warnings: list[str]
    advice: list[str]


class _Made(Struct):
    native: bytes | None  # the code, unless it is SPIR-V
    program: SpirvProgram | None  # the SPIR-V, or what stands in for the code in analysis


def build(host: Host, path: str, settings: ShaderSettings) -> Shader:
    offered = TARGETS[settings.compiler]
    target = offered[0] if settings.target == "auto" else settings.target
    if target not in offered:
        raise AssetError(f"{settings.compiler} makes {' or '.join(offered)}, not {target}.")
    worklist = Worklist(ShaderSource(host, path, settings.include_dirs), settings)
    host.doing("preprocessing with Slang")
    wanted = worklist.wanted()
    variants, compiled = _ShaderBuild(host, worklist, target).make(wanted) if wanted else ([], 0)

    misplaced = sorted(PIXEL_ONLY.intersection(settings.flags))
    if misplaced and variants and all(variant.stage != "pixel" for variant in variants):
        worklist.warnings.add(
            f"{' and '.join(misplaced)} applies only to pixel shaders, and this file has none. "
            "Narrow the rule, or move the flag to `extra_flags`."
        )
    warnings = sorted(worklist.warnings | worklist.source.warnings)
    return Shader(target, variants, compiled, warnings, sorted(worklist.advice))


class _ShaderBuild:
    def __init__(self, host: Host, worklist: Worklist, target: str):
        self.host, self.worklist, self.settings = host, worklist, worklist.settings
        is_final = "full-precompile" in worklist.flags
        self.debug = self.settings.debug_info and not is_final
        self.compiler: Compiler
        if self.settings.compiler == "slang":
            self.compiler = Slang(worklist.source, self.settings, target, debug=self.debug)
            host.doing("compiling with Slang")
        else:
            from assetkiln_shaders.compilers.external import External

            options = {"debug": self.debug, "strip": is_final}
            self.compiler = External(
                worklist.source, self.settings, target, host.program, **options
            )
            host.doing("analysing with Slang, which `shader.analyze = false` skips")

    def make(self, wanted: list[Wanted]) -> tuple[list[Variant], int]:
        """The variants, and how many of them had to be compiled."""
        firsts: dict[Hashable, int] = {}
        same_as = [firsts.setdefault(self.compiler.key(w.unit), n) for n, w in enumerate(wanted)]
        made = self._compile_all({number: wanted[number] for number in firsts.values()})
        programs = [item.program for item in made.values() if isinstance(item, _Made)]
        locations = self._locations(list(filter(None, programs)))
        finished = {number: self._finish(item, locations) for number, item in made.items()}

        variants = []
        for item, number in zip(wanted, same_as, strict=True):
            outcome, unit = finished[number], item.unit
            if isinstance(outcome, AssetError):
                self.worklist.fail(outcome, item.permutation, unit.entry)
            else:
                variants.append(Variant(unit.entry, unit.stage, item.permutation, *outcome))
        return variants, len(firsts)

    def _compile_all(self, work: dict[int, Wanted]) -> dict[int, _Made | AssetError]:
        """Stops early on a fatal error, yet always reports the first, whatever the threads do."""
        numbers, fatal = list(work), [max(work)]
        made: dict[int, _Made | AssetError] = {}

        def compile_batch(positions: list[int]) -> None:
            batch = [numbers[at] for at in positions if numbers[at] <= min(fatal)]
            together = self.compiler.compile_batch([work[number].unit for number in batch])
            for number, compiled in zip_longest(batch, together or ()):
                if number > min(fatal):
                    return
                unit = work[number].unit
                try:
                    made[number] = self._take(unit, compiled or self.compiler.compile(unit))
                except AssetError as error:
                    made[number] = error
                    if self.worklist.is_required(work[number].permutation):
                        fatal.append(number)

        parallel_map(compile_batch, self.compiler.batches([item.unit for item in work.values()]))
        first = min(fatal)
        if isinstance(error := made[first], AssetError):
            self.worklist.fail(error, work[first].permutation, work[first].unit.entry)
        return {number: made[number] for number in numbers}

    def _take(self, unit: Unit, compiled: Compiled) -> _Made:
        self.worklist.warnings.update(compiled.warnings)
        self.worklist.advice.update(compiled.advice)
        if self.compiler.target == "spirv":
            declared = compiled if isinstance(self.compiler, Slang) else self._survey(unit)
            return _Made(None, SpirvProgram(compiled.code, unit.stage, declared))
        survey = self._survey(unit)
        return _Made(
            compiled.code, SpirvProgram(survey.code, unit.stage, survey) if survey else None
        )

    def _survey(self, unit: Unit) -> Compiled | None:
        """Slang's view of a unit that another compiler built, for what that one does not tell."""
        worklist = self.worklist
        reason = "its stage is not analysed" if self.settings.analyze else "`analyze` is off"
        if self.settings.analyze and unit.stage in ("vertex", "pixel", "compute"):
            slang = Slang(
                worklist.source, replace(self.settings, optimize=True), "spirv", debug=False
            )
            try:
                return slang.compile(replace(unit, checks=frozenset()))
            except CompileError as error:
                reason = f"Slang cannot compile it ({str(error).splitlines()[0]})"
        is_pixel = unit.stage == "pixel"
        if self.compiler.target == "spirv":
            if is_pixel and "preserve-inputs" in worklist.flags:
                raise AssetError(f"preserve-inputs needs its declared inputs, but {reason}.")
        elif is_pixel and (orders := worklist.flags.chosen & ORDERS.keys()):
            worklist.warnings.add(f"{min(orders)} is not checked on {unit.entry}: {reason}.")
        else:
            worklist.advice.add(f"{unit.entry} has no reflection in the manifest: {reason}.")
        return None

    def _locations(self, programs: list[SpirvProgram]) -> Locations:
        interfaces = (varyings for program in programs for varyings in program.between_stages())
        locations = Locations(interfaces, self.settings.locations, self.host)
        if locations.moved and self.compiler.target == "spirv":
            pins = ", ".join(f"{n}{at} = {to}" for (n, at), to in sorted(locations.moved.items()))
            self.worklist.advice.add(
                "Semantics had to move to other locations. Every shader of this source folder "
                f"agrees; for one built apart from it, set `shader.locations = {{ {pins} }}`."
            )
        return locations

    def _finish(
        self, made: _Made | AssetError, locations: Locations
    ) -> tuple[bytes, Reflection | None] | AssetError:
        if isinstance(made, AssetError):
            return made
        if made.program is None:
            return made.native or b"", None
        flags = self.worklist.flags
        try:
            reflection = made.program.reflect(locations, flags)
            code = made.native or made.program.finish(reflection, flags, debug=self.debug)
        except AssetError as error:
            return error
        return code, reflection
