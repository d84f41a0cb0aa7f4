"""Cuts an image into the faces of a cube or the layers of an array.

Faces are in Direct3D's order, +X, -X, +Y, -Y, +Z, -Z, and are seen from inside the cube.
"""

import numpy as np

from assetkiln.errors import AssetError
from assetkiln.texture.settings import MAX_LAYERS, TextureSettings
from assetkiln.texture.strips import Array, Strips

# Which tiles of each cross are the faces, by its columns and rows.
_CROSSES = {(4, 3): (6, 4, 1, 9, 5, 7), (3, 4): (5, 3, 1, 7, 4, 10)}


def split(images: list[Array], settings: TextureSettings) -> list[Array]:
    """The layers, given the source and then the images that `settings.layers` names."""
    if settings.shape == "2d":
        return images
    if len(images) > 1:
        layers = _alike(images)
    elif settings.grid:
        layers = _tiles(images[0], *settings.grid)
    else:
        layers = _faces(images[0]) if settings.shape == "cube" else _strip(images[0])

    height, width = layers[0].shape[:2]
    if len(layers) > MAX_LAYERS:
        raise AssetError(f"It has {len(layers)} layers, and the limit is {MAX_LAYERS}. Split it.")
    if settings.shape == "cube" and (len(layers) % 6 or width != height):
        raise AssetError(
            f"A cube needs six square faces, and this has {len(layers)} of {width}x{height}. "
            "Correct texture.grid or texture.layers."
        )
    return layers


def _alike(images: list[Array]) -> list[Array]:
    if len({(image.shape[:2], image.dtype) for image in images}) > 1:
        found = ", ".join(f"{i.shape[1]}x{i.shape[0]} at {i.itemsize * 8} bits" for i in images)
        raise AssetError(f"The layers differ: {found}. Save them all at one size and depth.")
    if len({image.shape[2] for image in images}) == 1:
        return images
    return [_as_rgba(image) for image in images]


def _as_rgba(image: Array) -> Array:
    opaque = np.iinfo(image.dtype).max if image.dtype.kind == "u" else 1
    rgba = np.full((*image.shape[:2], 4), opaque, image.dtype)
    rgba[..., :3] = image[..., : 1 if image.shape[2] < 3 else 3]
    if image.shape[2] % 2 == 0:
        rgba[..., 3] = image[..., -1]
    return rgba


def _tiles(image: Array, columns: int, rows: int) -> list[Array]:
    height, width = image.shape[:2]
    if width % columns or height % rows or columns * rows > MAX_LAYERS:
        raise AssetError(
            f"{width}x{height} does not divide into {columns} columns and {rows} rows, "
            f"or that is over {MAX_LAYERS} layers. Set texture.grid to fit the image."
        )
    return [tile for band in np.split(image, rows) for tile in np.split(band, columns, axis=1)]


def _strip(image: Array) -> list[Array]:
    height, width = image.shape[:2]
    side = min(width, height)
    if max(width, height) % side:
        raise AssetError(f"{width}x{height} does not divide into squares. Set texture.grid.")
    return _tiles(image, width // side, height // side)


def _faces(image: Array) -> list[Array]:
    height, width = image.shape[:2]
    if 6 * min(width, height) == max(width, height):
        return _strip(image)
    if width == 2 * height:
        return [_panorama_face(image, face) for face in range(6)]
    for (columns, rows), places in _CROSSES.items():
        if width * rows == height * columns:
            tiles = _tiles(image, columns, rows)
            faces = [tiles[place] for place in places]
            if rows == 4:  # the foot of an upright cross is upside down
                faces[5] = faces[5][::-1, ::-1]
            return faces
    raise AssetError(
        f"{width}x{height} is no layout of a cube. Use a cross (4:3 or 3:4), a strip (6:1 or 1:6) "
        "or a panorama (2:1), or set texture.grid or texture.layers."
    )


def _panorama_face(image: Array, face: int) -> Array:
    """Sampled bilinearly from a latitude-longitude image whose centre is +Z."""
    height, width = image.shape[:2]
    side = max(width // 4, 1)
    steps = (np.arange(side) + 0.5) * 2 / side - 1

    def rows(top: int, bottom: int) -> Array:
        u, v = np.meshgrid(steps, steps[top:bottom])
        one = np.ones_like(u)
        x, y, z = (
            *((one, -v, -u), (-one, -v, u)),
            *((u, one, v), (u, -one, -v)),
            *((u, -v, one), (-u, -v, -one)),
        )[face]
        column, across = np.divmod((np.arctan2(x, z) / (2 * np.pi) + 0.5) * width - 0.5, 1)
        row, down = np.divmod(np.arctan2(np.hypot(x, z), y) / np.pi * height - 0.5, 1)
        result = np.zeros((*u.shape, image.shape[2]))
        for line, share in ((row, 1 - down), (row + 1, down)):
            for place, weight in ((column, share * (1 - across)), (column + 1, share * across)):
                texels = image[line.astype(int).clip(0, height - 1), place.astype(int) % width]
                result += np.nan_to_num(texels) * weight[..., None]
        return (np.rint(result) if image.dtype.kind == "u" else result).astype(image.dtype)

    return Strips(side, side, rows).array()
