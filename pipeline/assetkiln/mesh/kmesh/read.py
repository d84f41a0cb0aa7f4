"""Reads a .kmesh back, doing to its bytes what an engine and the shipped HLSL do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import numpy as np

from assetkiln.mesh.document.hierarchy import INSTANCING
from assetkiln.mesh.kmesh import directions
from assetkiln.mesh.kmesh import format as fmt
from assetkiln.mesh.kmesh.container import damaged, unwrap
from assetkiln.mesh.kmesh.dxgi import FORMATS, Format
from assetkiln.mesh.kmesh.keys import unpack_keys
from assetkiln.mesh.kmesh.repack import SCALED_UVS
from assetkiln.mesh.kmesh.tables import text_at
from assetkiln.mesh.kmesh.tracks import StoredTrack, as_animation
from assetkiln.mesh.scene import Accessor, Array, Json, Primitive, Scene

Record = Any  # one row of a table, by field

CORNERS = {topology: corners for corners, topology in fmt.TOPOLOGIES.items()}

# For each table: the noun in its `first_NOUN` and `NOUN_count` fields, and the table they index.
_RANGES = {
    "layouts": {"element": "elements"},
    "meshes": {"part": "parts", "chunk": "chunks", "level": "levels", "target": "targets"},
    "parts": {"chunk": "chunks", "morph": "morphs"},
    "materials": {"texture": "textures"},
    "nodes": {"weight": "weights", "instance": "instances"},
    "skins": {"joint": "joints"},
    "scenes": {"root": "roots"},
    "rests": {"weight": "rest_weights"},
    "clips": {"channel": "channels"},
    "draws": {"index": "indices"},
    "command_lists": {"command": "commands"},
    "loose": {"bind": "binds", "draw": "bundle_draws"},
    "meshlet_sets": {"meshlet": "meshlets"},
    "meshlets": {"vertex": "meshlet_vertices", "triangle": "meshlet_triangles"},
}


@contextmanager
def following_references() -> Iterator[None]:
    """Ranges are checked on opening. Any other reference is checked by NumPy, when it is used."""
    try:
        yield
    except (LookupError, ValueError, TypeError):
        raise damaged("a record refers to something that is not there") from None


class Kmesh:
    def __init__(self, data: memoryview) -> None:
        self.tables = unwrap(data)
        self._text = self.tables["strings"].tobytes()
        for name, ranges in _RANGES.items():
            for noun, target in ranges.items():
                table = self.tables[name]
                ends = table[f"first_{noun}"].astype(np.int64) + table[f"{noun}_count"]
                if ends.max(initial=0) > len(self.tables[target]):
                    raise damaged(f"one of its {name} is out of range")

    def string(self, offset: int) -> str:
        return text_at(self._text, offset)

    def run(self, record: Record, noun: str, table: str) -> Array:
        """The records that another one lists, as in `run(mesh, "part", "parts")`."""
        return self.tables[table][record[f"first_{noun}"] :][: record[f"{noun}_count"]]

    def draws(self, mesh: Record, level: int = 0, *, depth: bool = False) -> range:
        """The numbers of a mesh's draws, one for each of its chunks."""
        record = self.run(mesh, "level", "levels")[level]
        first = int(record["first_depth_draw" if depth else "first_draw"])
        return range(first, first + int(mesh["chunk_count"]))

    def indices(self, draw: int, part: Record) -> Array:
        flat = self.run(self.tables["draws"][draw], "index", "indices")
        return flat.astype(np.uint32).reshape(-1, CORNERS[int(part["topology"])])

    def primitives(self, mesh: Record) -> Iterator[Primitive]:
        """One for each chunk, at full detail."""
        for chunk, draw in zip(self.run(mesh, "chunk", "chunks"), self.draws(mesh), strict=True):
            part = self.tables["parts"][chunk["part"]]
            first = int(self.tables["draws"][draw]["base_vertex"])
            count = int(chunk["vertex_count"])
            indices = self.indices(draw, part)
            if not len(indices) or indices.max() >= count:
                raise damaged("an index is out of range")
            targets: list[dict[str, Accessor]] = [{} for _ in range(mesh["target_count"])]
            for morph in self.run(part, "morph", "morphs"):
                moves = self._morph(morph, first - int(part["first_vertex"]), count)
                targets[morph["target"]][self.string(morph["name"])] = moves
            properties = _references(part, "material")
            yield Primitive(self._attributes(part, first, count), indices, targets, properties)

    @following_references()
    def tracks(self, clip: Record) -> list[StoredTrack]:
        records = self.tables["tracks"][self.run(clip, "channel", "channels")]
        return [unpack_keys(each, self.tables["times"], self.tables["keys"]) for each in records]

    @following_references()
    def scene(self, *, animated: bool = True) -> Scene:
        """With the source's numbers for nodes, meshes, skins, materials and animations."""
        scene, tables = Scene({"asset": {"version": "2.0"}}), self.tables
        for mesh in tables["meshes"]:
            weights = self.run(mesh, "target", "targets")["weight"].tolist()
            properties = self._labels(mesh) | ({"weights": weights} if any(weights) else {})
            scene.add_mesh(list(self.primitives(mesh)), **properties)
        for material in tables["materials"]:
            scene.add("materials", msgspec.json.decode(self.string(material["json"])))
        for node in tables["nodes"]:
            scene.add("nodes", self._node(scene, node))
        for index, parent in enumerate(tables["nodes"]["parent"].tolist()):
            if parent != fmt.NONE:
                scene.document["nodes"][parent].setdefault("children", []).append(index)
        for skin in tables["skins"]:
            joints = self.run(skin, "joint", "joints")
            binds = scene.add_accessor(Accessor(_columns(joints["inverse_bind"])))
            links = {"joints": joints["node"].tolist(), "inverseBindMatrices": binds}
            scene.add("skins", self._labels(skin) | links)
        for each in tables["scenes"]:
            roots = self.run(each, "root", "roots").tolist()
            index = scene.add("scenes", self._labels(each) | {"nodes": roots})
            if each["flags"] & fmt.DEFAULT_SCENE:
                scene.document["scene"] = index
        for index, rest in enumerate(tables["rests"] if animated else ()):
            if not rest["flags"] & fmt.KEEPS_MATRIX:
                node = scene.document["nodes"][index]
                node |= {key: rest[key].tolist() for key in fmt.PROPERTIES[: fmt.WEIGHT]}
                del node["matrix"]
        for clip in tables["clips"] if animated else ():
            scene.add("animations", self._labels(clip) | as_animation(scene, self.tracks(clip)))
        return scene

    def _labels(self, record: Record) -> Json:
        labels = {"name": self.string(record["name"])} if record["name"] else {}
        if "extras" in record.dtype.names and record["extras"]:
            labels["extras"] = msgspec.json.decode(self.string(record["extras"]))
        return labels

    def _node(self, scene: Scene, record: Record) -> Json:
        node = self._labels(record) | _references(record, "mesh", "skin")
        node["matrix"] = _columns(record["local"][None]).ravel().tolist()
        if record["weight_count"]:
            node["weights"] = self.run(record, "weight", "weights").tolist()
        if len(copies := self.run(record, "instance", "instances")):
            arrays = {key.upper(): Accessor(copies[key].copy()) for key in copies.dtype.names or ()}
            attributes = {name: scene.add_accessor(array) for name, array in arrays.items()}
            node["extensions"] = {INSTANCING: {"attributes": attributes}}
        return node

    def _attributes(self, part: Record, first: int, count: int) -> dict[str, Accessor]:
        layout, decode = (self.tables[f"{key}s"][part[key]] for key in ("layout", "decode"))
        attributes = {}
        for element in self.run(layout, "element", "elements"):
            name, stream = self.string(element["name"]), element["stream"]
            format, stride = FORMATS[int(element["format"])], int(layout["strides"][stream])
            offset = int(layout["offsets"][stream]) + first * stride + int(element["offset"])
            stored = Accessor(self._rows(format, offset, count, stride), format.normalized)
            found = _decoded(name, stored, decode)
            values = np.ascontiguousarray(found.values[:, : element["components"]])
            attributes[name] = Accessor(values, found.normalized)
        return attributes

    def _morph(self, morph: Record, first: int, count: int) -> Accessor:
        format, size = FORMATS[int(morph["format"])], int(morph["count"])
        values = self._rows(format, int(morph["values"]), size, int(morph["stride"]))
        rows: slice | Array = slice(None)
        start, end = first, first + count
        if morph["vertices"] != fmt.NONE:
            numbers = np.frombuffer(self.tables["vertices"], "<u4", size, int(morph["vertices"]))
            start, end = np.searchsorted(numbers, [start, end])
            rows = numbers[start:end] - first
        moves = np.zeros((count, morph["components"]), np.float32)
        stored = Accessor(values[start:end, : morph["components"]], format.normalized)
        moves[rows] = stored.floats() * morph["scale"]
        return Accessor(moves)

    def _rows(self, format: Format, offset: int, count: int, stride: int) -> Array:
        shape, strides = (count, format.channels), (stride, format.dtype.itemsize)
        return np.ndarray(shape, format.dtype, self.tables["vertices"], offset, strides)


def _decoded(name: str, stored: Accessor, decode: Record) -> Accessor:
    values = stored.values
    if name == "POSITION" and decode["position"][3]:
        return Accessor(values[:, :3] * decode["position"][3] + decode["position"][:3])
    if name in SCALED_UVS and (grid := decode["uv"][SCALED_UVS.index(name)])[2]:
        return Accessor(values * grid[2:] + grid[:2])
    if name == "NORMAL" and decode["normals"] == fmt.OCTAHEDRAL:
        return Accessor(directions.from_square(stored.floats().T.copy(), 1).T)
    if name in ("NORMAL", "TANGENT") and decode["normals"] == fmt.FRAME:
        return Accessor(directions.from_frames(values[:, 0])[name == "TANGENT"].T)
    return Accessor(stored.floats()) if values.dtype == np.float16 else stored


def _references(record: Record, *keys: str) -> Json:
    return {key: int(record[key]) for key in keys if record[key] != fmt.NONE}


def _columns(rows: Array) -> Array:
    """Affine transforms as glTF stores them: (count, column, row)."""
    matrices = np.tile(np.eye(4, dtype=np.float32), (len(rows), 1, 1))
    matrices[:, :, :3] = rows.transpose(0, 2, 1)
    return matrices
