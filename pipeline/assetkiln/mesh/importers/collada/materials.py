"""COLLADA's common materials: constant, Lambert, Phong and Blinn, with their textures."""

import re
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import numpy as np

from assetkiln.mesh.importers.builder import Builder
from assetkiln.mesh.importers.collada.document import Document, damaged, name_of, numbers
from assetkiln.mesh.importers.materials import Color, Map, Phong, add_material
from assetkiln.mesh.importers.textures import Picture, Textures, locate
from assetkiln.srgb import fractions_to_linear

_MODELS = ("constant", "lambert", "phong", "blinn")
_ROLES = {"diffuse": "color", "emission": "emissive", "transparent": "opacity", "bump": "bump"}
_LUMINANCE = (0.212671, 0.715160, 0.072169)
_FILE_URL = re.compile(r"^file:(///?(?=[A-Za-z]:)|//(?=/|\.|[^/]*$))?", re.I)


class Materials:
    def __init__(self, builder: Builder, document: Document) -> None:
        self._builder, self._document = builder, document
        self._textures = Textures(builder.context, builder.scene)
        self._indices: dict[tuple[object, ...], int] = {}
        self._pictures: dict[Element, Picture | None] = {}
        # SketchUp writes the colours that it displays, and the others those that they render.
        self._is_srgb = "SketchUp" in document.root.findtext("asset/*/authoring_tool", "")

    def index(self, binding: Element, uv_sets: list[int], *, is_two_sided: bool) -> int:
        """`binding` is an <instance_material>, which also says which UV set each texture reads."""
        if (material := self._document.get("material", binding.get("target"))) is None:
            raise damaged(f"it does not hold the material {binding.get('target', '')[:60]!r}")
        places = {str(number): place for place, number in enumerate(uv_sets)}
        sets = {
            each.get("semantic", ""): place
            for each in binding.findall("bind_vertex_input")
            if (place := places.get(each.get("input_set", "")))
        }
        key = (material, is_two_sided, *sets.items())
        if key not in self._indices:
            self._indices[key] = self._add(material, sets, is_two_sided)
        return self._indices[key]

    def _add(self, material: Element, sets: dict[str, int], is_two_sided: bool) -> int:
        link, phong = material.find("instance_effect"), Phong(name_of(material), (0.8, 0.8, 0.8))
        effect = self._document.follow("effect", None if link is None else link.get("url"))
        models = effect.iterfind("profile_COMMON/technique/*")
        model = next((each for each in models if each.tag in _MODELS), None)
        if model is None:
            self._builder.warn(f"The material '{phong.name}' is a shader, so it is plain grey.")
        else:
            self._describe(phong, effect, model, sets)
        index = add_material(self._textures, phong)
        described = self._builder.scene.document["materials"][index]
        if is_two_sided or says_two_sided(effect):
            described["doubleSided"] = True
        if model is not None and model.tag == "constant":
            self._builder.scene.extend(described, "KHR_materials_unlit")
        return index

    def _describe(
        self, phong: Phong, effect: Element, model: Element, sets: dict[str, int]
    ) -> None:
        def color(name: str, default: float) -> Color:
            values = np.array(_values(effect, model.find(name), *[default] * 3)[:3], np.float32)
            red, green, blue = (fractions_to_linear(values) if self._is_srgb else values).tolist()
            return red, green, blue

        roles = dict(_ROLES)
        if model.tag == "constant":  # its emission is all that it shows
            phong.color, roles["emission"] = color("emission", 1), "color"
        else:
            phong.color, phong.emissive = color("diffuse", 0.8), color("emission", 0)
        phong.specular = color("specular", 0)
        phong.shininess = _values(effect, model.find("shininess"), 0)[0]
        phong.opacity = _opacity(effect, model)
        for slot in (*model, *effect.iterfind(".//extra//bump")):
            if (texture := slot.find("texture")) is None:
                continue
            if slot.tag not in roles:
                self._builder.warn(
                    f"The material '{phong.name}' loses its {slot.tag} texture, which glTF has no "
                    "place for. Remove it, or bake it into another map."
                )
            elif found := self._map(effect, texture, sets):
                phong.maps[roles[slot.tag]] = found

    def _map(self, effect: Element, texture: Element, sets: dict[str, int]) -> Map | None:
        """A texture names a sampler, which names a surface, which names an image, or fewer."""
        link = texture.get("texture")
        sampler = _parameter(effect, link)
        if (direct := sampler.find("*/instance_image")) is not None:
            link = direct.get("url")
        elif source := sampler.findtext("*/source"):
            link = _parameter(effect, source).findtext("*/init_from", source)
        if (image := self._document.get("image", link)) is None:
            self._builder.warn(
                f"The texture {(link or '')[:60]!r} names no image. Assign it again."
            )
            return None
        if image not in self._pictures:
            self._pictures[image] = self._picture(image)
        if (picture := self._pictures[image]) is None:
            return None

        def maya(name: str, default: float) -> float:
            return _finite(texture.find(f"extra/*/{name}"), default)[0]

        return Map(
            picture,
            sets.get(texture.get("texcoord", ""), 0),
            offset=(maya("offsetU", 0), maya("offsetV", 0)),
            scale=(maya("repeatU", 1), maya("repeatV", 1)),
            clamp=all(sampler.findtext(f"*/wrap_{axis}") == "CLAMP" for axis in "st"),
        )

    def _picture(self, image: Element) -> Picture | None:
        if digits := image.findtext("data") or image.findtext("init_from/hex"):
            try:
                return Picture(bytes.fromhex(digits), name_of(image))
            except ValueError:
                raise damaged(f"the image '{name_of(image)}' is not hexadecimal") from None
        url = image.findtext("init_from/ref") or image.findtext("init_from", "")
        path, context = _FILE_URL.sub("", url.strip()), self._builder.context
        # It should be escaped, but many exporters write a % as it is.
        return self._textures.find(path if locate(context, path, context.source) else unquote(path))


def says_two_sided(owner: Element) -> bool:
    flags = owner.iterfind(".//extra//double_sided")
    return any((flag.text or "").strip().lower() in ("1", "true") for flag in flags)


def _parameter(effect: Element, name: str | None) -> Element:
    own = (each for each in effect.iter("newparam") if each.get("sid") == (name or "").strip())
    return next(own, Element("newparam"))


def _values(effect: Element, slot: Element | None, *default: float) -> list[float]:
    """A colour or a number, which a slot holds or names."""
    if slot is not None and (link := slot.find("param")) is not None:
        slot = _parameter(effect, link.get("ref"))
    holders = (
        each for each in ([] if slot is None else slot) if each.tag.startswith(("color", "float"))
    )
    return _finite(next(holders, None), *default)


def _finite(element: Element | None, *default: float) -> list[float]:
    values = numbers(element)
    is_usable = len(values) >= len(default) and (np.abs(values) < 1e30).all()
    return values.tolist() if is_usable else list(default)


def _opacity(effect: Element, model: Element) -> float:
    slot = model.find("transparent")
    mode = "A_ONE" if slot is None else slot.get("opaque", "A_ONE")
    color = [*_values(effect, slot, 1, 1, 1), 1]
    share = float(np.dot(color[:3], _LUMINANCE)) if mode.startswith("RGB") else color[3]
    share *= _values(effect, model.find("transparency"), 1)[0]
    opacity = share if mode.endswith("ONE") else 1 - share
    return opacity if opacity > 1e-4 else 1  # several exporters have the sense of it reversed
