"""A shader's entry in the manifest."""

from msgspec import Struct

from assetkiln_shaders.reflection import Reflection
from assetkiln_shaders.settings import Flag, Stage, Value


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

    def reflection_of(self, row: ModuleRow) -> Reflection | None:
        return None if row.reflection is None else self.reflections[row.reflection]
