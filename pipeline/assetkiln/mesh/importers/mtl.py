"""The materials of an OBJ file, with the PBR statements that Blender and others add.

A fault in a library costs a warning. A material that cannot be found keeps its name, so that the
engine can still bind one to it.
"""

import math
import re

from msgspec import Struct

from assetkiln.errors import AssetError
from assetkiln.mesh.document.references import read_reference
from assetkiln.mesh.importers import words
from assetkiln.mesh.importers.builder import Builder, listing
from assetkiln.mesh.importers.materials import Color, Map, Phong, add_material
from assetkiln.mesh.importers.textures import Textures, locate
from assetkiln.paths import shown

_ROLES = {
    "map_kd": "color",
    "map_d": "opacity",
    "map_opacity": "opacity",
    "map_ke": "emissive",
    "map_pr": "roughness",
    "map_pm": "metallic",
    "map_ao": "occlusion",
    "norm": "normal",
    "map_kn": "normal",
    "map_normal": "normal",
    "bump": "bump",
    "map_bump": "bump",
}
# Blender writes its own roughness and metalness in Phong's statements.
_BLENDER_ROLES = {"map_ns": "roughness", "map_refl": "metallic", "refl": "metallic"}
_OTHER_MAPS = ("map_", "disp", "decal", "refl")
_TRANSLATED = {"kd", "ke", "d", "tr", "pr", "pm", *_ROLES}
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?=\s)"
_OPTION = re.compile(
    rf"-(o|s|t|mm)((?:\s+{_NUMBER}){{1,3}})\s+"
    r"|-(bm|clamp|blendu|blendv|boost|cc|imfchan|texres|type|colorspace)\s+(\S+)\s+"
)


class Definition(Struct):
    path: str = ""  # of its library
    said: dict[str, str] = {}  # its statements, by their first word
    from_blender: bool = False


def add_materials(builder: Builder, libraries: list[str], names: list[str]) -> dict[str, int]:
    """Add the named materials to the scene, and return the index of each."""
    defined: dict[str, Definition] = {}
    for path in _find_libraries(builder, libraries):
        defined = _read_library(builder, path) | defined
    loosely = {_loose(name): definition for name, definition in defined.items()}
    found = {name: defined.get(name) or loosely.get(_loose(name)) for name in names}
    # Blender and others write these for faces that have no material.
    unknown = [name for name in names if not found[name] and name not in ("(null)", "None")]
    if unknown:
        builder.warn(
            f"No MTL file defines {listing(unknown)}, so the output has plain materials of those "
            "names. Export the model with its materials."
        )
    textures = Textures(builder.context, builder.scene)
    return {
        name: add_material(textures, _phong(builder, textures, name, definition or Definition()))
        for name, definition in found.items()
    }


def _loose(name: str) -> str:
    return re.sub(r"\s+", "_", re.split(r"\s#\s", name)[0].strip('" ').lower())


def _find_libraries(builder: Builder, written: list[str]) -> list[str]:
    context = builder.context
    paths = []
    for line in written:
        # One name with spaces in it, or several names.
        whole = locate(context, line, context.source)
        for name in [line] if whole else re.split(r"(?i)(?<=\.mtl)\s+", line):
            if path := whole or locate(context, name, context.source):
                paths.append(path)
            elif not name.startswith("#"):
                problem = f"The material library '{shown(name)}' is missing."
                builder.warn(f"{problem} Put it beside the model.")
    # A pair of files that was renamed still names the old library.
    if not paths and (twin := locate(context, builder.name + ".mtl", context.source)):
        paths.append(twin)
    return list(dict.fromkeys(paths))


def _read_library(builder: Builder, path: str) -> dict[str, Definition]:
    try:
        data = read_reference(builder.context, path)
    except AssetError as error:
        builder.warn(f"A material library was left out: {error}")
        return {}
    defined = {}
    statements: dict[str, str] = {}
    text = words.decode(words.without_bom(data))
    for line in text.splitlines():
        word, rest = words.split_statement(line)
        if word == "newmtl":
            statements = {}
            defined[rest] = Definition(path, statements, text.startswith("# Blender "))
        elif rest and not word.startswith("#"):
            statements[word] = rest
    return defined


def _phong(builder: Builder, textures: Textures, name: str, definition: Definition) -> Phong:
    path, said = definition.path, definition.said

    def numbers(word: str, *default: float) -> list[float]:
        if word in said and (values := _numbers(said[word].partition("#")[0])):
            return values
        if word in said:
            builder.warn(
                f"In '{path}', '{word} {said[word]}' is not numbers, and was left out. "
                "Correct that line."
            )
        return list(default)

    def color(word: str, default: float) -> Color:
        red, green, blue, *_ = numbers(word, default) * 3
        return red, green, blue

    phong = Phong(
        name,
        color=color("kd", 0.8),
        # MeshLab and older programs write `Tr 1` for opaque, the reverse of the rest.
        opacity=numbers("d", 1 - numbers("tr", 0)[0] or 1)[0],
        emissive=color("ke", 0),
        shininess=numbers("ns", 0)[0],
        specular=color("ks", 1),
        roughness=numbers("pr", 1)[0] if "pr" in said else None,
        metallic=numbers("pm", 0)[0],
    )
    if definition.from_blender and "pr" not in said and "ns" in said:
        phong.roughness = 1 - math.sqrt(max(phong.shininess, 0) / 1000)
        if said.get("illum") in ("3", "6"):
            phong.metallic = numbers("ka", 0)[0]
    if phong.opacity <= 0 and "map_d" not in said:
        phong.opacity = 1  # some exporters write `d 0` for opaque, and a lost model costs more
        builder.warn(f"The material '{name}' would be invisible, so it is opaque. Set `d` above 0.")
    phong.maps = _maps(builder, textures, definition)
    kept = {
        w: rest
        for w, rest in said.items()
        if w not in _TRANSLATED and not w.startswith(_OTHER_MAPS)
    }
    phong.extras = {"mtl": kept} if kept else {}
    return phong


def _maps(builder: Builder, textures: Textures, definition: Definition) -> dict[str, Map]:
    roles = _ROLES | _BLENDER_ROLES if definition.from_blender else _ROLES
    maps = {}
    for word, rest in definition.said.items():
        if word in roles:
            if found := _map(textures, rest, definition.path):
                maps[roles[word]] = found
        # 3ds Max repeats the colour map as the ambient one.
        elif word.startswith(_OTHER_MAPS) and rest != definition.said.get("map_kd"):
            builder.warn(
                f"glTF has no place for the MTL texture '{word}', so it was left out. "
                "Remove it, or bake it into another map."
            )
    return maps


def _numbers(text: str) -> list[float]:
    try:
        values = [float(word) for word in text.split()]
    except ValueError:
        return []
    return values if all(abs(value) < 1e30 for value in values) else []


def _map(textures: Textures, text: str, path: str) -> Map | None:
    """Options, and then a path that may have spaces in it."""
    options = {}
    at = 0
    while found := _OPTION.match(text, at):
        options[found[1] or found[3]] = found[2] or found[4]
        at = found.end()
    # 3ds Max puts this option last.
    name, _, strength = text[at:].partition(" -bm ")
    if (picture := textures.find(re.split(r"\s#\s", name)[0], path)) is None:
        return None
    u, v, *_ = *_numbers(options.get("o", "")), 0, 0
    width, height, *_ = *_numbers(options.get("s", "")), 1, 1
    return Map(
        picture,
        offset=(u, v),
        scale=(width, height),
        clamp=options.get("clamp") == "on",
        strength=(_numbers(options.get("bm", strength)) or [1])[0],
    )
