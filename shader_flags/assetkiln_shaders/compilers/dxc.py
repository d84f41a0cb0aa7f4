"""DXIL and SPIR-V, from DXC. It is given the source as it was written.

Where the settings say "auto", it starts from the lowest shader model and the newest language, and
its errors say when to move on. So a shader asks no more of a GPU than its code needs.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from assetkiln_shaders.compilers.base import OLDER_HLSL, Compiled, Declared, Unit
from assetkiln_shaders.compilers.external import External, Reply, direct3d_words
from assetkiln_shaders.direct3d import container, dxil
from assetkiln_shaders.hlsl import stages
from assetkiln_shaders.locations import BINDINGS, HEAP_BINDINGS
from assetkiln_shaders.reflection import spell_semantic
from assetkiln_shaders.settings import LIBRARY_STAGES, Stage
from assetkiln_shaders.spirv import analysis
from assetkiln_shaders.spirv.module import Module, StorageClass

_FIRST_MINORS = dict.fromkeys(LIBRARY_STAGES, 3) | {"mesh": 5, "amplification": 5, "node": 8}
_LAST_MINOR = 9
_FEATURE_MINORS = {"DescriptorHeap": 6, "RayQuery": 5}
_NEEDS_MODEL = re.compile(r"(?i)shader ?(model|profile)|\bSM ?6|DescriptorHeap|requires [a-z]s_6")
_NAMED_MINOR = re.compile(r"(?i)(?:shader ?model|SM) ?6\.(\d)")
_RAY_TRACING = frozenset({"RaytracingAccelerationStructure", "RayQuery"})
_ANY_FORMAT = "-fspv-use-unknown-image-format"
# What gives a word its meaning in Direct3D. Only newer versions have the last two.
_FOR_WORDS = {
    "sv_instanceid": "-fvk-support-nonzero-base-instance",
    "sv_vertexid": "-fvk-support-nonzero-base-vertex",
    r"(?:rw|rasterizerordered)?buffer|(?:rw|rasterizerordered)texture\w+": _ANY_FORMAT,
}
_UNKNOWN_OPTION = re.compile(r"Unknown argument: '(.+?)'")


class _Dialect(NamedTuple):
    model: str
    language: str


class Dxc(External):
    name, title = "dxc", "DXC"

    def preprocessing(self, defines: Mapping[str, str], stage: Stage | None) -> Reply:
        stage = stage or "vertex"
        words = self._words(defines, stage, self._first_dialect(stage), needs_vulkan_1_2=False)
        return self.tool.run([*words, "-P"], ["-Fi"])

    def compile(self, unit: Unit) -> Compiled:
        dialect = self._first_dialect(unit.stage)
        (reply, dialect), advice = self._climb(unit, dialect), []
        if not reply.ok and self.order.language == "auto":
            first = self._first_dialect(unit.stage)
            older, dialect = self._climb(unit, first._replace(language="2018"))
            if older.ok:
                advice.append(OLDER_HLSL)
            if older.ok or "short-circuit" in reply.report:
                reply = older
        if not reply.ok and re.search(r"unknown type name '\w+16_t", reply.report):
            hint = "For 16-bit types, set `shader.enable_16bit_types = true`.\n"
            reply = reply._replace(report=f"{reply.report.splitlines()[0]}\n{hint}")
        compiled = self.compiled(reply)
        compiled.advice += advice
        compiled.warnings += re.findall(r"(?m)^This DXC lacks.*", reply.report)
        if self.order.target == "dxil":
            compiled.reflection = dxil.reflect(self._listing(reply), unit.stage)
            if container.is_unsigned(compiled.code):
                compiled.warnings.append(
                    "DXC did not sign the code, so Direct3D will refuse it. Put its dxil library "
                    "beside it, or use a newer DXC."
                )
        elif _lacks_inputs(unit, compiled.code):
            # Some of its passes drop unused inputs in any case. They are all there before those.
            module = Module(self.output(self._attempt(unit, dialect, "-fcgl")))
            inputs = analysis.decorated_varyings(module, StorageClass.Input).values()
            compiled.declared = Declared([replace(v, used=False) for v in inputs], [], False)
        return compiled

    def _first_dialect(self, stage: Stage) -> _Dialect:
        settings = self.order.settings
        minor = _FIRST_MINORS.get(stage, 2 * self.order.has_16bit_types)
        model = settings.shader_model.replace("auto", f"6_{minor}")
        return _Dialect(model, self.order.language.replace("auto", "2021"))

    def _climb(self, unit: Unit, dialect: _Dialect) -> tuple[Reply, _Dialect]:
        """At the first shader model, from this one up, that has all that the code uses."""
        reply = self._attempt(unit, dialect)
        while not reply.ok and self.order.settings.shader_model == "auto":
            errors = "\n".join(re.findall(r"(?i)error.*|Function: .*", reply.report))
            hints = [minor for word, minor in _FEATURE_MINORS.items() if word in errors]
            hints += map(int, _NAMED_MINOR.findall(errors))
            minor = max([int(dialect.model[2:]) + 1, *hints])
            if minor > _LAST_MINOR or not _NEEDS_MODEL.search(errors):
                break
            dialect = dialect._replace(model=f"6_{minor}")
            higher = self._attempt(unit, dialect)
            if "invalid profile" in higher.report:
                break
            reply = higher
        return reply, dialect

    def _attempt(self, unit: Unit, dialect: _Dialect, *more: str) -> Reply:
        tokens = set(unit.outline.tokens)
        is_new = self.order.target == "spirv" and _traces_rays(unit)
        words = self._words(unit.defines, unit.stage, dialect, needs_vulkan_1_2=is_new)
        words += ["-E", unit.entry] * (unit.stage not in LIBRARY_STAGES)
        if self.order.target == "dxil":
            is_stripped = any(word[1:] == "Qstrip_reflect" for word in words)
            return self.tool.run(words, ["-Fo", "-Fre" if is_stripped else "-Fc"])
        if any(word.endswith("DescriptorHeap") for word in tokens):
            for heap, binding in HEAP_BINDINGS.items():
                if not self.order.has_argument(f"fvk-bind-{heap}-heap"):
                    words += [f"-fvk-bind-{heap}-heap", str(binding), "0"]
        lower = " ".join(tokens).lower()
        wanted = [
            option for word, option in _FOR_WORDS.items() if re.search(rf"\b({word})\b", lower)
        ]
        lacking = ""
        while True:
            reply = self.tool.run([*words, *wanted, *more], ["-Fo"])
            if "OpImageTexelPointer" in reply.report and _ANY_FORMAT in wanted:
                wanted.remove(_ANY_FORMAT)  # Atomics need the format that DXC would infer.
                continue
            if "RelaxedPrecision multiple times" in reply.report and "-Vd" not in wanted:
                wanted.append("-Vd")  # Linking drops what its optimizer repeated, then validates.
                continue
            unknown = _UNKNOWN_OPTION.search(reply.report)
            if reply.ok or not unknown or unknown[1] not in wanted:
                return reply._replace(report=reply.report + lacking * reply.ok)
            wanted.remove(unknown[1])
            lacking += f"\nThis DXC lacks {unknown[1]}, which Direct3D's meaning needs. Update it."

    def _words(
        self, defines: Mapping[str, str], stage: Stage, dialect: _Dialect, *, needs_vulkan_1_2: bool
    ) -> list[str]:
        order = self.order
        words = direct3d_words(order, defines, "-")
        profile = f"{stages.PREFIXES.get(stage, 'lib')}_{dialect.model}"
        words += ["-T", profile, "-HV", dialect.language]
        words += ["-enable-16bit-types"] * order.settings.enable_16bit_types
        if order.target == "dxil":
            return words + ["-Qembed_debug"] * order.debug + order.settings.arguments
        words += ["-spirv", "-fspv-reflect", "-fspv-preserve-interface", "-fvk-use-dx-position-w"]
        # DXC refuses two answers to these, so the user's own take the place of ours.
        if not order.has_argument("fspv-target-env"):
            is_new = needs_vulkan_1_2 or stage in _FIRST_MINORS
            words.append("-fspv-target-env=vulkan" + ("1.2" if is_new else "1.1"))
        if not any(re.fullmatch(r".fvk-use-\w+-layout", word) for word in order.settings.arguments):
            words.append("-fvk-use-dx-layout")
        if not order.has_own_bindings:
            words.append("-fvk-auto-shift-bindings")
            for kind, first in BINDINGS.items():
                words += [f"-fvk-{kind}-shift", str(first), "all"]
        return words + order.settings.arguments

    def _listing(self, reply: Reply) -> str:
        if "-Fre" not in reply.outputs:
            return reply.outputs["-Fc"].decode(errors="replace")
        # Stripped code has no names or offsets. They were written apart, and go back for a look.
        parts = container.parts(reply.outputs["-Fo"])
        if "DXIL" not in parts:
            return ""
        if names := reply.outputs["-Fre"]:
            parts.update(container.parts(names) or [container.part_at(names, 0)])
        return self.tool.disassemble(container.assemble(parts))


def _traces_rays(unit: Unit) -> bool:
    outline = unit.outline
    is_mentioned = not _RAY_TRACING.isdisjoint(outline.tokens)
    return is_mentioned and not _RAY_TRACING.isdisjoint(outline.essence(unit.entry).split())


def _lacks_inputs(unit: Unit, code: bytes) -> bool:
    functions = unit.outline.functions.get(unit.entry)
    if not functions or unit.stage not in ("vertex", "pixel"):
        return False
    declared = stages.semantics(unit.outline, functions[-1], outputs=False)
    kept = analysis.decorated_varyings(Module(code), StorageClass.Input).values()
    ordinary = {spell_semantic(name) for name in declared if name[:3].upper() != "SV_"}
    return not ordinary <= {varying.semantic for varying in kept}
