"""Writes a flattened scene as an SDKMESH. Each chunk is a subset with 16-bit indices."""

import re
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from assetkiln.errors import AssetError
from assetkiln.mesh.chunking.chunks import Chunk
from assetkiln.mesh.document.hierarchy import default_scene
from assetkiln.mesh.document.materials import texture_slots
from assetkiln.mesh.optimize import Geometry, Optimized
from assetkiln.mesh.scene import Array, Json, Scene, kind_of, skin_sets
from assetkiln.mesh.sdkmesh import format as fmt
from assetkiln.mesh.sdkmesh.flatten import Flat
from assetkiln.mesh.sdkmesh.frames import Frame
from assetkiln.mesh.sdkmesh.materials import opacity, other_uv_slots
from assetkiln.model import Bytes

MapFiles = Mapping[int | None, Mapping[str, str]]  # by material, the file of each kind of map

# Names that tools give by themselves, and so that unlike materials in other models have too.
_GENERIC = re.compile(
    r"(?i)[\W_]*(default|standard|lambert|phong|blinn|none)?[ _]?(material|mat)?[\W\d_]*"
)
_REPEAT = 10497
_NOTHING = Chunk(np.zeros((0, 3), np.uint16), np.zeros(1, np.uint32))


class _Buffers(Struct):
    elements: Sequence[tuple[int, ...]]
    vertices: Array
    indices: Array


def write_sdkmesh(
    flat: Flat, optimized: Optimized, files: MapFiles, source: str
) -> tuple[list[Bytes], dict[str, Array]]:
    """The file in parts, and its tables. `optimized` is of the flat scene, and not quantized."""
    # A loader makes one effect of each record, with or without skinning as its first mesh has.
    uses = {
        (p.properties.get("material"), bool(bones)): 0
        for mesh, bones in zip(flat.scene.meshes, flat.bones, strict=True)
        for p in mesh
    }
    materials = {use: number for number, use in enumerate(uses)}
    subsets: list[tuple[Any, ...]] = []
    buffers, lists = [], []
    for mesh, geometries in enumerate(optimized.meshes):
        pairs = zip(flat.scene.meshes[mesh], geometries, strict=True)
        drawn = [(p, g, chunk) for p, g in pairs for chunk in g.chunks]
        # A loader refuses a mesh with no subset or no vertex.
        drawn = drawn or [(flat.scene.meshes[mesh][0], geometries[0], _NOTHING)]
        lists += [range(len(subsets), len(subsets) + len(drawn)), flat.bones[mesh]]
        first_index = first_vertex = 0
        for primitive, _, chunk in drawn:
            use = primitive.properties.get("material"), bool(flat.bones[mesh])
            state = materials[use], fmt.TOPOLOGIES[primitive.corners]
            spans = first_index, chunk.indices.size, first_vertex, len(chunk.vertices)
            subsets.append((f"subset{len(subsets)}", *state, *spans))
            first_index, first_vertex = first_index + spans[1], first_vertex + spans[3]
        buffers.append(_buffers([(geometry, chunk) for _, geometry, chunk in drawn]))

    tables = {name: np.zeros(len(buffers), dtype) for name, dtype in fmt.TABLES.items()}
    tables["subsets"] = np.array(subsets, fmt.TABLES["subsets"])
    tables["frames"] = _frame_records(flat.frames)
    tables["materials"] = _material_records(flat.scene, [*materials], files, source)
    tables["meshes"]["name"] = [_name(mesh["name"]) for mesh in flat.scene.document["meshes"]]
    return _lay_out(tables, [np.array(each, np.uint32) for each in lists], buffers), tables


def _buffers(chunks: list[tuple[Geometry, Chunk]]) -> _Buffers:
    order = list(fmt.USAGES)
    streams = sorted(chunks[0][0].streams, key=lambda s: (order.index(kind_of(s.name)), s.name))
    elements, fields, offset = [], [], 0
    for stream in streams:
        values, normalized = stream.source.values, stream.source.normalized
        kind, width = values.dtype.str[1:], 4 if normalized else values.shape[1]
        usage, index = fmt.USAGES[kind_of(stream.name)], int(stream.name.partition("_")[2] or 0)
        elements.append((0, offset, fmt.TYPES[kind, width, normalized], 0, usage, index))
        fields.append((stream.name, kind, width))
        offset += values.itemsize * width

    vertices, at = np.zeros(sum(len(chunk.vertices) for _, chunk in chunks), fields), 0
    for geometry, chunk in chunks:
        for stream in geometry.streams:
            values = stream.source.take(chunk.vertices).values
            vertices[stream.name][at : at + len(values), : values.shape[1]] = values
        at += len(chunk.vertices)
    indices = np.concatenate([chunk.indices.ravel() for _, chunk in chunks])
    return _Buffers(elements, vertices, indices if len(indices) else np.zeros(1, np.uint16))


def _name(name: object, room: int = 99) -> bytes:
    """As much as fits before a terminator, in whole characters."""
    text = name if isinstance(name, str) else ""
    return text.encode(errors="replace")[:room].decode(errors="ignore").encode()


def _frame_records(frames: Sequence[Frame]) -> Array:
    records = np.zeros(len(frames), fmt.TABLES["frames"])
    records["name"] = [_name(frame.name) for frame in frames]
    records["matrix"] = [frame.local.T for frame in frames]  # for row vectors
    records["mesh"] = [fmt.NONE if frame.mesh is None else frame.mesh for frame in frames]
    records["parent"] = [fmt.NONE if frame.parent is None else frame.parent for frame in frames]
    records["keys"] = fmt.NONE
    eldest: dict[int | None, int] = {}
    for index, frame in reversed(list(enumerate(frames))):
        records["child"][index] = eldest.get(index, fmt.NONE)
        records["sibling"][index] = eldest.get(frame.parent, fmt.NONE)
        eldest[frame.parent] = index
    return records


def _material_records(
    scene: Scene, uses: list[tuple[int | None, bool]], files: MapFiles, source: str
) -> Array:
    records = np.zeros(len(uses), fmt.TABLES["materials"])
    owners: dict[bytes, int | None] = {}
    for record, (index, _) in zip(records, uses, strict=True):
        material = {} if index is None else scene.document["materials"][index]
        name = _name(material.get("name"))
        # DirectXTK gives all materials of one name, in all models, the textures of the first.
        if _GENERIC.fullmatch(name.decode()) or owners.setdefault(name, index) != index:
            name = _name(name.decode(), 90) + b"#%08x" % zlib.crc32(f"{source}:{index}".encode())
        record["name"], record["alpha"] = name, opacity(material)
        for kind, path in files[index].items():
            if len(path.encode()) >= records.dtype[kind].itemsize:
                raise AssetError(f"an SDKMESH has no room for the path '{path}'. Shorten it.")
            record[kind] = path.encode()
    return records


def _lay_out(tables: dict[str, Array], lists: list[Array], buffers: list[_Buffers]) -> list[Bytes]:
    """Fills in offsets and sizes. `lists` has the subsets and the bones of each mesh in turn."""
    header = np.zeros(1, fmt.HEADER)
    data = [each.vertices for each in buffers] + [each.indices for each in buffers]
    parts: list[Bytes] = []
    end = 0

    def add(array: Array, alignment: int = 1) -> int:
        nonlocal end
        gap = -end % alignment
        parts.extend((bytes(gap), array.view(np.uint8).data))
        end += gap + array.nbytes
        return end - array.nbytes

    add(header)
    header["offsets"] = [add(table) for table in tables.values()]
    places = [add(each) for each in lists]
    starts = [add(each, fmt.BUFFER_ALIGNMENT) for each in data]
    header["version"], header["counts"] = fmt.VERSION, [len(table) for table in tables.values()]
    header["header_size"] = header["offsets"][0, 2]
    header["table_size"], header["buffer_size"] = starts[0] - header["header_size"], end - starts[0]

    meshes, count = tables["meshes"], len(buffers)
    for name, run in (("vertex_buffers", slice(count)), ("index_buffers", slice(count, None))):
        tables[name]["count"] = [len(array) for array in data[run]]
        tables[name]["size"] = [array.nbytes for array in data[run]]
        tables[name]["offset"] = starts[run]
    meshes["stream_count"], meshes["streams"][:, 0], meshes["index_buffer"] = 1, *[range(count)] * 2
    meshes["subset_offset"], meshes["subset_count"] = places[::2], list(map(len, lists[::2]))
    meshes["bone_offset"], meshes["bone_count"] = places[1::2], list(map(len, lists[1::2]))
    for mesh, record, each in zip(meshes, tables["vertex_buffers"], buffers, strict=True):
        record["stride"] = each.vertices.itemsize
        record["elements"] = [*each.elements, *[fmt.END_OF_ELEMENTS] * 32][:32]
        axes = np.ascontiguousarray(each.vertices["POSITION"].T)
        low, high = axes.min(axis=1).astype(float), axes.max(axis=1).astype(float)
        mesh["center"] = (low + high) / 2
        mesh["extents"] = np.maximum(high - mesh["center"], mesh["center"] - low) * (1 + 2.0**-22)
    return parts


def left_out(scene: Scene) -> list[str]:
    """What the scene has and its SDKMESH has not, in words."""
    document, primitives = scene.document, scene.primitives()
    materials: list[Json] = document.get("materials", [])
    nodes, shown = document.get("nodes", []), set(default_scene(document))
    samplers = (
        document["samplers"][texture["sampler"]]
        for material in materials
        for index, _ in texture_slots(material).values()
        if "sampler" in (texture := document["textures"][index])
    )
    has = {
        "animations": document.get("animations"),
        "morph targets": any(primitive.targets for primitive in primitives),
        "cameras": document.get("cameras"),
        "lights": "KHR_lights_punctual" in document.get("extensions", ()),
        "other scenes": shown and any("mesh" in n and i not in shown for i, n in enumerate(nodes)),
        "over four joints a vertex": any(len(skin_sets(primitive)) > 1 for primitive in primitives),
        "custom attributes": any(not kind_of(name) for p in primitives for name in p.attributes),
        "double-sided materials": any(material.get("doubleSided") for material in materials),
        "alpha tests": any(material.get("alphaMode") == "MASK" for material in materials),
        "material extensions": any(material.get("extensions") for material in materials),
        "textures on a second UV set": any(map(other_uv_slots, materials)),
        "samplers that do not repeat": any(
            sampler.get(key, _REPEAT) != _REPEAT
            for sampler in samplers
            for key in ("wrapS", "wrapT")
        ),
    }
    return [what for what, found in has.items() if found]
