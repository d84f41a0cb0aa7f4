"""The one scene type, which every reader produces.

Whatever is not geometry stays in glTF's own JSON model, so nothing is lost, whether or not we
understand it. Only a pass renumbers anything in that JSON, and not where an unknown extension may
refer to it by its index. Conventions are glTF's: metres, +Y up, counter-clockwise fronts, V down,
linear colours.

Arrays may be read-only, strided views of a mapped file, and may be shared: replace, never modify.
"""

import re
from collections.abc import Container
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from assetkiln.model import Bytes

Json = dict[str, Any]
Array = NDArray[Any]
Floats = NDArray[np.float32]
Indices = NDArray[np.uint32]

_SEMANTIC = re.compile(r"(POSITION|NORMAL|TANGENT)|(TEXCOORD|COLOR|JOINTS|WEIGHTS)_\d+")


class Accessor(Struct, eq=False):
    """Values as they are stored: float32, uint32, or an 8- or 16-bit integer type.

    `values` is (count, components), scalars too, or (count, columns, rows) for matrices.
    """

    values: Array
    normalized: bool = False  # integers that stand for 0..1 or -1..1
    properties: Json = {}  # the rest of its JSON: name, extras, extensions
    generated: bool = False  # the source did not have it
    filtered: Array | None = None  # for rotations: the same, in meshoptimizer's QUATERNION filter

    def __len__(self) -> int:
        return len(self.values)

    def floats(self) -> Floats:
        """The numbers that a shader would see."""
        values = self.values.astype(np.float32, copy=self.normalized)
        if self.normalized:
            values /= np.iinfo(self.values.dtype).max
            np.maximum(values, -1, out=values)
        return values

    def take(self, rows: Array) -> "Accessor":
        # `take` is several times faster than indexing, but first copies all of a strided array.
        values = self.values
        picked = values.take(rows, axis=0) if values.flags.c_contiguous else values[rows]
        return Accessor(picked, self.normalized, self.properties, self.generated)


class Primitive(Struct, eq=False):
    """Points, lines or triangles under one material. Readers turn strips and fans into lists."""

    attributes: dict[str, Accessor]  # by glTF semantic: POSITION, TEXCOORD_0, _CUSTOM...
    indices: Indices  # (count, 3) triangles, (count, 2) lines or (count, 1) points
    targets: list[dict[str, Accessor]] = []  # morph targets, as differences
    properties: Json = {}  # the rest of its JSON: material, extras, extensions
    indexed: bool = True  # False if the file stores no indices, for the "before" figures
    index_bytes: int | None = None  # in the file, if it stores them as a GPU would

    @property
    def corners(self) -> int:
        return int(self.indices.shape[1])

    @property
    def vertex_count(self) -> int:
        return len(self.attributes["POSITION"].values)

    def accessor(self, name: str, target: int | None = None) -> Accessor:
        return (self.attributes if target is None else self.targets[target])[name]

    def only(self, names: Container[str]) -> "Primitive":
        """With those of its attributes."""
        sets = (self.attributes, *self.targets)
        base, *targets = [{name: a for name, a in each.items() if name in names} for each in sets]
        return replace(self, attributes=base, targets=targets)

    def taking(self, rows: Array, indices: Indices) -> "Primitive":
        """With those of its vertices, and new indices into them."""
        sets = (self.attributes, *self.targets)
        base, *targets = [{name: a.take(rows) for name, a in each.items()} for each in sets]
        return replace(self, attributes=base, indices=indices, targets=targets)


class Image(Struct, eq=False):
    data: Bytes  # the encoded file: PNG, JPEG, WebP...
    path: str | None = None  # where `Context.read` found it; None if the model embeds it


class Tally(Struct, kw_only=True):
    """How much geometry there is, and what it costs a GPU."""

    vertices: int = 0
    triangle_vertices: int = 0  # those of points and lines left out
    triangles: int = 0
    vertex_bytes: int = 0
    index_bytes: int = 0
    transformed: int = 0  # vertex shader runs, in the GCN model


class Scene(Struct, eq=False):
    # glTF JSON without "buffers", "bufferViews" and "accessors". Its "meshes" have no "primitives",
    # and its "images" no "uri" or "bufferView" unless the image could not be read.
    document: Json
    meshes: list[list[Primitive]] = []  # the primitives of each of the document's meshes

    # By the index that the document uses for them.
    accessors: dict[int, Accessor] = {}  # for animations, skins, instancing and extensions
    images: dict[int, Image] = {}
    views: dict[int, tuple[Json, Bytes]] = {}  # buffer views that only an extension can want
    # Image files that a material read as numbers, and kept in another form or not at all.
    ingredients: set[str] = set()

    # How many times an error in a vertex colour grows when it is coded as the source coded it.
    color_gain: float = 1.0
    as_read: Tally | None = None  # before anything was generated or dropped
    animation_errors: dict[int, float] = {}  # by clip, the furthest that a pass took anything
    receipt: Any = None  # what the latest pass left for its check

    def primitives(self) -> list[Primitive]:
        return [primitive for mesh in self.meshes for primitive in mesh]

    def add_accessor(self, accessor: Accessor) -> int:
        """Keep data that the document will refer to, and return its index. Keys stay ascending."""
        index = next(reversed(self.accessors), -1) + 1
        self.accessors[index] = accessor
        return index

    def add(self, collection: str, item: Json) -> int:
        """Append to one of the document's lists, such as "nodes", and return the item's index."""
        items = self.document.setdefault(collection, [])
        items.append(item)
        return len(items) - 1

    def extend(self, owner: Json, name: str, **properties: Any) -> Json:
        """Put an extension on part of the document, and return it."""
        used = self.document.setdefault("extensionsUsed", [])
        if name not in used:
            used.append(name)
        extension: Json = owner.setdefault("extensions", {}).setdefault(name, {})
        extension.update(properties)
        return extension

    def add_mesh(self, primitives: list[Primitive], **properties: Any) -> int:
        self.meshes.append(primitives)
        return self.add("meshes", properties)

    def add_image(self, image: Image, **properties: Any) -> int:
        index = self.add("images", properties)
        self.images[index] = image
        return index


def copied(document: Json) -> Json:
    """A deep copy, in the types that JSON has."""
    copy: Json = msgspec.json.decode(msgspec.json.encode(document))
    return copy


@lru_cache(1024)
def kind_of(name: str) -> str:
    """TEXCOORD for TEXCOORD_1, and so on. Empty for a custom attribute."""
    match = _SEMANTIC.fullmatch(name)
    return (match[1] or match[2]) if match else ""


def skin_sets(primitive: Primitive) -> list[str]:
    """The suffixes of its JOINTS and WEIGHTS attributes."""
    return [name[7:] for name in primitive.attributes if name[0] == "W" and kind_of(name)]


def influences_of(primitive: Primitive) -> tuple[Array, Floats]:
    """Its joints and their weights, with all sets side by side. A joint with no weight is 0."""
    sets, attributes = skin_sets(primitive), primitive.attributes
    weights = np.hstack([attributes[f"WEIGHTS{suffix}"].floats() for suffix in sets])
    joints = np.hstack([attributes[f"JOINTS{suffix}"].values for suffix in sets])
    return np.where(weights, joints, 0).astype(np.intp), weights


def mesh_label(scene: Scene, index: int) -> str:
    name = scene.document["meshes"][index].get("name")
    return f"mesh '{name}'" if name else f"mesh {index}"
