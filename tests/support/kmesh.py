"""Cooks models as .kmesh, edits the files, and draws them with the shipped HLSL."""

import struct
import subprocess
import zlib
from importlib.resources import files

import numpy as np

from assetkiln.mesh.kmesh.dxgi import FORMATS
from assetkiln.mesh.kmesh.read import Kmesh
from assetkiln_tasks.steps import mesh, shader
from support import cooking, gpu, needs
from support.gltf import Builder
from support.gltf_cook import grid

INCLUDE = files("assetkiln.mesh.kmesh") / "include"
EVERYTHING = {"lods": [0.5], "meshlets": True, "depth_stream": True, "depth_indices": True}
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"]


class Built:
    def __init__(self, builder, folder, **settings):
        self.path = builder.save(folder / "model.glb")
        self.settings = {"formats": ["kmesh"], **settings}
        self.cooked = cooking.cook(mesh.STEP, self.path, **self.settings)
        self.record = self.cooked.record
        self.data = bytes(self.cooked.read("model.glb.kmesh"))
        self.file = Kmesh(memoryview(self.data))
        self.tables = self.file.tables

    def verify(self, data=None):
        def read(path):
            return memoryview(data) if data and path.endswith(".kmesh") else self.cooked.read(path)

        cooked = type(self.cooked)(self.record, read)
        cooking.verify(mesh.STEP, self.path, cooked, **self.settings)

    def said(self, level):
        return cooking.said(self.record, level)

    def strides(self, layout=0):
        record = self.tables["layouts"][layout]
        return record["strides"][: record["stream_count"]].tolist()

    def elements(self, layout=0):
        """The format's name, the stream and the offset of each attribute."""
        records = self.file.run(self.tables["layouts"][layout], "element", "elements")
        return {
            self.file.string(e["name"]): (FORMATS[e["format"]].name, e["stream"], e["offset"])
            for e in records
        }

    def edited(self, change):
        """The file after `change(tables)`, with its checksum put right."""
        data = bytearray(self.data)
        change(Kmesh(memoryview(data)).tables)
        return sealed(data)


def sealed(data):
    data = bytearray(data)
    struct.pack_into("<I", data, 16, len(data))
    struct.pack_into("<I", data, 8, zlib.crc32(data[12:]))
    return bytes(data)


def sections(data):
    """The (tag, flags, stride, bytes) of each, by the specification and not by our reader."""
    count = struct.unpack_from("<I", data, 20)[0]
    entries = struct.iter_unpack("<4s4I", data[32 : 32 + 20 * count])
    return [(tag, flags, size, data[at : at + n * size]) for tag, flags, at, n, size in entries]


def assembled(parts, minor=0):
    """A file with those sections, all of it within the span for the GPU."""
    start, directory, body = 32 + 20 * len(parts), b"", b""
    for tag, flags, stride, content in parts:
        body += bytes(-(start + len(body)) % 256)
        directory += struct.pack(
            "<4s4I", tag, flags, start + len(body), len(content) // stride, stride
        )
        body += content
    head = b"\x89KMESH\r\n" + struct.pack(
        "<I2H4I", 0, 1, minor, 0, len(parts), 0, start + len(body)
    )
    return sealed(head + directory + body)


def ball(side, size=1.0):
    """Positions, triangles and attributes of an uneven sphere, slit from pole to pole."""
    flat, triangles = grid(side, side)
    uvs = flat[:, ::2] - flat[:, ::2].min(axis=0)
    uvs /= uvs.max(axis=0)
    around, down = uvs[:, 0] * 6.2, 0.1 + uvs[:, 1] * 2.9
    normals = np.stack(
        [np.sin(down) * np.sin(around), np.cos(down), np.sin(down) * np.cos(around)], 1
    )
    signs = np.where(uvs[:, 0] < 0.5, 1, -1)
    tangents = np.stack([np.cos(around), 0 * around, -np.sin(around), signs], axis=1)
    return normals * size, triangles, {"NORMAL": normals, "TANGENT": tangents, "TEXCOORD_0": uvs}


def full_model():
    """A little of all that a .kmesh holds. The stored version 1 files are of this: keep it."""
    model = Builder()
    points, triangles, attributes = ball(7)
    joints = np.tile(np.array([0, 1, 0, 0], np.uint8), (len(points), 1))
    bend = attributes["TEXCOORD_0"][:, 1:]
    skin = {"JOINTS_0": joints, "WEIGHTS_0": np.hstack([bend, 1 - bend, 0 * bend, 0 * bend])}
    targets = [{"POSITION": points * 0.1}, {"POSITION": points * (bend < 0.2) * 0.1}]
    glaze = model.textured_material(name="glaze", alphaMode="MASK", alphaCutoff=0.25)
    pot = model.primitive(points, triangles, targets, material=glaze, **attributes, **skin)
    bones = [model.node(root=False, name="foot"), model.node(root=False, translation=[0, 1, 0])]
    model.node(name="rig", children=bones, rotation=[0, 0.6, 0, 0.8], extras={"socket": "hand"})
    model.place(pot, name="pot", skin=model.add("skins", joints=bones), weights=[0.5, 1])
    model.json["meshes"][0] |= {"name": "pot", "extras": {"targetNames": ["swell", "lip"]}}

    corners = points[triangles[:24]]
    faces = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]).repeat(3, axis=0)
    faces /= np.linalg.norm(faces, axis=1, keepdims=True)
    shard = model.primitive(corners.reshape(-1, 3), NORMAL=faces)
    copies = {"attributes": {"TRANSLATION": model.accessor([(0, 0, 0), (3, 0, 0)])}}
    model.use("EXT_mesh_gpu_instancing")
    wire, dust = model.primitive(points[:4], mode=1), model.primitive(points[:3], mode=0)
    model.place(shard, wire, dust, extensions={"EXT_mesh_gpu_instancing": copies})
    return model


def moving_model():
    """That, with a camera, two lights, and a clip of each interpolation that moves everything."""
    model, rng = full_model(), np.random.default_rng(1)
    model.json["skins"][0]["inverseBindMatrices"] = model.accessor(
        [np.eye(4), [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, -1, 0, 1]]]
    )
    for kind, parts in (("LINEAR", 1), ("STEP", 1), ("CUBICSPLINE", 3)):
        targets = [(0, "translation", 3), (1, "rotation", 4), (2, "scale", 3), (3, "weights", 2)]
        samplers, channels = [], []
        for node, path, width in targets:
            times = np.sort(rng.choice(9, 5, replace=False)) / 4
            values = rng.normal(size=(5 * parts, width))
            if path == "rotation":
                values /= np.linalg.norm(values, axis=1, keepdims=True)
            output = model.accessor(values.ravel() if path == "weights" else values)
            channels.append({"sampler": len(samplers), "target": {"node": node, "path": path}})
            samplers.append(
                {"input": model.accessor(times), "output": output, "interpolation": kind}
            )
        model.add("animations", name=kind.lower(), samplers=samplers, channels=channels)
    lens = {"yfov": 0.75, "znear": 0.125}
    model.node(name="eye", camera=model.add("cameras", type="perspective", perspective=lens))
    lights = [
        {"type": "spot", "intensity": 40, "spot": {"innerConeAngle": 0.25}},
        {"type": "directional"},
    ]
    model.use("KHR_lights_punctual")
    model.json["extensions"] = {"KHR_lights_punctual": {"lights": lights}}
    for index, name in enumerate(("torch", "sun")):
        model.node(name=name, extensions={"KHR_lights_punctual": {"light": index}})
    return model


def c_program(source, folder, *options):
    """Compiles some C that uses the SDK, strictly and under sanitizers."""
    sanitizers = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    files = [f"-I{INCLUDE}", source, "-o", folder / source.stem, "-lm", *options]
    subprocess.run([needs.program("cc"), "-std=c99", *STRICT, *sanitizers, *files], check=True)
    return folder / source.stem


def compiled(folder, source, entries):
    """A wgpu module for each entry point of some HLSL, which may include kmesh.hlsli."""
    (folder / "kmesh.hlsli").write_bytes((INCLUDE / "kmesh.hlsli").read_bytes())
    (folder / "test.hlsl").write_text(source)
    cooked = cooking.cook(shader.STEP, folder / "test.hlsl", entries=entries)
    variants = cooked.record.details["permutations"]
    return {each["entry"]: gpu.module(cooked.read(each["file"])) for each in variants}


def vertex_buffers(file, layout, locations):
    """wgpu's layout of each stream. `locations` has the semantics to read, such as TEXCOORD0."""
    from wgpu.backends.wgpu_native import _ffi, _mappings

    # wgpu's Python binding lacks this one name.
    _mappings.enummap["VertexFormat.unorm10-10-10-2"] = _ffi.lib.WGPUVertexFormat_Unorm10_10_10_2
    strides = layout["strides"][: layout["stream_count"]].tolist()
    buffers = [{"array_stride": stride, "attributes": []} for stride in strides]
    for element in file.run(layout, "element", "elements"):
        semantic = f"{file.string(element['semantic'])}{element['semantic_index']}"
        if semantic in locations:
            place = {"offset": int(element["offset"]), "shader_location": locations[semantic]}
            buffers[element["stream"]]["attributes"].append(
                {"format": _WGPU_FORMATS[element["format"]], **place}
            )
    return buffers


# By the numbers of dxgiformat.h.
_WGPU_FORMATS = {
    2: "float32x4",
    6: "float32x3",
    11: "unorm16x4",
    12: "uint16x4",
    13: "snorm16x4",
    16: "float32x2",
    24: "unorm10-10-10-2",
    28: "unorm8x4",
    30: "uint8x4",
    31: "snorm8x4",
    34: "float16x2",
    35: "unorm16x2",
    37: "snorm16x2",
    51: "snorm8x2",
}
