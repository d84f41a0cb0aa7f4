"""The few shapes that the yard is made of. Metres, +Y up, counter-clockwise fronts."""

from typing import NamedTuple

import numpy as np


class Shape(NamedTuple):
    positions: np.ndarray
    normals: np.ndarray
    uvs: np.ndarray
    triangles: np.ndarray

    def moved(self, *offset):
        return self._replace(positions=self.positions + offset)

    def turned(self, axis, degrees):
        a, b = [(1, 2), (2, 0), (0, 1)]["xyz".index(axis)]
        cos, sin, matrix = np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), np.eye(3)
        matrix[[a, a, b, b], [a, b, a, b]] = cos, sin, -sin, cos
        return self._replace(positions=self.positions @ matrix, normals=self.normals @ matrix)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def joined(shapes):
    *values, triangles = zip(*shapes, strict=True)
    starts = np.cumsum([0, *map(len, values[0])])[:-1]
    triangles = [own + start for own, start in zip(triangles, starts, strict=True)]
    return Shape(*map(np.concatenate, [*values, triangles]))


def sheet(points, closed=False, tile=1.0):
    """A (rows, columns, 3) grid. Seen from its front, columns run right and rows run up.

    UVs count lengths of `tile`. A closed sheet's last column is its first again.
    """
    rows, columns, _ = points.shape
    across, up = np.gradient(points, axis=1), np.gradient(points, axis=0)
    widths = np.linalg.norm(np.diff(points, axis=1), axis=2).mean(axis=0)
    heights = np.linalg.norm(np.diff(points, axis=0), axis=2).mean(axis=1)
    u, v = (np.cumsum([0, *lengths]) / tile for lengths in (widths, -heights))
    if closed:
        across[:, 0] = across[:, -1] = points[:, 1] - points[:, -2]
        u *= np.ceil(u[-1]) / u[-1]
    corners = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    triangles = corners + np.array([0, 1, columns + 1, 0, columns + 1, columns])
    normals, uvs = unit(np.cross(across, up)), np.dstack(np.meshgrid(u, v))
    flat = (values.reshape(rows * columns, -1) for values in (points, normals, uvs))
    return Shape(*flat, triangles.reshape(-1, 3))


def smoothed(points, rounds=2):
    """Chaikin's corner cutting, which keeps the two ends."""
    points = np.array(points, float)
    for _ in range(rounds):
        cuts = np.stack([3 * points[:-1] + points[1:], points[:-1] + 3 * points[1:]], axis=1) / 4
        points = np.vstack([points[:1], cuts.reshape(-1, points.shape[1])[1:-1], points[-1:]])
    return points


def lathe(profile, sides=28, tile=1.0, arc=(-180, 180)):
    """Turns (radius, height) points about Y. The front is outside where the profile rises."""
    radius, height = np.array(profile, float).T[:, :, None]
    angles, radius = np.radians(np.linspace(*arc, sides + 1)), radius.clip(0.002)
    points = np.broadcast_arrays(radius * np.sin(angles), height, radius * np.cos(angles))
    return sheet(np.dstack(points), arc[1] - arc[0] == 360, tile)


def faceted(profile, **options):
    """A lathe with a sharp edge at each point of the profile."""
    return joined(lathe(profile[at : at + 2], **options) for at in range(len(profile) - 1))


def cylinder(radius, bottom, top, sides=16):
    return faceted([(0, bottom), (radius, bottom), (radius, top), (0, top)], sides=sides)


def tube(path, radii, sides=8):
    along = unit(np.gradient(path, axis=0))
    side = unit(np.cross(along, (0.3, 0.05, 1)))
    angles = np.linspace(0, 2 * np.pi, sides + 1)[:, None]
    ring = side[:, None] * np.cos(angles) + np.cross(along, side)[:, None] * np.sin(angles)
    return sheet(path[:, None] + ring * np.reshape(radii, (-1, 1, 1)), closed=True)


def box(width, height, depth, tile=1.0):
    """Standing on the origin."""

    def face(wide, high, out):
        x, y = np.meshgrid([-wide / 2, wide / 2], [-high / 2, high / 2])
        return sheet(np.dstack([x, y, np.full((2, 2), out / 2)]), tile=tile)

    faces = [face(width, height, depth).turned("y", angle) for angle in (0, 180)]
    faces += [face(depth, height, width).turned("y", angle) for angle in (90, 270)]
    faces += [face(width, depth, height).turned("x", angle) for angle in (90, 270)]
    return joined(faces).moved(0, height / 2, 0)
