"""Counts geometry as it stands. Data that several primitives share counts once."""

from collections.abc import Iterable, Sequence

from assetkiln.mesh.arrays import native
from assetkiln.mesh.arrays.batch import Runs, batches, concatenated
from assetkiln.mesh.arrays.blocks import map_blocks, map_by_size
from assetkiln.mesh.scene import Array, Indices, Primitive, Scene, Tally


def tally(every: Sequence[Primitive]) -> Tally:
    """Their indices must be in range."""
    distinct = {(id(p.indices), p.attributes["POSITION"]): p for p in every}.values()
    triangles = [primitive for primitive in distinct if primitive.corners == 3]
    accessors = {a for p in every for s in (p.attributes, *p.targets) for a in s.values()}
    return Tally(
        vertices=_vertices(distinct),
        triangle_vertices=_vertices(triangles),
        triangles=sum([len(primitive.indices) for primitive in triangles]),
        vertex_bytes=sum([len(a.values) * stride_of(a.values) for a in accessors]),
        index_bytes=sum({id(p.indices): _index_bytes(p) for p in distinct}.values()),
        transformed=_transformed(triangles),
    )


def as_read(scene: Scene) -> Tally:
    """What the source has: normals and tangents that we generate are no cost of the source's."""
    return scene.as_read or tally(scene.primitives())


def stride_of(values: Array) -> int:
    size = values.nbytes // len(values)
    return size + -size % 4


def _vertices(primitives: Iterable[Primitive]) -> int:
    return sum({p.attributes["POSITION"]: p.vertex_count for p in primitives}.values())


def _index_bytes(primitive: Primitive) -> int:
    if primitive.index_bytes or not primitive.indexed:
        return primitive.index_bytes or 0
    return primitive.indices.size * (2 if primitive.vertex_count < 65536 else 4)


def _transformed(primitives: list[Primitive]) -> int:
    work = batches((primitive.indices for primitive in primitives), lambda _: None, len)
    return sum(map_by_size(_in_batch, work, [sum(map(len, batch)) for batch in work]))


def _in_batch(draws: list[Indices]) -> int:
    """A huge draw is measured as a few at once, which adds a few vertices in all."""
    indices = concatenated(draws)
    if len(draws) > 1:
        return sum(native.transformed_in_runs(indices, Runs(list(map(len, draws)))))
    block = max(2**19, len(indices) // 4 + 1)
    return sum(map_blocks(lambda r: native.transformed_vertices(indices[r]), len(indices), block))
