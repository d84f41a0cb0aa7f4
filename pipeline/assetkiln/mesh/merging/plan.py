"""Decides what becomes of each piece: it is baked with others, instanced, or left on its node."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

import numpy as np
from msgspec import Struct

from assetkiln.mesh.arrays.batch import identity_of
from assetkiln.mesh.arrays.indices import distinct_rows
from assetkiln.mesh.document.transforms import placed_boxes, transformed
from assetkiln.mesh.merging import bake
from assetkiln.mesh.merging.clusters import clusters, islands, longest_side, reach_of
from assetkiln.mesh.merging.pieces import Anchor, Piece, Pieces, determinants
from assetkiln.mesh.quantize.grid import boxes_of
from assetkiln.mesh.quantize.pack import padded
from assetkiln.mesh.scene import Accessor, Array, Json, Primitive, Scene
from assetkiln.mesh.settings import MeshSettings

MOST_VERTICES = 65535
# The vertices that copies of one primitive may add by being baked. Below the first figure they
# cost less than instances do, and the second is for engines that have no instances.
_FREE_COPIES, _DEAREST_COPIES = 32, 2**18
# More are baked where that saves a draw: up to this many vertices for each, and this share in all.
_A_DRAW, _GROWTH = 4096, 0.05
_FAR = 1024  # a node carries the multiples of this, which would use up a vertex's float32

# What they could be baked with, their shape, and whether they are mirrored.
_Repeats = tuple[Hashable, Hashable, bool]


class Draw(Struct):
    primitive: Primitive
    pieces: list[list[Piece]]  # for each instance, those that it is made of


class NewNode(Struct):
    anchor: Anchor
    transform: Json
    draws: list[Draw]
    instances: dict[str, Accessor] = {}


def plan(scene: Scene, pieces: Pieces, settings: MeshSettings) -> list[NewNode]:
    return _Planner(scene, pieces, settings).nodes() if pieces.all else []


class _Planner:
    def __init__(self, scene: Scene, pieces: Pieces, settings: MeshSettings) -> None:
        self._scene, self._pieces, self._settings = scene, pieces.all, settings
        self._cap = min(settings.max_vertices, MOST_VERTICES)
        nodes = [piece.node for piece in pieces.all]
        self._matrices, worlds = pieces.matrices[nodes], pieces.worlds[nodes]
        positions = [piece.primitive.attributes["POSITION"] for piece in pieces.all]
        own = boxes_of(positions)
        boxes = np.array([own[each] for each in positions])
        self._centres = transformed(self._matrices, boxes.sum(axis=1) / 2)
        self._boxes = placed_boxes(worlds, boxes)
        self._vertices = np.array(list(map(len, positions)))
        self._reach = settings.merge_size or reach_of(self._boxes)
        self._whole = longest_side(self._boxes)

    def nodes(self) -> list[NewNode]:
        nodes, settings = self._scene.document["nodes"], self._settings
        shapes = {p: identity_of(p) for p in self._scene.primitives()}
        copies = Counter(
            shapes[p] for n in nodes if "mesh" in n for p in self._scene.meshes[n["mesh"]]
        )
        affordable = _FREE_COPIES if settings.instancing else _DEAREST_COPIES
        places = np.zeros(len(self._boxes), int) if settings.merge_size else islands(self._boxes)
        mirrored, square = determinants(self._matrices) < 0, bake.are_square(self._matrices)

        baking: dict[Hashable, list[int]] = defaultdict(list)
        instancing: dict[_Repeats, list[int]] = defaultdict(list)
        facts = zip(self._pieces, places.tolist(), mirrored.tolist(), square.tolist(), strict=True)
        for row, (piece, place, is_mirrored, is_square) in enumerate(facts):
            shape, group = shapes[piece.primitive], (piece.anchor, place, piece.style)
            added = (copies[shape] - 1) * piece.primitive.vertex_count
            may_instance = settings.instancing and is_square
            if piece.can_bake and added <= (affordable if is_square else _DEAREST_COPIES):
                baking[group].append(row)
            elif may_instance:
                instancing[group, shape, is_mirrored].append(row)
        for key in self._worth_baking(instancing, baking):
            baking[key[0]] = sorted(baking[key[0]] + instancing.pop(key))
        return [*self._baked(list(baking.values())), *self._instanced(list(instancing.values()))]

    def _worth_baking(
        self, instancing: dict[_Repeats, list[int]], baking: dict[Hashable, list[int]]
    ) -> list[_Repeats]:
        """The repeats that save a draw for the fewest vertices, as far as the scene can afford."""
        room = {group: self._cap - self._vertices[rows].min() for group, rows in baking.items()}
        added = {
            key: int(self._vertices[rows[1:]].sum())
            for key, rows in instancing.items()
            if self._vertices[rows].sum() <= room.get(key[0], 0) and self._pieces[rows[0]].can_bake
        }
        stored = sum(int(self._vertices[rows].sum()) for rows in baking.values())
        stored += sum(int(self._vertices[rows[0]]) for rows in instancing.values())
        cheap = sorted((key for key in added if added[key] <= _A_DRAW), key=added.__getitem__)
        totals = np.cumsum([added[key] for key in cheap])
        return cheap[: totals.searchsorted(stored * _GROWTH, "right")]

    def _clusters(self, group: list[int], is_baked: bool) -> list[Array]:
        """A piece that is by itself is in none."""
        rows = np.array(group)
        weights = self._vertices[rows] * is_baked
        if weights.sum() > self._cap:
            primitives = [self._pieces[row].primitive for row in group]
            counts = {primitive: _welded_count(primitive) for primitive in set(primitives)}
            weights = np.array([counts[primitive] for primitive in primitives])
        rows, weights = rows[weights < self._cap], weights[weights < self._cap]
        found = (
            clusters(self._boxes[rows], weights, self._cap, self._reach, self._whole)
            if len(rows)
            else []
        )
        return [rows[cluster] for cluster in found if len(cluster) > 1]

    def _origin(self, rows: Array, places: Array) -> tuple[Json, Array]:
        """The transform of a node that is near those `places`, and their matrices under it."""
        origin = np.trunc(places[rows].mean(axis=0) / _FAR) * _FAR + 0
        matrices = self._matrices[rows]
        matrices[:, :3, 3] -= origin
        return {"translation": origin.tolist()} if origin.any() else {}, matrices

    def _baked(self, groups: list[list[int]]) -> Iterator[NewNode]:
        for rows in (rows for group in groups for rows in self._clusters(group, is_baked=True)):
            pieces = [self._pieces[row] for row in rows.tolist()]
            transform, matrices = self._origin(rows, self._centres)
            yield NewNode(
                pieces[0].anchor, transform, [Draw(bake.baked(pieces, matrices), [pieces])]
            )

    def _instanced(self, groups: list[list[int]]) -> Iterator[NewNode]:
        """The primitives that the same nodes repeat become one mesh again."""
        meshes: dict[tuple[int, ...], list[Array]] = defaultdict(list)
        for rows in (rows for group in groups for rows in self._clusters(group, is_baked=False)):
            meshes[tuple(self._pieces[row].node for row in rows.tolist())].append(rows)
        for lists in meshes.values():
            transform, matrices = self._origin(lists[0], self._matrices[:, :3, 3])
            if determinants(matrices[:1]) < 0:  # engines take the winding from the node alone
                transform, matrices = transform | {"scale": [-1, 1, 1]}, matrices * bake.MIRROR
            columns = [[self._pieces[row] for row in rows.tolist()] for rows in lists]
            draws = [self._repeated(alike) for alike in self._sharing_draws(columns)]
            yield NewNode(
                columns[0][0].anchor, transform, draws, bake.instance_attributes(matrices)
            )

    def _sharing_draws(self, columns: list[list[Piece]]) -> list[list[list[Piece]]]:
        """Each column is one primitive's pieces. Returns them in groups that can be joined."""
        groups: list[list[list[Piece]]] = []
        filling: dict[Hashable, tuple[list[list[Piece]], int]] = {}
        for column in columns:
            group, total = filling.get(column[0].style, ([], self._cap))
            if (total := total + column[0].primitive.vertex_count) > self._cap:
                group, total = [], column[0].primitive.vertex_count
                groups.append(group)
            group.append(column)
            filling[column[0].style] = group, total
        return groups

    def _repeated(self, columns: list[list[Piece]]) -> Draw:
        instances = [list(pieces) for pieces in zip(*columns, strict=True)]
        first = instances[0]
        if len(first) > 1:
            return Draw(bake.baked(first, np.tile(np.eye(4), (len(first), 1, 1))), instances)
        own = first[0].primitive
        return Draw(Primitive(own.attributes, own.indices, [], first[0].properties), instances)


def _welded_count(primitive: Primitive) -> int:
    """Many exporters repeat vertices, and it is those that are left that count against the cap."""
    if primitive.corners == 1:
        return len(primitive.indices)
    return len(distinct_rows([padded(a.values) for a in primitive.attributes.values()]).firsts)
