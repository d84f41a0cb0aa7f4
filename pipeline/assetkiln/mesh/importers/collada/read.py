"""Reads a COLLADA file's scene: its nodes, with the meshes and materials that they place.

Skins, morphs and animation are refused, since a model that silently stood still would be worse.
"""

import math
from xml.etree.ElementTree import Element

import numpy as np

from assetkiln.errors import AssetError
from assetkiln.mesh.importers.builder import Builder, is_shear_free, listing
from assetkiln.mesh.importers.collada.document import EXPORT, Document, damaged, name_of, numbers
from assetkiln.mesh.importers.collada.geometry import Part, read_geometry
from assetkiln.mesh.importers.collada.materials import Materials, says_two_sided
from assetkiln.mesh.scene import Array, Json

MOST_NODES = 200_000
MOST_NESTING = 1000

_MOVING = {"channel": "animation", "skin": "a skin", "morph": "morph targets"}
_SIZES = {"matrix": 16, "translate": 3, "rotate": 4, "scale": 3, "lookat": 9, "skew": 7}
_TO_Y_UP = {
    "X_UP": np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]], float),
    "Z_UP": np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], float),
}
_SAME = np.eye(3)


def read(builder: Builder, data: memoryview) -> None:
    document = Document(data)
    root = document.root
    if moving := [what for tag, what in _MOVING.items() if root.find(f".//{tag}") is not None]:
        raise AssetError(
            f"It has {' and '.join(moving)}, and only static COLLADA is read. {EXPORT}"
        )
    builder.unit, builder.up = _metres(root), "y"
    turn = _TO_Y_UP.get(root.findtext("asset/up_axis", "").strip(), _SAME)
    stage = _Stage(builder, document, turn)
    if (link := root.find("scene/instance_visual_scene")) is not None:
        stage.place(document.follow("visual_scene", link.get("url")))
    elif (first := root.find("*/visual_scene")) is not None:
        stage.place(first)
    stage.add_unplaced()


def _metres(root: Element) -> float:
    unit = root.find("asset/unit")
    try:
        metres = 1 if unit is None else float(unit.get("meter", "1").replace(",", "."))
    except ValueError:
        metres = 0
    if not 1e-12 < metres < 1e12:
        raise damaged("its unit is not a length")
    return metres


class _Stage:
    """Units and axes go into the vertices. So does a shear, which a glTF node cannot have."""

    def __init__(self, builder: Builder, document: Document, turn: Array) -> None:
        self._builder, self._document, self._turn = builder, document, turn
        self._scene, self._materials = builder.scene, Materials(builder, document)
        self._parts: dict[tuple[Element, bytes], tuple[list[Part], Array]] = {}
        self._meshes: dict[tuple[object, ...], int] = {}

    def place(self, scene: Element) -> None:
        waiting: list[tuple[Element, Json | None, Array, int]] = []
        waiting += [(each, None, _SAME, 0) for each in reversed(self._children(scene))]
        left_out = []
        while waiting:
            element, parent, shear, depth = waiting.pop()
            node = self._add_node(name_of(element), parent)
            if (
                len(self._scene.document["nodes"]) + len(waiting) > MOST_NODES
                or depth > MOST_NESTING
            ):
                raise AssetError(
                    f"Its nodes contain themselves, nest over {MOST_NESTING:,} deep or number over "
                    f"{MOST_NODES:,}. Merge some, and export the model again."
                )
            shear = self._move(node, element, shear)
            instances = element.findall("instance_geometry")
            for instance in instances:
                geometry = self._document.follow("geometry", instance.get("url"))
                self._add_mesh(node, geometry, instance, shear, is_only=len(instances) == 1)
            if element.find("instance_controller") is not None:
                raise damaged(f"'{name_of(element)}' places a controller that it does not hold")
            if any(each.tag in ("instance_camera", "instance_light") for each in element):
                left_out.append(name_of(element))
            waiting += [
                (each, node, shear, depth + 1) for each in reversed(self._children(element))
            ]
        if left_out:
            self._builder.warn(
                f"Cameras and lights become empty nodes: {listing(left_out)}. {EXPORT}"
            )

    def add_unplaced(self) -> None:
        """Meshes that no node shows. They are kept for game code, or are all that the file has."""
        placed, has_scene = {geometry for geometry, _ in self._parts}, bool(self._scene.meshes)
        for geometry in self._document.root.iterfind("library_geometries/geometry"):
            if geometry not in placed and geometry.find("mesh") is not None:
                node = {} if has_scene else self._add_node(name_of(geometry), None)
                self._add_mesh(node, geometry, Element("instance_geometry"), _SAME, is_only=True)

    def _children(self, element: Element) -> list[Element]:
        return [
            each if each.tag == "node" else self._document.follow("node", each.get("url"))
            for each in element
            if each.tag in ("node", "instance_node")
        ]

    def _add_node(self, name: str, parent: Json | None) -> Json:
        node: Json = {"name": name} if name else {}
        siblings = self._builder.roots if parent is None else parent.setdefault("children", [])
        siblings.append(self._scene.add("nodes", node))
        return node

    def _move(self, node: Json, element: Element, shear: Array) -> Array:
        """Give a node its transform, and return the part of it that is left for the vertices."""
        own = np.eye(4)
        for each in element:
            if each.tag in _SIZES:
                own = own @ _matrix(each)
        if not (np.abs(own) < 1e18).all():
            raise damaged(f"the transform of '{name_of(element)}' is not a number")
        matrix = np.eye(4)
        matrix[:3, 3] = shear @ self._turn @ own[:3, 3] * self._builder.unit
        left: Array = shear @ self._turn @ own[:3, :3] @ self._turn.T
        if is_shear_free(left):
            matrix[:3, :3], left = left, _SAME
        if (matrix != np.eye(4)).any():
            node["matrix"] = (matrix.T.ravel() + 0).tolist()
        return left

    def _add_mesh(
        self, node: Json, geometry: Element, instance: Element, shear: Array, *, is_only: bool
    ) -> None:
        if (shape := (geometry, shear.tobytes())) not in self._parts:
            parts = read_geometry(self._builder, self._document, geometry, shear @ self._turn)
            self._parts[shape] = parts, self._builder.origin
        parts, origin = self._parts[shape]
        if not parts:
            return
        bindings = {each.get("symbol"): each for each in instance.iter("instance_material")}
        is_two_sided = says_two_sided(geometry)
        materials = [
            self._materials.index(bindings[part.symbol], part.uv_sets, is_two_sided=is_two_sided)
            if part.symbol in bindings
            else None
            for part in parts
        ]
        if (key := (shape, *materials)) not in self._meshes:
            primitives = [self._builder.copy(part.primitive) for part in parts]
            for primitive, material in zip(primitives, materials, strict=True):
                if material is not None:
                    self._builder.assign(primitive, material)
            self._meshes[key] = self._scene.add_mesh(primitives, name=name_of(geometry))
        if origin.any() or not is_only:
            node = self._add_node("", node)
            node |= {"translation": origin.tolist()} if origin.any() else {}
        node["mesh"] = self._meshes[key]


def _matrix(element: Element) -> Array:
    values, matrix = numbers(element), np.eye(4)
    if len(values) != _SIZES[element.tag] or not np.isfinite(values).all():
        raise damaged(f"a <{element.tag}> is not {_SIZES[element.tag]} numbers")
    if element.tag == "matrix":
        matrix[:3] = values.reshape(4, 4)[:3]
    elif element.tag == "translate":
        matrix[:3, 3] = values
    elif element.tag == "scale":
        matrix[:3, :3] = np.diag(values)
    elif element.tag == "rotate" and values[:3].any():
        cross, angle = np.cross(np.eye(3), _unit(values[:3])), math.radians(values[3])
        matrix[:3, :3] += np.round(
            math.sin(angle) * cross + (1 - math.cos(angle)) * cross @ cross, 15
        )
    elif element.tag == "lookat":
        eye, target, up = values.reshape(3, 3)
        back = _unit(eye - target)
        right = _unit(np.cross(up, back))
        matrix[:3] = np.column_stack([right, np.cross(back, right), back, eye])
    elif element.tag == "skew" and values[0]:
        raise AssetError(f"A node has a <skew>, which is not read. Apply its transform. {EXPORT}")
    return matrix


def _unit(vector: Array) -> Array:
    return np.asarray(vector / np.linalg.norm(vector))
