"""Reads an SDKMESH back, refusing whatever DirectXTK's loader would."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from assetkiln.errors import AssetError
from assetkiln.mesh.scene import Accessor, Array, Json, Primitive, Scene
from assetkiln.mesh.sdkmesh import format as fmt

Record = Any  # one row of a table, by field

_FIRST_VERSION = 101  # whose materials differ, and nothing else
_NAMES = {usage: name for name, usage in fmt.USAGES.items()}
_FORMATS = {code: format for format, code in fmt.TYPES.items()}
_CORNERS = {topology: corners for corners, topology in fmt.TOPOLOGIES.items()}


@contextmanager
def _in_bounds() -> Iterator[None]:
    try:
        yield
    except (LookupError, ValueError, TypeError, OverflowError):
        raise AssetError(
            "the SDKMESH is damaged, or of a kind that is not read. Build it again."
        ) from None


def text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="replace")


class Sdkmesh:
    @_in_bounds()
    def __init__(self, data: memoryview) -> None:
        self._data = data
        header = np.frombuffer(data, fmt.HEADER, 1)[0]
        self.version = int(header["version"])
        if self.version not in (_FIRST_VERSION, fmt.VERSION) or header["is_big_endian"]:
            raise AssetError("it is not a little-endian SDKMESH of version 1 or 2.")
        places = zip(fmt.TABLES.items(), header["counts"], header["offsets"], strict=True)
        self.tables = {name: self._array(dtype, n, at) for (name, dtype), n, at in places}
        buffers = self.tables["vertex_buffers"], self.tables["index_buffers"]
        sizes = header[["header_size", "table_size", "buffer_size"]].tolist()
        if sizes[0] != header.nbytes + sum(table.nbytes for table in buffers) or sum(sizes) > len(
            data
        ):
            raise ValueError
        if not all(len(table) for name, table in self.tables.items() if name != "frames"):
            raise ValueError

    def _array(self, dtype: Any, count: int, offset: int) -> Array:
        return np.frombuffer(self._data, dtype, int(count), int(offset))

    @property
    def gpu_bytes(self) -> int:
        return sum(
            sum(self.tables[f"{kind}_buffers"]["size"].tolist()) for kind in ("vertex", "index")
        )

    @_in_bounds()
    def bones(self, mesh: Record) -> tuple[int, ...]:
        return tuple(self._array("u4", mesh["bone_count"], mesh["bone_offset"]).tolist())

    @_in_bounds()
    def scene(self) -> Scene:
        """As `Model::Draw` shows it. A material has its files, by kind of map, in "extras"."""
        scene = Scene({"asset": {"version": "2.0"}})
        for material in self.tables["materials"]:
            alpha = float(material["alpha"])
            scene.add(
                "materials",
                {
                    "name": text(material["name"]),
                    "alphaMode": "BLEND" if 0 < alpha < 1 else "OPAQUE",
                    "pbrMetallicRoughness": {"baseColorFactor": [1, 1, 1, alpha]},
                    "extras": self._files(material),
                },
            )
        for mesh in self.tables["meshes"]:
            index = scene.add_mesh(list(self._primitives(mesh)), name=text(mesh["name"]))
            scene.add("nodes", {"mesh": index})
        return scene

    def _files(self, material: Record) -> dict[str, str]:
        kinds = fmt.MAPS if self.version == fmt.VERSION else fmt.MAPS[1:3]
        return {kind: text(material[kind]) for kind in kinds if text(material[kind])}

    def _primitives(self, mesh: Record) -> Iterator[Primitive]:
        vertices = self._attributes(self.tables["vertex_buffers"][mesh["streams"][0]])
        buffer = self.tables["index_buffers"][mesh["index_buffer"]]
        dtype = np.dtype(("u2", "u4")[buffer["is_wide"]])
        every = self._array(dtype, buffer["size"] // dtype.itemsize, buffer["offset"])
        numbers = self._array("u4", mesh["subset_count"], mesh["subset_offset"])
        for subset in self.tables["subsets"][numbers]:
            _, material, topology, first_index, count, first, used = subset.tolist()
            indices = every[first_index:][:count].astype(np.uint32).reshape(-1, _CORNERS[topology])
            own = {n: Accessor(a.values[first:][:used], a.normalized) for n, a in vertices.items()}
            if indices.size != count or indices.max(initial=0) >= len(own["POSITION"]):
                raise IndexError
            if material >= len(self.tables["materials"]):
                raise IndexError
            if count:
                yield Primitive(own, indices, properties={"material": material})

    def _attributes(self, buffer: Record) -> dict[str, Accessor]:
        """A loader stops at the first element that does not follow the last without a gap."""
        data, stride = self._array("u1", buffer["size"], buffer["offset"]), int(buffer["stride"])
        attributes, end = {}, 0
        for _, offset, code, _, usage, index in buffer["elements"].tolist():
            if code == fmt.END_OF_ELEMENTS[2] or offset != end:
                break
            (kind, width, normalized), name = _FORMATS[code], _NAMES[usage]
            size = np.dtype(kind).itemsize
            shape = int(buffer["count"]), 3 if name == "NORMAL" else width
            values = np.ndarray(shape, kind, data, offset, (stride, size))
            is_numbered = name not in ("POSITION", "NORMAL", "TANGENT")
            attributes[f"{name}_{index}" if is_numbered else name] = Accessor(values, normalized)
            end += width * size
        return attributes

    def summary(self) -> Json:
        """What `assetkiln inspect` says."""
        tables, subsets = self.tables, self.tables["subsets"]
        triangles = subsets["index_count"][subsets["topology"] == fmt.TOPOLOGIES[3]] // 3
        return {
            "format": f"sdkmesh {self.version // 100}",
            "gpu_bytes": self.gpu_bytes,
            "triangles": int(triangles.sum()),
            "vertices": int(tables["vertex_buffers"]["count"].sum()),
            **{name: len(tables[name]) for name in ("meshes", "subsets", "frames", "materials")},
            "most_bones_in_a_mesh": int(tables["meshes"]["bone_count"].max()),
            "strides": sorted(set(tables["vertex_buffers"]["stride"].tolist())),
            "textures": sorted(
                {p for each in tables["materials"] for p in self._files(each).values()}
            ),
        }
