"""What an engine must preallocate for bundled models. The parent process runs this: no NumPy.

An image that is an asset of its own is cooked after the models that use it, so a model's entry
can only name it. The manifest's summary adds those in, each once.
"""

from collections.abc import Sequence
from typing import Any

from assetkiln.mesh.bundle.codes import aligned
from assetkiln.model import Record


def model_memory(geometry: int, ring: int, used: set[str], own: dict[str, int]) -> dict[str, Any]:
    """`used` has the DDS files that the bundle binds, and `own` the sizes of the model's own."""
    sizes = {
        "geometry_bytes": aligned(geometry),
        "ring_bytes": ring,
        "texture_bytes": sum(aligned(own[path]) for path in used & own.keys()),
    }
    return sizes | {"gpu_bytes": sum(sizes.values()), "shared_textures": sorted(used - own.keys())}


def content_memory(records: Sequence[Record]) -> dict[str, Any]:
    """`records` are the bundled models, and the textures that they share."""
    sizes = {
        entry["dds"]: aligned(entry["gpu_bytes"])
        for record in records
        if record.kind == "texture"
        for entry in (record.details, *record.details.get("variants", ()))
    }
    models = {r.source: r.details["bundle"]["memory"] for r in records if "bundle" in r.details}
    shared = {path for memory in models.values() for path in memory["shared_textures"]}

    def total(memories: Sequence[dict[str, Any]]) -> int:
        paths = {path for memory in memories for path in memory["shared_textures"]}
        return sum(m["gpu_bytes"] for m in memories) + sum(sizes.get(path, 0) for path in paths)

    return {
        "gpu_bytes": total(list(models.values())),
        "ring_bytes": sum(memory["ring_bytes"] for memory in models.values()),
        "bundles": {source: total([memory]) for source, memory in models.items()},
        "uncounted_textures": sorted(shared - sizes.keys()),
    }
