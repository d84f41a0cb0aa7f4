"""What an error in each node's transform costs: the geometry that it carries, and how far away.

A skinned vertex is a weighted mean of where its joints put it, so it strays no further than the
worst of them. So each node has a box and a ball, in its own space, around all that it places.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import product as combinations

import numpy as np

from assetkiln.mesh.animation.tracks import CUBIC, KINDS, Track
from assetkiln.mesh.arrays.blocks import outline_rows
from assetkiln.mesh.document.hierarchy import instances, inverse_binds, parents_first, place_meshes
from assetkiln.mesh.document.transforms import (
    AT_REST,
    instance_matrices,
    local_matrices,
    rest_values,
    transformed,
    world_matrices,
)
from assetkiln.mesh.scene import Array, Json, Primitive, Scene, influences_of, skin_sets

# Games attach things to joints, so a node counts as at least this large, as a share of the size.
# A bone with no child has no tip in glTF. It is taken to be as long as the one before it.
_LEAST_RADIUS, _LONGEST_TIP = 0.01, 0.05
_SIGNS = np.array(list(combinations((-1, 1), repeat=3)), float)


class Rig:
    """Arrays have a row for each node. Lengths hold for every clip, and for any mix of them."""

    def __init__(self, scene: Scene, tracks: list[Track], by_share: bool) -> None:
        """`by_share` says that each moving object is held to a share of its own size."""
        self._scene, self._nodes = scene, scene.document.get("nodes", [])
        count, family = len(self._nodes), parents_first(scene.document)
        self.parents = np.full(count, -1)
        self.parents[[n for n, _ in family]] = [-1 if p is None else p for _, p in family]
        self.order = [node for node, _ in family]
        self.ranks = {node: rank for rank, node in enumerate(self.order)}
        self.children: list[list[int]] = [node.get("children", []) for node in self._nodes]
        self.local = local_matrices(self._nodes)
        self.rest = np.zeros((count, 3, 4))  # translation, rotation and scale
        for path, kind in KINDS.items():
            self.rest[:, kind, : len(AT_REST[path])] = rest_values(self._nodes, path)
        self.rest[:, 1] /= np.linalg.norm(self.rest[:, 1], axis=1, keepdims=True).clip(1e-30)

        offsets, scales = self._peaks(tracks)
        above = np.ones(count)  # the most metres in a unit of the parent's space
        depths = [1] * count
        for node, parent in family:
            if parent is not None:
                above[node], depths[node] = above[parent] * scales[parent], depths[parent] + 1
        self.depth, self.depths = max(depths), np.array(depths) - 1

        self._low, self._high = np.zeros((2, count, 3))
        self._morphs, self._radii = np.zeros((2, count))
        self.sizes, whole = self._add_geometry({track.node for track in tracks})
        # A camera may be aimed at anything. One on a small cart may turn as far as any other.
        sights = self.sizes if by_share else np.full(count, whole)
        self._add_margins(offsets * above, (above * scales).clip(1e-30), sights)
        self.boxes = np.stack([self._high + self._low, self._high - self._low], axis=1) / 2
        reach = self._radii
        for node, parent in reversed(family):
            if parent is not None:
                reach[parent] = max(reach[parent], offsets[node] + scales[node] * reach[node])

        # The most metres that anything moves for a unit of error in a translation, a rotation, a
        # scale, or each of the morph weights.
        levers = [above, above * scales * reach, above * reach, self._morphs]
        self.levers = np.stack(levers, axis=1).clip(1e-20, 1e20)
        self.spans = np.stack([offsets + scales * reach, scales, scales], axis=1).clip(1e-30)

    def _peaks(self, tracks: list[Track]) -> tuple[Array, Array]:
        """The furthest that each node is from its parent, and the most that it scales."""
        offsets = np.linalg.norm(self.local[:, :3, 3], axis=1)
        scales = np.linalg.norm(self.local[:, :3, :3], axis=1).max(axis=1)
        keys: dict[tuple[int, str], list[Array]] = {}
        for track in tracks:
            if track.path in ("translation", "scale"):
                values = _cubic_peak(track) if track.interpolation == CUBIC else track.values
                keys.setdefault((track.node, track.path), []).append(values)
        for (node, path), parts in keys.items():
            values = np.concatenate(parts)
            if path == "scale":
                scales[node] = max(scales[node], np.abs(values).max())
            else:
                offsets[node] = max(offsets[node], np.sqrt(np.square(values).sum(axis=1).max()))
        return offsets, scales

    def _add_geometry(self, animated: set[int]) -> tuple[Array, float]:
        """Returns the size of the moving object that each node is part of, and that of the model.

        A size is the longest side of the bounds at rest. A door in a town has its own.
        """
        scene, objects = self._scene, self._objects(animated)
        worlds, placements = world_matrices(scene.document, self.local), place_meshes(scene)
        outlines: dict[int, list[Array]] = {}
        shapes: dict[Primitive, _Shape] = {}
        for index, node in enumerate(self._nodes):
            for primitive in scene.meshes[node["mesh"]] if "mesh" in node else ():
                placement = placements[node["mesh"]]
                if primitive not in shapes:
                    shapes[primitive] = _Shape(primitive, placement.morph_weight)
                shape = shapes[primitive]
                self._morphs[index] = max(self._morphs[index], shape.morph * placement.scale)
                if "skin" in node and skin_sets(primitive):
                    skin = scene.document["skins"][node["skin"]]
                    objects[index] = objects[skin["joints"][0]]
                    points = self._add_skinned(primitive, shape, skin, worlds)
                else:
                    copies = instance_matrices(scene, node)[:, None]
                    corners = transformed(copies, shape.corners).reshape(-1, 3)
                    is_instanced = bool(instances(scene, node))
                    self._enclose(
                        index, corners, _radius(corners) if is_instanced else shape.radius
                    )
                    points = transformed(worlds[index], transformed(copies, shape.outline))
                outlines.setdefault(objects[index], []).append(points.reshape(-1, 3))

        def size(parts: list[Array]) -> float:
            return float(np.ptp(np.concatenate(parts), axis=0).max())

        whole = size([p for parts in outlines.values() for p in parts] or [worlds[:, :3, 3]])
        sizes = {top: size(parts) for top, parts in outlines.items()}
        return np.array([sizes.get(top) or whole for top in objects]), whole

    def _objects(self, animated: set[int]) -> list[int]:
        """For each node, the topmost one that moves it, or -1. A skin's joints count as one."""
        skins = self._scene.document.get("skins", ())
        movers = animated.union(*(skin["joints"] for skin in skins))
        tops = [-1] * len(self._nodes)
        for node in self.order:
            above = tops[self.parents[node]] if self.parents[node] >= 0 else -1
            tops[node] = node if above < 0 and node in movers else above
        joined: dict[int, int] = {}
        for skin in skins:
            first = joined.get(tops[skin["joints"][0]], tops[skin["joints"][0]])
            joined |= {tops[joint]: first for joint in skin["joints"]}
        return [joined.get(top, top) for top in tops]

    def _add_skinned(
        self, primitive: Primitive, shape: "_Shape", skin: Json, worlds: Array
    ) -> Array:
        """Returns the bounds of its vertices at rest."""
        binds = inverse_binds(self._scene, skin).astype(float).transpose(0, 2, 1)
        posed = np.zeros((primitive.vertex_count, 3))
        for joint, rows, weights in _by_joint(primitive):
            node, points = skin["joints"][joint], transformed(binds[joint], shape.points[rows])
            np.add.at(posed, rows, weights[:, None] * transformed(worlds[node], points))
            spread = 0 if shape.spread is None else shape.spread[rows] @ abs(binds[joint, :3, :3]).T
            self._enclose(
                node,
                np.concatenate([points - spread, points + spread]),
                _radius(abs(points) + spread),
            )
        return np.array([posed.min(axis=0), posed.max(axis=0)])

    def _enclose(self, node: int, points: Array, radius: float) -> None:
        self._radii[node] = max(self._radii[node], radius)
        self._low[node] = np.minimum(self._low[node], points.min(axis=0))
        self._high[node] = np.maximum(self._high[node], points.max(axis=0))

    def _add_margins(self, lengths: Array, units: Array, sights: Array) -> None:
        is_leaf = np.array([not children for children in self.children])
        radii = (lengths * is_leaf).clip(_LEAST_RADIUS * self.sizes, _LONGEST_TIP * self.sizes)
        for index, node in enumerate(self._nodes):
            if "camera" in node or "KHR_lights_punctual" in node.get("extensions", ()):
                radii[index] = sights[index]
        sides = (radii / units)[:, None]
        self._radii = np.maximum(self._radii, sides[:, 0])
        self._low, self._high = np.minimum(self._low, -sides), np.maximum(self._high, sides)


class _Shape:
    """A primitive's vertices, with how far its morph targets can take each of them."""

    def __init__(self, primitive: Primitive, weight: float) -> None:
        self.points = points = primitive.attributes["POSITION"].floats()
        self.outline = points[outline_rows(points)].astype(float)
        self.spread, self.morph = None, 0.0
        low, high = self.outline.min(axis=0), self.outline.max(axis=0)
        if moves := [target["POSITION"] for target in primitive.targets if "POSITION" in target]:
            total = np.zeros(points.shape)
            for move in moves:
                total += np.abs(move.floats())
            self.spread, self.morph = total * weight, float(np.linalg.norm(total, axis=1).max())
            low, high = (points - self.spread).min(axis=0), (points + self.spread).max(axis=0)
        self.corners = np.where(_SIGNS < 0, low, high)

    @cached_property
    def radius(self) -> float:
        return _radius(self.points if self.spread is None else abs(self.points) + self.spread)


def _radius(points: Array) -> float:
    return float(np.sqrt(np.einsum("ij,ij->i", points, points, dtype=float).max()))


def _by_joint(primitive: Primitive) -> Iterator[tuple[int, Array, Array]]:
    """Each joint that moves some vertices, those vertices, and its weights on them."""
    joints, weights = influences_of(primitive)
    rows, slots = np.nonzero(weights)
    joints, weights = joints[rows, slots].astype(np.uint16), weights[rows, slots]
    order, counts = joints.argsort(kind="stable"), np.bincount(joints)
    for joint, picked in enumerate(np.split(order, counts.cumsum()[:-1])):
        if len(picked):
            yield joint, rows[picked], weights[picked]


def _cubic_peak(track: Track) -> Array:
    """One row that no value exceeds. A tangent moves the curve by at most 4/27 of itself."""
    keys = np.abs(track.values).reshape(track.keys, 3, -1).max(axis=0)
    peak: Array = keys[1] + (keys[0] + keys[2]) * np.diff(track.times).max(initial=0) * 4 / 27
    return peak[None]
