"""The `[shader]` table. Every build imports this file, so it stays light."""

from typing import Annotated, Literal

from msgspec import Meta

from assetkiln.model import Settings, SourcePath

Stage = Literal["vertex", "pixel", "compute", "geometry", "hull", "domain", "mesh", "amplification"]
Flag = Literal[
    "preserve-inputs",
    "full-precompile",
    "early-z",
    "re-z",
    "late-z",
    "strip-dxbc",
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
        Literal["slang", "dxc", "fxc", "glslc"],
        Meta(description="Slang comes with the package; the others are your own."),
    ] = "slang"
    compiler_path: Annotated[
        SourcePath | None, Meta(description="Where dxc, fxc or glslc is, if not on PATH.")
    ] = None
    arguments: Annotated[list[str], Meta(description="More arguments for dxc, fxc or glslc.")] = []
    analyze: Annotated[
        bool, Meta(description="With another compiler, also compile with Slang, for reflection.")
    ] = True
    target: Annotated[
        Literal["auto", "spirv", "dxil", "dxbc"],
        Meta(description="The bytecode to make. auto: DXIL with dxc, DXBC with fxc, else SPIR-V."),
    ] = "auto"
    shader_model: Annotated[
        str,
        Meta(
            description="For DXIL and DXBC, such as '6_2'. auto: 6_0 and 5_0.",
            pattern=r"^(auto|\d_\d+)$",
        ),
    ] = "auto"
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
