"""Puts pieces' transforms into their vertices, or into the attributes of GPU instances."""

import numpy as np

from assetkiln.mesh.arrays.batch import Runs, format_of
from assetkiln.mesh.document.hierarchy import quaternions_of
from assetkiln.mesh.document.transforms import AT_REST
from assetkiln.mesh.merging.pieces import Piece, determinants
from assetkiln.mesh.scene import Accessor, Array, Primitive

_SHEAR = 1e-6  # the cosine between two axes, above which they are not square
_NOISE = 2.0**-21
MIRROR = np.array([[-1], [1], [1], [1]])  # times a matrix: that matrix under a node that mirrors x


def baked(pieces: list[Piece], matrices: Array) -> Primitive:
    """One primitive that draws them all. A mirrored piece is turned inside out again."""
    primitives = [piece.primitive for piece in pieces]
    vertices = Runs([primitive.vertex_count for primitive in primitives])
    faces = Runs([len(primitive.indices) for primitive in primitives])
    linear, signs = matrices[:, :3, :3], np.sign(determinants(matrices))
    attributes = {
        n: _joined([p.attributes[n] for p in primitives]) for n in primitives[0].attributes
    }

    def turned(name: str, by: Array) -> Array:
        x, y, z = attributes[name].floats()[:, :3].T.astype(float)
        rows = [[vertices.spread(entry) for entry in row] for row in by.transpose(1, 2, 0)]
        return np.array([a * x + b * y + c * z for a, b, c in rows])

    changed = {"POSITION": turned("POSITION", linear) + vertices.spread(matrices[:, :3, 3].T)}
    if "NORMAL" in attributes:
        cofactors = np.cross(linear[:, [1, 2, 0]], linear[:, [2, 0, 1]])
        changed["NORMAL"] = _unit(turned("NORMAL", cofactors * signs[:, None, None]))
    if "TANGENT" in attributes:
        hands = attributes["TANGENT"].floats()[:, 3] * vertices.spread(signs)
        changed["TANGENT"] = np.vstack([_unit(turned("TANGENT", linear)), hands])
    for name, columns in changed.items():
        values = columns.T.astype(np.float32, order="C")
        attributes[name] = Accessor(values, generated=attributes[name].generated)

    indices = faces.shifted(np.concatenate([p.indices for p in primitives]), vertices.starts)
    if primitives[0].corners == 3:
        mirrored = (signs < 0).repeat(faces.counts)
        indices[mirrored] = indices[mirrored][:, [0, 2, 1]]
    return Primitive(attributes, indices, properties=pieces[0].properties)


def _joined(accessors: list[Accessor]) -> Accessor:
    first = accessors[0]
    if len(set(map(format_of, accessors))) == 1:
        values = np.concatenate([accessor.values for accessor in accessors])
        return Accessor(values, first.normalized, generated=first.generated)
    if not any(a.normalized or a.values.dtype.kind == "f" for a in accessors):
        return Accessor(np.concatenate([accessor.values for accessor in accessors]))
    return Accessor(np.concatenate([accessor.floats() for accessor in accessors]))


def _unit(columns: Array) -> Array:
    unit: Array = columns / np.sqrt(np.square(columns).sum(axis=0))
    return unit


def are_square(matrices: Array) -> Array:
    """Whether each can be given as a translation, a rotation and a scale."""
    axes = matrices[:, :3, :3] / np.linalg.norm(matrices[:, :3, :3], axis=1, keepdims=True)
    square: Array = np.abs((axes * axes[:, :, [1, 2, 0]]).sum(axis=1)).max(axis=1) < _SHEAR
    return square


def instance_attributes(matrices: Array) -> dict[str, Accessor]:
    """For matrices that are square and do not mirror. Those that say nothing are left out."""
    scales = np.linalg.norm(matrices[:, :3, :3], axis=1)
    turns = quaternions_of(matrices[:, :3, :3] / scales[:, None])
    # The last bits are an exporter's noise, which would not compress: 1e-9 for 0, or 0.9999999.
    fractions, exponents = np.frexp(scales)
    scales = np.ldexp(np.rint(fractions / _NOISE) * _NOISE, exponents)
    parts = matrices[:, :3, 3], np.rint(turns / _NOISE) * _NOISE, scales
    return {
        path.upper(): Accessor(values.astype(np.float32) + 0)
        for (path, rest), values in zip(AT_REST.items(), parts, strict=True)
        if path == "translation" or np.abs(values - rest).max() > 2.0**-22
    }
