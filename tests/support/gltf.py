"""Builds small glTF files, and reads them back, without any of the package's own code."""

import json
import struct
from pathlib import Path

import numpy as np

TYPES = {5120: "i1", 5121: "u1", 5122: "i2", 5123: "u2", 5125: "u4", 5126: "f4"}
CODES = {np.dtype(dtype): code for code, dtype in TYPES.items()}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
NAMES = {width: name for name, width in WIDTHS.items()}

PIXEL = (  # a grey PNG of one texel
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg=="
)


class Builder:
    def __init__(self):
        self.json = {"asset": {"version": "2.0"}, "scene": 0, "scenes": [{"nodes": []}]}
        self.binary = bytearray()

    def add(self, collection, **item):
        self.json.setdefault(collection, []).append(item)
        return len(self.json[collection]) - 1

    def use(self, *extensions):
        self.json.setdefault("extensionsUsed", []).extend(extensions)

    def view(self, data, **more):
        offset = len(self.binary)
        self.binary += data + bytes(-len(data) % 4)
        return self.add("bufferViews", buffer=0, byteOffset=offset, byteLength=len(data), **more)

    def accessor(self, values, **more):
        """An index is passed through. Lists and float64 become float32."""
        if isinstance(values, int):
            return values
        if not isinstance(values, np.ndarray) or values.dtype not in CODES:
            values = np.asarray(values, np.float32)
        values = values.reshape(len(values), -1)
        if values.dtype == np.float32 and values.shape[1] in (1, 3) and np.isfinite(values).all():
            more = {"min": values.min(0).tolist(), "max": values.max(0).tolist(), **more}
        return self.add(
            "accessors",
            bufferView=self.view(values.tobytes()),
            componentType=CODES[values.dtype],
            count=len(values),
            type=NAMES[values.shape[1]],
            **more,
        )

    def primitive(self, positions, indices=None, targets=(), **more):
        """Upper-case keywords are attributes, and the rest are the primitive's properties."""
        attributes = {"POSITION": positions} | {k: more.pop(k) for k in list(more) if k.isupper()}
        more["attributes"] = {name: self.accessor(values) for name, values in attributes.items()}
        if indices is not None:
            flat = indices if isinstance(indices, int) else np.array(indices, np.uint32).ravel()
            more["indices"] = self.accessor(flat)
        if targets:
            more["targets"] = [{k: self.accessor(v) for k, v in t.items()} for t in targets]
        return more

    def node(self, root=True, **node):
        index = self.add("nodes", **node)
        if root:
            self.json["scenes"][0]["nodes"].append(index)
        return index

    def place(self, *primitives, **node):
        """A new mesh on a new node. Returns the node."""
        return self.node(mesh=self.add("meshes", primitives=list(primitives)), **node)

    def textured_material(self, uri=PIXEL, slot=None, **more):
        texture = self.add("textures", source=self.add("images", uri=uri))
        pbr = {"baseColorTexture": {"index": texture, **(slot or {})}}
        return self.add("materials", pbrMetallicRoughness=pbr, **more)

    def animate(self, node, path, values, keys=2):
        sampler = {
            "input": self.accessor(np.arange(keys, dtype="f4")),
            "output": self.accessor(values),
        }
        channel = {"sampler": 0, "target": {"node": node, "path": path}}
        self.add("animations", samplers=[sampler], channels=[channel])

    def save(self, path):
        """As a GLB, or as a .gltf with a .bin beside it."""
        path, buffer = Path(path), {"byteLength": len(self.binary)}
        if path.suffix.lower() == ".gltf":
            path.with_suffix(".bin").write_bytes(self.binary)
            buffers = [{**buffer, "uri": path.with_suffix(".bin").name}]
            path.write_text(json.dumps({"buffers": buffers, **self.json}), encoding="utf-8")
            return path
        text = json.dumps({"buffers": [buffer], **self.json}).encode()
        text += b" " * (-len(text) % 4)
        with path.open("wb") as file:
            file.write(struct.pack("<4sII", b"glTF", 2, 28 + len(text) + len(self.binary)))
            file.write(struct.pack("<I4s", len(text), b"JSON") + text)
            file.write(struct.pack("<I4s", len(self.binary), b"BIN\0"))
            file.write(self.binary)
        return path


class Glb:
    def __init__(self, data):
        self.data = bytes(data)
        size = struct.unpack_from("<I", self.data, 12)[0]
        self.json = json.loads(self.data[20 : 20 + size])
        self.binary = memoryview(self.data)[28 + size :]

    @property
    def primitives(self):
        return [primitive for mesh in self.json["meshes"] for primitive in mesh["primitives"]]

    def view(self, index):
        view = self.json["bufferViews"][index]
        return self.binary[view.get("byteOffset", 0) :][: view["byteLength"]]

    def stored(self, index):
        accessor = self.json["accessors"][index]
        dtype, width = np.dtype(TYPES[accessor["componentType"]]), WIDTHS[accessor["type"]]
        if "bufferView" in accessor:
            values = self._array(accessor, accessor["count"], width, dtype).copy()
        else:
            values = np.zeros((accessor["count"], width), dtype)
        if sparse := accessor.get("sparse"):
            kind = np.dtype(TYPES[sparse["indices"]["componentType"]])
            rows = self._array(sparse["indices"], sparse["count"], 1, kind)[:, 0]
            values[rows] = self._array(sparse["values"], sparse["count"], width, dtype)
        return values

    def values(self, index):
        stored = self.stored(index)
        if self.json["accessors"][index].get("normalized"):
            return np.maximum(stored / np.iinfo(stored.dtype).max, -1)
        return stored.astype(np.float64)

    def indices(self, primitive):
        """(count, corners). Only lists, not strips or fans."""
        if "indices" in primitive:
            flat = self.stored(primitive["indices"])
        else:
            flat = np.arange(self.json["accessors"][primitive["attributes"]["POSITION"]]["count"])
        return flat.reshape(-1, {0: 1, 1: 2, 4: 3}[primitive.get("mode", 4)])

    def _array(self, place, count, width, dtype):
        stride = self.json["bufferViews"][place["bufferView"]].get("byteStride")
        strides = (stride or width * dtype.itemsize, dtype.itemsize)
        data, offset = self.view(place["bufferView"]), place.get("byteOffset", 0)
        return np.ndarray((count, width), dtype, data, offset, strides)
