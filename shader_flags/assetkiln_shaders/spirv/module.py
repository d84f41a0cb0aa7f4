"""A SPIR-V module as a list of instructions. Numbers are those of the Khronos specification."""

from array import array
from collections.abc import Iterator
from enum import IntEnum

from assetkiln.errors import AssetError

MAGIC = 0x07230203
Instruction = list[int]  # the opcode, then the operands


class Op(IntEnum):
    Undef = 1
    SourceContinued = 2
    Source = 3
    SourceExtension = 4
    Name = 5
    MemberName = 6
    String = 7
    Line = 8
    Extension = 10
    ExtInstImport = 11
    ExtInst = 12
    MemoryModel = 14
    EntryPoint = 15
    ExecutionMode = 16
    Capability = 17
    TypeInt = 21
    TypeFloat = 22
    TypeVector = 23
    TypeMatrix = 24
    TypeImage = 25
    TypeSampler = 26
    TypeSampledImage = 27
    TypeArray = 28
    TypeRuntimeArray = 29
    TypeStruct = 30
    TypePointer = 32
    Constant = 43
    SpecConstant = 50
    Function = 54
    FunctionParameter = 55
    FunctionEnd = 56
    FunctionCall = 57
    Variable = 59
    ImageTexelPointer = 60
    Load = 61
    Store = 62
    CopyMemory = 63
    AccessChain = 65
    InBoundsAccessChain = 66
    ArrayLength = 68
    Decorate = 71
    MemberDecorate = 72
    VectorShuffle = 79
    CompositeExtract = 81
    CompositeInsert = 82
    CopyObject = 83
    SampledImage = 86
    ImageWrite = 99
    Image = 100
    LoopMerge = 246
    SelectionMerge = 247
    Label = 248
    Branch = 249
    BranchConditional = 250
    Switch = 251
    Kill = 252
    NoLine = 317
    ModuleProcessed = 330
    DecorateId = 332
    TerminateInvocation = 4416
    DemoteToHelperInvocation = 5380
    DecorateString = 5632
    MemberDecorateString = 5633


class Decoration(IntEnum):
    BufferBlock = 3
    RowMajor = 4
    ArrayStride = 6
    MatrixStride = 7
    BuiltIn = 11
    NoPerspective = 13
    Flat = 14
    Patch = 15
    Centroid = 16
    Sample = 17
    NonWritable = 24
    Location = 30
    Binding = 33
    DescriptorSet = 34
    Offset = 35
    CounterBuffer = 5634
    UserSemantic = 5635
    UserType = 5636


class StorageClass(IntEnum):
    UniformConstant = 0
    Input = 1
    Uniform = 2
    Output = 3
    StorageBuffer = 12


INTERPOLATIONS = {
    "flat": Decoration.Flat,
    "noperspective": Decoration.NoPerspective,
    "centroid": Decoration.Centroid,
    "sample": Decoration.Sample,
}
# Those of resources.
BOUND = (StorageClass.UniformConstant, StorageClass.Uniform, StorageClass.StorageBuffer)
EARLY_FRAGMENT_TESTS = 9
DECORATING = frozenset({Op.Decorate, Op.DecorateId, Op.DecorateString})
TYPES = frozenset({*range(19, 39), 4472, 5341})  # and a ray query and an acceleration structure


class Module:
    """The indexes describe the module as it was read; edits change only `head` and `body`."""

    def __init__(self, code: bytes):
        if len(code) < 20 or len(code) % 4 or int.from_bytes(code[:4], "little") != MAGIC:
            raise AssetError("it is not SPIR-V.")
        words = array("I", code).tolist()
        self.header = words[:5]
        instructions = list(_instructions(words))
        starts = (at for at, item in enumerate(instructions) if item[0] == Op.Function)
        first = next(starts, len(instructions))
        self.head, self.body = instructions[:first], instructions[first:]
        self.definitions: dict[int, Instruction] = {}  # types, constants and global variables
        self.names: dict[int, str] = {}
        self._decorations: dict[tuple[int, int | None, int], Instruction] = {}
        for item in self.head:
            self._index(item)

    def _index(self, item: Instruction) -> None:
        op = item[0]
        if op in TYPES:
            self.definitions[item[1]] = item
        elif op in (Op.Constant, Op.SpecConstant, Op.Variable):
            self.definitions[item[2]] = item
        elif op == Op.Name:
            self.names[item[1]] = text_of(item[2:])
        elif op in DECORATING:
            self._decorations[item[1], None, item[2]] = item
        elif op == Op.MemberDecorate:
            self._decorations[item[1], item[2], item[3]] = item

    def decoration(self, target: int, kind: int, member: int | None = None) -> Instruction | None:
        return self._decorations.get((target, member, kind))

    def number(self, target: int, kind: int, member: int | None = None) -> int | None:
        """The operand of a decoration that has one."""
        found = self.decoration(target, kind, member)
        return found[-1] if found else None

    def find(self, op: int) -> list[Instruction]:
        return [item for item in self.head if item[0] == op]

    def variables(self, *storage: int) -> list[int]:
        return [item[2] for item in self.find(Op.Variable) if item[3] in storage]

    def type_of(self, variable: int) -> Instruction:
        """The type that a global variable points to."""
        return self.definitions[self.definitions[self.definitions[variable][1]][3]]

    def length_of(self, array: Instruction) -> int:
        """0 if it is unbounded, or computed from specialization constants."""
        return self.definitions.get(array[3], [0])[-1] if array[0] == Op.TypeArray else 0

    def new_id(self) -> int:
        self.header[3] += 1
        return self.header[3] - 1

    def to_bytes(self) -> bytes:
        return assemble(self.header, [*self.head, *self.body])


def assemble(header: list[int], instructions: list[Instruction]) -> bytes:
    words = array("I", header)
    for item in instructions:
        words.append(len(item) << 16 | item[0])
        words.extend(item[1:])
    return words.tobytes()


def _instructions(words: list[int]) -> Iterator[Instruction]:
    at = 5
    while at < len(words):
        length = words[at] >> 16
        if not 0 < length <= len(words) - at:
            raise AssetError("its SPIR-V is cut short or damaged.")
        item = words[at : at + length]
        item[0] &= 0xFFFF
        yield item
        at += length


def text_of(words: list[int]) -> str:
    return array("I", words).tobytes().partition(b"\0")[0].decode(errors="replace")


def words_of(text: str) -> list[int]:
    data = text.encode()
    return array("I", data + bytes(4 - len(data) % 4)).tolist()
