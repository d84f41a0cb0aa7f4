"""BC7. Every block gets one line, and those that it suits badly get what their shape calls for.

A kernel estimates, from how a block's colours spread, what two lines or a channel apart would gain,
and fits only the modes that promise most. The few blocks that are still bad go to ispc-texcomp's
search, which has the modes of three lines. Alpha of 0 and 255 is exact in every block.
"""

from functools import cache

import imagecodecs
import numpy as np
from ispc_texcomp import BC7EncSettings, RGBASurface, compress_blocks_bc7
from msgspec import Struct
from msgspec.structs import asdict

from assetkiln.kernels import bc7_lines, bc7_shapes
from assetkiln.kernels.texels import block_bits
from assetkiln.model import Effort
from assetkiln.texture.strips import Array


class _Mode(Struct, frozen=True):
    number: int
    subsets: int
    bits: int
    parities: int
    index_bits: int
    apart_bits: int = 0
    apart_index_bits: int = 0
    stretch: float = 0


class _Search(Struct, frozen=True):
    """Errors are squared, and summed over a block."""

    good_enough: int  # for one line
    reach: float  # how many times the best estimate another may be, and still be tried
    passes: int
    hard: int  # what goes to the slow search


_SEARCHES = {
    "fast": _Search(600, 1, 1, 30_000),
    "normal": _Search(240, 1.12, 1, 6_000),
    "max": _Search(0, 2, 2, 0),
}

_ONE_LINE = _Mode(6, 1, 7, 2, 4, stretch=0.3)
_APART = _Mode(5, 1, 7, 0, 2, 8, 2), _Mode(4, 1, 5, 0, 2, 6, 3), _Mode(4, 1, 5, 0, 3, 6, 2)
_TRANSLUCENT_HALVES = _Mode(7, 2, 5, 2, 2)
# In the order of the kernel's estimates, and with the error that rounding their ends adds.
_OPAQUE = (_Mode(1, 2, 6, 1, 3), _Mode(3, 2, 7, 2, 2), *_APART)
_ROUNDING = np.array([40, 15, 15, 110, 110], np.float32)[:, None]
_SHARES = 1 / 130, 1 / 17  # of the spread along a line that 8 points miss, and that 4 do

# The format's partitions: the texels of the second line as bits, and that line's anchor.
_MASKS = """
    CCCC 8888 EEEE ECC8 C880 FEEC FEC8 EC80 C800 FFEC FE80 E800 FFE8 FF00 FFF0 F000
    F710 008E 7100 08CE 008C 7310 3100 8CCE 088C 3110 6666 366C 17E8 0FF0 718E 399C
    AAAA F0F0 5A5A 33CC 3C3C 55AA 9696 A55A 73CE 13C8 324C 3BDC 6996 C33C 9966 0660
    0272 04E4 4E40 2720 C936 936C 39C6 639C 9336 9CC6 817E E718 CCF0 0FCC 7744 EE22
"""
_ANCHORS = "FFFFFFFFFFFFFFFFF282288F28228822FF6828FF28222FF66268FF22FFFFF22F"
_PARTITIONS = np.array(
    [(int(m, 16), int(a, 16)) for m, a in zip(_MASKS.split(), _ANCHORS, strict=True)], np.int32
)


def encode(texels: Array, effort: Effort) -> tuple[bytes, Array]:
    """The blocks for RGBA8 texels, whose sides are multiples of 4, and each one's squared error."""
    encoder = _Encoder(texels, effort)
    every, some = block_bits(encoder.image)
    flat, opaque = every == some, every >> 24 == 255
    if flat.any():
        encoder.blocks[flat], encoder.errors[flat] = _flat(every[flat]), 0
    if (which := _places(opaque & ~flat)).size:
        encoder.opaque(which)
    if (which := _places(~opaque & ~flat)).size:
        encoder.translucent(which)
    return encoder.blocks.tobytes(), encoder.errors


class _Encoder:
    def __init__(self, texels: Array, effort: Effort) -> None:
        self.image = np.ascontiguousarray(texels).view("<u4")[..., 0]
        self.effort, self.search = effort, _SEARCHES[effort]
        self.blocks = np.empty((self.image.size // 16, 2), np.ulonglong)
        self.errors = np.full(len(self.blocks), 1 << 30, np.int32)

    def opaque(self, which: Array) -> None:
        self._try(_ONE_LINE, which, is_opaque=True)
        which = self._worse(which, self.search.good_enough)
        planes, covariances = bc7_lines.spread(self.image, which, 3)
        halved, shapes = _split(bc7_shapes.partitions(planes, _halves(), *_SHARES), which)
        rotated, channels = _split(bc7_shapes.rotations(covariances, *_SHARES), which)
        # No partition mends what lies outside the plane of the two main axes.
        spread = covariances[:, 0, 0] + covariances[:, 1, 1] + covariances[:, 2, 2]
        outside = (spread - np.einsum("gktb,gktb->gb", planes, planes)).ravel()[: len(which)]
        estimates = np.vstack([halved + outside, rotated]) + _ROUNDING
        shapes = np.vstack([shapes, channels])
        # A few shades far apart do much better than estimated, so a large error gets a try anyway.
        errors = self.errors[which]
        bar = np.minimum(estimates.min(axis=0), errors * (1 + errors / 800)) * self.search.reach
        for mode, estimate, shape in zip(_OPAQUE, estimates, shapes, strict=True):
            chosen = _places(estimate <= bar)
            self._try(mode, which[chosen], shape[chosen], is_opaque=True)
        self._search_slowly(which, is_opaque=True)

    def translucent(self, which: Array) -> None:
        self._try(_ONE_LINE, which)
        self._try(_APART[0], self._worse(which, 0))
        for mode in _APART[1:]:
            self._try(mode, self._worse(which, self.search.good_enough // 8))
        which = self._worse(which, self.search.good_enough)
        planes, _ = bc7_lines.spread(self.image, which, 4)
        # Along a hard edge, texels sit at the ends of their lines, so only what is off them counts.
        _, shapes = _split(bc7_shapes.partitions(planes, _halves(), 0, _SHARES[1]), which)
        for shape in shapes:
            self._try(_TRANSLUCENT_HALVES, which, shape)
        self._search_slowly(which, is_opaque=False)

    def _worse(self, which: Array, error: int) -> Array:
        return which[self.errors[which] > error]

    def _try(
        self, mode: _Mode, which: Array, shapes: Array | None = None, is_opaque: bool = False
    ) -> None:
        if which.size:
            passes = self.search.passes + (not is_opaque)  # as alpha's fixed ends shift the indices
            fields = asdict(mode) | {"is_opaque": is_opaque, "passes": passes}
            shapes = np.zeros(len(which), np.uint8) if shapes is None else shapes
            bc7_lines.improve(
                self.image, which, fields, shapes, _PARTITIONS, self.blocks, self.errors
            )

    def _search_slowly(self, which: Array, is_opaque: bool) -> None:
        if not (which := self._worse(which, self.search.hard)).size:
            return
        rows, columns = np.divmod(which, self.image.shape[1] // 4)
        picked = self.image.reshape(len(self.image) // 4, 4, -1, 4)[rows, :, columns]
        tiles = np.ascontiguousarray(picked.swapaxes(0, 1)).view(np.uint8)  # one row of blocks
        surface = RGBASurface(tiles.data, len(which) * 4, 4)
        data = compress_blocks_bc7(surface, _slow_settings(is_opaque, self.effort == "max"))

        got = imagecodecs.bcn_decode(data, 7, shape=(4, len(which) * 4, 4)).reshape(tiles.shape)
        misses = np.subtract(tiles, got, dtype=np.int32)
        alpha = tiles[..., 3::4]
        moves_an_end = (misses[..., 3::4] * ((alpha == 0) | (alpha == 255))).any(axis=(0, 2))
        errors = np.einsum("rbt,rbt->b", misses, misses)
        better = (errors < self.errors[which]) & ~moves_an_end
        self.errors[which[better]] = errors[better]
        self.blocks[which[better]] = np.frombuffer(data, "<u8").reshape(-1, 2)[better]


def _split(keys: Array, which: Array) -> tuple[Array, Array]:
    """The errors and the shapes in the estimates for the blocks `which`."""
    keys = keys.reshape(len(keys), -1)[:, : len(which)].astype(np.int32)
    return keys >> 6, (keys & 63).astype(np.uint8)


@cache
def _halves() -> Array:
    """The partitions, as the kernel that searches them takes them."""
    members = _PARTITIONS[:, :1] >> np.arange(16) & 1
    members ^= members.sum(axis=1, keepdims=True) > 8
    texels = np.sort(np.where(members, np.arange(16), 16))[:, :8]
    return np.column_stack([np.arange(64), members.sum(axis=1), texels]).astype(np.int32)


def _places(chosen: Array) -> Array:
    return chosen.nonzero()[0].astype(np.int32)


@cache
def _slow_settings(is_opaque: bool, thorough: bool) -> BC7EncSettings:
    if not is_opaque:
        return BC7EncSettings.from_profile("alpha_basic" if thorough else "alpha_veryfast")
    # The switches are for modes 0 and 2, modes 1, 3 and 7, modes 4 and 5, and mode 6. The three
    # numbers are how many partitions to try in modes 1, 3 and 7.
    modes = [True, thorough, False, False]
    return BC7EncSettings(modes, [2 if thorough else 1] * 8, False, 12, 8, 0, 0, 0, 3)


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
