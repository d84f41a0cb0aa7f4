"""A shader's entry in the manifest."""

from msgspec import Struct

from assetkiln_shaders.reflection import Reflection
from assetkiln_shaders.settings import Flag, Stage, Value

_TITLES = {"spirv": "SPIR-V", "dxil": "DXIL", "dxbc": "DXBC", "dxc": "DXC", "slang": "Slang"}


class ModuleRow(Struct):
    """Where to find one entry point under one permutation."""

    entry: str
    stage: Stage
    defines: dict[str, Value]
    file: str
    reflection: int | None  # an index into `ShaderDetails.reflections`


class ShaderDetails(Struct):
    compiler: str
    target: str
    flags: list[Flag]
    defaults: dict[str, Value]
    permutations: list[ModuleRow]
    reflections: list[Reflection]
    compiler_version: str = ""

    @property
    def made_by(self) -> str:
        """As in "DXIL by DXC 1.9.2602.17"."""
        target, compiler = (_TITLES.get(name, name) for name in (self.target, self.compiler))
        return f"{target} by {compiler} {self.compiler_version}".strip()

    def reflection_of(self, row: ModuleRow) -> Reflection | None:
        return None if row.reflection is None else self.reflections[row.reflection]


class SignatureGroup(Struct):
    """Pixel shaders with one input signature, and what preserve-inputs would do to them."""

    signature: str
    shaders: list[str]
    preserve_inputs: str


class SignatureMerge(Struct):
    """Groups that would become one under preserve-inputs."""

    signature: str
    groups: int
    shaders: list[str]


class ShaderSummary(Struct):
    """The manifest's findings across all shaders."""

    signature_groups: list[SignatureGroup]
    groups_with_preserve_inputs: int
    preserve_inputs_would_merge: list[SignatureMerge]
