"""Meshes to judge a triangle order on, each with what meshoptimizer's order costs."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from assetkiln.engine.context import AssetContext, RestOfBuild
from assetkiln.errors import AssetError
from assetkiln.kernels.rows import flat_triangles
from assetkiln.kernels.vertex_cache import count_shaded
from assetkiln.mesh.arrays import native
from assetkiln.mesh.chunking.split import split_in_space
from assetkiln.mesh.importers.formats import SUFFIXES
from assetkiln.mesh.load import load
from assetkiln.mesh.settings import MeshSettings

# Entries, wave and group, as in meshoptimizer's own comparisons. Intel's has no waves or groups.
MODELS = {"GCN": native.GCN_CACHE, "NVIDIA": (32, 32, 32), "Intel": (128, 2**30, 2**30)}
LEAST_TRIANGLES = 1000  # below it, a few vertices either way swamp the ratio


@dataclass
class Sample:
    name: str
    triangles: np.ndarray

    def __post_init__(self) -> None:
        self.vertices, self.ends = int(self.triangles.max()) + 1, np.array([len(self.triangles)])
        self._theirs = self._shaded(native.order_for_cache(self.triangles, self.vertices))

    def _shaded(self, order: np.ndarray) -> np.ndarray:
        return np.concatenate([count_shaded(order.ravel(), self.ends, *m) for m in MODELS.values()])

    def ratios(self, order: np.ndarray) -> np.ndarray:
        """The ACMR of an order over meshoptimizer's, in each model."""
        return self._shaded(order) / self._theirs


def samples_in(folder: Path, cap: int = 65535) -> Iterator[Sample]:
    """A chunk of each model's largest primitive, in the file's own order."""
    sizes = set()
    for file in sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES):
        try:
            scene = load(
                AssetContext(
                    str(folder), file.relative_to(folder).as_posix(), "mesh", RestOfBuild()
                ),
                MeshSettings(),
            )
        except AssetError:
            continue
        meshes = [p for p in scene.primitives() if p.corners == 3]
        largest = max(meshes, key=lambda p: len(p.indices), default=None)
        if (
            largest
            and len(largest.indices) >= LEAST_TRIANGLES
            and len(largest.indices) not in sizes
        ):
            sizes.add(len(largest.indices))
            data = [np.ascontiguousarray(a.floats()) for a in largest.attributes.values()]
            triangles = split_in_space(data, largest.indices, cap, lambda piece: piece.indices)[0]
            yield Sample(file.name, np.delete(triangles, flat_triangles(triangles.ravel()), axis=0))
