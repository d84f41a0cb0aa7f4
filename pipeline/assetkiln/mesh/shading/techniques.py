"""Which shaders draw each material, by the settings."""

from collections.abc import Iterator

from msgspec import Struct

from assetkiln.errors import AssetError
from assetkiln.mesh.document.materials import materials_of
from assetkiln.mesh.scene import Json, Primitive
from assetkiln.mesh.settings import Defines, MaterialSettings, MeshSettings, split_entry
from assetkiln.mesh.shading.links import check_link
from assetkiln.mesh.shading.shaders import EntryPoint, ShaderFile, check_defines
from assetkiln.model import Context
from assetkiln.paths import fold
from assetkiln.patterns import name_matches


class Technique(Struct, eq=False):
    """A list is empty if no shader is named, and longer than one if no entry point is."""

    vertex: list[EntryPoint]
    pixel: list[EntryPoint]
    depth: list[EntryPoint]
    defines: Defines


class Techniques:
    """A shader is looked at only once a primitive is found to use it."""

    def __init__(self, context: Context, document: Json, settings: MeshSettings) -> None:
        self._context, self._settings = context, settings
        self._names = [str(each.get("name", "")) for each in document.get("materials", ())]
        self._files: dict[str, ShaderFile] = {}
        self._by_patterns: dict[tuple[str, ...], Technique] = {}
        self._by_material: dict[int | None, Technique] = {}

    def of_material(self, material: int | None) -> Technique:
        if material not in self._by_material:
            patterns = () if material is None else self._patterns(self._names[material])
            if patterns not in self._by_patterns:
                self._by_patterns[patterns] = self._resolve(patterns)
            self._by_material[material] = self._by_patterns[patterns]
        return self._by_material[material]

    def of_primitive(self, primitive: Primitive) -> tuple[Technique, ...]:
        """That of its own material, then those of its variants."""
        materials = [primitive.properties.get("material"), *materials_of(primitive)]
        return tuple(dict.fromkeys(map(self.of_material, materials)))

    def near_misses(self) -> Iterator[str]:
        """A rule serves many models, so a name that matches nothing is odd only if it is close."""

        from difflib import get_close_matches

        matched = {name: self._patterns(name) for name in self._names}
        used = {pattern for patterns in matched.values() for pattern in patterns}
        plain = {fold(name): name for name, patterns in matched.items() if not patterns}
        for pattern in self._settings.materials:
            if pattern not in used and (close := get_close_matches(fold(pattern), plain, 1, 0.8)):
                meant = plain[close[0]]
                yield f"No material is named '{pattern}'. Did mesh.materials mean '{meant}'?"

    def _patterns(self, name: str) -> tuple[str, ...]:
        return tuple(pattern for pattern in self._settings.materials if name_matches(name, pattern))

    def _resolve(self, patterns: tuple[str, ...]) -> Technique:
        shader = pixel_shader = depth_shader = ""
        defines: Defines = {}
        layers: list[MeshSettings | MaterialSettings] = [self._settings]
        for layer in layers + [self._settings.materials[pattern] for pattern in patterns]:
            if layer.shader:
                # The pixel stage and the defines went with the shader that it replaces.
                shader, pixel_shader, defines = layer.shader, "", {}
            pixel_shader = layer.pixel_shader or pixel_shader
            depth_shader = layer.depth_shader or depth_shader
            defines |= layer.shader_defines
        if pixel_shader and not shader:
            raise AssetError("mesh.pixel_shader needs a vertex stage. Name it in mesh.shader.")

        vertex, depth = self._stages(shader, "vertex"), self._stages(depth_shader, "vertex")
        pixel = self._stages(pixel_shader, "pixel")
        if vertex and not pixel:
            pixel = vertex[0].file.stages("pixel")
        if stages := [*vertex, *pixel, *depth]:
            check_defines(defines, stages)
        for stage in pixel:
            check_link(vertex, stage, defines)
        # A file with other vertex entry points may well have pixel stages for those alone.
        if depth and len(depth[0].file.stages("vertex")) == 1:
            for stage in depth[0].file.stages("pixel"):
                check_link(depth, stage, defines)
        return Technique(vertex, pixel, depth, defines)

    def _stages(self, written: str, stage: str) -> list[EntryPoint]:
        if not written:
            return []
        path, entry = split_entry(written)
        if fold(path) not in self._files:
            self._files[fold(path)] = ShaderFile(self._context, path, self._settings.bundle)
        if stages := self._files[fold(path)].stages(stage, entry):
            return stages
        other = " A file with only a pixel stage goes in mesh.pixel_shader." * (stage == "vertex")
        raise AssetError(
            f"its shader '{path}' has no {stage} stage whose inputs are known. Name its entry "
            f"points in shader.entries.{other}"
        )
