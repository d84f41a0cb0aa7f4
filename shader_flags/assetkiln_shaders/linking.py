"""From a compiler's SPIR-V to the module that ships, and its reflection."""

from collections.abc import Sequence
from itertools import accumulate

from msgspec.structs import replace

from assetkiln.errors import AssetError
from assetkiln_shaders.compilers.base import Compiled, Order, Unit
from assetkiln_shaders.flags import Flags
from assetkiln_shaders.hlsl import stages
from assetkiln_shaders.hlsl.vulkan import explicit_bindings
from assetkiln_shaders.locations import Locations
from assetkiln_shaders.reflection import Reflection, Resource, Varying, spell_semantic
from assetkiln_shaders.spirv import analysis, edit
from assetkiln_shaders.spirv.module import Module, StorageClass
from assetkiln_shaders.spirv.resources import (
    check_distinct,
    check_ranges,
    move_far_registers,
    resources,
    separate_counters,
)

Bound = list[tuple[Varying, int | None]]  # each varying, and its variable if the module has one


def _missing(varying: Varying, present: set[str]) -> list[Varying]:
    """What a module lacks of a declared varying, which it may have element by element."""
    if present.isdisjoint(varying.semantics):
        return [varying]
    return [
        replace(varying, semantic=semantic, location=location, count=0)
        for location, semantic in enumerate(varying.semantics, varying.location)
        if semantic not in present
    ]


def _in_a_row(inputs: Bound) -> Bound:
    """Slang leaves room for a matrix as if it had the default packing."""
    starts = accumulate((varying.count or 1 for varying, _ in inputs), initial=0)
    return [(replace(v, location=at), item) for (v, item), at in zip(inputs, starts, strict=False)]


class SpirvProgram:
    """One SPIR-V module, with the semantic of each of its inputs and outputs."""

    def __init__(self, compiled: Compiled, unit: Unit, order: Order):
        self.unit, self.stage, self._order = unit, unit.stage, order
        self._flags = Flags.of(order.settings)
        self._module = module = Module(compiled.code)
        self._behaviour = analysis.trace(module)
        inputs, outputs, by_location = compiled.declared or ([], [], False)
        self._placed = explicit_bindings(unit.outline, unit.outline.tokens)
        edit.bind(module, compiled.bindings)
        if not order.has_own_bindings:
            separate_counters(module)
            move_far_registers(module, self._placed)
        self._inputs = self._bind(StorageClass.Input, inputs, by_location)
        self._outputs = self._bind(StorageClass.Output, outputs, by_location)
        if unit.stage == "vertex" and by_location and not any(item.pinned for item in inputs):
            self._inputs = _in_a_row(self._inputs)

    def _bind(self, storage: int, declared: Sequence[Varying], by_location: bool) -> Bound:
        """Slang's own variables are known by their locations, another compiler's by semantics."""
        located = analysis.located(self._module, storage)
        if by_location:
            places = {varying.location: varying for varying in declared}
            known = {
                item: self._as_compiled(places[place], item)
                for item, place in located.items()
                if place in places
            }
        else:
            pinned = self._pinned(is_output=storage == StorageClass.Output)
            declared = [replace(each, pinned=each.semantic in pinned) for each in declared]
            known = {
                item: replace(varying, pinned=varying.semantic in pinned)
                for item, varying in analysis.decorated_varyings(self._module, storage).items()
            }
        if located.keys() - known.keys():
            name = self._module.names.get(min(located.keys() - known.keys()), "a variable")
            raise AssetError(
                f"'{name}' has no semantic, or the compiler does not tell it, so stages could "
                "not agree on its location. Give it one, or use dxc."
            )
        present = {semantic for varying in known.values() for semantic in varying.semantics}
        bound: Bound = [(part, None) for item in declared for part in _missing(item, present)]
        for item, varying in known.items():
            used = storage == StorageClass.Output or item in self._behaviour.touched
            bound.append((replace(varying, used=used), item))
        order = {name: at for at, varying in enumerate(declared) for name in varying.semantics}
        return sorted(bound, key=lambda pair: (order.get(pair[0].semantic, 0), pair[0].location))

    def _pinned(self, *, is_output: bool) -> set[str]:
        """The semantics that the source gives a location."""
        outline = self.unit.outline
        return {
            spell_semantic(semantic)
            for function in outline.functions.get(self.unit.entry, [])[-1:]
            for semantic, words in stages.semantics(outline, function, outputs=is_output).items()
            if "vk::location" in "".join(words)
        }

    def _as_compiled(self, varying: Varying, variable: int) -> Varying:
        """Only the module knows how a typedef or a pragma packed a matrix."""
        if not varying.count or self.stage not in ("vertex", "pixel"):
            return varying
        kind, count = analysis.varying_type(self._module, self._module.type_of(variable))
        return replace(varying, type=kind, count=count)

    def between_stages(self) -> list[list[Varying]]:
        inputs = [] if self.stage == "vertex" else self._inputs
        outputs = [] if self.stage == "pixel" else self._outputs
        return [[varying for varying, _ in side] for side in (inputs, outputs)]

    def reflect(self, locations: Locations) -> Reflection:
        flags = self._flags
        module, behaviour, is_pixel = self._module, self._behaviour, self.stage == "pixel"
        return Reflection(
            self.stage,
            tuple(self._place(item, locations, is_input=True) for item, _ in self._inputs),
            tuple(self._place(item, locations, is_input=False) for item, _ in self._outputs),
            self._resources(),
            behaviour.instructions,
            behaviour.samples,
            analysis.neighbourhood(module, behaviour) if is_pixel else None,
            flags.force_order(analysis.depth(module, behaviour)) if is_pixel else None,
            analysis.threads(module),
            is_pixel and "preserve-inputs" in flags,
        )

    def _resources(self) -> tuple[Resource, ...]:
        found = resources(self._module, self._behaviour.touched)
        if self._order.has_own_bindings:
            return tuple(replace(item, register=None) for item in found)
        check_distinct(found)
        check_ranges(item for item in found if item.register and item.name not in self._placed)
        return found

    def finish(self, reflection: Reflection) -> bytes:
        """The module, made to match its reflection."""
        module, flags = self._module, self._flags
        placed = (*reflection.inputs, *reflection.outputs)
        for varying, (_, variable) in zip(placed, self._inputs + self._outputs, strict=True):
            if variable is not None:
                edit.relocate(module, variable, varying.location)
        if self.stage == "pixel":
            self._finish_pixel(reflection.inputs, flags)
        if self.stage in ("vertex", "pixel") and not reflection.preserves_inputs:
            edit.remove(module, {item for v, item in self._inputs if item and not v.used})
        if self.stage in ("vertex", "pixel"):
            edit.drop_interpolation(
                module, StorageClass.Input if self.stage == "vertex" else StorageClass.Output
            )
        edit.mend_intrinsics(module)
        edit.make_portable(module)
        if not self._order.debug:
            edit.strip_source(module)
            is_anonymous = "full-precompile" in flags or "strip-name" in flags
            edit.strip_names(module, keep_global=not is_anonymous)
        return module.to_bytes()

    def _finish_pixel(self, inputs: Sequence[Varying], flags: Flags) -> None:
        module = self._module
        edit.flatten_integers(module)
        for varying, (_, variable) in zip(inputs, self._inputs, strict=True):
            if variable is not None:
                edit.interpolate(module, variable, varying.interpolation)
            elif "preserve-inputs" in flags:
                edit.add_input(module, varying)
        if "early-z" in flags:
            edit.force_early_tests(module)

    def _place(self, varying: Varying, locations: Locations, *, is_input: bool) -> Varying:
        if self.stage == "vertex" and is_input:
            location = varying.location
        elif self.stage == "pixel" and not is_input:
            # Slang numbers render targets as they are declared, whatever their semantics say.
            location = varying.location if varying.pinned else varying.index
        else:
            location = locations.of(varying)
        modes = varying.interpolation if self.stage == "pixel" and is_input else ()
        return replace(varying, location=location, interpolation=modes)
