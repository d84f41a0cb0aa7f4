"""A built shader as files and as its entry in the manifest, and the checks on both."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from blake3 import blake3

from assetkiln import paths
from assetkiln.errors import AssetError
from assetkiln.model import Context, Cooked
from assetkiln_shaders import findings, permutations
from assetkiln_shaders.build import Shader, build
from assetkiln_shaders.details import ModuleRow, ShaderDetails
from assetkiln_shaders.direct3d import container
from assetkiln_shaders.facts import facts
from assetkiln_shaders.flags import Flags
from assetkiln_shaders.settings import LIBRARY_STAGES, ShaderSettings
from assetkiln_shaders.spirv import analysis
from assetkiln_shaders.spirv.module import Module, StorageClass
from assetkiln_shaders.spirv.resources import resources

SUFFIXES = {"spirv": ".spv", "dxil": ".dxil", "dxbc": ".dxbc"}
MOST_MESSAGES = 20


def cook(context: Context, settings: ShaderSettings) -> None:
    shader = build(context, context.source, settings)
    variants = shader.variants
    for topic, fact in facts(variants).items():
        context.tell(topic + paths.fold(context.source), fact)
    for message in _capped(shader.warnings):
        context.warn(message)
    for message in _capped(shader.advice) + _capped(findings.advice(variants)):
        context.advise(message)

    files = {code: context.emit(suffix, code) for code, suffix in _suffixes(shader).items()}
    context.describe(_details(shader, settings, files))
    _measure(context, shader, len(files))


def _capped(messages: Sequence[str]) -> list[str]:
    more = len(messages) - MOST_MESSAGES
    return [*messages[:MOST_MESSAGES], *[f"There are {more} more like these."] * (more > 0)]


def _suffixes(shader: Shader) -> dict[bytes, str]:
    """The end of each distinct module's file name, with no more in it than tells them apart."""
    variants, found = shader.variants, dict[bytes, str]()
    by_entry = len({variant.entry.lower() for variant in variants}) == len(variants)
    for variant in variants:
        name = "lib" if variant.stage in LIBRARY_STAGES else variant.entry
        parts = [name] * (len(variants) > 1)
        parts += [] if by_entry else [blake3(variant.code).hexdigest(6)]
        found.setdefault(variant.code, "".join(f".{p}" for p in parts) + SUFFIXES[shader.target])
    return found


def _details(shader: Shader, settings: ShaderSettings, files: Mapping[bytes, str]) -> ShaderDetails:
    reflections = {repr(v.reflection): v.reflection for v in shader.variants if v.reflection}
    numbers = {text: number for number, text in enumerate(reflections)}
    rows = [
        ModuleRow(v.entry, v.stage, v.permutation, files[v.code], numbers.get(repr(v.reflection)))
        for v in shader.variants
    ]
    return ShaderDetails(
        compiler=shader.compiler,
        compiler_version=shader.compiler_version,
        target=shader.target,
        flags=sorted(Flags.of(settings).chosen),
        defaults=permutations.default_of(settings),
        permutations=rows,
        reflections=list(reflections.values()),
    )


def _measure(context: Context, shader: Shader, modules: int) -> None:
    variants = shader.variants
    context.measure("permutations", len({repr(variant.permutation) for variant in variants}))
    context.measure("compiles", shader.compiled, before=len(variants))
    context.measure("modules", modules, before=len(variants))
    if counts := [variant.reflection.instructions for variant in variants if variant.reflection]:
        context.measure("instructions", max(counts))


def verify(context: Context, settings: ShaderSettings, cooked: Cooked) -> None:
    """Compile again: each permutation's file must hold exactly that code."""
    rows = cooked.record.details_as(ShaderDetails).permutations
    variants = build(context, context.source, settings).variants
    if [(v.entry, v.permutation) for v in variants] != [(r.entry, r.defines) for r in rows]:
        raise AssetError("its entry points or permutations are not those that were built.")
    for variant, row in zip(variants, rows, strict=True):
        if container.repeatable(bytes(cooked.read(row.file))) != container.repeatable(variant.code):
            raise AssetError(f"'{row.file}' is not what {variant.entry} compiles to.")


def inspect(context: Context, settings: ShaderSettings) -> Mapping[str, Any]:
    if context.source.lower().endswith(".spv"):
        return _inspect_module(Module(bytes(context.read())))
    shader = build(context, context.source, settings)
    defaults: dict[str, Any] = {}
    for variant in shader.variants:
        defaults.setdefault(variant.entry, variant.reflection)
    return {
        "permutations": len({repr(variant.permutation) for variant in shader.variants}),
        "modules": len({variant.code for variant in shader.variants}),
        "entries": msgspec.to_builtins(defaults),
    }


def _inspect_module(module: Module) -> dict[str, Any]:
    try:
        behaviour = analysis.trace(module)
        entry, stage = analysis.entry_point(module)
        figures = {
            "entry": entry,
            "stage": stage,
            "instructions": behaviour.instructions,
            "samples": behaviour.samples,
            "input_locations": sorted(analysis.located(module, StorageClass.Input).values()),
            "output_locations": sorted(analysis.located(module, StorageClass.Output).values()),
            "resources": resources(module, behaviour.touched),
        }
        if stage == "pixel":
            figures["depth"] = analysis.depth(module, behaviour)
    except LookupError:
        raise AssetError("its SPIR-V is cut short or damaged.") from None
    return {name: msgspec.to_builtins(value) for name, value in figures.items()}
