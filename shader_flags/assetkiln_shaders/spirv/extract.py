"""One entry point out of a module with several, with its ids numbered in order of use.

Equal code then gives equal bytes, whatever it was compiled beside. Renumbering must tell ids from
literals, which is known here only for core instructions: `is_plain` says if a module has no others.
"""

import re
from collections.abc import Sequence

from assetkiln_shaders.hlsl.merge import PART
from assetkiln_shaders.spirv.module import (
    DECORATING,
    TYPES,
    Decoration,
    Instruction,
    Module,
    Op,
    assemble,
    text_of,
    words_of,
)

# Those of every Direct3D 11 device, since an entry point inherits its neighbours' capabilities.
_CAPABILITIES = {0, 1, 25, 32, 33, 43, 44, 45, 46, 47, 49, 50, 51, 55, 56, 4427}
# The most common of them go again unless it has one of these instructions or system values.
_FOR_INSTRUCTIONS = {50: range(103, 108), 51: range(210, 216)}
_FOR_BUILT_INS = {32: {3}, 33: {4}, 4427: {4424, 4425, 4426}}
_EXTENSIONS = {"SPV_GOOGLE_hlsl_functionality1", "SPV_GOOGLE_user_type"}
_NAMESPACE = re.compile(rf"{PART}\d+\.")
_CONSTANTS = range(41, 47)

# The position from which all of an instruction's operands are literals.
_LITERALS_FROM: dict[int, int] = {
    Op.TypeInt: 2,
    Op.TypeFloat: 2,
    Op.TypeVector: 3,
    Op.TypeMatrix: 3,
    Op.TypeImage: 3,
    Op.Constant: 3,
    Op.Load: 4,
    Op.Store: 3,
    Op.CopyMemory: 3,
    Op.ArrayLength: 4,
    Op.VectorShuffle: 5,
    Op.CompositeExtract: 4,
    Op.CompositeInsert: 5,
    Op.LoopMerge: 3,
    Op.SelectionMerge: 2,
    Op.BranchConditional: 4,
    Op.Name: 2,
    Op.MemberName: 2,
    Op.Decorate: 2,
    Op.DecorateString: 2,
    Op.MemberDecorate: 2,
    Op.ExecutionMode: 2,
    Op.ExtInstImport: 2,
}
# The position of the one literal among ids. For images it is the mask of optional operands.
_LITERAL_AT: dict[int, int] = {
    Op.TypePointer: 2,
    Op.Variable: 3,
    Op.Function: 3,
    Op.ExtInst: 4,
    Op.DecorateId: 2,
    Op.ImageWrite: 4,
    **dict.fromkeys((87, 88, 91, 92, 95, 98), 5),
    **dict.fromkeys((89, 90, 93, 94, 96, 97), 6),
}
_ABOUT = frozenset({Op.Name, Op.MemberName, Op.MemberDecorate, *DECORATING})
_PREAMBLE = frozenset({Op.Capability, Op.Extension, Op.MemoryModel, Op.Source, Op.EntryPoint})
_KNOWN = frozenset(
    {
        *_PREAMBLE,
        *_ABOUT,
        *TYPES,
        *_CONSTANTS,
        Op.Undef,
        Op.Variable,
        Op.ExecutionMode,
        Op.ExtInstImport,
    }
)


def is_plain(module: Module) -> bool:
    return (
        all(item[1] in _CAPABILITIES for item in module.find(Op.Capability))
        and all(text_of(item[1:]) in _EXTENSIONS for item in module.find(Op.Extension))
        and all(item[0] in _KNOWN for item in module.head)
    )


def _ids(item: Instruction) -> Sequence[int]:
    """The positions of an instruction's ids."""
    op = item[0]
    if op in _LITERAL_AT:
        return [at for at in range(1, len(item)) if at != _LITERAL_AT[op]]
    if op == Op.Switch:
        return [1, *range(2, len(item), 2)]
    return range(1, min(len(item), _LITERALS_FROM.get(op, len(item))))


class Extractor:
    def __init__(self, module: Module):
        self._module = module
        self._functions: dict[int, list[Instruction]] = {}
        for item in module.body:
            if item[0] == Op.Function:
                function = self._functions[item[2]] = []
            function.append(item)
        self._globals: dict[int, Instruction] = {}
        self._about: dict[int, list[Instruction]] = {}
        for item in module.head:
            if item[0] in _ABOUT:
                self._about.setdefault(item[1], []).append(item)
            elif item[0] in TYPES or item[0] == Op.ExtInstImport:
                self._globals[item[1]] = item
            elif item[0] in (*_CONSTANTS, Op.Undef, Op.Variable):
                self._globals[item[2]] = item

    def extract(self, name: str, new_name: str) -> bytes:
        module = self._module
        entry = next(item for item in module.find(Op.EntryPoint) if text_of(item[3:]) == name)
        numbers: dict[int, int] = {}
        declared: list[Instruction] = []
        functions: list[int] = []

        def number(old: int) -> int:
            if old not in numbers:
                numbers[old] = len(numbers) + 1
                if old in self._globals:
                    declared.append(copy(self._globals[old]))  # after all that it refers to
                elif old in self._functions:
                    functions.append(old)
            return numbers[old]

        def copy(item: Instruction) -> Instruction:
            item = item.copy()
            for at in _ids(item):
                item[at] = number(item[at])
            return item

        root = number(entry[2])
        body = [copy(item) for function in functions for item in self._functions[function]]
        about = [
            copy(item)
            for old in list(numbers)
            for item in self._about.get(old, ())
            if (item[0] != Op.DecorateId or item[3] in numbers)
            and (item[0] != Op.Name or old in self._globals)
        ]
        modes = [copy(item) for item in module.find(Op.ExecutionMode) if item[1] == entry[2]]
        interface = sorted(
            numbers[old] for old in entry[3 + len(words_of(name)) :] if old in numbers
        )
        head = [
            *_capabilities(module, about, body),
            *sorted(module.find(Op.Extension)),
            *(item for item in declared if item[0] == Op.ExtInstImport),
            *module.find(Op.MemoryModel),
            [Op.EntryPoint, entry[1], root, *words_of(new_name), *interface],
            *sorted(modes),
            *(
                _plainly_named(item, name, new_name)
                for item in about
                if item[0] in (Op.Name, Op.MemberName)
            ),
            *(item for item in about if item[0] not in (Op.Name, Op.MemberName)),
            *(item for item in declared if item[0] != Op.ExtInstImport),
        ]
        return assemble([*module.header[:3], len(numbers) + 1, 0], [*head, *body])


def _capabilities(
    module: Module, about: list[Instruction], body: list[Instruction]
) -> list[Instruction]:
    ops = {item[0] for item in body}
    built_ins = {item[3] for item in about if item[:3:2] == [Op.Decorate, Decoration.BuiltIn]}
    unused = {number for number, users in _FOR_INSTRUCTIONS.items() if ops.isdisjoint(users)}
    unused |= {number for number, users in _FOR_BUILT_INS.items() if built_ins.isdisjoint(users)}
    return sorted(item for item in module.find(Op.Capability) if item[1] not in unused)


def _plainly_named(item: Instruction, name: str, new_name: str) -> Instruction:
    """Outputs are named after their entry point, and all else after its namespace."""
    start = 2 if item[0] == Op.Name else 3
    text = _NAMESPACE.sub("", text_of(item[start:])).replace(name, new_name)
    return [*item[:start], *words_of(text)]
