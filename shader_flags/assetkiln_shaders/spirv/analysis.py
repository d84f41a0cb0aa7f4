"""What a module's code does: what it reads, what it costs, and when depth can be tested."""

import re
from collections import Counter
from collections.abc import Mapping

from msgspec import Struct, field
from msgspec.structs import replace

from assetkiln_shaders.reflection import NEIGHBOURHOOD, Depth, Varying, spell_semantic
from assetkiln_shaders.spirv.module import (
    BOUND,
    EARLY_FRAGMENT_TESTS,
    INTERPOLATIONS,
    Decoration,
    Instruction,
    Module,
    Op,
    StorageClass,
    text_of,
)

_READS = frozenset({87, 88, 91, 92, 95, 96})  # samples, fetches and gathers
_COMPARING_READS = frozenset({89, 90, 93, 94, 97})
_ATOMIC_UPDATES = frozenset({*range(229, 243), 5614, 5615, 6035})
_ATOMIC_STORE = 228
_WRITE_LAST_OPERAND = (35, 51)  # Modf and Frexp
_DISCARDS = frozenset({Op.Kill, Op.TerminateInvocation, Op.DemoteToHelperInvocation})
# Those whose result stands for the variable in their third operand.
_DERIVING = frozenset(
    {
        Op.Load,
        Op.AccessChain,
        Op.InBoundsAccessChain,
        Op.ImageTexelPointer,
        Op.CopyObject,
        Op.SampledImage,
        Op.Image,
    }
)
_TARGETS: dict[int, slice] = {
    Op.Branch: slice(1, 2),
    Op.BranchConditional: slice(2, 4),
    Op.Switch: slice(2, None, 2),
}
_STRUCTURE = frozenset(
    {
        Op.Function,
        Op.FunctionParameter,
        Op.FunctionEnd,
        Op.Variable,
        Op.Label,
        Op.LoopMerge,
        Op.SelectionMerge,
        Op.Line,
        Op.NoLine,
    }
)
_BUILT_IN_CAUSES = {22: "depth write", 20: "coverage write", 5014: "stencil write"}
_CONSERVATIVE_DEPTH = {14, 15}
_LOCAL_SIZE = 17
_STAGES = dict(enumerate(("vertex", "hull", "domain", "geometry", "pixel", "compute")))
_STAGES |= {5267: "amplification", 5268: "mesh", 5364: "amplification", 5365: "mesh"}
# System values that are ordinary where they have a location, under the names that Slang gets.
_ORDINARY = {"SV_POSITION0": "POSITION0", "SV_INSTANCEID0": "INSTANCEID0"}
# Where each varying is an array with an element for each vertex.
_PER_VERTEX = {
    *((stage, StorageClass.Input) for stage in ("hull", "domain", "geometry")),
    *((stage, StorageClass.Output) for stage in ("hull", "mesh")),
}


class Behaviour(Struct):
    touched: set[int] = set()  # global variables
    instructions: int = 0
    samples: int = 0
    reads: Counter[int] = field(default_factory=Counter)  # by texture; one in a loop counts as many
    discards: bool = False
    writes_uav: bool = False


def trace(module: Module) -> Behaviour:
    found = Behaviour()
    roots = {item[2]: item[2] for item in module.find(Op.Variable)}
    memory = set(module.variables(*BOUND))
    debug = _debug_sets(module)
    looping, block = _looping_blocks(module), 0
    for item in module.body:
        op = item[0]
        if op == Op.ExtInst and item[3] in debug:
            continue
        found.instructions += op not in _STRUCTURE
        if op in _DERIVING or op == Op.ArrayLength:
            if root := roots.get(item[3]):
                roots[item[2]] = root
                found.touched.add(root)
        elif op in (Op.Store, Op.CopyMemory, _ATOMIC_STORE):
            found.touched.update(roots[word] for word in item[1:3] if word in roots)
            found.writes_uav |= roots.get(item[1]) in memory
        elif op in (Op.FunctionCall, Op.ExtInst):
            operands = item[4:] if op == Op.FunctionCall else item[5:]
            found.touched.update(roots[word] for word in operands if word in roots)
            if op == Op.ExtInst and item[4] in _WRITE_LAST_OPERAND:
                found.writes_uav |= roots.get(item[-1]) in memory
        elif op in _ATOMIC_UPDATES or op == Op.ImageWrite:
            found.writes_uav = True  # a pixel shader has no other memory to share
        elif op in _READS or op in _COMPARING_READS:
            found.samples += 1
            if op in _READS and item[3] in roots:
                found.reads[roots[item[3]]] += NEIGHBOURHOOD if block in looping else 1
        elif op == Op.Label:
            block = item[1]
        found.discards |= op in _DISCARDS
    return found


def _looping_blocks(module: Module) -> set[int]:
    """The blocks between a loop's header and its merge block, which may come in any order."""
    successors: dict[int, list[int]] = {}
    merges: dict[int, int] = {}
    block = 0
    for item in module.body:
        if item[0] == Op.Label:
            block = item[1]
        elif item[0] == Op.LoopMerge:
            merges[block] = item[1]
        elif item[0] in _TARGETS:
            successors[block] = item[_TARGETS[item[0]]]
    inside: set[int] = set()
    for header, merge in merges.items():
        pending = [header]
        while pending:
            if (block := pending.pop()) != merge and block not in inside:
                inside.add(block)
                pending += successors.get(block, ())
    return inside


def _debug_sets(module: Module) -> set[int]:
    imports = module.find(Op.ExtInstImport)
    return {item[1] for item in imports if "DebugInfo" in text_of(item[2:])}


def neighbourhood(module: Module, behaviour: Behaviour) -> str | None:
    for texture, reads in behaviour.reads.most_common(1):
        if reads >= NEIGHBOURHOOD:
            return module.names.get(texture) or "a texture"
    return None


def depth(module: Module, behaviour: Behaviour) -> Depth:
    """The order that the hardware picks for a pixel shader, and why."""
    modes = {item[2] for item in module.find(Op.ExecutionMode)}
    causes = ["discard"] * behaviour.discards
    for variable in module.variables(StorageClass.Output):
        cause = _BUILT_IN_CAUSES.get(module.number(variable, Decoration.BuiltIn) or 0)
        if cause == "depth write" and modes & _CONSERVATIVE_DEPTH:
            cause = "conservative depth write"
        if cause:
            causes.append(cause)
    causes += ["UAV write"] * behaviour.writes_uav
    return Depth.of(causes, forced=EARLY_FRAGMENT_TESTS in modes)


def threads(module: Module) -> tuple[int, ...] | None:
    modes = module.find(Op.ExecutionMode)
    return next((tuple(item[3:]) for item in modes if item[2] == _LOCAL_SIZE), None)


def located(module: Module, storage: int) -> dict[int, int]:
    """The location of each input or output that is not a system value."""
    places = {item: module.number(item, Decoration.Location) for item in module.variables(storage)}
    return {item: place for item, place in places.items() if place is not None}


def decorated_varyings(module: Module, storage: int) -> Mapping[int, Varying]:
    """The varyings of a module from dxc or glslc, which write each one's semantic into it."""
    per_vertex = (entry_point(module)[1], storage) in _PER_VERTEX
    found = {}
    for variable, location in located(module, storage).items():
        if semantic := module.decoration(variable, Decoration.UserSemantic):
            shape = module.type_of(variable)
            if per_vertex and not module.decoration(variable, Decoration.Patch):
                shape = module.definitions[shape[2]]
            kind, count = varying_type(module, shape)
            modes = (name for name, d in INTERPOLATIONS.items() if module.decoration(variable, d))
            name = spell_semantic(text_of(semantic[3:]))
            name = _ORDINARY.get(name, name)
            varying = Varying(name, kind, location, True, count, tuple(modes))
            # glslc splits an array into variables, which all keep its semantic.
            if element := re.search(r"\[(\d+)\]$", module.names.get(variable, "")):
                index = varying.index + int(element[1]) * (count or 1)
                varying = replace(varying, semantic=f"{varying.name}{index}")
            found[variable] = varying
    return found


def varying_type(module: Module, kind: Instruction) -> tuple[str, int]:
    """The type of each location, and how many there are if it is an array or a matrix."""
    if kind[0] == Op.TypeStruct:  # Slang wraps a matrix's vectors in one
        return varying_type(module, module.definitions[kind[2]])
    if kind[0] in (Op.TypeArray, Op.TypeMatrix):
        length = module.length_of(kind) if kind[0] == Op.TypeArray else kind[3]
        name, count = varying_type(module, module.definitions[kind[2]])
        return name, length * (count or 1)
    if kind[0] == Op.TypeVector:
        return varying_type(module, module.definitions[kind[2]])[0] + str(kind[3]), 0
    name = "float" if kind[0] != Op.TypeInt else "int" if kind[3] else "uint"
    return {"float": "half"}.get(name, f"{name}16_t") if kind[2:3] == [16] else name, 0


def entry_point(module: Module) -> tuple[str, str]:
    """The name and the stage."""
    entry = module.find(Op.EntryPoint)[0]
    return text_of(entry[3:]), _STAGES.get(entry[1], "other")
