"""FBX materials and their textures.

ufbx maps Lambert, Phong and each program's own physical material onto one set of inputs. Two habits
need care: an old material's shininess map is a gloss map, and its opacity is saved in several ways.
"""

import math
import ntpath
from statistics import fmean

import ufbx

from assetkiln.mesh.importers.fbx.geometry import name_of, uv_sets
from assetkiln.mesh.importers.fbx.nodes import user_properties
from assetkiln.mesh.importers.materials import Color, Map, Phong, add_material
from assetkiln.mesh.importers.textures import Picture, Textures, as_png, locate

_LEFT_OUT = {"coat_factor": "coat", "sheen_factor": "sheen", "subsurface_factor": "subsurface"}


class Materials:
    def __init__(self, textures: Textures) -> None:
        self._textures = textures
        self._warn = textures.context.warn
        self._indices: dict[tuple[object, ...], int] = {}
        self._pictures: dict[bytes | int, Picture | None] = {}
        self._inverses: dict[Picture, Picture | None] = {}

    def index(self, material: ufbx.Material, mesh: ufbx.Mesh) -> int:
        """FBX names a texture's UV set and glTF numbers it, so the result depends on the mesh."""
        files = {role: t.file_textures[0] for role, t in _textures_by_role(material).items()}
        names = [uv_set.name for uv_set in uv_sets(mesh)]
        if files and not names:
            self._warn(f"'{name_of(mesh)}' has textures but no UVs, so it has none. Unwrap it.")
            files = {}
        sets = [names.index(file.uv_set) if file.uv_set in names else 0 for file in files.values()]
        key = (material.typed_id, *sets)
        if key not in self._indices:
            maps = {role: self._map(files[role], n) for role, n in zip(files, sets, strict=True)}
            self._indices[key] = self._add(material, {r: m for r, m in maps.items() if m})
        return self._indices[key]

    def _add(self, material: ufbx.Material, maps: dict[str, Map]) -> int:
        if (gloss := maps.pop("gloss", None)) and (inverse := self._invert(gloss.picture)):
            gloss.picture = inverse
            maps.setdefault("roughness", gloss)
        scene = self._textures.scene
        index = add_material(self._textures, _describe(material, maps))
        described = scene.document["materials"][index]
        if material.features.double_sided.enabled:
            described["doubleSided"] = True
        glass = min(_number(material.pbr.transmission_factor), 1)
        if glass and material.features.pbr.enabled:
            scene.extend(described, "KHR_materials_transmission", transmissionFactor=glass)
        strength = _number(material.pbr.emission_factor)
        if "emissiveTexture" in described and strength not in (0, 1):
            scene.extend(described, "KHR_materials_emissive_strength", emissiveStrength=strength)
        if lost := _left_out(material):
            self._warn(
                f"Material '{material.name}' loses its {', '.join(lost)}. "
                "Bake what matters into its colour, normal, roughness or metalness map."
            )
        return index

    def _map(self, file: ufbx.Texture, texcoord: int) -> Map | None:
        key = file.content or file.file_index  # embedded images may share a name, or have none
        if key not in self._pictures:
            self._pictures[key] = self._find(file)
        if (picture := self._pictures[key]) is None:
            return None
        placed = Map(picture, texcoord, clamp=file.wrap_u == file.wrap_v == ufbx.WrapMode.CLAMP)
        offset, turn, scale = file.uv_transform
        if all(map(math.isfinite, (*offset, *turn, *scale))) and scale.x and scale.y:
            placed.offset, placed.scale = offset[:2], scale[:2]
            placed.rotation = 2 * math.atan2(turn.z, turn.w)
        else:
            self._warn(f"The placement of texture '{file.name}' is left out. Put it in the UVs.")
        return placed

    def _find(self, file: ufbx.Texture) -> Picture | None:
        written = [path for path in (file.relative_filename, file.absolute_filename) if path]
        if file.content:
            return Picture(file.content, ntpath.basename(written[0]) if written else file.name)
        context = self._textures.context
        found = (path for path in written if locate(context, path, context.source))
        return self._textures.find(next(found, written[0])) if written else None

    def _invert(self, picture: Picture) -> Picture | None:
        if picture not in self._inverses:
            self._inverses[picture] = None
            if picture.path:
                self._textures.scene.ingredients.add(picture.path)
            if pixels := self._textures.decode(picture):
                inverse = pixels.convert("L").point(lambda value: 255 - value)
                self._inverses[picture] = Picture(as_png(inverse), picture.name)
        return self._inverses[picture]


def _textures_by_role(material: ufbx.Material) -> dict[str, ufbx.Texture]:
    if not material.textures:
        return {}
    pbr, old = material.pbr, material.fbx
    inputs = {
        "color": [pbr.base_color, old.diffuse_color],
        "normal": [pbr.normal_map],
        "bump": [old.bump],
        "metallic": [pbr.metalness],
        "occlusion": [pbr.ambient_occlusion],
    }
    if material.features.pbr.enabled:
        inputs |= {
            "opacity": [pbr.opacity],
            "roughness": [pbr.roughness],
            "gloss": [pbr.glossiness],
        }
    else:
        clear = [old.transparency_color, old.transparency_factor]
        inputs |= {"opacity": clear, "gloss": [old.specular_exponent]}
    if material.shader_type == ufbx.ShaderType.E3DS_MAX_PHYSICAL_MATERIAL:
        inputs["bump"] += inputs.pop("normal")  # it has one input for normals and heights
    glow = pbr.emission_factor
    if _number(glow) or glow.texture or not glow.has_value:  # unless it is turned down to zero
        inputs["emissive"] = [pbr.emission_color, glow]
    return {
        role: each.texture
        for role, candidates in inputs.items()
        for each in reversed(candidates)  # so that the first wins
        if each.texture and each.texture_enabled and len(each.texture.file_textures)
    }


def _left_out(material: ufbx.Material) -> list[str]:
    kept = _textures_by_role(material).values()
    files = [file for texture in kept for file in texture.file_textures]
    lost = [name for field, name in _LEFT_OUT.items() if _number(getattr(material.pbr, field))]
    for link in material.textures:
        name, layers = link.material_prop.rpartition("|")[2], link.texture.file_textures
        if not len(layers) or layers[0] not in files:
            lost.append(f"{name} texture")
        elif len(layers) > 1:
            lost.append(f"upper {name} layers")
        elif link.texture.type == ufbx.TextureType.SHADER:
            lost.append(f"{name} shader nodes")
        elif layers[0].wrap_u != layers[0].wrap_v:
            lost.append(f"{name} clamping")
    return sorted(set(lost))


def _describe(material: ufbx.Material, maps: dict[str, Map]) -> Phong:
    pbr = material.pbr
    phong = Phong(material.name, maps=maps, extras=user_properties(material.props))
    phong.opacity = _opacity(material)
    color = _color(pbr.base_color, pbr.base_factor)
    # Maya saves a textured colour as black, which must not show if the texture is missing.
    if any(color) or (pbr.base_color.has_value and not pbr.base_color.texture):
        phong.color = color
    phong.emissive = _color(pbr.emission_color, pbr.emission_factor)
    if material.features.pbr.enabled:
        phong.metallic, phong.roughness = _number(pbr.metalness), _number(pbr.roughness)
    else:
        phong.specular = _color(pbr.specular_color, pbr.specular_factor)
        phong.shininess = _number(material.fbx.specular_exponent)
    return phong


def _opacity(material: ufbx.Material) -> float:
    opacity, old = material.pbr.opacity, material.fbx
    if opacity.has_value:
        return fmean(map(_sane, opacity.value_vec4[: min(max(opacity.value_components, 1), 3)]))
    if material.features.pbr.enabled:
        return 1.0
    for prop in material.props.props:
        if prop.name == "Opacity":  # Autodesk's programs save what is worked out below
            return _sane(prop.value_vec4.x)
    if not old.transparency_color.has_value:
        return 1 - _number(old.transparency_factor)
    return 1 - fmean(_color(old.transparency_color, old.transparency_factor))


def _color(color: ufbx.MaterialMap, factor: ufbx.MaterialMap) -> Color:
    red, green, blue = (_sane(value * _number(factor)) for value in color.value_vec4[:3])
    return red, green, blue


def _number(value: ufbx.MaterialMap) -> float:
    return _sane(value.value_vec4.x)


def _sane(value: float) -> float:
    return value if 0 < value < 1e30 else 0.0
