"""What a 3MF file builds: a node for each placing of a mesh, with components flattened."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np
from msgspec import Struct

from assetkiln.errors import AssetError
from assetkiln.mesh.importers.builder import METRES, Builder, is_shear_free, listing
from assetkiln.mesh.importers.shapes import Shape, uniform
from assetkiln.mesh.importers.three_mf import paint
from assetkiln.mesh.importers.three_mf.markup import damaged
from assetkiln.mesh.importers.three_mf.package import Model, Package
from assetkiln.mesh.importers.words import as_integers
from assetkiln.mesh.scene import Array, Json

MOST_PLACINGS = 200_000
MOST_NESTING = 100

_UNITS = {"micron": 1e-6, "millimeter": 1e-3, "centimeter": 1e-2, "meter": 1.0}
_UNITS |= {"inch": METRES["in"], "foot": METRES["ft"]}
_Z_TO_Y = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
_READ = {"mesh", "components", "vertices", "triangles", "metadatagroup", "trianglesets"}


class Placing(Struct):
    model: Model
    thing: Element  # an <object>
    name: str
    matrix: Array
    depth: int


def read(builder: Builder, data: memoryview) -> None:
    package = Package(builder.context, data)
    root = package.root_model()
    if (unit := root.root.get("unit", "millimeter")) not in _UNITS:
        raise damaged(f"{unit[:20]!r} is not a unit")
    builder.unit, builder.up = _UNITS[unit], "z"
    painter = paint.Painter(builder, package)

    shared: dict[Element, Json | None] = {}
    for placing in _placings(builder, package, root):
        if not (is_shear_free(placing.matrix[:3, :3]) and np.abs(placing.matrix).max() < 1e30):
            package.count(sum(len(placing.model.content(each)) for each in _lists(placing)))
            _add_mesh(builder, painter, placing, placing.matrix)
        elif placing.thing not in shared:
            node = _add_mesh(builder, painter, placing, np.eye(4))
            shared[placing.thing] = node and dict(node)
            if node:
                _move(node, placing.matrix, builder.unit)
        elif first := shared[placing.thing]:
            node = builder.scene.document["nodes"][builder.add("", ())]
            node.pop("translation", None)
            node |= first | {"name": placing.name or builder.name}
            _move(node, placing.matrix, builder.unit)


def _placings(builder: Builder, package: Package, root: Model) -> Iterator[Placing]:
    """Each use of a mesh, in the file's order."""

    def children(parent: Placing, path: str) -> Iterator[Placing]:
        for link in reversed(parent.thing.findall(path)):
            model = package.model(link.attrib["path"]) if "path" in link.attrib else parent.model
            thing = model.resource(link.get("objectid", ""))
            name, matrix = thing.get("name") or parent.name, parent.matrix @ _transform(link)
            yield Placing(model, thing, name, matrix, parent.depth + 1)

    pending = list(children(Placing(root, root.root, "", np.eye(4), 0), "build/item"))
    count, unread = 0, set()
    while pending:
        placing, count = pending.pop(), count + 1
        if count + len(pending) > MOST_PLACINGS or placing.depth > MOST_NESTING:
            raise AssetError(
                f"Its components contain themselves, nest over {MOST_NESTING} deep or number over "
                f"{MOST_PLACINGS:,}. Merge some, and export the model again."
            )
        thing = placing.thing
        unread |= {each.tag for each in (*thing, *thing.iterfind("mesh/*"))} - _READ
        pending += children(placing, "components/component")
        if thing.find("mesh") is None:
            continue
        if thing.get("type") == "other":  # not for building: a slicer's modifier, for one
            builder.warn(f"The helper object '{placing.name}' was left out. Delete it.")
        else:
            yield placing
    if unread:
        message = f"These parts of its objects cannot be read: {listing(unread)}. Make them meshes."
        if not builder.scene.meshes:
            raise AssetError(message)
        builder.warn(message)


def _transform(link: Element) -> Array:
    matrix = np.eye(4)
    if written := link.get("transform", "").split():
        try:
            matrix[:3] = np.array(written, float).reshape(4, 3).T
        except ValueError:
            raise damaged("a transform is not twelve numbers") from None
    return matrix


def _lists(placing: Placing) -> tuple[Element | None, Element | None]:
    return placing.thing.find("mesh/vertices"), placing.thing.find("mesh/triangles")


def _add_mesh(
    builder: Builder, painter: paint.Painter, placing: Placing, matrix: Array
) -> Json | None:
    """Add a node whose vertices have `matrix` applied to them, unless it has no triangles."""
    model, thing = placing.model, placing.thing
    vertices, triangles = _lists(placing)
    faces, own = model.columns(triangles, ("v1", "v2", "v3"), paint.ATTRIBUTES)
    if not len(faces):
        return None
    faces = as_integers(faces)
    if np.linalg.det(matrix) < 0:
        faces = faces[:, (0, 2, 1)]
        own = {{"p2": "p3", "p3": "p2"}.get(name, name): values for name, values in own.items()}
    positions, _ = model.columns(vertices, ("x", "y", "z"))
    if (matrix != np.eye(4)).any():
        positions = positions @ matrix[:3, :3].T + matrix[:3, 3]
    builder.set_positions(positions)
    shape = Shape(faces.reshape(-1), uniform(len(faces), 3))
    index = builder.add(placing.name, painter.primitives(model, thing, shape, own))
    node: Json = builder.scene.document["nodes"][index]
    return node


def _move(node: Json, matrix: Array, unit: float) -> None:
    """Apply a transform in the file's unit and axes to a node."""
    converted = np.eye(4)
    converted[:3, :3] = _Z_TO_Y @ matrix[:3, :3] @ _Z_TO_Y.T
    converted[:3, 3] = _Z_TO_Y @ matrix[:3, 3] * unit
    converted[:3, 3] += converted[:3, :3] @ node.pop("translation", np.zeros(3))
    if (converted != np.eye(4)).any():
        node["matrix"] = converted.T.ravel().tolist()
