"""Normals and tangents: means over each fan of triangles, weighted by their angles at its vertex.

Vectors are of doubles, so that neither a micron nor a planet overflows when it is squared.
"""

import cython
import numpy as np
from cython import Py_ssize_t, const_float, const_int, const_uint, double, uint
from cython.cimports.libc.math import fabs, sqrt

Vector = cython.struct(x=double, y=double, z=double)


def measure_faces(positions: const_float[:, :], corners: const_uint[::1]) -> np.ndarray:
    """Each triangle's normal, or zero if it has no area, and then the angles at its corners."""
    result = np.empty((len(corners) // 3, 6), np.float32)
    faces: cython.float[:, ::1] = result
    with cython.nogil:
        for face in range(faces.shape[0]):
            a = _row(positions, corners[3 * face])
            b = _row(positions, corners[3 * face + 1])
            c = _row(positions, corners[3 * face + 2])
            _put(faces, face, _unit(_cross(_minus(b, a), _minus(c, b))))
            ab, bc, ca = _unit(_minus(b, a)), _unit(_minus(c, b)), _unit(_minus(a, c))
            faces[face, 3] = _angle(-_dot(ca, ab))
            faces[face, 4] = _angle(-_dot(ab, bc))
            faces[face, 5] = _angle(-_dot(bc, ca))
    return result


def mean_normals(faces: const_float[:, :], fans: const_uint[::1], count: Py_ssize_t) -> np.ndarray:
    """A normal for each fan. Faces with no area, or back to back, give none, so it points up."""
    result = np.zeros((count, 3), np.float32)
    normals: cython.float[:, ::1] = result
    with cython.nogil:
        for face in range(faces.shape[0]):
            for k in range(3):
                _add(normals, fans[3 * face + k], _row(faces, face), faces[face, 3 + k])
        for fan in range(count):
            normal = _unit(_row(normals, fan))
            _put(normals, fan, normal if _dot(normal, normal) else Vector(0, 1, 0))
    return result


def maybe_creased(
    faces: const_float[:, :],
    corners: const_uint[::1],
    groups: const_int[:],
    normals: const_float[:, :],
    limit: double,
) -> np.ndarray:
    """A vertex has no crease if its faces are in one group, and within `limit` of its normal."""
    result = np.zeros(len(normals), np.uint8)
    creased: cython.uchar[::1] = result
    group_of: cython.int[::1] = np.zeros(len(normals), np.int32)
    with cython.nogil:
        for face in range(faces.shape[0]):
            facing, group = _row(faces, face), groups[face]
            for k in range(3):
                vertex = corners[3 * face + k]
                if _dot(facing, _row(normals, vertex)) < limit and _dot(facing, facing):
                    creased[vertex] = True
                if group == 0 or 0 != group_of[vertex] != group:
                    creased[vertex] = True
                group_of[vertex] = group
    return result


def face_tangents(
    positions: const_float[:, :], uvs: const_float[:, :], corners: const_uint[::1]
) -> np.ndarray:
    """Each triangle's direction of growing U, and its sign: -1 if mirrored, 0 if it has none."""
    result = np.zeros((len(corners) // 3, 4), np.float32)
    faces: cython.float[:, ::1] = result
    with cython.nogil:
        for face in range(faces.shape[0]):
            i, j, k = corners[3 * face], corners[3 * face + 1], corners[3 * face + 2]
            a, b, c = _row(positions, i), _row(positions, j), _row(positions, k)
            ab, ac, bc = _minus(b, a), _minus(c, a), _minus(c, b)
            u1, v1 = uvs[j, 0] - uvs[i, 0], uvs[j, 1] - uvs[i, 1]
            u2, v2 = uvs[k, 0] - uvs[i, 0], uvs[k, 1] - uvs[i, 1]
            area = u1 * v2 - v1 * u2
            turn: double = (area > 0) - (area < 0)
            if turn and _dot(ab, ab) and _dot(ac, ac) and _dot(bc, bc):
                _put(faces, face, _unit(_minus(_times(ab, v2 * turn), _times(ac, v1 * turn))))
                faces[face, 3] = -turn  # MikkTSpace has V up
    return result


def mean_tangents(
    positions: const_float[:, :],
    normals: const_float[:, :],
    corners: const_uint[::1],
    faces: const_float[:, :],
    fans: const_uint[::1],
    first: uint,
    count: uint,
) -> np.ndarray:
    """A tangent and a sign for `count` fans from `first`, in the plane of each one's normal."""
    result = np.zeros((count, 4), np.float32)
    tangents: cython.float[:, ::1] = result
    vertex_of: uint[::1] = np.zeros(count, np.uint32)
    with cython.nogil:
        for face in range(faces.shape[0]):
            for k in range(3):
                vertex = corners[3 * face + k]
                fan: uint = fans[3 * face + k] - first  # One before `first` wraps around.
                if fan >= count:
                    continue
                here, normal = _row(positions, vertex), _unit(_row(normals, vertex))
                onward = _minus(_row(positions, corners[3 * face + (k + 1) % 3]), here)
                back = _minus(_row(positions, corners[3 * face + (k + 2) % 3]), here)
                angle = _angle(_dot(_level(onward, normal), _level(back, normal)))
                _add(tangents, fan, _level(_row(faces, face), normal), angle)
                tangents[fan, 3] += faces[face, 3]
                vertex_of[fan] = vertex
        for row in range(count):
            tangent = _unit(_row(tangents, row))
            if not _dot(tangent, tangent) > 0.5:  # The UVs give no direction, so any will do.
                tangent = _across(_row(normals, vertex_of[row]))
            _put(tangents, row, tangent)
            tangents[row, 3] = -1 if tangents[row, 3] < 0 else 1
    return result


@cython.cfunc
@cython.nogil
@cython.inline
def _row(rows: const_float[:, :], row: Py_ssize_t) -> Vector:
    return Vector(rows[row, 0], rows[row, 1], rows[row, 2])


@cython.cfunc
@cython.nogil
@cython.inline
def _put(rows: cython.float[:, ::1], row: Py_ssize_t, a: Vector) -> cython.void:
    rows[row, 0], rows[row, 1], rows[row, 2] = a.x, a.y, a.z


@cython.cfunc
@cython.nogil
@cython.inline
def _add(rows: cython.float[:, ::1], row: Py_ssize_t, a: Vector, weight: double) -> cython.void:
    rows[row, 0] += a.x * weight
    rows[row, 1] += a.y * weight
    rows[row, 2] += a.z * weight


@cython.cfunc
@cython.nogil
@cython.inline
def _minus(a: Vector, b: Vector) -> Vector:
    return Vector(a.x - b.x, a.y - b.y, a.z - b.z)


@cython.cfunc
@cython.nogil
@cython.inline
def _times(a: Vector, factor: double) -> Vector:
    return Vector(a.x * factor, a.y * factor, a.z * factor)


@cython.cfunc
@cython.nogil
@cython.inline
def _dot(a: Vector, b: Vector) -> double:
    return a.x * b.x + a.y * b.y + a.z * b.z


@cython.cfunc
@cython.nogil
@cython.inline
def _cross(a: Vector, b: Vector) -> Vector:
    return Vector(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


@cython.cfunc
@cython.nogil
@cython.inline
def _unit(a: Vector) -> Vector:
    """At length one. Zero stays zero."""
    square = _dot(a, a)
    return _times(a, 1 / sqrt(square)) if square else a


@cython.cfunc
@cython.nogil
@cython.inline
def _level(a: Vector, normal: Vector) -> Vector:
    """The unit vector that it gives in the plane of the normal."""
    return _unit(_minus(a, _times(normal, _dot(a, normal))))


@cython.cfunc
@cython.nogil
@cython.inline
def _across(a: Vector) -> Vector:
    """A unit vector at right angles to it."""
    leans_on_x: cython.bint = fabs(a.x) > max(fabs(a.y), fabs(a.z))
    across = _unit(_cross(Vector(not leans_on_x, leans_on_x, 0), a))
    return across if _dot(across, across) else Vector(1, 0, 0)


@cython.cfunc
@cython.nogil
@cython.inline
def _angle(cosine: double) -> double:
    """The arc cosine, within 1e-4 (Abramowitz and Stegun 4.4.45). The C library's would vary."""
    x = min(fabs(cosine), 1.0)
    acute = sqrt(1 - x) * (1.5707288 + x * (-0.2121144 + x * (0.0742610 - 0.0187293 * x)))
    return acute + (cosine < 0) * (3.141592653589793 - 2 * acute)
