"""A shader's page. The manifest has all of its tables, so they need neither source nor compiler."""

from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from operator import and_, or_
from typing import Any, TypeVar

from msgspec import Struct

from assetkiln.report.sections import (
    Cell,
    Saving,
    Section,
    Subject,
    Table,
    Tone,
    bar,
    code,
    number,
    tag,
)
from assetkiln.units import first_few
from assetkiln_shaders.details import ShaderDetails
from assetkiln_shaders.flags import DEFINES
from assetkiln_shaders.permutations import spell
from assetkiln_shaders.reflection import Reflection

T = TypeVar("T")
Row = list[Cell | str]

_MOST_NAMES = 8
_DEPTH_TONES: dict[str, Tone] = {"early": "good", "late": "warning"}
_FLAGS = {
    "preserve-inputs": "Keeps unused pixel inputs, so that shaders can share a signature.",
    "full-precompile": "Lets the driver free what it keeps for compiling at run time.",
    "early-z": "Tests depth before the pixel shader.",
    "re-z": "Tests depth both before and after the pixel shader.",
    "late-z": "Tests depth after the pixel shader.",
    "strip-dxbc": "Leaves the DXBC out. Captures then need the PDB.",
    "strip-dxil": "Leaves the DXIL out, where a console has its own code.",
    "strip-name": "Leaves the shader's name out.",
    "strip-hash": "Leaves the shader's hash out.",
}


class _Variant(Struct):
    entry: str
    stage: str
    defines: dict[str, Any]
    file: str
    reflection: Reflection | None


class _EntryPoint:
    """One entry point. Sets of its permutations are bit masks, as there may be thousands."""

    def __init__(self, name: str, variants: list[_Variant]):
        self.name, self.variants = name, variants
        self._bits = {id(variant): 1 << at for at, variant in enumerate(variants)}
        self._all = (1 << len(variants)) - 1
        self._having: dict[str, dict[str, int]] = {}  # by define, then by value
        for variant in variants:
            for define, value in _values(variant).items():
                values = self._having.setdefault(define, {})
                values[value] = values.get(value, 0) | self._bits[id(variant)]

    def which(self, some: list[_Variant]) -> str:
        """A few words for some permutations, such as "FOG=1, Q=0 or 1; or LIT=1"."""
        wanted = left = reduce(or_, (self._bits[id(variant)] for variant in some))
        if wanted == self._all:
            return "all"
        cases: list[str] = []
        for variant in some:
            if left & self._bits[id(variant)] and len(cases) <= _MOST_NAMES:
                case = self._widest({name: [v] for name, v in _values(variant).items()}, wanted)
                left &= ~self._matching(case)
                cases.append(", ".join(f"{name}={' or '.join(case[name])}" for name in case))
        return "; or ".join(cases[:_MOST_NAMES]) + "; and more" * (len(cases) > _MOST_NAMES)

    def _widest(self, case: dict[str, list[str]], wanted: int) -> dict[str, list[str]]:
        """Let each define take every value that brings in only wanted permutations."""
        for define in list(case):
            del case[define]
            others, values = self._matching(case), self._having[define]
            if others & ~wanted:
                fitting = {value: bits & others for value, bits in values.items()}
                case[define] = [v for v, bits in fitting.items() if bits and not bits & ~wanted]
        return case

    def _matching(self, case: dict[str, list[str]]) -> int:
        sets = (reduce(or_, map(self._having[name].__getitem__, case[name])) for name in case)
        return reduce(and_, sets, self._all)


def _values(variant: _Variant) -> dict[str, str]:
    return {name: spell(value) or "off" for name, value in variant.defines.items()}


def _details(subject: Subject) -> ShaderDetails:
    return subject.record.details_as(ShaderDetails)


def _entries(subject: Subject) -> list[_EntryPoint]:
    details = subject.once(_details)
    variants = [
        _Variant(row.entry, row.stage, row.defines, row.file, details.reflection_of(row))
        for row in details.permutations
    ]
    return [_EntryPoint(*pair) for pair in _grouped((v.entry, v) for v in variants).items()]


def _grouped(pairs: Iterable[tuple[Any, T]]) -> dict[Any, list[T]]:
    groups: dict[Any, list[T]] = {}
    for key, item in pairs:
        groups.setdefault(key, []).append(item)
    return groups


def permutations(subject: Subject) -> Section | None:
    entries, rows = subject.once(_entries), list[Row]()
    longest = subject.record.metrics.get("instructions")
    for entry in entries:
        for file, merged in _grouped((v.file, v) for v in entry.variants).items():
            size = merged[0].reflection.instructions if merged[0].reflection else 0
            rows.append(
                [
                    entry.name,
                    tag(merged[0].stage),
                    code(entry.which(merged)),
                    tag(f"{len(merged):,} merged", "good") if len(merged) > 1 else "",
                    code(file.removeprefix(subject.record.source), "faint"),
                    bar(size / longest.after, f"{size:,}") if size and longest else "",
                ]
            )
    head = ["Entry point", "Stage", "Permutations", "", "Module", "Instructions"]
    note = "Each row is one module. Permutations that compile to the same code share it."
    explains = "permutations", "modules", "instructions"
    table = Table(head, rows)
    return Section("Permutations", [table], note, wide=True, explains=explains) if rows else None


def inputs(subject: Subject) -> Section | None:
    rows: list[Row] = []
    for entry in subject.once(_entries):
        declared = [(v, i) for v in entry.variants if v.reflection for i in v.reflection.inputs]
        readers = _grouped((str(item), variant) for variant, item in declared if item.used)
        for text in dict.fromkeys(str(item) for _, item in declared):
            which = entry.which(readers[text]) if text in readers else None
            use = tag("always", "good") if which == "all" else code(which or "")
            rows.append([entry.name, code(text), use if which else tag("never", "warning")])
    note = (
        "Remove an input that is never used, unless it is there to share a signature. "
        "For vertex inputs, set `mesh.shader` so that meshes leave them out."
    )
    table = Table(["Entry point", "Declared", "Used"], rows)
    return Section("Inputs", [table], note) if rows else None


def depth(subject: Subject) -> Section | None:
    rows: list[Row] = []
    for entry in subject.once(_entries):
        groups = _grouped((v.reflection and v.reflection.depth, v) for v in entry.variants)
        groups.pop(None, None)
        for found, some in groups.items():
            causes = ", ".join([*found.causes, *["forced"] * found.forced])
            order = tag(found.order, _DEPTH_TONES.get(found.order, ""))
            rows.append([entry.name, code(entry.which(some)), order, causes])
    note = (
        "An early test skips hidden pixels. To keep it, confine `discard` and writes of depth or "
        "UAVs to the permutations that need them."
    )
    table = Table(["Entry point", "Permutations", "Depth test", "Because of"], rows)
    return Section("Depth order", [table], note) if rows else None


def signatures(subject: Subject) -> Section | None:
    rows: list[Row] = [
        [
            code(group["signature"] or "no inputs"),
            ", ".join(group["entries"]),
            number(group["size"]),
            group["shaders"],
            group["preserve_inputs"],
        ]
        for group in subject.share or ()
    ]
    head = ["Signature", "Here", "Shaders", "Members", "What preserve-inputs does"]
    note = (
        "Switching between groups rolls the GPU's context, so sort draws by group. "
        'To merge groups, declare the same inputs and add "preserve-inputs" to `shader.flags`.'
    )
    return Section("Signature groups", [Table(head, rows)], note, wide=True) if rows else None


def flags(subject: Subject) -> Section:
    details = subject.once(_details)
    facts = {"Compiled to": details.made_by}
    rows: list[Row] = [[tag(flag), code(DEFINES[flag]), _FLAGS[flag]] for flag in details.flags]
    if not rows:
        return Section("Flags", [{**facts, "Flags": "none; set them in shader.flags"}], wide=True)
    return Section("Flags", [facts, Table(["Flag", "Define", "Effect"], rows)], wide=True)


SECTIONS = (permutations, inputs, depth, signatures, flags)


def savings(subject: Subject) -> Iterator[Saving]:
    settings = subject.source_settings()
    if settings.debug_info and (trial := subject.trial({"shader.debug_info": False})):
        yield trial.saving("Leave out the source lines", "A GPU debugger then shows no source.")
    if not settings.optimize and (trial := subject.trial({"shader.optimize": True})):
        yield trial.saving("Optimize the code", "It is harder to step through in a debugger.")


def growth(subject: Subject) -> Iterator[str]:
    file, modules = subject.record.metrics["bytes"], len(subject.record.outputs)
    if modules > 1 and file.after > (file.before or file.after):
        yield (
            f"One source became {modules:,} modules, one for each entry point and each "
            "permutation that compiles to other code. To have fewer, list fewer values in "
            "`shader.permutations`, or rule out combinations with `shader.exclude`."
        )


def share(summary: Mapping[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """The signature groups that each source has a shader in."""
    shares: dict[str, list[dict[str, Any]]] = {}
    for group in summary.get("signature_groups", ()):
        names = group["shaders"]
        short = group | {"size": len(names), "shaders": first_few(names, _MOST_NAMES)}
        for source, entries in _grouped(name.rpartition(":")[::2] for name in names).items():
            shares.setdefault(source, []).append(short | {"entries": entries})
    return shares
