"""What an engine must preallocate for bundled models. The parent process runs this: no NumPy.

An image that is an asset of its own is cooked after the models that use it, so a model's entry
can only name it. The manifest's summary adds those in, each once.
"""

from collections.abc import Collection, Sequence

from assetkiln.mesh.bundle.codes import aligned
from assetkiln.mesh.details import BundleMemory, ContentMemory
from assetkiln.model import Record
from assetkiln.texture.details import TextureDetails
from assetkiln_tasks.steps.mesh.details import MeshDetails


def content_memory(records: Sequence[Record]) -> ContentMemory:
    """`records` are the bundled models, and the textures that they share."""
    textures = [r.details_as(TextureDetails) for r in records if r.kind == "texture"]
    sizes = {t.file: aligned(t.gpu_bytes) for main in textures for t in (main, *main.variants)}
    bundles = {r.source: r.details_as(MeshDetails).bundle for r in records if r.kind == "mesh"}
    models = {source: bundle.memory for source, bundle in bundles.items() if bundle}

    def shared(memories: Collection[BundleMemory]) -> set[str]:
        return {path for memory in memories for path in memory.shared_textures}

    def total(memories: Collection[BundleMemory]) -> int:
        own = sum(memory.gpu_bytes for memory in memories)
        return own + sum(sizes.get(path, 0) for path in shared(memories))

    return ContentMemory(
        gpu_bytes=total(models.values()),
        ring_bytes=sum(memory.ring_bytes for memory in models.values()),
        bundles={source: total([memory]) for source, memory in models.items()},
        uncounted_textures=sorted(shared(models.values()) - sizes.keys()),
    )
