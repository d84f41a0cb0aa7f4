"""The records of a .kmesh. docs/kmesh.md specifies them, and include/kmesh.h declares them in C.

Stored files must open in every later release. So a record only ever grows at its end, and one for
the GPU not at all. A field never changes its meaning, and an older reader skips a new section.
"""

from typing import Any

import numpy as np
from msgspec import Struct

MAGIC = b"\x89KMESH\r\n"  # the high bit and the line ending show up a transfer in text mode
MAJOR, MINOR = 1, 1
NONE = 0xFFFFFFFF  # an index or offset that refers to nothing

REQUIRED = 1  # a section's flag: a reader that does not know it must refuse the file
FOR_GPU = 2  # a section's flag: it lies in the span that is uploaded
ALIGNMENT, GPU_ALIGNMENT = 16, 256

ONE_DRAW = 1  # a mesh's flag: its parts share a layout, a decode and a topology
DOUBLE_SIDED = 1  # a material's flag
MAG_NEAREST, MIN_NEAREST, MIP_NEAREST, NO_MIPS = 1, 2, 4, 8  # the bits of a texture's filter
DEFAULT_SCENE = 1  # a scene's flag
PLAIN, OCTAHEDRAL, FRAME = range(3)  # how normals are stored
SCALED_UV_SETS = 2  # how many UV sets a decode has room for
ALPHA_MODES = ("OPAQUE", "MASK", "BLEND")
TOPOLOGIES = {1: 1, 2: 2, 3: 4}  # D3D_PRIMITIVE_TOPOLOGY, by corners
PROPERTIES = ("translation", "rotation", "scale", "weights")  # what a track moves
WEIGHT = 3  # the property of the first morph weight; the others follow
INTERPOLATIONS = ("LINEAR", "STEP", "CUBICSPLINE")
CUBIC = 2
INTERPOLATION_BITS, THREE_PARTS = (
    3,
    4,
)  # a track's flags; the second, of meshoptimizer's quaternions
RAW_BITS = 32  # a component of this many bits is a float
KEEPS_MATRIX = 1  # a rest pose's flag: the node's matrix has shear, so a pose does not move it
CAMERA_KINDS = ("perspective", "orthographic")
LIGHT_KINDS = ("directional", "point", "spot")
BLOCK_MODES = ("STORED", "ATTRIBUTES", "TRIANGLES", "INDICES")


def record(fields: str) -> np.dtype[Any]:
    """Fields are `name` for a uint32, or else `name:type` in NumPy's spelling."""
    pairs = (field.partition(":") for field in fields.split())
    return np.dtype([(name, np.dtype(kind or "u4").newbyteorder("<")) for name, _, kind in pairs])


HEADER = record("magic:S8 checksum major:u2 minor:u2 size section_count gpu_offset gpu_size")
CHECKED_FROM = 12  # the checksum covers all that follows it
SECTION = record("tag:S4 flags offset count stride")
_DRAW = record("index_count instance_count first_index base_vertex:i4 first_instance")


class Table(Struct, frozen=True):
    tag: bytes
    dtype: np.dtype[Any]
    flags: int = 0


# In the order of the file. Those for the GPU are last, so that they are one span.
TABLES = {
    "strings": Table(b"STRS", np.dtype("u1")),
    "layouts": Table(
        b"LAYO",
        record("first_element element_count vertex_count stream_count offsets:2u4 strides:2u4"),
    ),
    "elements": Table(
        b"ELEM", record("name semantic semantic_index format stream offset components")
    ),
    "meshes": Table(
        b"MESH",
        record(
            "name extras flags first_part part_count first_chunk chunk_count first_level "
            "level_count first_target target_count low:3f4 high:3f4"
        ),
    ),
    "parts": Table(
        b"PART",
        record(
            "material layout decode topology first_chunk chunk_count first_vertex vertex_count "
            "first_morph morph_count"
        ),
    ),
    "levels": Table(b"LEVL", record("first_draw first_depth_draw triangle_count error:f4")),
    "targets": Table(b"TARG", record("name weight:f4")),
    "morphs": Table(
        b"MORF", record("target name format components stride scale:f4 count values vertices")
    ),
    "materials": Table(
        b"MATL",
        record(
            "name json flags alpha_mode alpha_cutoff:f4 first_texture texture_count base_color:4f4"
        ),
    ),
    "textures": Table(b"TEXR", record("slot path uv_set address_u address_v filter")),
    "nodes": Table(
        b"NODE",
        record(
            "name extras parent depth mesh skin first_weight weight_count first_instance "
            "instance_count local:(3,4)f4 world:(3,4)f4"
        ),
    ),
    "weights": Table(b"WGHT", np.dtype("<f4")),
    "instances": Table(b"INST", record("translation:3f4 rotation:4f4 scale:3f4")),
    "skins": Table(b"SKIN", record("name first_joint joint_count")),
    "joints": Table(b"JOIN", record("node inverse_bind:(3,4)f4")),
    "scenes": Table(b"SCEN", record("name flags first_root root_count")),
    "roots": Table(b"ROOT", np.dtype("<u4")),
    "cameras": Table(
        b"CAMR",
        record("name node kind yfov:f4 aspect_ratio:f4 xmag:f4 ymag:f4 znear:f4 zfar:f4"),
    ),
    "lights": Table(
        b"LITE",
        record("name node kind color:3f4 intensity:f4 range:f4 inner_angle:f4 outer_angle:f4"),
    ),
    "rests": Table(
        b"REST", record("translation:3f4 rotation:4f4 scale:3f4 flags first_weight weight_count")
    ),
    "rest_weights": Table(b"RWGT", np.dtype("<f4")),
    "order": Table(b"ORDR", np.dtype("<u4")),
    "clips": Table(b"CLIP", record("name extras first_channel channel_count duration:f4")),
    "channels": Table(b"CHAN", np.dtype("<u4")),
    "tracks": Table(
        b"TRAK",
        record(
            "node property:u2 flags:u1 time_bits:u1 key_count first_time first_word "
            "bits:4u1 step:f4 origin:4f4"
        ),
    ),
    "times": Table(b"TIME", np.dtype("<f4")),
    "keys": Table(b"KEYS", np.dtype("<u4")),
    "meshlet_sets": Table(b"MSET", record("first_meshlet meshlet_count")),
    # A draw bundle, with the last three tables for the GPU. docs/bundles.md specifies them.
    "bundles": Table(b"BNDL", record("first_moving moving_offset frame_bytes ring_bytes")),
    "command_lists": Table(b"BLST", record("first_command command_count cost")),
    "commands": Table(b"BCMD", record("op value count")),
    "programs": Table(b"BPRG", record("vertex pixel defines inputs textures signature")),
    "images": Table(b"BIMG", record("path stands_for address_u address_v filter")),
    "binds": Table(b"BBND", record("slot image")),
    "constants": Table(b"BCON", record("kind index node part offset size")),
    "loose": Table(
        b"BLSE",
        record(
            "alpha_mode program layout topology material raster pose first_bind bind_count "
            "first_draw draw_count center:3f4"
        ),
    ),
    # Indices lead, since Wine's indirect draws ignore the offset at which they are bound.
    "indices": Table(b"INDX", np.dtype("<u2"), FOR_GPU),
    "vertices": Table(b"VERT", np.dtype("u1"), FOR_GPU),
    "draws": Table(b"DRAW", _DRAW, FOR_GPU),
    "chunks": Table(
        b"CHNK", record("center:3f4 radius:f4 low:3f4 part high:3f4 vertex_count"), FOR_GPU
    ),
    "decodes": Table(b"DECO", record("position:4f4 uv:(2,4)f4 normals reserved:3u4"), FOR_GPU),
    "meshlets": Table(
        b"MLET",
        record(
            "center:3f4 radius:f4 cone_axis:3f4 cone_cutoff:f4 first_vertex vertex_count "
            "first_triangle triangle_count"
        ),
        FOR_GPU,
    ),
    "meshlet_vertices": Table(b"MVTX", np.dtype("<u4"), FOR_GPU),
    "meshlet_triangles": Table(b"MTRI", np.dtype("<u4"), FOR_GPU),
    "bundle_draws": Table(b"BDRW", _DRAW, FOR_GPU),
    "bundle_chunks": Table(b"BCHK", np.dtype("<u4"), FOR_GPU),
    "placements": Table(b"BPLC", record("world:(3,4)f4 decode node copy flags"), FOR_GPU),
    # A compressed file has these two alone. They unpack to an ordinary file.
    "blocks": Table(b"ZBLK", record("mode stride count size"), REQUIRED),
    "packed": Table(b"ZDAT", np.dtype("u1"), REQUIRED),
}
