"""What an engine must preallocate for a bundled model."""

from assetkiln.mesh.bundle.codes import aligned
from assetkiln.mesh.details import BundleMemory


def model_memory(geometry: int, ring: int, used: set[str], own: dict[str, int]) -> BundleMemory:
    """`used` has the DDS files that the bundle binds, and `own` the sizes of the model's own."""
    sizes = aligned(geometry), ring, sum(aligned(own[path]) for path in used & own.keys())
    return BundleMemory(*sizes, sum(sizes), sorted(used - own.keys()))
