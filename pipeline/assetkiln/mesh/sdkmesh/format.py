"""The records of an SDKMESH, aligned as C aligns them, and the vertex formats that it names."""

from typing import Any

import numpy as np

VERSION = 200
NONE = 0xFFFFFFFF
MAX_BONES = 72  # in one mesh: the size of the palette in DirectXTK's effects
MAX_BUFFER_BYTES = 128 << 20  # DirectXTK takes a larger one only with AllowLargeModels
BUFFER_ALIGNMENT = 16
TOPOLOGIES = {3: 0, 2: 2, 1: 4}  # by corners
MAPS = ("rma", "albedo", "normal", "emissive")  # a material's textures


def _record(fields: str, **more: Any) -> np.dtype[Any]:
    pairs = (field.split(":") for field in fields.split())
    return np.dtype([(name, more.get(kind, kind)) for name, kind in pairs], align=True)


HEADER = _record(
    "version:u4 is_big_endian:u1 header_size:u8 table_size:u8 buffer_size:u8 counts:6u4 offsets:6u8"
)
ELEMENT = _record("stream:u2 offset:u2 type:u1 method:u1 usage:u1 index:u1")
END_OF_ELEMENTS = (0xFF, 0, 17, 0, 0, 0)

# In the order of the header's counts and offsets, and of the file.
TABLES = {
    "vertex_buffers": _record("count:u8 size:u8 stride:u8 elements:e offset:u8", e=(ELEMENT, 32)),
    "index_buffers": _record("count:u8 size:u8 is_wide:u4 offset:u8"),
    "meshes": _record(
        "name:S100 stream_count:u1 streams:16u4 index_buffer:u4 subset_count:u4 bone_count:u4 "
        "center:3f4 extents:3f4 subset_offset:u8 bone_offset:u8"
    ),
    "subsets": _record(
        "name:S100 material:u4 topology:u4 first_index:u8 index_count:u8 first_vertex:u8 "
        "vertex_count:u8"
    ),
    "frames": _record("name:S100 mesh:u4 parent:u4 child:u4 sibling:u4 matrix:(4,4)f4 keys:u4"),
    "materials": _record(
        "name:S100 rma:S260 albedo:S260 normal:S260 emissive:S260 alpha:f4 spare:60u1 pointers:6u8"
    ),
}

# Direct3D 9's D3DDECLUSAGE by glTF's name, in the order that a vertex has them.
USAGES = {"POSITION": 0, "WEIGHTS": 1, "JOINTS": 2, "NORMAL": 3, "COLOR": 10, "TEXCOORD": 5}
USAGES |= {"TANGENT": 6}
# Its D3DDECLTYPE, by NumPy's type, the components, and whether they are normalized.
TYPES = {
    ("f4", 2, False): 1,
    ("f4", 3, False): 2,
    ("f4", 4, False): 3,
    ("u1", 4, False): 5,
    ("u1", 4, True): 8,
    ("i2", 4, True): 10,
}
