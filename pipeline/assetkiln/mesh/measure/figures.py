"""What the manifest and the report say about an optimized scene.

Data that several primitives share counts once, as it is stored once.
"""

from collections.abc import Iterable
from functools import cache

import numpy as np

from assetkiln.mesh.details import (
    DecodeEntry,
    GeometryDetails,
    LayoutElement,
    MeshEntry,
    PrimitiveEntry,
    WorstError,
)
from assetkiln.mesh.document.extensions import numbers_vertices
from assetkiln.mesh.document.hierarchy import instances
from assetkiln.mesh.measure.tally import as_read, stride_of
from assetkiln.mesh.optimize import Geometry, Optimized
from assetkiln.mesh.quantize.pack import Stream
from assetkiln.mesh.quantize.tolerances import TEXELS
from assetkiln.mesh.scene import Array, Tally, kind_of, mesh_label
from assetkiln.units import first_few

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
    geometries = _distinct(optimized)
    after, before = _tally(geometries), as_read(optimized.scene)
    degenerate = sum(geometry.degenerate for geometry in geometries)
    figures: dict[str, tuple[float, float | None]] = {
        "gpu_bytes": (
            after.vertex_bytes + after.index_bytes,
            before.vertex_bytes + before.index_bytes,
        ),
        "triangles": (after.triangles, after.triangles + degenerate),
        "vertices": (after.vertices, before.vertices),
        "chunks": (
            sum(len(geometry.chunks) for mesh in optimized.meshes for geometry in mesh),
            sum(map(len, optimized.meshes)),
        ),
        "duplicated_vertices": (sum(geometry.duplicated for geometry in geometries), 0),
        "degenerate_triangles": (0, degenerate),
    }
    ratios = {
        "bytes_per_vertex": [(t.vertex_bytes, t.vertices) for t in (after, before)],
        "acmr": [(t.transformed, t.triangles) for t in (after, before)],
        "atvr": [(t.transformed, t.triangle_vertices) for t in (after, before)],
    }
    for name, ((top, bottom), (top_before, bottom_before)) in ratios.items():
        if bottom and bottom_before:
            figures[name] = (top / bottom, top_before / bottom_before)
    return figures


def details(optimized: Optimized) -> GeometryDetails:
    """Each mesh's chunks, the distinct vertex layouts, and the worst error of each format."""
    # By batch, with their meshes' scales, and how far rounding their instances has moved them.
    users: dict[Stream, list[tuple[Geometry, float, float]]] = {}
    for geometries, placement in zip(optimized.meshes, optimized.placements, strict=True):
        rounded = (optimized.scattered.get(node) for node in placement.nodes)
        shift = max((each.error for each in rounded if each), default=0)
        for geometry in geometries:
            users.setdefault(geometry.streams[0], []).append((geometry, placement.scale, shift))

    layouts: dict[tuple[LayoutElement, ...], int] = {}
    numbers: dict[Stream, int] = {}
    attributes: dict[tuple[str, bool, str, str], WorstError] = {}
    for first, batch in users.items():
        members = np.array([geometry.member for geometry, _, _ in batch])
        scales, shifts = np.array([sizes for _, *sizes in batch]).T
        rows = [(stream, _layout_row(stream)) for stream in batch[0][0].streams]
        for stream, row in rows:
            _note_error(attributes, stream, row, members, scales, shifts * (stream is first))
        layout = tuple(row for stream, row in rows if stream.target is None)
        numbers[first] = layouts.setdefault(layout, len(layouts))

    meshes = [
        MeshEntry(
            name=optimized.scene.document["meshes"][index].get("name") or "",
            primitives=[PrimitiveEntry(len(g.chunks), numbers[g.streams[0]]) for g in geometries],
            decode=_folded_decode(optimized, index),
        )
        for index, geometries in enumerate(optimized.meshes)
    ]
    return GeometryDetails(
        meshes=meshes, layouts=list(map(list, layouts)), attributes=list(attributes.values())
    )


def advice(optimized: Optimized, max_vertices: int) -> Iterable[str]:
    geometries = _distinct(optimized)
    triangles = sum(len(g.source.indices) for g in geometries if g.source.corners == 3)
    degenerate = sum(geometry.degenerate for geometry in geometries)
    if thin := [m for m, own in enumerate(optimized.meshes) if any(map(_lost_detail, own))]:
        meshes = first_few([mesh_label(optimized.scene, mesh) for mesh in thin])
        yield (
            f"Rounding positions collapses {sum(g.collapsed for g in geometries):,} thin "
            f"triangles, as in {meshes}. If they are wires or other detail that matters, lower "
            'mesh.position_tolerance or set mesh.positions = "exact".'
        )
    elif degenerate > triangles / 20:
        yield (
            f"{degenerate} of {triangles} triangles have two corners that are the same vertex, "
            "and were dropped. Merge close vertices in the source."
        )
    vertices = sum(len(chunk.vertices) for geometry in geometries for chunk in geometry.chunks)
    duplicated = sum(geometry.duplicated for geometry in geometries)
    if duplicated > vertices / 5 and max_vertices > 1000:
        yield (
            f"{duplicated} of {vertices} vertices are repeats across chunks. A blended material "
            "keeps its triangle order; if this one need not blend, export it as opaque or masked."
        )
    if any(numbers_vertices(p.properties) for p in optimized.scene.primitives()):
        yield (
            "A primitive has an unknown extension that may list its vertices, so it is not welded, "
            "split or reordered. Export without that extension if the engine does not read it."
        )
    uvs = (stream for stream in optimized.streams() if stream.name.startswith("TEXCOORD"))
    if any(stream.tolerance.max() > 1 / 65535 and stream.stride > 4 for stream in uvs):
        yield (
            "Some UVs stay 32-bit, as they leave -1..1. "
            "Where a texture repeats, moving each UV island near 0..1 saves 4 bytes a vertex."
        )


def _lost_detail(geometry: Geometry) -> bool:
    """Any scan has a few slivers."""
    return geometry.collapsed > min(len(geometry.source.indices) / 100, 15)


def _folded_decode(optimized: Optimized, mesh: int) -> DecodeEntry | None:
    """A decode in a skin's or in instances' matrices, from which it cannot be read back."""
    scene, decode = optimized.scene, optimized.decodes[mesh]
    nodes = (scene.document["nodes"][index] for index in optimized.placements[mesh].nodes)
    if decode and any("skin" in node or instances(scene, node) for node in nodes):
        return DecodeEntry(decode.origin, decode.step)
    return None


def _distinct(optimized: Optimized) -> list[Geometry]:
    return list({geometry: None for mesh in optimized.meshes for geometry in mesh})


def _tally(geometries: list[Geometry]) -> Tally:
    total = Tally()
    alike: dict[Stream, list[Geometry]] = {}
    for geometry in geometries:
        alike.setdefault(geometry.streams[0], []).append(geometry)
    for batch in alike.values():
        chunks = [chunk for geometry in batch for chunk in geometry.chunks]
        vertices = sum([len(chunk.vertices) for chunk in chunks])
        total.vertices += vertices
        total.vertex_bytes += vertices * sum(stream.stride for stream in batch[0].streams)
        if batch[0].source.corners > 1:
            total.index_bytes += sum([chunk.indices.nbytes for chunk in chunks])
        if batch[0].source.corners == 3:
            total.triangle_vertices += vertices
            total.triangles += sum([len(chunk.indices) for chunk in chunks])
            total.transformed += sum([chunk.transformed for chunk in chunks])
    return total


def _layout_row(stream: Stream) -> LayoutElement:
    source, shape = stream.source, stream.shape
    after = stream.label or format_name(stream.data, shape, stream.normalized)
    if source.generated:
        return LayoutElement(stream.name, after, stream.stride, "generated", 0)
    before = format_name(source.values, shape, source.normalized)
    return LayoutElement(stream.name, after, stream.stride, before, stride_of(source.values))


def _note_error(
    attributes: dict[tuple[str, bool, str, str], WorstError],
    stream: Stream,
    row: LayoutElement,
    members: Array,
    scales: Array,
    shifts: Array,
) -> None:
    """Keep the worst error of each format, in the units of the settings."""
    name, after, before = row.name, row.format, row.source_format
    kind, is_morph = kind_of(name), stream.target is not None
    factor = scales if kind == "POSITION" else TEXELS if kind == "TEXCOORD" else 1
    errors, tolerances = (
        each.take(members, mode="clip") * factor for each in (stream.error, stream.tolerance)
    )
    errors += shifts * scales
    error, tolerance = errors.max(), tolerances[errors.argmax()]
    worst = attributes.get((name, is_morph, after, before))
    if worst is None or error > worst.error:
        attributes[name, is_morph, after, before] = WorstError(
            name=name,
            morph=is_morph,
            format=after,
            source_format=before,
            error=float(f"{error:.4g}"),
            tolerance=float(f"{tolerance:.4g}"),
            unit=_UNITS.get(kind, ""),
        )
