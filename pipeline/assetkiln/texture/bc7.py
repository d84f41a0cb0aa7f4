"""BC7, on top of ispc-texcomp.

One quick pass encodes every block, and the slow search goes only to those that came out badly.
The encoder trades alpha for colour, so that an opaque block can decode as 251 and a clear one as 1.
Blocks are therefore sorted by their alpha, and each sort is kept to the modes that hold it exactly.

Here an image is "tiles": uint8 (4 rows, blocks, 16 bytes), which is one long row of RGBA blocks.
"""

from functools import cache

import imagecodecs
import numpy as np
from ispc_texcomp import BC7EncSettings, RGBASurface, compress_blocks_bc7

from assetkiln.model import Effort
from assetkiln.texture.strips import Array

# The mean squared error of a block, over three channels, up to which the quick pass will do.
# These are 33 dB, 40 dB and exact.
_GOOD_ENOUGH = {"fast": 32, "normal": 6, "max": 0}


def encode(texels: Array, effort: Effort) -> bytes:
    """RGBA8 texels, whose sides are multiples of 4."""
    height, width = texels.shape[:2]
    tiles = texels.reshape(height // 4, 4, width * 4).transpose(1, 0, 2).reshape(4, -1, 16)
    # A row for each of a block's 16 texels. As a number, a texel with more alpha is greater.
    packed = np.ascontiguousarray(tiles.view("<u4").transpose(0, 2, 1)).reshape(16, -1)
    least, most = packed.min(axis=0), packed.max(axis=0)
    flat, opaque, clear = least == most, least >> 24 == 255, most >> 24 == 0

    blocks = np.empty((tiles.shape[1], 2), "<u8")
    if flat.any():
        blocks[flat] = _flat(least[flat])
    for chosen, alpha in ((opaque, 255), (clear, 0), (~opaque & ~clear, None)):
        if (which := np.flatnonzero(chosen & ~flat)).size:
            blocks[which] = _search(tiles.take(which, axis=1), alpha, effort)
    return blocks.tobytes()


def _search(tiles: Array, alpha: int | None, effort: Effort) -> Array:
    """Blocks whose alpha is all `alpha`, or varies if that is None."""
    if alpha is None:
        blocks = _compress(tiles, BC7EncSettings.from_profile("alpha_ultrafast"))
    else:
        blocks = _compress(tiles, BC7EncSettings.from_profile("ultrafast"))
        _pin_alpha(blocks, alpha)
    errors = _errors(tiles, blocks)
    if (poor := np.flatnonzero(errors > _GOOD_ENOUGH[effort] * 48)).size:
        tiles = tiles.take(poor, axis=1)
        second = _compress(tiles, _slow_settings(alpha, effort))
        better = _errors(tiles, second) < errors[poor]
        blocks[poor[better]] = second[better]
    return blocks


@cache
def _slow_settings(alpha: int | None, effort: Effort) -> BC7EncSettings:
    thorough = effort == "max"
    if alpha is None and thorough:
        return BC7EncSettings.from_profile("alpha_basic")
    # The switches are for modes 0 and 2, modes 1, 3 and 7, modes 4 and 5, and mode 6. Modes 0 to 3
    # are always opaque, and modes 4 and 5 store alpha apart unless it trades places with a colour.
    if alpha is None:  # the quick pass has tried all that can hold it but mode 7
        return BC7EncSettings([False, True, False, False], [1] * 8, True, 0, 0, 2, 3, 1, 4)
    if alpha == 0:
        return BC7EncSettings([False, False, True, False], [2] * 8, True, 0, 0, 0, 3, 1, 4)
    partitions = (12, 8) if thorough else (3, 1)  # how many to try, in modes 1 and 3
    modes = [thorough, True, False, False]
    return BC7EncSettings(modes, [2 if thorough else 1] * 8, not thorough, *partitions, 0, 0, 0, 3)


def _compress(tiles: Array, settings: BC7EncSettings) -> Array:
    surface = RGBASurface(tiles.data, tiles.shape[1] * 4, 4)
    return np.frombuffer(compress_blocks_bc7(surface, settings), "<u8").reshape(-1, 2).copy()


def _errors(tiles: Array, blocks: Array) -> Array:
    decoded = imagecodecs.bcn_decode(blocks.tobytes(), 7, shape=(4, len(blocks) * 4, 4))
    # The sums are whole numbers below 2**24, so float32 adds them exactly in any order.
    difference = np.subtract(tiles, decoded.reshape(tiles.shape), dtype=np.float32)
    errors: Array = np.einsum("rbt,rbt->b", difference, difference)
    return errors


def _pin_alpha(blocks: Array, alpha: int) -> None:
    """Make mode 6 blocks decode to an alpha of exactly 0 or 255.

    The channels of an endpoint share their lowest bit, so setting it moves the colour by one.
    Where both ends would move, the second goes the other way, and the middle stays put.
    """
    low, high = blocks[:, 0], blocks[:, 1]
    bit = alpha & 1
    both = (low >> 63 != bit) & (high & 1 != bit)
    for shift in (14, 28, 42):  # the second endpoint's red, green and blue
        step = (both & (low >> shift & 127 != (0 if bit else 127))).astype("<u8") << shift
        low[:] = low - step if bit else low + step
    low[:] = low & (1 << 49) - 1 | bit * 0x7FFF << 49
    high[:] = high >> 1 << 1 | bit


def _flat(colors: Array) -> Array:
    """Mode 5 blocks, which can hold any one colour exactly."""
    red, green, blue, alpha = (colors.astype("<u8") >> shift & 255 for shift in (0, 8, 16, 24))
    ends, alphas = _flat_endpoints(), alpha * 0x101
    low = 1 << 5 | ends[red] << 8 | ends[green] << 22 | ends[blue] << 36 | alphas << 50
    return np.stack([low, alphas >> 14 | 0x2AAAAAAB << 2], axis=1)  # every colour index is 1


@cache
def _flat_endpoints() -> Array:
    """For each 8-bit value, the closest two 7-bit endpoints that give it at index 1."""
    second, first = np.divmod(np.arange(1 << 14), 128)
    value = (43 * (first << 1 | first >> 6) + 21 * (second << 1 | second >> 6) + 32) >> 6
    order = np.lexsort((np.abs(first - second), value))
    return order[np.searchsorted(value[order], np.arange(256))].astype("<u8")
