"""What the manifest and the report say about an optimized scene.

Data that several primitives share counts once, as it is stored once.
"""

from collections.abc import Iterable
from functools import cache

import numpy as np

from assetkiln.mesh.gltf.extensions import numbers_vertices
from assetkiln.mesh.hierarchy import instances
from assetkiln.mesh.optimize import Geometry, Optimized
from assetkiln.mesh.pack import Stream
from assetkiln.mesh.precision import TEXELS
from assetkiln.mesh.repair import kind_of
from assetkiln.mesh.scene import Array, Json, Primitive

_UNITS = {"POSITION": "m", "NORMAL": "degrees", "TANGENT": "degrees", "TEXCOORD": "texels at 4096"}


def format_name(values: Array, shape: tuple[int, ...], normalized: bool) -> str:
    """Such as float32x3, unorm16x2 or uint8x4."""
    return _format_name(values.dtype, shape, normalized)


@cache
def _format_name(dtype: np.dtype, shape: tuple[int, ...], normalized: bool) -> str:
    kind = {"f": "float", "u": "uint", "i": "sint"}[dtype.kind]
    kind = kind.replace("int", "norm") if normalized else kind
    return "x".join([f"{kind}{8 * dtype.itemsize}", *map(str, shape)])


def metrics(optimized: Optimized) -> dict[str, tuple[float, float | None]]:
    """Each figure after and before."""
    before = list(_first_users(optimized).values())
    after = list(_first_users(optimized))
    chunks = [chunk for geometry in after for chunk in geometry.chunks]

    positions = {primitive.attributes["POSITION"] for primitive in before}
    vertices = sum(len(chunk.vertices) for chunk in chunks), sum(map(len, positions))
    triangles = (
        sum(len(chunk.indices) for chunk in chunks if chunk.indices.shape[1] == 3),
        sum(len(primitive.indices) for primitive in before if primitive.corners == 3),
    )
    vertex_bytes = sum(map(_vertex_bytes, after)), source_vertex_bytes(before)
    index_bytes = (
        sum(chunk.indices.nbytes for chunk in chunks if chunk.indices.shape[1] > 1),
        sum({id(p.indices): source_index_bytes(p) for p in before}.values()),
    )
    runs = sum(chunk.transformed for chunk in chunks), sum(g.transformed_before for g in after)
    corners = (
        sum(len(chunk.vertices) for chunk in chunks if chunk.indices.shape[1] == 3),
        sum(geometry.source.vertex_count for geometry in after if geometry.source.corners == 3),
    )
    figures: dict[str, tuple[float, float | None]] = {
        "gpu_bytes": (vertex_bytes[0] + index_bytes[0], vertex_bytes[1] + index_bytes[1]),
        "triangles": triangles,
        "vertices": vertices,
        "chunks": (
            sum(len(geometry.chunks) for mesh in optimized.meshes for geometry in mesh),
            sum(map(len, optimized.meshes)),
        ),
        "duplicated_vertices": (sum(geometry.duplicated for geometry in after), 0),
        "degenerate_triangles": (0, sum(geometry.degenerate for geometry in after)),
    }
    ratios = {
        "bytes_per_vertex": (vertex_bytes, vertices),
        "acmr": (runs, triangles),
        "atvr": (runs, corners),
    }
    for name, (top, bottom) in ratios.items():
        if all(bottom):
            figures[name] = (top[0] / bottom[0], top[1] / bottom[1])
    return figures


def details(optimized: Optimized) -> Json:
    """Each mesh's chunks, the distinct vertex layouts, and the worst error of each format."""
    layouts: dict[tuple[tuple[str, str, int, str, int], ...], int] = {}
    attributes: dict[tuple[str, bool, str, str], Json] = {}
    meshes = []
    for index, geometries in enumerate(optimized.meshes):
        primitives = []
        for geometry in geometries:
            rows = [(stream, _layout_row(stream)) for stream in geometry.streams]
            for stream, row in rows:
                _note_error(attributes, stream, row, optimized.placements[index].scale)
            layout = tuple(row for stream, row in rows if stream.target is None)
            number = layouts.setdefault(layout, len(layouts))
            primitives.append({"chunks": len(geometry.chunks), "layout": number})
        name = optimized.scene.document["meshes"][index].get("name")
        mesh = {"name": name, "primitives": primitives, "decode": _folded_decode(optimized, index)}
        meshes.append({key: value for key, value in mesh.items() if value or key == "primitives"})
    keys = ("name", "format", "bytes", "source_format", "source_bytes")
    return {
        "meshes": meshes,
        "layouts": [[dict(zip(keys, row, strict=True)) for row in layout] for layout in layouts],
        "attributes": list(attributes.values()),
    }


def advice(optimized: Optimized, max_vertices: int) -> Iterable[str]:
    geometries = list(_first_users(optimized))
    triangles = sum(len(g.source.indices) for g in geometries if g.source.corners == 3)
    degenerate = sum(geometry.degenerate for geometry in geometries)
    if degenerate > triangles / 20:
        yield (
            f"{degenerate} of {triangles} triangles have no area after rounding, and were dropped. "
            "Merge close vertices in the source or, if they matter, lower mesh.position_tolerance."
        )
    vertices = sum(len(chunk.vertices) for geometry in geometries for chunk in geometry.chunks)
    duplicated = sum(geometry.duplicated for geometry in geometries)
    if duplicated > vertices / 5 and max_vertices > 1000:
        yield (
            f"{duplicated} of {vertices} vertices are repeats across chunks. A blended material "
            "keeps its triangle order; if this one need not blend, export it as opaque or masked."
        )
    if any(numbers_vertices(p.properties) for mesh in optimized.scene.meshes for p in mesh):
        yield (
            "A primitive has an unknown extension that may list its vertices, so it is not welded, "
            "split or reordered. Export without that extension if the engine does not read it."
        )
    streams = [stream for geometry in geometries for stream in geometry.streams]
    if any(s.name.startswith("TEXCOORD") and s.tolerance and s.stride > 4 for s in streams):
        yield (
            "Some UVs stay 32-bit, as they leave -1..1 or a texture transform magnifies them. "
            "Where a texture repeats, moving each UV island near 0..1 saves 4 bytes a vertex."
        )


def _folded_decode(optimized: Optimized, mesh: int) -> Json | None:
    """A decode in a skin's or in instances' matrices, from which it cannot be read back."""
    scene, decode = optimized.scene, optimized.decodes[mesh]
    nodes = (scene.document["nodes"][index] for index in optimized.placements[mesh].nodes)
    if decode and any("skin" in node or instances(scene, node) for node in nodes):
        return {"origin": list(decode.origin), "step": decode.step}
    return None


def _first_users(optimized: Optimized) -> dict[Geometry, Primitive]:
    users: dict[Geometry, Primitive] = {}
    for primitives, geometries in zip(optimized.scene.meshes, optimized.meshes, strict=True):
        for primitive, geometry in zip(primitives, geometries, strict=True):
            users.setdefault(geometry, primitive)
    return users


def _vertex_bytes(geometry: Geometry) -> int:
    stride = sum(stream.stride for stream in geometry.streams)
    return stride * sum(len(chunk.vertices) for chunk in geometry.chunks)


def source_index_bytes(primitive: Primitive) -> int:
    narrowest = primitive.indices.size * (2 if primitive.vertex_count < 65536 else 4)
    return primitive.index_bytes or (narrowest if primitive.indexed else 0)


def source_vertex_bytes(primitives: list[Primitive]) -> int:
    accessors = {a for p in primitives for s in (p.attributes, *p.targets) for a in s.values()}
    return sum(len(accessor) * _stride(accessor.values) for accessor in accessors)


def _stride(values: Array) -> int:
    size = values.nbytes // len(values)
    return size + -size % 4


def _layout_row(stream: Stream) -> tuple[str, str, int, str, int]:
    source, shape = stream.source, stream.shape
    after = stream.label or format_name(stream.data, shape, stream.normalized)
    before = format_name(source.values, shape, source.normalized)
    return stream.name, after, stream.stride, before, _stride(source.values)


def _note_error(
    attributes: dict[tuple[str, bool, str, str], Json],
    stream: Stream,
    row: tuple[str, str, int, str, int],
    scale: float,
) -> None:
    """Keep the worst error of each format, in the units of the settings."""
    name, after, _, before, _ = row
    kind, is_morph = kind_of(name), stream.target is not None
    factor = {"POSITION": scale, "TEXCOORD": TEXELS}.get(kind, 1)
    error, tolerance = stream.error * factor, stream.tolerance * factor
    worst = attributes.get((name, is_morph, after, before))
    if worst is None or error > worst["error"]:
        attributes[name, is_morph, after, before] = {
            "name": name,
            **({"morph": True} if is_morph else {}),
            "format": after,
            "source_format": before,
            "error": float(f"{error:.4g}"),
            "tolerance": float(f"{tolerance:.4g}"),
            "unit": _UNITS.get(kind, ""),
        }
