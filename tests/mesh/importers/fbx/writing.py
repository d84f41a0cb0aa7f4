"""Writes FBX 7.4, binary or ASCII, for tests and benchmarks.

A record is a tuple: its name, its values, and last a list if it has children.
"""

import base64
import io
import struct
import zlib

import numpy as np
import PIL.Image

SECOND = 46_186_158_000
Y_UP = {"UpAxis": 1, "FrontAxis": 2, "FrontAxisSign": 1}
Z_UP = {"UpAxis": 2, "FrontAxis": 1, "FrontAxisSign": -1}
LINEAR, HOLD, JUMP = 4, 2, 0x102  # how a key leads to the next; JUMP takes its value at once
QUAD = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]


class File:
    """Each method adds an object, joins it to its owner and returns its id."""

    def __init__(self, centimetres=100.0, axes=Y_UP, creator="assetkiln", program=""):
        self.settings = {"CoordAxis": 0, "CoordAxisSign": 1, "UpAxisSign": 1, **axes}
        self.settings["UnitScaleFactor"] = float(centimetres)
        self.program = program
        self.creator, self.objects, self.links = creator, [], []

    def add(self, kind, name, subclass, owner=None, records=(), props=None, into=None):
        number = 1000 + len(self.objects)
        children = [_properties(props or {}), *records]
        self.objects.append((kind, Id(number), Name(name, kind), subclass, children))
        if owner is not None:
            self.link(number, owner, into)
        return number

    def link(self, number, owner, into=None):
        ids = Id(number), Id(owner)
        self.links.append(("C", "OP", *ids, into) if into else ("C", "OO", *ids))

    def node(self, name, parent=0, kind="Null", records=(), **props):
        spelled = {key.replace("_", " "): value for key, value in props.items()}
        return self.add("Model", name, kind, parent, records, {"InheritType": 1, **spelled})

    def mesh(self, node, points=QUAD, polygons=((0, 1, 2, 3),), layers=()):
        if isinstance(polygons, np.ndarray):
            corners = np.c_[polygons[:, :-1], ~polygons[:, -1]]
        else:
            corners = [corner for *body, last in polygons for corner in (*body, ~last)]
        uses = {}
        for name, index, _ in layers:
            use = ("LayerElement", [("Type", name), ("TypedIndex", index)])
            uses.setdefault(index, []).append(use)
        records = [("Vertices", doubles(points)), ("PolygonVertexIndex", ints(corners)), *layers]
        records += [("Layer", index, elements) for index, elements in uses.items()]
        return self.add("Geometry", "", "Mesh", node, records)

    def model(self, name="quad", *shape, layers=(), **props):
        """A node with a mesh: both ids."""
        node = self.node(name, kind="Mesh", **props)
        return node, self.mesh(node, *shape, layers=layers)

    def material(self, node, name="paint", **props):
        return self.add("Material", name, "", node, [("ShadingModel", "phong")], props)

    def texture(self, material, into, path, content=None, **props):
        names = [("FileName", f"C:/Users/artist/{path}"), ("RelativeFilename", path)]
        texture = self.add("Texture", path, "", material, names, props, into)
        if content:
            self.add("Video", path, "Clip", texture, [*names, ("Content", content)])
        return texture

    def skin(self, mesh, *clusters):
        """A cluster is (bone, the bone's position when bound, {point: weight})."""
        skin = self.add("Deformer", "skin", "Skin", mesh)
        for bone, position, weights in clusters:
            bound, inverse = np.eye(4), np.eye(4)
            bound[3, :3], inverse[3, :3] = position, np.negative(position)
            records = [("Indexes", ints([*weights])), ("Weights", doubles([*weights.values()]))]
            records += [("Transform", doubles(inverse)), ("TransformLink", doubles(bound))]
            self.link(bone, self.add("Deformer", "", "Cluster", skin, records))

    def blend(self, mesh, name, stops, percent=0.0):
        """`stops` has {point: offset} for each percentage at which a shape is reached."""
        deformer = self.add("Deformer", "", "BlendShape", mesh)
        full, props = [("FullWeights", doubles([*stops]))], {"DeformPercent": percent}
        channel = self.add("Deformer", name, "BlendShapeChannel", deformer, full, props)
        for offsets in stops.values():
            records = [("Indexes", ints([*offsets])), ("Vertices", doubles([*offsets.values()]))]
            self.add("Geometry", name, "Shape", channel, records)
        return channel

    def take(self, name, begin, end):
        """Returns the id of the take's layer."""
        span = {"LocalStart": Id(begin * SECOND), "LocalStop": Id(end * SECOND)}
        stack = self.add("AnimationStack", name, "", props=span)
        return self.add("AnimationLayer", "base", "", stack)

    def animate(self, layer, target, prop, flags=LINEAR, **curves):
        """Keys, as {second: value}, for X, Y, Z or a scalar property's own name."""
        holder = self.add("AnimationCurveNode", prop, "", layer)
        self.link(holder, target, prop)
        for axis, keys in curves.items():
            records = [
                ("KeyTime", np.rint(np.array([*keys]) * SECOND).astype("<i8")),
                ("KeyValueFloat", np.array([*keys.values()], "<f4")),
                ("KeyAttrFlags", ints(np.broadcast_to(flags, len(keys)))),
                ("KeyAttrDataFloat", np.zeros(4 * len(keys), "<f4")),
                ("KeyAttrRefCount", ints([1] * len(keys))),
            ]
            self.add("AnimationCurve", "", "", holder, records, into=f"d|{axis}")

    def encode(self, binary=True):
        header = [("FBXHeaderVersion", 1003), ("FBXVersion", 7400), ("Creator", self.creator)]
        saved_by = _properties({"LastSaved|ApplicationName": self.program})
        header.append(("SceneInfo", Name("GlobalInfo", "SceneInfo"), "UserData", [saved_by]))
        records = [
            ("FBXHeaderExtension", header),
            ("GlobalSettings", [("Version", 1000), _properties(self.settings)]),
            ("Documents", [("Count", 1), ("Document", Id(1), "", "Scene", [("RootNode", Id(0))])]),
            ("Definitions", [("Version", 100)]),
            ("Objects", self.objects),
            ("Connections", self.links),
        ]
        if not binary:
            return "".join(["; FBX 7.4.0 project file\n", *map(_text, records)]).encode()
        out = bytearray(b"Kaydara FBX Binary  \0\x1a\0" + struct.pack("<I", 7400))
        _append_records(out, records)
        return bytes(out + bytes(160))

    def save(self, path, binary=True):
        path.write_bytes(self.encode(binary))
        return path


class Id(int):
    """A 64-bit integer."""


class Name:
    def __init__(self, name, kind):
        self.text, self.binary = f"{kind}::{name}", f"{name}\0\1{kind}"


class User:
    """A property that an artist added."""

    def __init__(self, kind, value):
        self.kind, self.value = kind, value


def picture(color, kind="PNG"):
    file = io.BytesIO()
    PIL.Image.new("RGB", (4, 4), color).save(file, kind)
    return file.getvalue()


def doubles(values):
    return np.asarray(values, "<f8").ravel()


def ints(values):
    return np.asarray(values, "<i4").ravel()


def layer(kind, values, mapping="ByPolygonVertex", rows=None, name="", index=0):
    """An attribute of a mesh: Normal, Tangent, Binormal, UV, Color, Material or Smoothing."""
    array = kind if kind in ("UV", "Smoothing") else f"{kind}s"
    indexed = rows is not None or kind == "Material"
    records = [
        ("Name", name),
        ("MappingInformationType", mapping),
        ("ReferenceInformationType", "IndexToDirect" if indexed else "Direct"),
        (array, ints(values) if kind in ("Material", "Smoothing") else doubles(values)),
    ]
    records += [] if rows is None else [(f"{kind}Index", ints(rows))]
    return f"LayerElement{kind}", index, records


def _properties(props):
    records = []
    for name, value in props.items():
        kind = {str: "KString", int: "int", Id: "KTime", tuple: "Vector3D"}.get(type(value))
        flags = "A"
        if isinstance(value, User):
            kind, value, flags = value.kind, value.value, "A+U"
        values = map(float, value) if isinstance(value, tuple) else [value]
        records.append(("P", name, kind or "double", "", flags, *values))
    return "Properties70", records


def _split(record):
    name, *values = record
    return name, values, values.pop() if values and isinstance(values[-1], list) else None


def _text(record):
    name, values, children = _split(record)
    block = "" if children is None else " {\n" + "".join(map(_text, children)) + "}"
    return f"{name}: {', '.join(map(_text_value, values))}{block}\n"


def _text_value(value):
    if isinstance(value, np.ndarray):
        return f"*{len(value)} {{\na: {','.join(map(str, value.tolist()))}\n}}"
    if isinstance(value, bytes):
        return f', "{base64.b64encode(value).decode()}"'
    value = value.text if isinstance(value, Name) else value
    return f'"{value}"' if isinstance(value, str) else str(value)


def _append_records(out, records):
    for name, values, children in map(_split, records):
        start, packed = len(out), b"".join(map(_binary_value, values))
        out += struct.pack("<IIIB", 0, len(values), len(packed), len(name)) + name.encode()
        out += packed
        if children is not None:
            _append_records(out, children)
        struct.pack_into("<I", out, start, len(out))
    out += bytes(13)


def _binary_value(value):
    if isinstance(value, np.ndarray):
        code = {"<f8": b"d", "<f4": b"f", "<i8": b"l", "<i4": b"i"}[value.dtype.str]
        deflate = value.nbytes > 128
        data = zlib.compress(value.tobytes(), 1) if deflate else value.tobytes()
        return code + struct.pack("<III", len(value), deflate, len(data)) + data
    if isinstance(value, bytes):
        return b"R" + struct.pack("<I", len(value)) + value
    if isinstance(value, str | Name):
        data = (value.binary if isinstance(value, Name) else value).encode()
        return b"S" + struct.pack("<I", len(data)) + data
    code, layout = {Id: (b"L", "<q"), int: (b"I", "<i"), float: (b"D", "<d")}[type(value)]
    return code + struct.pack(layout, value)
