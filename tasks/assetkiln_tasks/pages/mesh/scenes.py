"""The geometry that a model's page draws and measures, read once for all its sections."""

import numpy as np

from assetkiln.mesh.gltf.read import read_gltf
from assetkiln.mesh.load import load
from assetkiln.mesh.scene import Floats, Indices, Primitive, Scene
from assetkiln.report.sections import Subject
from assetkiln_tasks.steps.mesh.details import MeshDetails


def details_of(subject: Subject) -> MeshDetails:
    return subject.record.details_as(MeshDetails)


def output_scene(subject: Subject) -> Scene:
    """The GLB, or else the .kmesh. In either, each primitive is one chunk."""
    record = subject.record
    subject.context.reserve(4 * int(record.metrics["gpu_bytes"].after) + (24 << 20))
    for output in record.outputs:
        if output.path.lower().endswith(".glb"):
            return read_gltf(subject.context, subject.read(output.path))
    from assetkiln.mesh.kmesh.read import Kmesh

    entry = subject.once(details_of).kmesh
    assert entry
    return Kmesh(subject.read(entry.path)).scene()


def source_scene(subject: Subject) -> Scene | None:
    if (settings := subject.source_settings()) is None:
        return None
    subject.context.reserve(3 * int(subject.record.metrics["gpu_bytes"].before or 0))
    return load(subject.context, settings)


def joined(primitives: list[Primitive]) -> tuple[Floats, Indices]:
    """The positions and triangles of several primitives as one. Shared vertices come once."""
    firsts, count = {}, 0
    for primitive in primitives:
        if (positions := primitive.attributes["POSITION"]) not in firsts:
            firsts[positions], count = np.uint32(count), count + len(positions)
    triangles = [p.indices + firsts[p.attributes["POSITION"]] for p in primitives]
    return np.concatenate([each.floats() for each in firsts]), np.concatenate(triangles)
