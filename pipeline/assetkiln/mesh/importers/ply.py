"""PLY: what its tables mean, by the names that scanners, MeshLab and Blender give them."""

import numpy as np

from assetkiln.errors import AssetError
from assetkiln.mesh.arrays.blocks import ranges
from assetkiln.mesh.importers.builder import Builder, listing
from assetkiln.mesh.importers.ply_records import Field, Table, read_tables
from assetkiln.mesh.importers.shapes import Shape, Stream, by_corner, by_face, uniform
from assetkiln.mesh.importers.words import as_integers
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
    listed, comments = read_tables(data, builder.warn)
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
        parts += builder.scan(positions, streams).items()
    _add_materials(builder, comments, parts)
    builder.add("", (primitive for _, primitive in parts))
    if unread := [f"{table.name} {field.name}" for table in listed for field in table.fields]:
        builder.warn(
            f"The output has no place for these properties: {listing(unread)}. "
            "Export without them, or as glTF if they matter."
        )


def _columns(table: Table, *spellings: tuple[str, ...]) -> Array | None:
    for names in spellings:
        if fields := table.take(*names):
            return _stack(fields)
    return None


def _stack(fields: list[Field]) -> Array:
    kind = np.result_type(np.float32, *(field.stored for field in fields))
    return np.stack([field.values for field in fields], axis=1, dtype=kind)


def _colors(builder: Builder, table: Table) -> Stream | None:
    for names in _COLORS:
        if fields := table.take(*names) or table.take(*names[:3]):
            values, kind = _stack(fields), fields[0].declared
            # Files that come from LAS often have 8-bit colours in 16-bit fields.
            white = None if kind[0] == "f" else 65535 if values.max() > 255 else 255
            return Stream(builder.colors(values, white))
    return None


def _vertex_streams(builder: Builder, table: Table) -> dict[str, Stream]:
    streams = {}
    if (normals := _columns(table, *_NORMALS)) is not None:
        streams["NORMAL"] = Stream(builder.normals(normals))
    if (uvs := _columns(table, *_UVS)) is not None:
        streams["TEXCOORD_0"] = Stream(builder.uvs(uvs))
    if colors := _colors(builder, table):
        streams["COLOR_0"] = colors
    return streams


def _faces(builder: Builder, table: Table, streams: dict[str, Stream]) -> Shape:
    if (indices := table.take_list(*_INDICES)) is None:
        raise AssetError("The faces have no 'vertex_indices' list. Export the model again.")
    shape = Shape(as_integers(indices.values), indices.sizes, dict(streams))
    if uvs := table.take_list("texcoord"):
        # Faces that have no texture may have no UVs.
        whole = uvs.sizes == 2 * shape.sizes
        if uvs.sizes[~whole].any():
            builder.warn("Some faces do not have one UV for each corner. Unwrap the mesh again.")
        written = uvs.values[np.repeat(whole, uvs.sizes)].reshape(-1, 2)
        pairs = np.zeros((len(shape.corners), 2), np.float32)
        pairs[np.repeat(whole, shape.sizes)] = written
        shape.streams["TEXCOORD_0"] = by_corner(builder.uvs(pairs))
    if numbers := table.take("texnumber"):
        shape.parts = as_integers(numbers[0].values).clip(-1, 0xFFFF) + 1
    # MeshLab writes colours for both faces and vertices, of which one kind was ever painted.
    given = streams.get("COLOR_0")
    colors = None if given and _varies(given) else _colors(builder, table)
    if colors and (not given or _varies(colors)):
        shape.streams["COLOR_0"] = by_face(colors.values, shape.sizes)
    return shape


def _varies(stream: Stream) -> bool:
    return bool((stream.values != stream.values[0]).any())


def _strips(builder: Builder, table: Table, streams: dict[str, Stream]) -> Shape:
    """A strip ends with its record, or at -1. Every other triangle is turned over."""
    if (indices := table.take_list(*_INDICES)) is None:
        raise AssetError("The strips have no 'vertex_indices' list. Export the model again.")
    flat = np.insert(as_integers(indices.values), np.cumsum(indices.sizes), -1)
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
    return Shape(as_integers(ends).reshape(-1), uniform(table.count, 2), dict(streams))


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
    if len(files) > 1 and not numbered:
        builder.warn("No face says which texture it has, so all have the first. Export it as OBJ.")
    for part, primitive in parts:
        if 0 <= (number := part - numbered) < len(files):
            picture = textures.find(files[number])
            phong = Phong(builder.name, maps={"color": Map(picture)} if picture else {})
            builder.assign(primitive, add_material(textures, phong))
