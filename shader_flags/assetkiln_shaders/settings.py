"""The `[shader]` table. Every build imports this file, so it stays light."""

from typing import Annotated, Literal, get_args

from msgspec import Meta

from assetkiln.model import Settings, SourcePath

# These are built together, as one library. The last is for a function that is only exported.
LibraryStage = Literal[
    "raygeneration", "intersection", "anyhit", "closesthit", "miss", "callable", "node", "library"
]
Stage = Literal[
    "vertex",
    "pixel",
    "compute",
    "geometry",
    "hull",
    "domain",
    "mesh",
    "amplification",
    LibraryStage,
]
LIBRARY_STAGES = frozenset(get_args(LibraryStage))
Flag = Literal[
    "preserve-inputs",
    "full-precompile",
    "early-z",
    "re-z",
    "late-z",
    "strip-dxbc",
    "strip-dxil",
    "strip-name",
    "strip-hash",
]
Value = bool | int | float | str


class ShaderSettings(Settings, frozen=True):
    entries: Annotated[
        dict[str, Stage],
        Meta(description="Entry points and their stages. Empty: found from attributes and names."),
    ] = {}
    permutations: Annotated[
        dict[str, list[Value]],
        Meta(description="Defines and their values; false leaves a define undefined."),
    ] = {}
    defaults: Annotated[
        dict[str, Value],
        Meta(description="The value that a look-up gets if it omits a define. Else the first."),
    ] = {}
    exclude: Annotated[
        list[dict[str, Value | list[Value]]],
        Meta(description="Combinations of values that are not compiled."),
    ] = []
    max_permutations: Annotated[
        int, Meta(description="A shader with more permutations is refused.", ge=1, le=65536)
    ] = 4096
    skip_broken: Annotated[
        bool,
        Meta(description="Leave out, with a warning, permutations that fail, but for the default."),
    ] = False
    defines: Annotated[dict[str, Value], Meta(description="Defines of every permutation.")] = {}
    include_dirs: Annotated[
        list[SourcePath], Meta(description="More folders to search for includes.")
    ] = []
    flags: Annotated[list[Flag], Meta(description="Compiler flags.")] = []
    extra_flags: Annotated[
        list[Flag], Meta(description="Flags added to `flags`, so that a profile keeps a rule's.")
    ] = []
    compiler: Annotated[
        Literal["auto", "dxc", "fxc", "slang", "glslc"],
        Meta(description="auto: fxc's for DXBC; otherwise DXC wherever there is one, else Slang."),
    ] = "auto"
    compiler_path: Annotated[
        SourcePath | None, Meta(description="Where dxc, fxc or glslc is, if not on PATH.")
    ] = None
    arguments: Annotated[list[str], Meta(description="More arguments for dxc, fxc or glslc.")] = []
    analyze: Annotated[
        bool, Meta(description="With glslc, also compile with Slang, to learn of unused inputs.")
    ] = True
    target: Annotated[
        Literal["auto", "spirv", "dxil", "dxbc"],
        Meta(description="The bytecode. auto: DXIL if you name dxc, DXBC if fxc, else SPIR-V."),
    ] = "auto"
    shader_model: Annotated[
        str,
        Meta(
            description="Such as '6_2'. auto: 5_0 for DXBC, else the lowest that the code needs.",
            pattern=r"^(auto|\d_\d+(_level_9_[13])?)$",
        ),
    ] = "auto"
    language: Annotated[
        Literal["auto", "2016", "2017", "2018", "2021", "202x"] | Literal[2016, 2017, 2018, 2021],
        Meta(description="The version of HLSL. auto: 2021, or 2018 for what only that accepts."),
    ] = "auto"
    enable_16bit_types: Annotated[
        bool, Meta(description="Make `half` 16 bits wide, and allow `float16_t` and `int16_t`.")
    ] = False
    matrices: Annotated[
        Literal["column_major", "row_major"],
        Meta(description="How matrices are packed where the source does not say."),
    ] = "column_major"
    locations: Annotated[
        dict[str, Annotated[int, Meta(ge=0, le=31)]],
        Meta(description="Fixed SPIR-V locations for semantics that pass between stages."),
    ] = {}
    optimize: Annotated[bool, Meta(description="Optimize the code.")] = True
    debug_info: Annotated[bool, Meta(description="Keep source lines in the code.")] = False

    def __post_init__(self) -> None:
        for name in (*self.entries, *self.permutations, *self.defines):
            if not (name.isascii() and name.isidentifier()):
                raise ValueError(f"'{name}' is not a name that HLSL accepts")
        for name, values in self.permutations.items():
            if not values:
                raise ValueError(f"the permutation define '{name}' has no values")
        every = [self.defines.values(), *self.permutations.values()]
        if not all(str(value).isprintable() for values in every for value in values):
            raise ValueError("the value of a define must be one line of text")
