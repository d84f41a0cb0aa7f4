"""Checks a glTF document once, so that later code can trust its types and its references.

Only what we read is described here. Everything else passes through unexamined.
"""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, NotRequired, Required, TypedDict

import msgspec
from msgspec import Meta, Struct

from assetkiln.errors import AssetError
from assetkiln.mesh.scene import Json

MAX_DEPTH = 200  # of nested JSON, which is walked by recursion

Size = Annotated[int, Meta(ge=0)]
Extensions = dict[str, Any]
Vector3 = tuple[float, float, float]


class Buffer(Struct, rename="camel"):
    byte_length: Size
    uri: str | None = None


class View(Struct, rename="camel"):
    buffer: Size
    byte_length: Size
    byte_offset: Size = 0
    byte_stride: Annotated[int, Meta(ge=0, le=65536)] = 0
    extensions: dict[str, Json] = {}


class SparsePart(Struct, rename="camel"):
    buffer_view: Size
    byte_offset: Size = 0
    component_type: Literal[5121, 5123, 5125] = 5125


class Sparse(Struct):
    count: Size
    indices: SparsePart
    values: SparsePart


class AccessorSpec(Struct, rename="camel"):
    component_type: Literal[5120, 5121, 5122, 5123, 5125, 5126]
    count: Size
    type: Literal["SCALAR", "VEC2", "VEC3", "VEC4", "MAT2", "MAT3", "MAT4"]
    buffer_view: Size | None = None
    byte_offset: Size = 0
    normalized: bool = False
    sparse: Sparse | None = None


class Storage(Struct, rename="camel"):
    buffers: list[Buffer] = []
    buffer_views: list[View] = []
    accessors: list[AccessorSpec] = []


class _Item(TypedDict, total=False):
    name: str
    extensions: Extensions


class _Attributes(TypedDict):
    attributes: dict[str, int]


class _Draco(_Attributes):
    bufferView: int


class _Mapping(TypedDict):
    material: int


class _Variants(TypedDict):
    mappings: list[_Mapping]


class _PrimitiveExtensions(TypedDict, total=False):
    KHR_draco_mesh_compression: _Draco
    KHR_materials_variants: _Variants


class _Primitive(_Attributes, total=False):
    mode: Literal[0, 1, 2, 3, 4, 5, 6]
    targets: list[dict[str, int]]
    extensions: _PrimitiveExtensions


class _Mesh(_Item, total=False):
    primitives: Required[list[_Primitive]]
    weights: list[float]


class _NodeExtensions(TypedDict, total=False):
    EXT_mesh_gpu_instancing: _Attributes


class _Node(TypedDict, total=False):
    name: str
    children: list[int]
    matrix: Annotated[list[float], Meta(min_length=16, max_length=16)]
    translation: Vector3
    rotation: tuple[float, float, float, float]
    scale: Vector3
    weights: list[float]
    extensions: _NodeExtensions


class _Skin(_Item):
    joints: Annotated[list[int], Meta(min_length=1)]


class _Pointer(TypedDict):
    pointer: str


class _TargetExtensions(TypedDict, total=False):
    KHR_animation_pointer: _Pointer


class _Target(TypedDict):
    path: str
    extensions: NotRequired[_TargetExtensions]


class _Channel(TypedDict):
    sampler: int
    target: _Target


class _Sampler(TypedDict):
    input: int
    output: int


class _Animation(_Item):
    channels: list[_Channel]
    samplers: list[_Sampler]


class _Material(_Item, total=False):
    alphaMode: str
    alphaCutoff: float


class _Image(_Item, total=False):
    uri: str


class _Scene(_Item, total=False):
    nodes: list[int]


class _Asset(TypedDict):
    version: str


class _Document(TypedDict, total=False):
    asset: Required[_Asset]
    animations: list[_Animation]
    cameras: list[_Item]
    images: list[_Image]
    materials: list[_Material]
    meshes: list[_Mesh]
    nodes: list[_Node]
    samplers: list[_Item]
    scenes: list[_Scene]
    skins: list[_Skin]
    textures: list[_Item]
    extensions: Extensions
    extensionsUsed: list[str]
    extensionsRequired: list[str]


# Where the document holds indices, by the list that they point into.
_PRIMITIVE = "meshes/*/primitives/*"
GEOMETRY_ACCESSORS = [f"{_PRIMITIVE}/{key}" for key in ("attributes/*", "indices", "targets/*/*")]
OTHER_ACCESSORS = [
    "animations/*/samplers/*/input",
    "animations/*/samplers/*/output",
    "nodes/*/extensions/EXT_mesh_gpu_instancing/attributes/*",
    "skins/*/inverseBindMatrices",
]
VIEWS = [
    "accessors/*/bufferView",
    "accessors/*/sparse/indices/bufferView",
    "accessors/*/sparse/values/bufferView",
    "images/*/bufferView",
    f"{_PRIMITIVE}/extensions/KHR_draco_mesh_compression/bufferView",
]
REFERENCES = {
    "accessors": GEOMETRY_ACCESSORS + OTHER_ACCESSORS,
    "bufferViews": VIEWS,
    "cameras": ["nodes/*/camera"],
    "images": ["textures/*/source", "textures/*/extensions/*/source"],
    "materials": [
        f"{_PRIMITIVE}/material",
        f"{_PRIMITIVE}/extensions/KHR_materials_variants/mappings/*/material",
    ],
    "meshes": ["nodes/*/mesh"],
    "nodes": [
        "animations/*/channels/*/target/node",
        "nodes/*/children/*",
        "scenes/*/nodes/*",
        "skins/*/joints/*",
        "skins/*/skeleton",
    ],
    "samplers": ["textures/*/sampler"],
    "scenes": ["scene"],
    "skins": ["nodes/*/skin"],
    "textures": [],
}


def check(document: Json) -> Storage:
    """Raise `AssetError` unless the document is sound, and return where its data is."""
    asset = document.get("asset")
    if isinstance(asset, dict) and not str(asset.get("version", "2")).startswith("2"):
        raise AssetError(f"it is glTF {asset['version']}. Export it as glTF 2.0.")
    convert(document, _Document)
    storage: Storage = convert(document, Storage)
    for collection, patterns in REFERENCES.items():
        count = len(document.get(collection, ()))
        for pattern in patterns:
            for owner, key in places(document, pattern):
                if not (type(index := owner[key]) is int and 0 <= index < count):
                    owner[key] = index_into(count, index, pattern.replace("/*", "[]"))
    for animation in document.get("animations", ()):
        for channel in animation["channels"]:
            count = len(animation["samplers"])
            channel["sampler"] = index_into(count, channel["sampler"], "an animation's sampler")
    return storage


def convert(value: Any, kind: Any) -> Any:
    """`value` as `kind`. glTF lets an integer be written as 1.0, which a strict check refuses."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError:
        _make_whole(value)
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise AssetError(f"it is not valid glTF: {error}. Export it again.") from None


def index_into(count: int, value: Any, where: str) -> int:
    if type(value) in (int, float) and 0 <= value < count and value == int(value):
        return int(value)
    raise AssetError(
        f"{where} is {value!r:.40}, but there are {count} to refer to. Export the model again."
    )


def places(root: Any, pattern: str) -> list[tuple[Any, Any]]:
    """Each container and key that a path with `*` wildcards reaches."""
    *steps, last = pattern.split("/")
    owners = [root]
    for step in steps:
        if step == "*":
            owners = [owner[key] for owner in owners for key in _keys(owner)]
        else:
            owners = [owner[step] for owner in owners if type(owner) is dict and step in owner]
    if last == "*":
        return [(owner, key) for owner in owners for key in _keys(owner)]
    return [(owner, last) for owner in owners if type(owner) is dict and last in owner]


def indices_at(root: Any, patterns: list[str]) -> set[int]:
    return {owner[key] for pattern in patterns for owner, key in places(root, pattern)}


def walk(value: Any, depth: int = 0) -> Iterator[tuple[Any, Any]]:
    """Every container and key within a JSON value."""
    if depth > MAX_DEPTH:
        raise AssetError(f"its JSON is nested more than {MAX_DEPTH} deep. Flatten its extras.")
    for key in _keys(value):
        yield value, key
        if type(value[key]) in (dict, list):
            yield from walk(value[key], depth + 1)


def _keys(value: Any) -> Any:
    return value if type(value) is dict else range(len(value)) if type(value) is list else ()


def _make_whole(value: Any) -> None:
    for owner, key in walk(value):
        if type(owner[key]) is float and owner[key].is_integer() and abs(owner[key]) < 2**53:
            owner[key] = int(owner[key])
