"""Cache, fetch and overdraw figures. The last two would slow a build, so they are measured here."""

import numpy as np

from assetkiln.mesh.arrays import meshopt, native
from assetkiln.mesh.scene import Primitive, Scene
from assetkiln.model import Figure, Metric
from assetkiln.report.page import figure_row
from assetkiln.report.sections import Block, Section, Subject, Table
from assetkiln_tasks.pages.mesh.scenes import (
    details_of,
    joined,
    output_scene,
    source_scene,
    written,
)

_MOST_MESHES = 16  # whose overdraw is measured, the largest first
_FEWEST_COMPARED = 5000  # triangles; for fewer, the source's overdraw would be most of the work
_MOST_PIXELS = 2e8  # that the analyzer may visit for one mesh
_VIEWPORT = 256  # the analyzer's
_WIDEST_VERTEX = 256  # that the fetch analyzer takes

_METRICS = {
    "acmr": Metric("Vertex shader runs per triangle (ACMR)"),
    "atvr": Metric("Vertex shader runs per vertex (ATVR)"),
    "fetched": Metric("Vertex data fetched", "bytes"),
    "overfetch": Metric("Times each byte is fetched"),
    "overdraw": Metric("Times each pixel is shaded (overdraw)"),
}


def efficiency(subject: Subject) -> Section | None:
    if "acmr" not in subject.record.metrics:
        return None
    output, source = subject.once(output_scene), subject.once(source_scene)
    meshes = _triangle_meshes(output, len(subject.once(details_of).meshes))
    is_large = subject.record.metrics["triangles"].after >= _FEWEST_COMPARED
    was = _triangle_meshes(source, len(source.meshes)) if source else {}
    after, before = measure(meshes, _MOST_MESHES), measure(was, _MOST_MESHES * is_large)
    if subject.once(written)[0].name != "GLB":
        after.pop("fetched", None)  # The others are read back as floats, not as they are stored.
        after.pop("overfetch", None)

    figures = subject.record.metrics | {
        name: Figure(before=before.get(name), after=value) for name, value in after.items()
    }
    rows = [figure_row(m, figures[name]) for name, m in _METRICS.items() if name in figures]
    blocks: list[Block] = [Table(["", "Before", "After", "Change"], rows), *_advice(figures)]
    note = "Lower is better. These come from models of a GPU, not from hardware. Overdraw is each "
    note += "mesh's over itself, from six sides"
    note += f", for the {_MOST_MESHES} largest." if len(meshes) > _MOST_MESHES else "."
    return Section("Cache, fetch and overdraw", blocks, note, explains=("acmr", "atvr"))


def _advice(figures: dict[str, Figure]) -> list[str]:
    advice = []
    if figures["acmr"].after > 1.5 and figures["triangles"].after > 1000:
        advice.append(
            "Few triangles share vertices. In the source, smooth the hard edges and join the UV "
            "islands that need not be apart."
        )
    if "overdraw" in figures and figures["overdraw"].after > 1.5:
        advice.append(
            "Much of it is shaded and then hidden. Delete faces that are never seen, and set "
            "`mesh.overdraw = true` if it is not set."
        )
    return advice


def _triangle_meshes(scene: Scene, count: int) -> dict[int, list[Primitive]]:
    """Of the first `count` meshes, as any others are LODs."""
    meshes = ([p for p in mesh if p.corners == 3 and p.indices.size] for mesh in scene.meshes)
    return {index: mesh for index, mesh in zip(range(count), meshes, strict=False) if mesh}


def measure(meshes: dict[int, list[Primitive]], most: int) -> dict[str, float]:
    """Overdraw is of the `most` largest meshes."""
    largest = sorted(meshes.values(), key=lambda mesh: -sum(len(p.indices) for p in mesh))
    distinct = {(id(p.indices), p.attributes["POSITION"]): p for m in meshes.values() for p in m}
    fetches = [_fetch(primitive) for primitive in distinct.values()]
    pixels = list(map(_overdraw, largest[:most]))
    figures: dict[str, float] = {}
    if fetches:
        fetched, stored = map(sum, zip(*fetches, strict=True))
        figures |= {"fetched": fetched, "overfetch": round(fetched / stored, 3)}
    if covered := sum(covered for covered, _ in pixels):
        figures["overdraw"] = round(sum(shaded for _, shaded in pixels) / covered, 3)
    return figures


def _fetch(primitive: Primitive) -> tuple[float, float]:
    """Bytes fetched and bytes used, were its attributes interleaved."""
    sizes = (accessor.values[:1].nbytes for accessor in primitive.attributes.values())
    stride = min(sum(size + -size % 4 for size in sizes), _WIDEST_VERTEX)
    indices = np.ascontiguousarray(primitive.indices, np.uint32)
    found = meshopt.analyze_vertex_fetch(
        native.address(indices), indices.size, primitive.vertex_count, stride
    )
    return found.fetched, found.fetched / found.overfetch


def _overdraw(mesh: list[Primitive]) -> tuple[int, int]:
    """Pixels covered and shaded. None of either if heaps of large triangles would take minutes."""
    positions, triangles = joined(mesh)
    positions = np.ascontiguousarray(positions)
    extent = max(float(np.ptp(axis)) for axis in positions.T)
    sample = positions.take(triangles[:: len(triangles) // 1000 + 1].T, axis=0)
    x, y, z = np.ptp(sample, axis=0).T.astype(np.float64) * _VIEWPORT / (extent or 1)
    if not extent or (x * y + y * z + z * x).mean() * len(triangles) > _MOST_PIXELS:
        return 0, 0
    found = meshopt.analyze_overdraw(
        native.address(triangles), triangles.size, native.address(positions), len(positions), 12
    )
    return found.covered, found.shaded
