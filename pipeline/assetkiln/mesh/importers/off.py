"""Geomview's OFF, which research tools write: lines of vertices, and then lines of polygons."""

import re

import numpy as np

from assetkiln.errors import AssetError
from assetkiln.mesh.arrays.blocks import ranges
from assetkiln.mesh.importers import words
from assetkiln.mesh.importers.builder import Builder
from assetkiln.mesh.importers.shapes import Shape, Stream, by_face
from assetkiln.mesh.importers.words import as_integers
from assetkiln.mesh.scene import Array

_GAP = rb"(?:\s|#[^\r\n]*+)*+"
_HEADER = re.compile(rb"%s(ST)?(C)?(N)?OFF%s(\d{1,10})[ \t]+(\d{1,10})[^\r\n]*" % (_GAP, _GAP))
_DAMAGED = "The file is cut short, or its lines do not match its header. Export or copy it again."


def read(builder: Builder, data: memoryview) -> None:
    data = words.without_bom(data)
    if not (header := _HEADER.match(data)):
        raise AssetError("This is not a 3D OFF file in text form. Export it again, or exclude it.")
    has_uvs, has_colors, has_normals = map(bool, header.groups()[:3])
    count, face_count = int(header[4]), int(header[5])
    numbers, widths = words.read_numbers(data, header.end())
    width = int(widths[0]) if len(widths) else 0
    least = 3 + 3 * has_normals + 3 * has_colors + 2 * has_uvs
    if len(widths) != count + face_count or width < least or (widths[:count] != width).any():
        raise AssetError(_DAMAGED)

    vertices = numbers[: count * width].reshape(count, width)
    extra = vertices[:, 3 + 3 * has_normals : width - 2 * has_uvs]
    streams = {}
    if has_normals:
        streams["NORMAL"] = Stream(builder.normals(vertices[:, 3:6]))
    if has_uvs:
        streams["TEXCOORD_0"] = Stream(builder.uvs(vertices[:, -2:]))
    if has_colors:
        streams["COLOR_0"] = Stream(builder.colors(extra[:, :4]))
    elif extra.size:
        builder.warn(
            "Vertices have more numbers than the header describes; those were left out. "
            "Export the file again."
        )

    if face_count:
        builder.set_positions(vertices[:, :3])
        parts = builder.polygons(_faces(builder, numbers[count * width :], widths[count:], streams))
    else:
        parts = builder.scan(vertices[:, :3], streams)
    builder.add("", parts.values())


def _faces(builder: Builder, numbers: Array, widths: Array, streams: dict[str, Stream]) -> Shape:
    """A line has a size, that many indices, and perhaps a colour."""
    starts = np.cumsum(widths) - widths
    sizes = as_integers(numbers[starts])
    spare = widths - 1 - sizes
    if sizes.min() < 0 or spare.min() < 0:
        raise AssetError(_DAMAGED)
    if spare.min() >= 3 and "COLOR_0" not in streams:
        colors = numbers[(starts + 1 + sizes)[:, None] + np.arange(min(spare.min(), 4))]
        streams["COLOR_0"] = by_face(builder.colors(colors), sizes)
    elif spare.any():
        builder.warn("Face colours were left out. Give RGB to all faces, and none to vertices.")
    return Shape(as_integers(numbers[ranges(starts + 1, sizes)]), sizes, streams)
