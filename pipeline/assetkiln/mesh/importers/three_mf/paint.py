"""3MF's properties: base materials, colours and textures. A triangle takes its own from a group."""

import posixpath
import re
from functools import cache
from xml.etree.ElementTree import Element

import numpy as np

from assetkiln.mesh.importers.builder import Builder
from assetkiln.mesh.importers.materials import Map, Phong, add_material
from assetkiln.mesh.importers.shapes import Shape, by_corner
from assetkiln.mesh.importers.textures import Picture, Textures
from assetkiln.mesh.importers.three_mf.markup import damaged
from assetkiln.mesh.importers.three_mf.package import Model, Package
from assetkiln.mesh.scene import Array, Primitive
from assetkiln.srgb import fractions_to_linear

ATTRIBUTES = ("pid", "p1", "p2", "p3")  # a triangle's group, and its corners' entries in that
_PLAIN, _COLORED, _FIRST_MATERIAL = range(3)  # the parts of a mesh
_SLICER_PAINT = re.compile(rb"""_(?:color|segmentation)=["']\w""")  # Bambu Studio, PrusaSlicer
_COLOR = re.compile(rb"""\scolor\s*=\s*["']\s*#([0-9a-fA-F]{6})""")


class Painter:
    def __init__(self, builder: Builder, package: Package) -> None:
        self._builder, self._package = builder, package
        self._textures = Textures(builder.context, builder.scene)
        self._textured: set[int] = set()  # parts
        # Many objects may share a group.
        self._colors, self._uvs = cache(self._read_colors), cache(self._read_uvs)
        self._base, self._texture = cache(self._add_base), cache(self._add_texture)

    def primitives(
        self, model: Model, thing: Element, shape: Shape, own: dict[str, Array]
    ) -> list[Primitive]:
        """The triangles of the object `thing`, given the `ATTRIBUTES` that they have."""
        if _SLICER_PAINT.search(model.content(thing.find("mesh/triangles"))):
            self._builder.warn(
                "Colours that were painted in a slicer were left out. Export as OBJ."
            )
        if own or "pid" in thing.attrib:
            self._paint(model, shape, *_properties(thing, own, len(shape.sizes)))
        parts = self._builder.polygons(shape)
        for part, primitive in parts.items():
            if part != _COLORED:
                primitive.attributes.pop("COLOR_0", None)
            if part not in self._textured:
                primitive.attributes.pop("TEXCOORD_0", None)
            if part >= _FIRST_MATERIAL:
                self._builder.assign(primitive, part - _FIRST_MATERIAL)
        return list(parts.values())

    def _paint(self, model: Model, shape: Shape, groups: Array, entries: Array) -> None:
        shape.parts = parts = np.full(len(groups), _PLAIN)
        painted: dict[str, Array] = {}

        def paint(name: str, table: Array, triangles: Array) -> None:
            if name not in painted:
                painted[name] = np.zeros((*entries.shape, table.shape[1]), np.float32)
            painted[name][triangles] = table[_within(entries[triangles], len(table))]

        order = np.argsort(groups, kind="stable")
        for triangles in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
            if (number := groups[triangles[0]]) < 0:
                continue
            group = model.resource(str(number))
            if group.tag == "basematerials":
                used, which = np.unique(entries[triangles, 0], return_inverse=True)
                parts[triangles] = np.take(
                    [self._base(group[i]) for i in _within(used, len(group))], which
                )
            elif group.tag == "colorgroup":
                paint("COLOR_0", self._colors(model, group), triangles)
                parts[triangles] = _COLORED
            elif group.tag == "texture2dgroup":
                paint("TEXCOORD_0", self._uvs(model, group), triangles)
                parts[triangles] = self._texture(model.resource(group.get("texid", "")))
            else:
                self._builder.warn(
                    f"Faces painted with <{group.tag}> were left plain. Export them with one "
                    "material, colour or texture each."
                )
        for name, values in painted.items():
            shape.streams[name] = by_corner(values.reshape(-1, values.shape[2]))

    def _read_colors(self, model: Model, group: Element) -> Array:
        """Their alpha only blends one layer of paint with another."""
        text = model.content(group)
        written = _COLOR.findall(text)
        if len(written) != len(re.findall(rb"<(?:\w+:)?color\s", text)):
            raise damaged("a colour is not of the form #RRGGBB")
        values = np.frombuffer(bytes.fromhex(b"".join(written).decode()), np.uint8)
        return self._builder.colors(values.reshape(-1, 3), 255)

    def _read_uvs(self, model: Model, group: Element) -> Array:
        return self._builder.uvs(model.columns(group, ("u", "v"))[0])

    def _add_base(self, base: Element) -> int:
        written = re.match(r"\s*#((?:[0-9a-fA-F]{2}){3,4})", base.get("displaycolor", ""))
        *color, alpha = (bytes.fromhex(written[1] if written else "ffffff") + b"\xff")[:4]
        red, green, blue = fractions_to_linear(np.array(color) / 255).tolist()
        phong = Phong(base.get("name", ""), (red, green, blue), opacity=alpha / 255)
        return _FIRST_MATERIAL + add_material(self._textures, phong)

    def _add_texture(self, texture: Element) -> int:
        path, phong = texture.get("path", ""), Phong()
        phong.name = posixpath.basename(path)
        styles = {texture.get(name, "wrap") for name in ("tilestyleu", "tilestylev")}
        clamp = styles <= {"clamp", "none"}
        if not clamp and styles != {"wrap"}:
            self._builder.warn(
                f"The texture '{phong.name}' repeats in the output, and neither mirrors nor stops "
                "along one axis. Keep its UVs between 0 and 1."
            )
        if self._package.has(path):
            phong.maps["color"] = Map(Picture(self._package.read(path), phong.name), clamp=clamp)
        else:
            self._builder.warn(f"The texture '{path}' is missing. Export the model again.")
        part = _FIRST_MATERIAL + add_material(self._textures, phong)
        self._textured.add(part)
        return part


def _properties(thing: Element, own: dict[str, Array], count: int) -> tuple[Array, Array]:
    """Each triangle's group, or -1, and the entries of its corners.

    A triangle without `p1` has its object's property, and a corner without an entry has `p1`.
    """
    defaults = thing.get("pid", "-1"), thing.get("pindex", "0")
    if not all(re.fullmatch(r"\s*(-1|[0-9]{1,10})\s*", each) for each in defaults):
        raise damaged("an object's 'pid' or 'pindex' is not a number")
    group, entry = map(int, defaults)
    groups, first, *others = (own.get(name, np.full(count, -1)) for name in ATTRIBUTES)
    has_own = first >= 0
    first = np.where(has_own, first, entry)
    entries = [first, *(np.where(has_own & (each >= 0), each, first) for each in others)]
    return np.where(has_own & (groups >= 0), groups, group), np.stack(entries, axis=1)


def _within(entries: Array, count: int) -> Array:
    if entries.min() < 0 or entries.max() >= count:
        raise damaged("a triangle has a colour or material that its group lacks")
    return entries
