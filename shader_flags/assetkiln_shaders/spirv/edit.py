"""The changes that no compiler has a flag for. Each leaves a module that passes spirv-val."""

import re
from collections.abc import Container, Iterable, Mapping

from assetkiln.errors import AssetError
from assetkiln_shaders.reflection import Varying
from assetkiln_shaders.spirv.module import (
    BOUND,
    DECORATING,
    EARLY_FRAGMENT_TESTS,
    INTERPOLATIONS,
    TYPES,
    Decoration,
    Instruction,
    Module,
    Op,
    StorageClass,
    text_of,
    words_of,
)

_SAMPLE_RATE_SHADING = 35
_HLSL = 5
_NO_CONTRACTION = 42
_FLOAT_ARITHMETIC = frozenset({129, 131, 133, 136, *range(140, 149)})
_ROUND, _ROUND_EVEN, _SIGNED_ABS = 1, 2, 5
# ShaderLayer and ShaderViewportIndex, and what says the same before SPIR-V 1.5.
_OLDER_CAPABILITIES = {69: 2, 70: 57}
_VERTEX, _VIEWPORT_INDEX_LAYER = 0, 5254
_LAYER_AND_VIEWPORT = {9, 10}  # system values
_SOURCE = frozenset(
    {
        Op.SourceContinued,
        Op.Source,
        Op.SourceExtension,
        Op.Line,
        Op.NoLine,
        Op.ModuleProcessed,
    }
)
_REFLECTING = frozenset({Decoration.CounterBuffer, Decoration.UserSemantic, Decoration.UserType})


def relocate(module: Module, variable: int, location: int) -> None:
    if decoration := module.decoration(variable, Decoration.Location):
        decoration[-1] = location


def add_input(module: Module, varying: Varying) -> None:
    """Put back an input that the compiler removed because nothing reads it."""
    match = re.fullmatch(r"(float|int|uint)([234]?)", varying.type)
    if match is None:
        raise AssetError(f"preserve-inputs cannot keep '{varying}'. Give it a 32-bit type.")
    kind = _scalar(module, match[1])
    if match[2]:
        kind = _type(module, Op.TypeVector, kind, int(match[2]))
    if varying.count:
        length = module.new_id()
        counter = _scalar(module, "uint")
        module.head.append([Op.Constant, counter, length, varying.count])
        kind = _type(module, Op.TypeArray, kind, length)
    pointer, variable = _type(module, Op.TypePointer, StorageClass.Input, kind), module.new_id()
    module.head.append([Op.Variable, pointer, variable, StorageClass.Input])
    module.find(Op.EntryPoint)[0].append(variable)

    _decorate(module, variable, Decoration.Location, varying.location)
    interpolate(module, variable, varying.interpolation)


def remove(module: Module, variables: Container[int]) -> None:
    """Inputs that nothing reads."""
    entry = module.find(Op.EntryPoint)[0]
    start = 3 + len(words_of(text_of(entry[3:])))
    entry[start:] = [variable for variable in entry[start:] if variable not in variables]
    subjects = {Op.Variable: 2, Op.Name: 1, **dict.fromkeys(DECORATING, 1)}
    module.head = [
        item
        for item in module.head
        if item[0] not in subjects or item[subjects[Op(item[0])]] not in variables
    ]


def interpolate(module: Module, variable: int, modes: Iterable[str]) -> None:
    for mode in modes:
        if not module.decoration(variable, INTERPOLATIONS[mode]):
            _decorate(module, variable, INTERPOLATIONS[mode])


def drop_interpolation(module: Module, storage: int) -> None:
    """Direct3D ignores it on vertex inputs and render targets, where Vulkan forbids it."""
    variables, modes = set(module.variables(storage)), set(INTERPOLATIONS.values())
    module.head = [
        item
        for item in module.head
        if not (item[0] == Op.Decorate and item[1] in variables and item[2] in modes)
    ]


def bind(module: Module, bindings: Mapping[str, tuple[int, int]]) -> None:
    """Give variables, by name, a binding and a descriptor set."""
    for variable in module.variables(*BOUND):
        numbers = bindings.get(module.names.get(variable, "").removesuffix(".elements"), ())
        for kind, number in zip(
            (Decoration.Binding, Decoration.DescriptorSet), numbers, strict=False
        ):
            if decoration := module.decoration(variable, kind):
                decoration[-1] = number


def _decorate(module: Module, target: int, *operands: int) -> None:
    first_type = next(at for at, item in enumerate(module.head) if item[0] in TYPES)
    module.head.insert(first_type, [Op.Decorate, target, *operands])


def flatten_integers(module: Module) -> None:
    """Vulkan wants a pixel shader's integer inputs flat. Slang forgets some system values."""
    for variable in module.variables(StorageClass.Input):
        is_integer = module.type_of(variable)[0] == Op.TypeInt
        if is_integer and module.decoration(variable, Decoration.BuiltIn):
            interpolate(module, variable, ["flat"])


def _scalar(module: Module, name: str) -> int:
    if name == "float":
        return _type(module, Op.TypeFloat, 32)
    return _type(module, Op.TypeInt, 32, int(name == "int"))


def _type(module: Module, op: int, *operands: int) -> int:
    """A type may be declared only once."""
    for item in module.find(op):
        if tuple(item[2:]) == operands:
            return item[1]
    module.head.append([op, module.new_id(), *operands])
    return module.head[-1][1]


def mend_intrinsics(module: Module) -> None:
    """HLSL's `round` takes a half to the even side, and its `abs` leaves an unsigned alone."""
    sets = {i[1] for i in module.find(Op.ExtInstImport) if text_of(i[2:]) == "GLSL.std.450"}
    for item in module.body:
        if item[0] == Op.ExtInst and item[3] in sets:
            if item[4] == _ROUND:
                item[4] = _ROUND_EVEN
            elif item[4] == _SIGNED_ABS and _is_unsigned(module, item[1]):
                item[:] = [Op.CopyObject, item[1], item[2], item[5]]


def _is_unsigned(module: Module, kind: int) -> bool:
    found = module.definitions[kind]
    return _is_unsigned(module, found[2]) if found[0] == Op.TypeVector else not found[3]


def without_contraction(module: Module) -> bytes:
    """The module, with all its arithmetic to be done as it is written."""
    start = next(at for at, item in enumerate(module.head) if item[0] in TYPES)
    results = (item[2] for item in module.body if item[0] in _FLOAT_ARITHMETIC)
    module.head[start:start] = [[Op.Decorate, result, _NO_CONTRACTION] for result in results]
    return module.to_bytes()


def force_early_tests(module: Module) -> None:
    entry = module.find(Op.EntryPoint)[0]
    mode: Instruction = [Op.ExecutionMode, entry[2], EARLY_FRAGMENT_TESTS]
    if mode not in module.head:
        module.head.insert(module.head.index(entry) + 1, mode)


def strip_source(module: Module) -> None:
    files = {item[1] for item in (*module.head, *module.body) if item[0] == Op.Line}
    files.update(item[3] for item in module.find(Op.Source) if len(item) > 3)
    module.body = [item for item in module.body if item[0] not in _SOURCE]
    module.head = [
        item
        for item in module.head
        if item[0] not in _SOURCE and not (item[0] == Op.String and item[1] in files)
    ]


def strip_names(module: Module, *, keep_global: bool) -> None:
    """The names of locals go in any case, as they alone can make equal code differ."""
    kept = module.definitions if keep_global else {}
    module.head = [
        item for item in module.head if item[0] not in (Op.Name, Op.MemberName) or item[1] in kept
    ]


def make_portable(module: Module) -> None:
    """Remove what was asked for only to reflect: a device without its extensions refuses it."""
    module.head = [item for item in module.head if not _only_reflects(item)]
    # DXC's optimizer can repeat a decoration, which is invalid.
    unique = {tuple(i) if i[0] == Op.Decorate else at: i for at, i in enumerate(module.head)}
    module.head = list(unique.values())
    for item in module.find(Op.Source):
        item[1] = _HLSL  # Slang names itself, with a number that older tools reject
    _mend_capabilities(module)


def _mend_capabilities(module: Module) -> None:
    """Slang forgets the one that `sample` needs, and uses two that are newer than its output."""
    listed = [item[1] for item in module.find(Op.Capability)]
    if any(item[2] == Decoration.Sample for item in module.find(Op.Decorate)):
        listed.append(_SAMPLE_RATE_SHADING)
    added: list[Instruction] = []
    built_ins = {item[3] for item in module.find(Op.Decorate) if item[2] == Decoration.BuiltIn}
    is_vertex = module.find(Op.EntryPoint)[0][1] == _VERTEX
    if is_vertex and built_ins & _LAYER_AND_VIEWPORT and _VIEWPORT_INDEX_LAYER not in listed:
        listed.append(_VIEWPORT_INDEX_LAYER)
        added.append([Op.Extension, *words_of("SPV_EXT_shader_viewport_index_layer")])
    needed = dict.fromkeys(_OLDER_CAPABILITIES.get(number, number) for number in listed)
    rest = [item for item in module.head if item[0] != Op.Capability]
    module.head = [*([Op.Capability, number] for number in needed), *added, *rest]


def _only_reflects(item: Instruction) -> bool:
    if item[0] == Op.Extension:
        return text_of(item[1:]) in ("SPV_GOOGLE_hlsl_functionality1", "SPV_GOOGLE_user_type")
    return item[0] == Op.MemberDecorateString or (item[0] in DECORATING and item[2] in _REFLECTING)
