"""Holds a small mesh to its own size: its grid has `position_cells` along its longest side.

A point that another mesh has too is exempt, as it may be rounded on that one's grid. Under
`merge`, every mesh is held to the size of the largest.
"""

import math

import numpy as np

from assetkiln.mesh.arrays.blocks import hash_rows
from assetkiln.mesh.document.extensions import numbers_vertices
from assetkiln.mesh.document.hierarchy import place_meshes
from assetkiln.mesh.scene import Array, Primitive, Scene
from assetkiln.mesh.settings import MeshSettings
from assetkiln.mesh.verify.documents import Mismatch


def check_shares(source: Scene, given: MeshSettings, sized: MeshSettings) -> None:
    """Raises `Mismatch` if the build raised `position_tolerance` past its share of the size."""
    if sized.position_tolerance > given.position_tolerance:
        from assetkiln.mesh.animation.check import size_at_rest

        limit = max(given.position_shares) * size_at_rest(source)
        if sized.position_tolerance > 1.001 * limit:
            raise Mismatch(
                f"positions are rounded by up to {sized.position_tolerance:.3g} m, "
                f"where their share of the size is {limit:.3g} m"
            )


class SizeLimits:
    def __init__(self, scene: Scene, settings: MeshSettings) -> None:
        self._share = math.sqrt(3) / 2 / settings.position_cells  # half a cell's diagonal
        self._sides: list[float] = []
        hashes = [np.zeros(0, np.uint64)]
        for primitives in scene.meshes:
            points = _points(primitives)
            self._sides.append(max(float(np.ptp(axis)) for axis in points.T))
            if len(scene.meshes) > 1:
                own = np.sort(_hashes(points))
                hashes.append(own[np.r_[True, own[1:] != own[:-1]]])
        if settings.merge and self._sides:
            scales = np.array([placement.scale for placement in place_meshes(scene)])
            self._sides = ((scales * self._sides).max() / scales).tolist()
        every = np.sort(np.concatenate(hashes))
        self._shared = every[1:][every[1:] == every[:-1]]

    def reach(self, mesh: int, positions: Array) -> Array | float:
        """How far each of some of a mesh's positions may move."""
        reach = self._sides[mesh] * self._share or math.inf
        if not len(self._shared):
            return reach
        hashes = _hashes(positions)
        nearest = self._shared.take(self._shared.searchsorted(hashes), mode="clip")
        return np.where(nearest == hashes, math.inf, reach)


def _points(primitives: list[Primitive]) -> Array:
    """One vertex buffer may serve many meshes, and each must cost only its share."""
    accessors = {
        p.attributes["POSITION"].take(p.indices.ravel())
        if p.indices.size < p.vertex_count and not numbers_vertices(p.properties)
        else p.attributes["POSITION"]
        for p in primitives
    }
    return np.concatenate([a.floats() for a in accessors] or [np.zeros((1, 3), np.float32)])


def _hashes(positions: Array) -> Array:
    """40 bits. A collision only exempts one more point."""
    return np.asarray(hash_rows([np.add(positions, 0, order="C")]) >> np.uint64(24))
