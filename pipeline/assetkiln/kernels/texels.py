"""Between 8-bit texels, which are (rows, columns, channels), and planes of floats for each row."""

import cython
import numpy as np
from cython import Py_ssize_t, cast, const_float, const_uchar, const_uint, nogil, uchar, uint
from cython import float as real
from cython.cimports.libc.math import sqrtf


def opaque_rgba(texels: const_uchar[:, :, ::1]) -> np.ndarray:
    """The colour of grey or RGB texels, with or without alpha, as RGBA whose alpha is 255."""
    height, width, channels = texels.shape[0], texels.shape[1], texels.shape[2]
    result = np.empty((height, width), np.uint32)
    packed: uint[:, ::1] = result
    green: Py_ssize_t = channels >= 3
    opaque: uint = 0xFF000000
    with nogil:
        for y in range(height):
            for x in range(width):
                color: uint = (
                    texels[y, x, 0] | texels[y, x, green] << 8 | texels[y, x, 2 * green] << 16
                )
                packed[y, x] = color | opaque
    return result[..., None].view(np.uint8)


def halved(
    texels: const_uchar[:, :, ::1], tables: const_float[:, ::1], weighted: cython.bint
) -> np.ndarray:
    """The mean value of each 2x2 texels. `tables` gives the values of the first channels.

    With `weighted`, the last of those channels is alpha, and multiplies the others.
    """
    height, width, last = texels.shape[0] // 2, texels.shape[1] // 2, tables.shape[0] - 1
    result = np.empty((height, tables.shape[0], width), np.float32)
    values: real[:, :, ::1] = result
    total: real
    with nogil:
        for y in range(height):
            for c in range(tables.shape[0]):
                is_weighted: cython.bint = weighted and c < last
                for x in range(width):
                    total = 0
                    for corner in range(4):
                        row, column = 2 * y + (corner >> 1), 2 * x + (corner & 1)
                        weight: real = tables[last, texels[row, column, last]] if is_weighted else 1
                        total += tables[c, texels[row, column, c]] * weight
                    values[y, c, x] = total * cast(real, 0.25)
    return result


def looked_up(texels: const_uchar[:, :, ::1], tables: const_float[:, ::1]) -> np.ndarray:
    """The values that `tables` gives for the first channels."""
    result = np.empty((texels.shape[0], tables.shape[0], texels.shape[1]), np.float32)
    values: real[:, :, ::1] = result
    with nogil:
        for y in range(texels.shape[0]):
            for c in range(tables.shape[0]):
                for x in range(texels.shape[1]):
                    values[y, c, x] = tables[c, texels[y, x, c]]
    return result


def normalized(vectors: const_float[:, :, :]) -> np.ndarray:
    """Unit length again, in 0..1. Normals that cancelled out face straight up."""
    result = np.array(vectors, order="C")
    out: real[:, :, ::1] = result
    half: real = 0.5
    with nogil:
        for row in range(out.shape[0]):
            for n in range(out.shape[2]):
                x, y, z = out[row, 0, n], out[row, 1, n], out[row, 2, n] + cast(real, 1e-6)
                scale: real = half / sqrtf(x * x + y * y + z * z + cast(real, 1e-24))
                out[row, 0, n], out[row, 1, n] = x * scale + half, y * scale + half
                out[row, 2, n] = z * scale + half
    return result


def stored(values: const_float[:, :, ::1], table: const_uchar[::1], into: uchar[:, :, ::1]) -> None:
    """Write the values to the first channels. `table` has the texel for even steps from 0 to 1."""
    steps: cython.int[::1] = np.empty(values.shape[2], np.int32)
    top: real = table.shape[0] - 1
    value: real
    with nogil:
        for y in range(values.shape[0]):
            for c in range(values.shape[1]):
                for x in range(values.shape[2]):
                    value = values[y, c, x] * top
                    value = value if value > 0 else 0
                    steps[x] = cast(cython.int, (value if value < top else top) + cast(real, 0.5))
                for x in range(values.shape[2]):
                    into[y, x, c] = table[steps[x]]


def block_bits(image: const_uint[:, ::1]) -> tuple[np.ndarray, np.ndarray]:
    """The bits that all of a 4x4 block's RGBA texels have, and those that any has."""
    across = image.shape[1] // 4
    result = np.empty((2, image.shape[0] // 4 * across), np.uint32)
    bits: uint[:, ::1] = result
    with nogil:
        for row in range(image.shape[0] // 4):
            for column in range(across):
                every: uint = image[4 * row, 4 * column]
                some: uint = every
                for y in range(4):
                    for x in range(4):
                        every &= image[4 * row + y, 4 * column + x]
                        some |= image[4 * row + y, 4 * column + x]
                bits[0, row * across + column], bits[1, row * across + column] = every, some
    return result[0], result[1]
