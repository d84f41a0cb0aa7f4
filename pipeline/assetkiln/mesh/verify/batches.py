"""Joins the primitives of a mesh that are drawn alike.

How a source was cut into chunks then no longer matters, and the manifest need not be believed.
"""

import msgspec
import numpy as np
from msgspec import Struct

from assetkiln.mesh.scene import Accessor, Array, Primitive, kind_of

NOUNS = {1: "point", 2: "line", 3: "triangle"}


class Style(Struct, frozen=True):
    """What primitives must share to be joined."""

    corners: int
    properties: bytes  # material, extras and extensions, as JSON
    layout: tuple[tuple[int, str, tuple[int, ...]], ...]  # morph target or -1, name, shape
    targets: int

    def __str__(self) -> str:
        names = ", ".join(name for target, name, _ in self.layout if target < 0)
        morphs = f" and {self.targets} morph targets" if self.targets else ""
        properties = f" under {self.properties.decode():.80}" if self.properties != b"{}" else ""
        return f"{NOUNS[self.corners]}s of {names}{morphs}{properties}"


class Batch(Struct, eq=False):
    """Values are those that a shader sees, with a row for each vertex."""

    indices: Array
    attributes: dict[str, Array]
    targets: list[dict[str, Array]]
    counts: list[int]  # of the vertices that came from each primitive

    @property
    def positions(self) -> Array:
        return self.attributes["POSITION"]

    def influences(self, rows: Array) -> tuple[Array, Array]:
        """The joints and weights of all sets, side by side."""
        sets = sorted(name[7:] for name in self.attributes if kind_of(name) == "WEIGHTS")
        joints, weights = (
            np.hstack([self.attributes[kind + suffix].take(rows, axis=0) for suffix in sets])
            for kind in ("JOINTS", "WEIGHTS")
        )
        return joints.astype(np.intp), weights.astype(np.float64)


def by_style(primitives: list[Primitive]) -> dict[Style, list[Primitive]]:
    styles: dict[Style, list[Primitive]] = {}
    for primitive in primitives:
        layout = sorted(
            (target, name, accessor.values.shape[1:])
            for target, accessors in enumerate([primitive.attributes, *primitive.targets], -1)
            for name, accessor in accessors.items()
        )
        properties = msgspec.json.encode(primitive.properties, order="sorted")
        style = Style(primitive.corners, properties, tuple(layout), len(primitive.targets))
        styles.setdefault(style, []).append(primitive)
    return styles


def join(primitives: list[Primitive]) -> Batch:
    sets, indices, count = [], [], 0
    for primitive in primitives:
        own, local = [primitive.attributes, *primitive.targets], primitive.indices
        if local.size < primitive.vertex_count:  # one vertex buffer may serve many primitives
            rows, inverse = np.unique(local, return_inverse=True)
            own = [{name: a.take(rows) for name, a in each.items()} for each in own]
            local = inverse.reshape(local.shape).astype(np.uint32)
        sets.append(own)
        indices.append(local + np.uint32(count))
        count += len(own[0]["POSITION"])
    attributes, *targets = [
        {name: np.concatenate([_values(name, part[name]) for part in parts]) for name in parts[0]}
        for parts in zip(*sets, strict=True)
    ]
    counts = [len(own[0]["POSITION"]) for own in sets]
    return Batch(np.concatenate(indices), attributes, targets, counts)


def _values(name: str, accessor: Accessor) -> Array:
    is_exact = not kind_of(name) and not accessor.normalized  # an id may not fit a float32
    values = accessor.values if is_exact else accessor.floats()
    return values.reshape(len(values), -1)
