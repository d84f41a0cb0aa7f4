"""Building one shader: every entry point under every permutation, each distinct text once."""

from collections.abc import Hashable
from contextlib import closing
from itertools import zip_longest
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from assetkiln.errors import AssetError, MachineError
from assetkiln.parallel import parallel_map
from assetkiln_shaders import permutations
from assetkiln_shaders.compilers.base import Compiled, Compiler, Unit
from assetkiln_shaders.compilers.choice import choose
from assetkiln_shaders.compilers.external import External
from assetkiln_shaders.flags import ORDERS, PIXEL_ONLY
from assetkiln_shaders.linking import SpirvProgram
from assetkiln_shaders.locations import Locations, Peers
from assetkiln_shaders.permutations import Permutation
from assetkiln_shaders.reflection import Reflection
from assetkiln_shaders.settings import ShaderSettings, Stage
from assetkiln_shaders.spirv.validation import Validator
from assetkiln_shaders.text.preprocessor import rehearse
from assetkiln_shaders.text.source import FileReader, ShaderSource
from assetkiln_shaders.worklist import Wanted, Worklist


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
    reflection: Reflection | None  # None if a console's compiler stripped what it is read from


class Shader(Struct):
    compiler: str
    compiler_version: str
    target: str
    variants: list[Variant]
    compiled: int  # how many distinct texts there were
    warnings: list[str]
    advice: list[str]


_Made = Compiled | SpirvProgram  # DXIL or DXBC, which is done; or SPIR-V, which awaits linking


def build(host: Host, path: str, settings: ShaderSettings) -> Shader:
    source = ShaderSource(host, path, settings.include_dirs)
    with closing(choose(source, settings, host.program)) as compiler:
        way_out = " (DXC may succeed)" * (compiler.name == "slang")
        host.doing(f"compiling with {compiler.title}{way_out}")
        worklist = Worklist(compiler)
        if isinstance(compiler, External):
            default = settings.defines | permutations.default_of(settings)
            rehearse(source, permutations.as_defines(default))
        wanted = worklist.wanted()
        variants, count = _ShaderBuild(host, worklist, compiler).make(wanted) if wanted else ([], 0)
        version = compiler.version()

    misplaced = sorted(PIXEL_ONLY.intersection(settings.flags))
    if misplaced and variants and all(variant.stage != "pixel" for variant in variants):
        worklist.warnings.add(
            f"{' and '.join(misplaced)} applies only to pixel shaders, and this file has none. "
            "Narrow the rule, or move the flag to `extra_flags`."
        )
    warnings, advice = sorted(worklist.warnings), sorted(worklist.advice)
    return Shader(compiler.name, version, compiler.order.target, variants, count, warnings, advice)


class _ShaderBuild:
    def __init__(self, host: Host, worklist: Worklist, compiler: Compiler):
        self.host, self.worklist, self.compiler = host, worklist, compiler
        self.order = compiler.order

    def make(self, wanted: list[Wanted]) -> tuple[list[Variant], int]:
        """The variants, and how many of them had to be compiled."""
        firsts: dict[Hashable, int] = {}
        same_as = [firsts.setdefault(self.compiler.key(w.unit), n) for n, w in enumerate(wanted)]
        made = self._compile_all({number: wanted[number] for number in firsts.values()})
        if self.order.target == "spirv":
            finished = self._link(made)
        else:
            finished = {n: m for n, m in made.items() if not isinstance(m, SpirvProgram)}

        variants = []
        for item, number in zip(wanted, same_as, strict=True):
            outcome, unit = finished[number], item.unit
            if isinstance(outcome, AssetError):
                self.worklist.fail(outcome, item.permutation, unit.entry)
            else:
                # The entry points of a library share its code.
                found = outcome.reflection and replace(outcome.reflection, stage=unit.stage)
                variants.append(
                    Variant(unit.entry, unit.stage, item.permutation, outcome.code, found)
                )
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
                except MachineError:
                    raise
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
        worklist, flags = self.worklist, self.worklist.flags
        worklist.warnings.update(compiled.warnings)
        worklist.advice.update(compiled.advice)
        if self.order.target == "spirv":
            return SpirvProgram(compiled, unit, self.order)
        reflection = compiled.reflection
        if reflection is None:
            why = f"{self.compiler.title} wrote nothing that it can be read from"
            worklist.advice.add(f"{unit.entry} has no reflection in the manifest: {why}.")
            for order in flags.chosen & ORDERS.keys() if unit.stage == "pixel" else ():
                worklist.warnings.add(f"{order} is not checked on {unit.entry}: {why}.")
        elif reflection.depth:
            compiled.reflection = replace(reflection, depth=flags.force_order(reflection.depth))
            if "preserve-inputs" in flags:
                worklist.advice.add(
                    f"{self.order.target.upper()} keeps every input in its signature anyway, so "
                    "preserve-inputs matters only to a console's compiler."
                )
        return compiled

    def _link(self, made: dict[int, _Made | AssetError]) -> dict[int, Compiled | AssetError]:
        programs = {n: item for n, item in made.items() if isinstance(item, SpirvProgram)}
        interfaces = (each for program in programs.values() for each in program.between_stages())
        locations = Locations(interfaces, self.order.settings.locations, self.host)
        if locations.moved:
            pins = ", ".join(f"{n}{at} = {to}" for (n, at), to in sorted(locations.moved.items()))
            self.worklist.advice.add(
                "Semantics had to move to other locations. Every shader of this source folder "
                f"agrees; for one built apart from it, set `shader.locations = {{ {pins} }}`."
            )
        validator = Validator(self.host.program)

        def finish(item: _Made | AssetError) -> Compiled | AssetError:
            if not isinstance(item, SpirvProgram):
                return item
            try:
                reflection = item.reflect(locations)
                code = item.finish(reflection)
            except AssetError as error:
                return error
            if reason := validator.objection(code):
                return self.compiler.invalid_code(item.unit, reason)
            return Compiled(code, reflection=reflection)

        return dict(zip(made, parallel_map(finish, made.values()), strict=True))
