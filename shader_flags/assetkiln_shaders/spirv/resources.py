"""The buffers, textures and samplers that a module binds."""

import re
from collections.abc import Container, Iterable, Sequence
from itertools import pairwise

from assetkiln.errors import AssetError
from assetkiln_shaders.locations import BINDINGS, COUNTER_SHIFT, FAR_BINDINGS, HEAP_BINDINGS
from assetkiln_shaders.reflection import Resource
from assetkiln_shaders.spirv.module import (
    BOUND,
    Decoration,
    Instruction,
    Module,
    Op,
    StorageClass,
    text_of,
)

_REGISTERS = {
    "constants": "b",
    "texture": "t",
    "texel-buffer": "t",
    "buffer": "t",
    "acceleration-structure": "t",
    "sampler": "s",
    "rw-texture": "u",
    "rw-texel-buffer": "u",
    "rw-buffer": "u",
}
_REGISTER_COUNTS = {"b": 1000, "s": 1000, "u": COUNTER_SHIFT}  # t has no end
_FAR = {"b": range(100, 1000), "s": range(100, 1000), "t": range(300, 800)}
_COUNTER = re.compile(r"[._@]count(er)?$|^counter\.var\.")  # as we, Slang, glslc and dxc name one
_BUFFER_DIMENSION, _WRITABLE_IMAGE = 5, 2


def separate_counters(module: Module) -> None:
    """Compilers bind a UAV's counter right after it, which is the next register's place."""
    for item in module.find(Op.DecorateId):
        if item[2] == Decoration.CounterBuffer:
            owner = module.number(item[1], Decoration.Binding)
            counter = module.decoration(item[3], Decoration.Binding)
            if counter and owner is not None:
                counter[-1] = owner + COUNTER_SHIFT


def move_far_registers(module: Module, placed: Container[str]) -> None:
    """Engines keep static samplers at s100 and the like, which would be a UAV's binding."""
    for variable in module.variables(*BOUND):
        item, decoration = (
            _resource(module, variable),
            module.decoration(variable, Decoration.Binding),
        )
        letter = _REGISTERS.get(item.kind, "u")
        number = item.binding - BINDINGS[letter]
        if (
            decoration
            and item.register
            and item.name not in placed
            and number in _FAR.get(letter, ())
        ):
            decoration[-1] = FAR_BINDINGS[letter] + number


def resources(module: Module, used: Container[int]) -> tuple[Resource, ...]:
    found = [_resource(module, item) for item in module.variables(*BOUND) if item in used]
    # Slang declares a byte buffer once for each type that is read from it.
    found = list({(item.set, item.binding, item.name): item for item in found}.values())
    return tuple(sorted(found, key=lambda item: (item.set, item.binding, item.name)))


def check_distinct(found: Sequence[Resource]) -> None:
    for first, second in pairwise(found):
        shared = (first.set, first.binding) == (second.set, second.binding)
        is_combined_sampler = {first.kind, second.kind} == {"texture", "sampler"}
        is_table = 0 in (first.count, second.count)  # seen as several types
        if shared and not (is_combined_sampler or is_table):
            raise AssetError(
                f"'{first.name}' and '{second.name}' are both used, and share binding "
                f"{first.binding} of space {first.set}. Give one of them another register."
            )


def check_ranges(found: Iterable[Resource]) -> None:
    """A register past its range would share a binding with another class's, in any stage."""
    for item in found:
        letter = _REGISTERS.get(item.kind, "u")
        number, limit = int((item.register or "u0")[1:]), _REGISTER_COUNTS.get(letter)
        if limit and number >= limit:
            raise AssetError(
                f"'{item.name}' is at register {letter}{number}, and Vulkan's bindings have room "
                f"for {letter}0 to {letter}{limit - 1} in a space. Move it to another space, or "
                "give it a [[vk::binding]]."
            )


def _resource(module: Module, variable: int) -> Resource:
    kind, count = module.type_of(variable), 1
    while kind[0] in (Op.TypeArray, Op.TypeRuntimeArray):
        count *= module.length_of(kind)
        kind = module.definitions.get(kind[2], [0, 0])
    sort = _sort(module, variable, kind)
    binding = module.number(variable, Decoration.Binding) or 0
    letter = _REGISTERS[sort]
    far = binding - FAR_BINDINGS.get(letter, 0)
    number = far if far in _FAR.get(letter, ()) else binding - BINDINGS[letter]
    name = module.names.get(variable) or module.names.get(kind[1], "")
    is_counter = letter == "u" and number >= COUNTER_SHIFT and _COUNTER.search(name) is not None
    has_register = number >= 0 and not (count == 0 and binding in HEAP_BINDINGS.values())
    is_constants = sort == "constants"
    return Resource(
        name=name.removesuffix(".elements"),  # as Slang calls an append buffer
        kind="counter" if is_counter else sort,
        set=module.number(variable, Decoration.DescriptorSet) or 0,
        binding=binding,
        register=f"{letter}{number - is_counter * COUNTER_SHIFT}" if has_register else None,
        count=count,
        bytes=-(-_size(module, kind) // 16) * 16 if is_constants else None,
        members=_offsets(module, kind) if is_constants else None,
    )


def _sort(module: Module, variable: int, kind: Instruction) -> str:
    if kind[0] == Op.TypeSampler:
        return "sampler"
    if kind[0] == Op.TypeSampledImage:
        return "texture"
    if kind[0] == Op.TypeImage:
        shape = "texel-buffer" if kind[3] == _BUFFER_DIMENSION else "texture"
        return f"rw-{shape}" if kind[7] == _WRITABLE_IMAGE else shape
    if kind[0] != Op.TypeStruct:
        return "acceleration-structure"
    is_storage = module.definitions[variable][3] == StorageClass.StorageBuffer
    if not (is_storage or module.decoration(kind[1], Decoration.BufferBlock)):
        return "constants"
    read_only = module.decoration(variable, Decoration.NonWritable) or module.decoration(
        kind[1], Decoration.NonWritable, 0
    )
    return "buffer" if read_only else "rw-buffer"


def _offsets(module: Module, struct: Instruction) -> dict[str, int]:
    return {
        text_of(item[3:]): module.number(struct[1], Decoration.Offset, item[2]) or 0
        for item in module.find(Op.MemberName)
        if item[1] == struct[1]
    }


def _size(module: Module, kind: Instruction) -> int:
    """The bytes that a type spans in a constant buffer, but for padding in its last row."""
    definitions = module.definitions
    if kind[0] == Op.TypeStruct:
        ends = (_member_end(module, kind, member) for member in range(len(kind) - 2))
        return max(ends, default=0)
    if kind[0] == Op.TypeArray:
        stride = module.number(kind[1], Decoration.ArrayStride) or 0
        return stride * max(module.length_of(kind) - 1, 0) + _size(module, definitions[kind[2]])
    if kind[0] in (Op.TypeVector, Op.TypeMatrix):
        return kind[3] * _size(module, definitions[kind[2]])
    return kind[2] // 8 if kind[0] in (Op.TypeInt, Op.TypeFloat) else 8


def _member_end(module: Module, struct: Instruction, member: int) -> int:
    kind = module.definitions[struct[2 + member]]
    offset = module.number(struct[1], Decoration.Offset, member) or 0
    if kind[0] != Op.TypeMatrix:
        return offset + _size(module, kind)
    by_rows = module.decoration(struct[1], Decoration.RowMajor, member)
    vectors = module.definitions[kind[2]][3] if by_rows else kind[3]
    return offset + vectors * (module.number(struct[1], Decoration.MatrixStride, member) or 16)
