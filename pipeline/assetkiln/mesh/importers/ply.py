"""PLY: what its tables mean, by the names that scanners, MeshLab and Blender give them."""

import numpy as np

from assetkiln.errors import AssetError
from assetkiln.mesh.generate.weld import weld_rows
from assetkiln.mesh.importers.builder import Builder, listing
from assetkiln.mesh.importers.ply_records import Field, Table, read_tables
from assetkiln.mesh.importers.shapes import Shape, Stream, uniform
from assetkiln.mesh.importers.words import ranges
from assetkiln.mesh.scene import Array, Primitive

_NORMALS = (("nx", "ny", "nz"), ("normal_x", "normal_y", "normal_z"))
_UVS = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"), ("texture_s", "texture_t"))
_COLORS = (
    ("red", "green", "blue", "alpha"),
    ("r", "g", "b", "a"),
    ("diffuse_red", "diffuse_green", "diffuse_blue", "diffuse_alpha"),
)
_INDICES = ("vertex_indices", "vertex_index")


def read(builder: Builder, data: memoryview) -> None:
    listed, comments, spare = read_tables(data)
    if spare > 2:
        builder.warn(f"The {spare:,} bytes that follow what the header describes were left out.")
    listed = [table for table in listed if table.count]
    tables = {table.name: table for table in reversed(listed)}
    vertices = tables.get("vertex")
    if not vertices or (positions := _columns(vertices, ("x", "y", "z"))) is None:
        raise AssetError("The file holds no vertices with x, y and z. Export the model again.")
    streams = _vertex_streams(builder, vertices)
    found = [
        (make, shape)
        for name, parse, make in (
            ("face", _faces, builder.polygons),
            ("tristrips", _strips, builder.polygons),
            ("edge", _edges, builder.lines),
        )
        if name in tables and (shape := parse(builder, tables[name], streams))
    ]

    parts: list[tuple[int, Primitive]] = []
    if found:
        builder.set_positions(positions)
        for make, shape in found:
            parts += make(shape).items()
    else:
        parts += _cloud(builder, positions, streams)
    _add_materials(builder, comments, parts)
    builder.add("", (primitive for _, primitive in parts))
    if unread := [f"{table.name} {field.name}" for table in listed for field in table.fields]:
        builder.warn(f"The output has no place for these properties: {listing(unread)}.")


def _columns(table: Table, *spellings: tuple[str, ...]) -> Array | None:
    for names in spellings:
        if fields := table.take(*names):
            return _stack(fields)
    return None


def _stack(fields: list[Field]) -> Array:
    kind = np.result_type(np.float32, *(field.stored for field in fields))
    with np.errstate(invalid="ignore"):
        return np.stack([field.values for field in fields], axis=1, dtype=kind)


def _colors(builder: Builder, table: Table) -> Stream | None:
    for names in _COLORS:
        if fields := table.take(*names) or table.take(*names[:3]):
            values, kind = _stack(fields), fields[0].declared
            white = {"u2": 65535}.get(kind, 255 if kind[0] != "f" or values.max() > 2 else 1)
            return builder.colors(values, white=white)
    return None


def _vertex_streams(builder: Builder, table: Table) -> dict[str, Stream]:
    streams = {}
    if (normals := _columns(table, *_NORMALS)) is not None:
        streams["NORMAL"] = builder.normals(normals)
    if (uvs := _columns(table, *_UVS)) is not None:
        streams["TEXCOORD_0"] = builder.uvs(uvs)
    if colors := _colors(builder, table):
        streams["COLOR_0"] = colors
    return streams


def _integers(values: Array) -> Array:
    """Text is read as doubles, and any type may be declared."""
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int32, copy=False)
        if values.dtype != whole.dtype and (whole != values).any():
            raise AssetError("An index is not a whole number of 31 bits. Export the model again.")
    return whole


def _faces(builder: Builder, table: Table, streams: dict[str, Stream]) -> Shape:
    if (indices := table.take_list(*_INDICES)) is None:
        raise AssetError("The faces have no 'vertex_indices' list. Export the model again.")
    shape = Shape(_integers(indices.values), indices.sizes, dict(streams))
    if uvs := table.take_list("texcoord"):
        # Faces that have no texture may have no UVs.
        corners = np.repeat(uvs.sizes == 2 * shape.sizes, shape.sizes)
        pairs = np.zeros((len(corners), 2), uvs.values.dtype.newbyteorder("="))
        pairs[corners] = uvs.values[np.repeat(uvs.sizes == 2 * shape.sizes, uvs.sizes)].reshape(
            -1, 2
        )
        shape.streams["TEXCOORD_0"] = _welded(builder.uvs(pairs))
    if numbers := table.take("texnumber"):
        shape.parts = _integers(numbers[0].values).clip(-1, 0xFFFF) + 1
    # MeshLab writes colours for both faces and vertices, of which one kind was ever painted.
    painted = (given := streams.get("COLOR_0")) and (given.values != given.values[0]).any()
    if not painted and (colors := _colors(builder, table)):
        if not given or (colors.values != colors.values[0]).any():
            colors = _welded(colors)
            shape.streams["COLOR_0"] = Stream(colors.values, np.repeat(colors.index, shape.sizes))  # type: ignore[arg-type]
    return shape


def _welded(stream: Stream) -> Stream:
    ids, rows = weld_rows(stream.values)
    return Stream(stream.values.take(rows, axis=0), ids)


def _strips(builder: Builder, table: Table, streams: dict[str, Stream]) -> Shape:
    """A strip ends with its record, or at -1. Every other triangle is turned over."""
    if (indices := table.take_list(*_INDICES)) is None:
        raise AssetError("The strips have no 'vertex_indices' list. Export the model again.")
    flat = np.insert(_integers(indices.values), np.cumsum(indices.sizes), -1)
    ends = np.flatnonzero(flat == -1)
    starts = np.concatenate([[0], ends[:-1] + 1])
    counts = np.maximum(ends - starts - 2, 0)
    first = ranges(starts, counts)
    odd = (first - np.repeat(starts, counts)) & 1
    corners = np.stack([flat[first + odd], flat[first + 1 - odd], flat[first + 2]], axis=1)
    return Shape(corners.reshape(-1), uniform(len(corners), 3), dict(streams))


def _edges(builder: Builder, table: Table, streams: dict[str, Stream]) -> Shape | None:
    if (ends := _columns(table, ("vertex1", "vertex2"))) is None:
        return None
    return Shape(_integers(ends).reshape(-1), uniform(table.count, 2), dict(streams))


def _cloud(
    builder: Builder, positions: Array, streams: dict[str, Stream]
) -> list[tuple[int, Primitive]]:
    if not np.isfinite(positions).all():
        seen = np.isfinite(positions).all(axis=1)
        builder.warn(f"Points whose position is not a number were left out: {(~seen).sum():,}.")
        positions = positions[seen]
        streams = {name: Stream(stream.values[seen]) for name, stream in streams.items()}
    builder.set_positions(positions)
    return list(builder.cloud(streams).items())


def _add_materials(
    builder: Builder, comments: list[str], parts: list[tuple[int, Primitive]]
) -> None:
    """Part n has the nth `TextureFile`. Part 0 has none, unless faces name no textures at all."""
    files = [line[12:].strip() for line in comments if line.lower().startswith("texturefile ")]
    if not files:
        return
    from assetkiln.mesh.importers.materials import Map, Phong, add_material
    from assetkiln.mesh.importers.textures import Textures

    textures = Textures(builder.context, builder.scene)
    numbered = any(part for part, _ in parts)
    for part, primitive in parts:
        if 0 <= (number := part - numbered) < len(files):
            picture = textures.find(files[number])
            phong = Phong(builder.name, maps={"color": Map(picture)} if picture else {})
            builder.assign(primitive, add_material(textures, phong))
