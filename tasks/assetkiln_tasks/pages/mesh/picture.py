"""The still picture of a model: its default scene at rest, coloured by chunk.

It is drawn from the output, so it shows what was built. A scene too large to draw in a few seconds
is drawn in part, and its caption says so.
"""

import colorsys
from collections.abc import Iterator
from functools import cache, reduce

import numpy as np
from msgspec import Struct
from PIL import Image

from assetkiln.mesh.document.hierarchy import default_scene, instances
from assetkiln.mesh.scene import Array, Json, Primitive, Scene, skin_sets
from assetkiln.mesh.verify.poses import bind_matrices, instance_matrices, world_matrices
from assetkiln_tasks.pages.mesh.raster import NEAREST, Canvas

Size = tuple[int, int]
LARGE = 900, 600  # pages show it smaller, which smooths its edges
SMALL = 180, 120
_MARGIN = 0.02
_HUES = (22, 186, 46, 262, 104, 338, 214, 150)
_SHADES = 31  # of each hue; with the clear colour they fit one palette
_MOST_ITEMS = 12_000_000  # triangles, lines and points, over all instances
_MOST_ZOOM = 100.0
_SAMPLE = 20_000
_BLOCK = 1 << 15
_LIGHT = np.array([-0.42, 0.62, 0.66], np.float32)


def _view(yaw: float = 0.6, pitch: float = 0.42) -> Array:
    """From the world to right, up and toward the eye."""
    (cy, cp), (sy, sp) = np.cos([yaw, pitch]), np.sin([yaw, pitch])
    return np.array([[cy, 0, -sy, 0], [-sy * sp, cp, -cy * sp, 0], [sy * cp, sp, cy * cp, 0]])


class _Draw(Struct):
    """One chunk, in each of its places."""

    hue: int
    indices: Array
    positions: Array  # (axis, vertex)
    matrices: Array  # (place, 3, 4), into the view

    def placed(self, origin: Array | float = 0, scale: float = 1) -> Iterator[Array]:
        """(axis, place, vertex), for a few places at a time."""
        step = max(_BLOCK // max(len(self.indices), self.positions.shape[1]), 1)
        for start in range(0, len(self.matrices), step):
            matrices = self.matrices[start : start + step].transpose(1, 0, 2)
            moves = (matrices[..., 3:] - np.reshape(origin, (-1, 1, 1))) * scale
            yield (matrices[..., :3] * scale) @ self.positions + moves


class _Frame(Struct):
    middle: Array
    scale: float  # pixels to a metre
    nearness: float  # steps of the canvas's z to a pixel
    is_close: bool


def icon(image: Image.Image) -> Image.Image:
    small = image.crop(image.getbbox())
    shrink = min(160 / max(small.size), 1)
    return small.resize([max(round(side * shrink), 1) for side in small.size]).convert("RGBA")


def draw_scene(scene: Scene, size: Size) -> tuple[Image.Image, list[str]] | None:
    """The picture, and what to know about it. None if there is nothing to see."""
    with np.errstate(all="ignore"):
        draws = list(_draws(scene))
        whole = _thin_out(draws)
        frame = _frame(draws, size)
    if frame is None:
        return None
    canvas = Canvas(*size)
    for draw in draws:
        for points in draw.placed(frame.middle, frame.scale):
            _paint(canvas, draw, points.astype(np.float32), frame.nearness)
    notes = ["The view is close on where most vertices are."] * frame.is_close
    notes += ["The scene is too large to draw whole."] * (not whole or canvas.allowance <= 0)
    return _develop(canvas.words, frame.nearness), notes


def _thin_out(draws: list[_Draw]) -> bool:
    """Leave out instances if there are too many. Returns whether all are kept."""
    before = sum(len(draw.matrices) * _cost(draw) for draw in draws)
    for draw in draws:
        draw.matrices = draw.matrices[:: before // _MOST_ITEMS + 1]
    return before == sum(len(draw.matrices) * _cost(draw) for draw in draws)


def _frame(draws: list[_Draw], picture: Size) -> _Frame | None:
    """Fit the whole scene, unless a vast floor or sky would leave its detail a speck."""
    every = sum(len(draw.matrices) * draw.positions.shape[1] for draw in draws) // _SAMPLE + 1
    ends, samples = [], []
    for points in (each.reshape(3, -1) for draw in draws for each in draw.placed()):
        ends += [points.min(axis=1), points.max(axis=1)]
        samples.append(points[:, ::every].copy())
    if not ends or not np.isfinite(ends).all():
        return None
    low, high, sample = np.min(ends, axis=0), np.max(ends, axis=0), np.hstack(samples)
    size = np.maximum(high - low, max(np.abs(ends).max() * 1e-9, 1e-30))
    room = np.array(picture) * (1 - 2 * _MARGIN)
    middle, scale, zoom = (low + high) / 2, (room / size[:2]).min(), 1.0
    if sample.shape[1] >= 1000:
        first, last = np.sort(sample[:2])[:, [sample.shape[1] // 100, -sample.shape[1] // 100]].T
        closer = (room / (1.3 * (last - first))).min() / scale
        if closer > 3:
            middle[:2], zoom = (first + last) / 2, min(closer, _MOST_ZOOM)
    return _Frame(middle, scale * zoom, NEAREST / (size.max() * scale * zoom), bool(zoom > 1))


def _cost(draw: _Draw) -> int:
    return max(len(draw.indices), draw.positions.shape[1])


def _draws(scene: Scene) -> Iterator[_Draw]:
    nodes = scene.document.get("nodes", [])
    worlds = world_matrices(Scene({"nodes": nodes}))[0]
    places: dict[tuple[int, int | None], list[Array]] = {}  # by mesh and skin
    for index in _shown(scene.document):
        node = nodes[index]
        own = np.eye(4) if "skin" in node else worlds[index]  # A skin's joints place its mesh.
        each = own @ instance_matrices(scene, node) if instances(scene, node) else own[None]
        places.setdefault((node["mesh"], node.get("skin")), []).append(each)
    places = places or {(mesh, None): [np.eye(4)[None]] for mesh in range(len(scene.meshes))}

    hue = 0
    for (mesh, skin), matrices in places.items():
        viewed, palette = _view() @ np.concatenate(matrices), None
        if skin is not None:
            joints = scene.document["skins"][skin]
            palette = (worlds[joints["joints"]] @ bind_matrices(scene, joints))[:, :3]
        for primitive in scene.meshes[mesh]:
            if primitive.indices.size:
                yield _Draw(hue % len(_HUES), primitive.indices, _posed(primitive, palette), viewed)
                hue += 1


def _shown(document: Json) -> list[int]:
    """The default scene's nodes that have a mesh. A GLB's LODs are in no scene."""
    return [node for node in sorted(default_scene(document)) if "mesh" in document["nodes"][node]]


def _posed(primitive: Primitive, palette: Array | None) -> Array:
    positions = primitive.attributes["POSITION"].floats()
    if palette is None or not (sets := skin_sets(primitive)):
        return positions.T
    joints, weights = (
        np.hstack([primitive.attributes[kind + suffix].floats() for suffix in sets])
        for kind in ("JOINTS", "WEIGHTS")
    )
    blended = np.einsum("vj,vjrc->rvc", weights, palette[joints.astype(np.intp)])
    posed: Array = np.einsum("rvc,vc->rv", blended[..., :3], positions) + blended[..., 3]
    return posed


def _paint(canvas: Canvas, draw: _Draw, points: Array, nearness: float) -> None:
    """`points` is (axis, place, vertex), in pixels from the middle of the picture."""
    to_canvas = np.array([1, -1, nearness], np.float32)[:, None, None]
    middle = np.array([canvas.width, canvas.height, NEAREST], np.float32)[:, None, None] / 2
    first, corners = 1 + draw.hue * _SHADES, draw.indices.shape[1]
    for start in range(0, len(draw.indices), _BLOCK):
        block = points.take(draw.indices[start : start + _BLOCK].T, axis=2)
        block = block.transpose(0, 2, 1, 3).reshape(3, corners, -1)  # axis, corner, item
        if corners == 3:
            canvas.triangles(block * to_canvas + middle, first + _shades(block))
            continue
        if corners == 2:  # A line is a row of dots.
            along = np.linspace(
                0, 1, min(canvas.width, 2 + (1 << 20) // _cost(draw) // len(draw.matrices))
            )
            block = block[:, :1] + (block[:, 1:] - block[:, :1]) * along[:, None]
        x, y, z = (block * to_canvas + middle).reshape(3, -1)
        shades = (12 + z * ((_SHADES - 13) / NEAREST)).astype(np.uint32)
        canvas.dots(x, y, z, first + shades, 2 if corners > 1 else min(2 + 9000 // len(z), 7))


def _shades(corners: Array) -> Array:
    """Each triangle is flat, and lit from whichever side faces the eye."""
    (ax, ay, az), (bx, by, bz) = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
    x, y, z = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
    lit = (x * _LIGHT[0] + y * _LIGHT[1] + z * _LIGHT[2]) * np.sign(z)
    lit /= np.sqrt(x * x + y * y + z * z) + 1e-20
    shades: Array = ((0.6 * lit + 0.4).clip(0, 1) * (_SHADES - 0.01)).astype(np.uint32)
    return shades


def _develop(words: Array, nearness: float) -> Image.Image:
    """Colours, with a dark line where one surface passes behind another."""
    colors = words.astype(np.uint8)
    gap = np.uint32(min(14 * nearness, NEAREST / 4) * 256)
    flat, shades, width = words.ravel(), colors.ravel(), words.shape[1]
    for start in range(2 * width, len(flat) - 2 * width, 2 * _BLOCK):
        stop = min(start + 2 * _BLOCK, len(flat) - 2 * width)
        around = (flat[start + step : stop + step] for step in (-2 * width, -2, 2, 2 * width))
        own = flat[start:stop]
        behind = start + np.flatnonzero((reduce(np.maximum, around) > own + gap) & (own > 0))
        shades[behind] -= (shades[behind] - 1) % _SHADES // 2
    image = Image.fromarray(colors)
    image.putpalette(_palette(), "RGBA")
    return image


@cache
def _palette() -> bytes:
    colors = [
        colorsys.hls_to_rgb(hue / 360, 0.17 + 0.55 * shade, 0.34 + 0.26 * shade)
        for hue in _HUES
        for shade in np.linspace(0, 1, _SHADES).tolist()
    ]
    return bytes(4) + bytes(round(255 * part) for color in colors for part in (*color, 1))
