"""Building one shader: every entry point under every permutation, each distinct text once."""

from collections.abc import Callable, Hashable
from functools import cache
from typing import Protocol, get_args

from msgspec import Struct

from assetkiln.errors import AssetError, suggest
from assetkiln.parallel import parallel_map
from assetkiln_shaders import permutations
from assetkiln_shaders.compilers.base import Compiled, Compiler, Unit, preprocessor_defines
from assetkiln_shaders.compilers.slang import Slang
from assetkiln_shaders.flags import PIXEL_ONLY, Flags
from assetkiln_shaders.hlsl import entries
from assetkiln_shaders.hlsl.outline import Outline
from assetkiln_shaders.hlsl.source import CompileError, Files, Source, split
from assetkiln_shaders.linking import Program
from assetkiln_shaders.locations import Locations
from assetkiln_shaders.permutations import Permutation, as_defines
from assetkiln_shaders.reflection import Reflection
from assetkiln_shaders.settings import ShaderSettings, Stage

TARGETS = {
    "slang": ("spirv", "dxil"),
    "dxc": ("dxil", "spirv"),
    "fxc": ("dxbc",),
    "glslc": ("spirv",),
}


class Host(Files, Protocol):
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


class _Wanted(Struct):
    permutation: Permutation
    unit: Unit


class _Made(Struct):
    code: bytes | None  # None: the program's
    program: Program | None


def build(host: Host, path: str, settings: ShaderSettings) -> Shader:
    return _Build(host, path, settings).run()


class _Build:
    def __init__(self, host: Host, path: str, settings: ShaderSettings):
        self.host, self.settings = host, settings
        self.source = Source(host, path, settings.include_dirs)
        self.flags = Flags.of(settings)
        self.matrix = permutations.expand(settings)
        self.is_final = "full-precompile" in self.flags
        self.debug = settings.debug_info and not self.is_final
        self.warnings: set[str] = set()
        self.advice: set[str] = set()
        self.outline: Callable[[str], Outline] = cache(lambda text: Outline(split(text)))
        offered = TARGETS[settings.compiler]
        self.target = offered[0] if settings.target == "auto" else settings.target
        if self.target not in offered:
            raise AssetError(
                f"{settings.compiler} makes {' or '.join(offered)}, not {self.target}."
            )

    def run(self) -> Shader:
        self.host.doing("preprocessing with Slang")
        wanted = self._plan()
        variants, compiled = self._make(wanted) if wanted else ([], 0)
        misplaced = sorted(PIXEL_ONLY.intersection(self.settings.flags))
        if misplaced and variants and all(variant.stage != "pixel" for variant in variants):
            self.warnings.add(
                f"{' and '.join(misplaced)} applies only to pixel shaders, and this file has "
                "none. Narrow the rule, or move the flag to `extra_flags`."
            )
        warnings = sorted(self.warnings | self.source.warnings)
        return Shader(self.target, variants, compiled, warnings, sorted(self.advice))

    def _plan(self) -> list[_Wanted]:
        planned = parallel_map(self._plan_permutation, self.matrix)
        wanted = []
        for permutation, outcome in zip(self.matrix, planned, strict=True):
            if not isinstance(outcome, CompileError):
                wanted += outcome
            elif self._may_be_an_include():
                self.advice.add(f"It was taken to be an include, as it fails alone: {outcome}")
                return []
            else:
                self._fail(outcome, permutation)
        if wanted:
            wanted[0].unit.thorough = True
        return wanted

    def _may_be_an_include(self) -> bool:
        text = "\n".join(self.source.files_read().values())
        named = self.settings.entries or entries.stage_in_name(self.source.path)
        return not (named or entries.MENTION.search(text))

    def _plan_permutation(self, permutation: Permutation) -> list[_Wanted] | CompileError:
        given = as_defines(self.settings.defines | permutation)

        @cache
        def preprocess(stage: Stage | None) -> tuple[dict[str, str], Outline]:
            defines = self.flags.defines(stage) | given
            text = self.source.preprocess(preprocessor_defines(defines, stage))
            return defines, self.outline(text)

        try:
            found = self.settings.entries or self._discover(preprocess)
            units = [Unit(entry, stage, *preprocess(stage)) for entry, stage in found.items()]
            for unit in units:
                self._check_defined(unit)
        except CompileError as error:
            return error
        return [_Wanted(permutation, unit) for unit in sorted(units, key=lambda unit: unit.entry)]

    def _discover(
        self, preprocess: Callable[[Stage | None], tuple[dict[str, str], Outline]]
    ) -> dict[str, Stage]:
        _, outline = preprocess(entries.stage_in_name(self.source.path))
        for name, stage in entries.declared_stages(outline).items():
            if stage not in get_args(Stage):
                self.warnings.add(f"'{name}' is left out: {stage} shaders are not supported.")
        return entries.discover(outline, self.source.path)

    def _check_defined(self, unit: Unit) -> None:
        if unit.entry not in unit.outline.tokens and self.settings.compiler == "slang":
            hint = suggest(unit.entry, unit.outline.functions)
            raise CompileError(f"there is no function '{unit.entry}' to be an entry point. {hint}")

    def _make(self, wanted: list[_Wanted]) -> tuple[list[Variant], int]:
        compiler = self._compiler()
        keys = [compiler.key(item.unit) for item in wanted]
        distinct: dict[Hashable, _Wanted] = {}
        for key, item in zip(keys, wanted, strict=True):
            distinct.setdefault(key, item)
        made = dict(
            zip(distinct, self._compile_all(compiler, list(distinct.values())), strict=True)
        )

        programs = [m.program for m in made.values() if isinstance(m, _Made) and m.program]
        locations = self._locations(programs)
        finished = {key: self._finish(outcome, locations) for key, outcome in made.items()}
        variants = []
        for key, item in zip(keys, wanted, strict=True):
            outcome = finished[key]
            if isinstance(outcome, AssetError):
                self._fail(outcome, item.permutation, item.unit.entry)
            else:
                variants.append(
                    Variant(item.unit.entry, item.unit.stage, item.permutation, *outcome)
                )
        return variants, len(distinct)

    def _compiler(self) -> Compiler:
        if self.settings.compiler == "slang":
            return Slang(self.source, self.settings, self.target, debug=self.debug)
        from assetkiln_shaders.compilers.external import External

        options = {"debug": self.debug, "strip": self.is_final}
        return External(self.source, self.settings, self.target, self.host.program, **options)

    def _compile_all(self, compiler: Compiler, work: list[_Wanted]) -> list[_Made | AssetError]:
        """Stops early on a fatal error, yet always reports the first, whatever the threads do."""
        first_fatal = len(work)

        def attempt(at: int, compiled: Compiled | None) -> _Made | AssetError:
            nonlocal first_fatal
            if at > first_fatal:
                return AssetError("not compiled")
            try:
                return self._take(
                    compiler, work[at].unit, compiled or compiler.compile(work[at].unit)
                )
            except AssetError as error:
                if self._is_fatal(work[at].permutation):
                    first_fatal = min(first_fatal, at)
                return error

        def attempt_batch(batch: list[int]) -> list[tuple[int, _Made | AssetError]]:
            units = [work[at].unit for at in batch if at <= first_fatal]
            together = dict(zip(batch, compiler.compile_batch(units) or (), strict=False))
            return [(at, attempt(at, together.get(at))) for at in batch]

        self.host.doing(f"{'compiling' if isinstance(compiler, Slang) else 'analysing'} with Slang")
        batches = parallel_map(attempt_batch, compiler.batches([item.unit for item in work]))
        numbered = dict(pair for batch in batches for pair in batch)
        outcomes = [numbered[at] for at in range(len(work))]
        for item, outcome in zip(work, outcomes, strict=True):
            if isinstance(outcome, AssetError) and self._is_fatal(item.permutation):
                self._fail(outcome, item.permutation, item.unit.entry)
        return outcomes

    def _take(self, compiler: Compiler, unit: Unit, compiled: Compiled) -> _Made:
        self.warnings.update(compiled.warnings)
        self.advice.update(compiled.advice)
        is_spirv = compiler.target == "spirv"
        declared = compiled if is_spirv and isinstance(compiler, Slang) else self._survey(unit)
        if is_spirv:
            return _Made(None, Program(compiled.code, unit.stage, declared))
        return _Made(
            compiled.code, Program(declared.code, unit.stage, declared) if declared else None
        )

    def _survey(self, unit: Unit) -> Compiled | None:
        """Slang's view of a unit that another compiler built, for what that one does not tell."""
        reason = "its stage is not analysed"  # and Slang crashes on some hull shaders
        if unit.stage in ("vertex", "pixel", "compute"):
            lenient = Unit(unit.entry, unit.stage, unit.defines, unit.outline)
            try:
                return Slang(self.source, self.settings, "spirv", debug=False).compile(lenient)
            except CompileError as error:
                reason = f"Slang cannot compile it ({str(error).splitlines()[0]})"
        unchecked = sorted(PIXEL_ONLY & self.flags.chosen) if unit.stage == "pixel" else []
        if self.target == "spirv":
            if "preserve-inputs" in unchecked:
                raise AssetError(f"preserve-inputs needs its declared inputs, but {reason}.")
        elif unchecked:
            self.warnings.add(f"{' and '.join(unchecked)} is unchecked on {unit.entry}: {reason}.")
        else:
            self.advice.add(f"{unit.entry} has no reflection in the manifest: {reason}.")
        return None

    def _locations(self, programs: list[Program]) -> Locations:
        varyings = [varying for program in programs for varying in program.between_stages()]
        locations = Locations(varyings, self.settings.locations)
        if locations.displaced and self.target == "spirv":
            pins = ", ".join(f"{name} = {place}" for name, place in locations.displaced.items())
            is_whole = {"vertex", "pixel"} <= {program.stage for program in programs}
            (self.advice if is_whole else self.warnings).add(
                f"{', '.join(locations.displaced)} moved, as another semantic has the same "
                "location. A stage in another file agrees only if it declares the same semantics "
                f"in the same order. To be sure, set `locations = {{ {pins} }}` under [shader]."
            )
        return locations

    def _finish(
        self, made: _Made | AssetError, locations: Locations
    ) -> tuple[bytes, Reflection | None] | AssetError:
        if isinstance(made, AssetError):
            return made
        if made.program is None:
            return made.code or b"", None
        try:
            code, reflection = made.program.finish(locations, self.flags, debug=self.debug)
        except AssetError as error:
            return error
        return made.code or code, reflection

    def _is_fatal(self, permutation: Permutation) -> bool:
        return self.is_final or not self.settings.skip_broken or permutation is self.matrix[0]

    def _fail(self, error: AssetError, permutation: Permutation, entry: str = "") -> None:
        which = " with ".join(filter(None, (entry, permutations.label(permutation))))
        if self._is_fatal(permutation):
            raise AssetError(f"{error} (in {which})" if which else str(error))
        self.warnings.add(f"{which} is left out: {error}")
