"""Compares two scenes in full, and raises `Mismatch`, an `AssetError`, at the first difference.

The source has been through `repair`. The output is not repaired, as that would hide its faults.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from assetkiln.mesh.details import MeshEntry
from assetkiln.mesh.document.extensions import numbers_vertices
from assetkiln.mesh.document.materials import materials_of
from assetkiln.mesh.quantize.decode import Decode
from assetkiln.mesh.scene import Json, Primitive, Scene, mesh_label
from assetkiln.mesh.settings import MeshSettings
from assetkiln.mesh.verify.batches import NOUNS, Batch, by_style, join
from assetkiln.mesh.verify.cracks import open_edges, surfaces
from assetkiln.mesh.verify.decodes import without_decodes
from assetkiln.mesh.verify.documents import Mismatch, compare_documents
from assetkiln.mesh.verify.explain import explain, missing
from assetkiln.mesh.verify.judge import Judge
from assetkiln.mesh.verify.limits import Promises
from assetkiln.mesh.verify.match import Matcher
from assetkiln.mesh.verify.poses import usages


def compare(
    source: Scene, output: Scene, settings: MeshSettings, listed: Sequence[MeshEntry]
) -> None:
    """Geometry and all else. `listed`, from the manifest, may have the position decodes."""
    decodes = {i: Decode(m.decode.origin, m.decode.step) for i, m in enumerate(listed) if m.decode}
    shifts: dict[int, float] = {}
    with np.errstate(all="ignore"):
        for index, primitives in enumerate(output.meshes):
            for primitive in primitives:
                _check_chunk(primitive, settings, f"a chunk of mesh {index}")
        if settings.packs_positions or settings.lods or settings.lod_errors:  # these add nodes
            may_round = settings.packs_positions and settings.compress
            output, shifts = without_decodes(source, output, decodes, may_round)
        compare_documents(source, output)
    compare_meshes(source, output.meshes, settings, shifts)


def compare_meshes(
    source: Scene,
    meshes: list[list[Primitive]],
    settings: MeshSettings,
    shifts: Mapping[int, float] = {},
) -> None:
    """Geometry alone: `meshes` stand for the source's, in its units, cut into any chunks.

    `shifts` is how far some are moved already, which leaves their vertices less of the tolerance.
    """
    if len(meshes) != len(source.meshes):
        raise Mismatch(f"it has {len(meshes)} meshes, not {len(source.meshes)}")
    with np.errstate(all="ignore"):
        comparison = _Comparison(source, settings)
        for index, primitives in enumerate(meshes):
            if difference := comparison.difference(index, primitives, shifts.get(index, 0)):
                raise Mismatch(f"in {mesh_label(source, index)}, {difference}")
    was, now = (open_edges(map(surfaces, side)) for side in (source.meshes, meshes))
    if now > was:
        raise Mismatch(f"it has a crack: {now:,} edges are open, where the source has {was:,}")


def working_memory(source: Scene) -> int:
    """About how many bytes a comparison will take, with its output."""
    primitives = [primitive for mesh in source.meshes for primitive in mesh]
    accessors = {a for p in primitives for s in (p.attributes, *p.targets) for a in s.values()}
    indices = sum(len(p.indices) for p in primitives)
    return 4 * sum(a.values.nbytes for a in accessors) + 200 * indices


def _check_chunk(chunk: Primitive, settings: MeshSettings, label: str) -> None:
    count = chunk.vertex_count
    if any(len(a) != count for each in (chunk.attributes, *chunk.targets) for a in each.values()):
        raise Mismatch(f"{label} has attributes of unequal lengths")
    if not len(chunk.indices) or chunk.indices.max() >= count:
        raise Mismatch(f"{label} is empty or has an index that is out of range")
    if not np.isfinite(chunk.attributes["POSITION"].values).all():
        raise Mismatch(f"{label} has a position that is not a number")
    if count > settings.max_vertices and not numbers_vertices(chunk.properties):
        raise Mismatch(f"{label} has {count} vertices, which is over max_vertices")


class _Comparison:
    def __init__(self, source: Scene, settings: MeshSettings) -> None:
        self._source, self._promises = source, Promises(source, settings)
        self._usages, self._tolerance = usages(source), settings.position_tolerance

    def difference(self, mesh: int, chunks: list[Primitive], shift: float) -> str | None:
        primitives, usage = self._source.meshes[mesh], self._usages[mesh]
        if (moved := shift * usage.scale) > self._tolerance:
            return f"an instance has moved by {moved:.3g} m"
        expected = by_style(primitives)
        found = {} if _is_placeholder(chunks, primitives) else by_style(chunks)
        for style in found:
            if style not in expected:
                had = "; ".join(map(str, list(expected)[:3])) or "nothing"
                return f"there are {style}, where the source has {had}"

        for style, alike in expected.items():
            batch, example = join(alike), alike[0]
            limits = self._promises.limits(mesh, usage, alike, batch)
            limits.metres -= moved
            judge = Judge(batch, usage, limits)
            if style not in found:
                if not (gone := judge.may_collapse(batch.indices)).all():
                    return missing(batch, int(gone.argmin()))
            elif difference := self._batch_difference(judge, join(found[style]), example):
                return difference
        return None

    def _batch_difference(self, judge: Judge, output: Batch, example: Primitive) -> str | None:
        matcher, source = Matcher(judge, output), judge.source
        pairing = matcher.pair()
        if len(pairing.strays) or len(pairing.missing):
            return explain(judge, output, pairing)
        if numbers_vertices(example.properties):
            if not np.array_equal(source.indices, output.indices):
                return "vertices that an extension lists by number are renumbered"
        elif self._is_blended(example) and not matcher.keeps_order(pairing):
            return f"the {NOUNS[example.corners]}s of a blended material are out of order"
        return None

    def _is_blended(self, primitive: Primitive) -> bool:
        return any(material.get("alphaMode") == "BLEND" for material in self._materials(primitive))

    def _materials(self, primitive: Primitive) -> list[Json]:
        return [self._source.document["materials"][index] for index in materials_of(primitive)]


def _is_placeholder(chunks: list[Primitive], primitives: list[Primitive]) -> bool:
    """glTF has no empty mesh, so one with nothing to draw holds a triangle with no area."""
    if [chunk.indices.shape for chunk in chunks] != [(1, 3)]:
        return False
    corners = chunks[0].attributes["POSITION"].values if not primitives else chunks[0].indices[0]
    return bool((corners == corners[0]).all())
