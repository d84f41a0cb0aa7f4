"""What a model learns of the shaders that its settings name, by the briefest fact that will do."""

from collections.abc import Iterable
from functools import cached_property

import msgspec
from msgspec import Struct

from assetkiln.errors import AssetError, suggest
from assetkiln.mesh.settings import Defines
from assetkiln.model import Context
from assetkiln.paths import fold
from assetkiln.shader_facts import BRIEF, LINKS, STAGES, Brief, Entries, Interface


class ShaderFile:
    def __init__(self, context: Context, path: str, is_for_bundle: bool) -> None:
        self._context = context
        self._topic = (STAGES if is_for_bundle else LINKS) + fold(path)
        self.path = context.asset(path) or path
        facts = context.ask(BRIEF + fold(path))
        if not facts:
            raise AssetError(self._why_unknown())
        self.brief = msgspec.convert(facts[0], Brief)

    def _why_unknown(self) -> str:
        if not self._context.exists(self.path):
            return f"its shader '{self.path}' is missing. Restore it, or correct the mesh settings."
        if not fold(self.path).endswith((".hlsl", ".fx", ".slang")):
            return f"its shader '{self.path}' is not a .hlsl or .fx file. Name one that is."
        return (
            f"its shader '{self.path}' did not compile, so what it reads is unknown. "
            "Fix that first: building the shader shows its errors."
        )

    @cached_property
    def entries(self) -> Entries:
        return msgspec.convert(self._context.ask(self._topic)[0], Entries)

    def stages(self, stage: str, entry: str = "") -> list["EntryPoint"]:
        """The named entry point, or else all those of a stage, which is "vertex" or "pixel"."""
        known = list(self.brief.reads if stage == "vertex" else self.brief.feeds)
        if entry and entry not in known:
            raise AssetError(
                f"its shader '{self.path}' has no {stage} entry point '{entry}'. "
                + suggest(entry, known)
            )
        return [EntryPoint(self, name) for name in ([entry] if entry else known)]

    @property
    def default(self) -> Defines:
        return next(i.permutations[0] for e in self.entries.values() for i in e.interfaces)


class EntryPoint(Struct, frozen=True):
    file: ShaderFile
    entry: str

    def __str__(self) -> str:
        return f"{self.file.path}:{self.entry}"

    def interfaces(self, defines: Defines) -> list[Interface]:
        """Those of the permutations that have these values."""
        found = []
        for interface in self.file.entries[self.entry].interfaces:
            kept = [each for each in interface.permutations if agree(each, defines)]
            if kept:
                found.append(msgspec.structs.replace(interface, permutations=kept))
        if not found:
            raise AssetError(
                f"no permutation of '{self}' has {spell(defines)}. Correct mesh.shader_defines."
            )
        return found

    def input_sets(self, defines: Defines) -> list[frozenset[str]]:
        """Each set of semantics that some permutation of a vertex stage reads."""
        if not defines:
            return list(map(frozenset, self.file.brief.reads[self.entry]))
        return [frozenset(interface.reads) for interface in self.interfaces(defines)]


def agree(first: Defines, second: Defines) -> bool:
    return all(second.get(name, value) == value for name, value in first.items())


def spell(defines: Defines) -> str:
    return " ".join(f"{name}={value}" for name, value in defines.items())


def check_defines(defines: Defines, stages: Iterable[EntryPoint]) -> None:
    if defines:
        known = {name for stage in stages for name in stage.file.default}
        if unknown := sorted(defines.keys() - known):
            raise AssetError(
                f"mesh.shader_defines has '{unknown[0]}', which is in none of its shaders' "
                f"permutations. {suggest(unknown[0], known)}"
            )
