"""Fits the lines of BC7: to all of a block, to each half of a partition, or to a channel apart.

Thirty-two blocks are worked on side by side. Every array ends in the block's lane `b`, and so does
every loop, which the compiler therefore turns into vector instructions. `t` is a texel, and `c` a
channel. Cython takes a constant for a double, so those in arithmetic are cast.
"""

from typing import TypeAlias

import cython
import numpy as np
from cython import (
    Py_ssize_t,
    cast,
    cfunc,
    const_int,
    const_uchar,
    const_uint,
    nogil,
    ulonglong,
    void,
)
from cython import float as real
from cython import int as whole
from cython.cimports.libc.math import sqrtf

Lanes: TypeAlias = cython.typedef(real[32])
Plane: TypeAlias = cython.typedef(Lanes[16])  # a number for each texel
Color: TypeAlias = cython.typedef(Lanes[4])
Words: TypeAlias = cython.typedef(cython.uint[32])
Bits: TypeAlias = cython.struct(low=ulonglong, high=ulonglong, used=whole)
Mode: TypeAlias = cython.struct(
    number=whole,
    subsets=whole,
    bits=whole,  # of each channel of an end
    parities=whole,  # of each line
    index_bits=whole,
    apart_bits=whole,  # of the channel that has a line to itself, in modes 4 and 5
    apart_index_bits=whole,
    is_opaque=whole,
    passes=whole,
    stretch=real,  # how far the ends are moved apart, so that rounding seldom cuts the line short
)


@cfunc
@nogil
@cython.inline
def _half(value: real) -> real:
    return value * cast(real, 0.5)


@cfunc
@nogil
@cython.inline
def _rounded(value: real) -> real:
    return cast(real, cast(whole, value + cast(real, 0.5)))


@cfunc
@nogil
@cython.inline
def _clamped(value: real, top: real) -> real:
    value = value if value > 0 else 0
    return value if value < top else top


@cfunc
@nogil
@cython.inline
def _miss(value: real, top: real) -> real:
    """Half the way to the nearest even number."""
    return _rounded(_clamped(_half(value), top)) - _half(value)


@cython.final
@cython.auto_pickle(False)
@cython.cclass
class _Blocks:
    texel: Plane[4]
    member: Plane  # 1 for the texels that the line is for, and otherwise 0
    count: Lanes
    mean: Color
    offset: Plane[4]  # of the members, from their mean
    covariance: Color[4]
    axis: Color
    along: Plane
    end: Color[2]
    error: Lanes
    # What is stored of each of a block's two lines.
    index: Plane[2]
    indices: Words[2][2]  # those of each eight texels, as bits
    turning: Words[2][2]  # the bits that change if the line is turned around
    code: Color[2][2]
    parity: Lanes[2][2]

    @cfunc
    @nogil
    def load(self, image: const_uint[:, ::1], which: const_int[::1], start: Py_ssize_t) -> void:
        packed = cython.declare(Words[16])
        across: cython.uint = image.shape[1] // 4
        for b in range(32):
            block: cython.uint = which[min(start + b, which.shape[0] - 1)]
            top, left = block // across * 4, block % across * 4
            for y in range(4):
                for x in range(4):
                    packed[4 * y + x][b] = image[top + y, left + x]
        for t in range(16):
            for b in range(32):
                self.member[t][b] = 1
                for c in range(4):
                    self.texel[c][t][b] = cast(whole, packed[t][b] >> 8 * c & 255)

    @cfunc
    @nogil
    def centre(self, first: whole, last: whole) -> void:
        self.dot(self.count, self.member, self.member)
        for c in range(first, last):
            self.dot(self.mean[c], self.texel[c], self.member)
            for b in range(32):
                self.mean[c][b] /= self.count[b]
            for t in range(16):
                for b in range(32):
                    self.offset[c][t][b] = (self.texel[c][t][b] - self.mean[c][b]) * self.member[t][
                        b
                    ]

    @cfunc
    @nogil
    def dot(self, out: Lanes, x: Plane, y: Plane) -> void:
        total = cython.declare(Lanes)
        for b in range(32):
            total[b] = 0
        for t in range(16):
            for b in range(32):
                total[b] += x[t][b] * y[t][b]
        for b in range(32):
            out[b] = total[b]

    @cfunc
    @nogil
    def find_axis(self, first: whole, last: whole) -> void:
        """The direction in which the offsets spread most, and how far `along` it each lies."""
        best, length = cython.declare(Lanes), cython.declare(Lanes)
        turned = cython.declare(Color)
        for c in range(first, last):
            for d in range(first, c + 1):
                self.dot(self.covariance[c][d], self.offset[c], self.offset[d])
                for b in range(32):
                    self.covariance[d][c][b] = self.covariance[c][d][b]
        for b in range(32):
            best[b] = -1
        for c in range(first, last):  # Start from the channel that varies most.
            for d in range(first, last):
                for b in range(32):
                    old, new = self.axis[d][b], self.covariance[c][d][b]
                    self.axis[d][b] = new if self.covariance[c][c][b] > best[b] else old
            for b in range(32):
                best[b] = max(best[b], self.covariance[c][c][b])
        for _ in range(2):
            for b in range(32):
                length[b] = cast(real, 1e-20)
            for c in range(first, last):
                for b in range(32):
                    turned[c][b] = 0
                for d in range(first, last):
                    for b in range(32):
                        turned[c][b] += self.covariance[c][d][b] * self.axis[d][b]
                for b in range(32):
                    length[b] += turned[c][b] * turned[c][b]
            for b in range(32):  # The last channel rises, so a line's second end is its opaque one.
                length[b] = cast(real, -1 if turned[last - 1][b] < 0 else 1) / sqrtf(length[b])
            for c in range(first, last):
                for b in range(32):
                    self.axis[c][b] = turned[c][b] * length[b]
        for t in range(16):
            for b in range(32):
                self.along[t][b] = self.offset[first][t][b] * self.axis[first][b]
        for c in range(first + 1, last):
            for t in range(16):
                for b in range(32):
                    self.along[t][b] += self.offset[c][t][b] * self.axis[c][b]

    @cfunc
    @nogil
    def fit(
        self, mode: Mode, line: whole, first: whole, last: whole, bits: whole, index_bits: whole
    ) -> void:
        """One line through the members' channels `first` to `last`."""
        steps: real = (1 << index_bits) - 1
        low, high = cython.declare(Lanes), cython.declare(Lanes)
        has_alpha: cython.bint = last == 4 and not mode.is_opaque
        self.centre(first, last)
        self.find_axis(first, last)
        for b in range(32):
            low[b], high[b] = 0, cast(real, 1e-3)
        for t in range(16):
            for b in range(32):
                low[b], high[b] = min(low[b], self.along[t][b]), max(high[b], self.along[t][b])
        for b in range(32):
            high[b] = steps / (high[b] - low[b])
        for t in range(16):
            for b in range(32):
                self.along[t][b] = (self.along[t][b] - low[b]) * high[b]
        for _ in range(mode.passes):
            self.choose_indices(line, steps, has_alpha)
            self.regress(line, first, last, steps, mode.stretch)
            if has_alpha:
                self.pin_alpha()
            self.quantize(mode, line, first, last, bits)
            self.project(first, last, steps)
        self.choose_indices(line, steps, has_alpha)
        self.add_error(line, first, last, steps)
        self.join_indices(line, index_bits)

    @cfunc
    @nogil
    def join_indices(self, line: whole, width: whole) -> void:
        indices, members = cython.declare(Words), cython.declare(Words)
        for half in range(2):
            for b in range(32):
                indices[b] = members[b] = 0
            for t in range(8):
                shift: whole = t * width
                for b in range(32):
                    indices[b] |= cast(whole, self.index[line][8 * half + t][b]) << shift
                    members[b] |= cast(whole, self.member[8 * half + t][b]) << shift
            for b in range(32):
                self.indices[line][half][b] = indices[b]
                self.turning[line][half][b] = (members[b] << width) - members[b]

    @cfunc
    @nogil
    def choose_indices(self, line: whole, steps: real, has_alpha: cython.bint) -> void:
        if has_alpha:  # Where alpha varies, 0 and 255 are held by the ends alone.
            for t in range(16):
                for b in range(32):
                    alpha, place = self.texel[3][t][b], self.along[t][b]
                    forced: real = steps if alpha == 255 else place
                    forced = 0 if alpha == 0 else forced
                    self.along[t][b] = forced if self.covariance[3][3][b] > 0 else place
        for t in range(16):
            for b in range(32):
                self.index[line][t][b] = (
                    _rounded(_clamped(self.along[t][b], steps)) * self.member[t][b]
                )

    @cfunc
    @nogil
    def regress(self, line: whole, first: whole, last: whole, steps: real, stretch: real) -> void:
        """The ends that suit the indices best, by least squares."""
        middle, spread, slope = cython.declare(Lanes), cython.declare(Lanes), cython.declare(Lanes)
        self.dot(middle, self.index[line], self.member)
        self.dot(spread, self.index[line], self.index[line])
        for b in range(32):
            spread[b] = 1 / (spread[b] - middle[b] * middle[b] / self.count[b] + cast(real, 1e-3))
            middle[b] /= self.count[b]
        for c in range(first, last):
            self.dot(slope, self.index[line], self.offset[c])
            for b in range(32):
                rise = slope[b] * spread[b]
                out = _clamped(rise * steps + stretch, stretch + stretch) - stretch
                self.end[0][c][b] = _clamped(self.mean[c][b] - middle[b] * rise - out, 255)
                self.end[1][c][b] = _clamped(
                    self.mean[c][b] + (steps - middle[b]) * rise + out, 255
                )

    @cfunc
    @nogil
    def pin_alpha(self) -> void:
        for t in range(16):
            for b in range(32):
                alpha = self.texel[3][t][b] if self.member[t][b] > 0 else 1
                low, high = self.end[0][3][b], self.end[1][3][b]
                self.end[0][3][b] = 0 if alpha == 0 else low
                self.end[1][3][b] = 255 if alpha == 255 else high

    @cfunc
    @nogil
    def quantize(self, mode: Mode, line: whole, first: whole, last: whole, bits: whole) -> void:
        """An end's channels may share their lowest bit, its parity, and so may both ends."""
        gain = cython.declare(Lanes[2])  # of a parity of 1 over one of 0
        has_parity: whole = mode.parities > 0
        width: whole = bits + has_parity
        stride: real = 1 + has_parity
        one: real = 1
        scale: real = cast(real, (1 << width) - 1) / 255
        top: real = (1 << bits) - 1
        for end in range(2):
            for b in range(32):  # With no alpha in the line, mode 6 still needs 255 there.
                gain[end][b] = 1e9 if mode.number == 6 and last == 3 else 0
            for c in range(first, last if has_parity else first):
                must: real = 1e6 if c == 3 else 1
                for b in range(32):
                    value = self.end[end][c][b]
                    even, odd = _miss(value * scale, top), _miss(value * scale - one, top)
                    weight: real = must if (value == 0) | (value == 255) else 1
                    gain[end][b] += (even * even - odd * odd) * weight
        if mode.parities == 1:
            for b in range(32):
                gain[0][b] = gain[1][b] = gain[0][b] + gain[1][b]
        parity, code = cython.declare(Lanes), cython.declare(Lanes)
        per_stride: real = one / stride
        for end in range(2):
            for b in range(32):
                parity[b] = one if gain[end][b] > 0 else 0
                self.parity[line][end][b] = parity[b]
            for c in range(first, last):
                for b in range(32):
                    nearest = (self.end[end][c][b] * scale - parity[b]) * per_stride
                    code[b] = _rounded(_clamped(nearest, top))
                for b in range(32):
                    self.code[line][end][c][b] = code[b]
                for b in range(32):
                    shifted = cast(whole, code[b] * stride + parity[b]) << 8 - width
                    self.end[end][c][b] = shifted | shifted >> width

    @cfunc
    @nogil
    def project(self, first: whole, last: whole, steps: real) -> void:
        """How many steps `along` the line between the ends each texel lies."""
        length, start = cython.declare(Lanes), cython.declare(Lanes)
        for b in range(32):
            length[b], start[b] = cast(real, 1e-3), 0
        for c in range(first, last):
            for b in range(32):
                self.axis[c][b] = self.end[1][c][b] - self.end[0][c][b]
                length[b] += self.axis[c][b] * self.axis[c][b]
        for c in range(first, last):
            for b in range(32):
                self.axis[c][b] *= steps / length[b]
                start[b] -= self.axis[c][b] * self.end[0][c][b]
        for t in range(16):
            for b in range(32):
                self.along[t][b] = start[b] + self.texel[first][t][b] * self.axis[first][b]
        for c in range(first + 1, last):
            for t in range(16):
                for b in range(32):
                    self.along[t][b] += self.texel[c][t][b] * self.axis[c][b]

    @cfunc
    @nogil
    def add_error(self, line: whole, first: whole, last: whole, steps: real) -> void:
        """Exactly as a decoder would find it: floats hold these sixty-fourths without loss."""
        total = cython.declare(Lanes)
        weight: real = 64 / steps
        for t in range(16):
            for b in range(32):
                self.along[t][b] = _rounded(self.index[line][t][b] * weight) / 64
        for b in range(32):
            total[b] = self.error[b]
        for c in range(first, last):
            for b in range(32):
                self.axis[c][b] = self.end[1][c][b] - self.end[0][c][b]
            for t in range(16):
                for b in range(32):
                    value = _rounded(self.end[0][c][b] + self.axis[c][b] * self.along[t][b])
                    miss = value - self.texel[c][t][b]
                    total[b] += miss * miss * self.member[t][b]
        for b in range(32):
            self.error[b] = total[b]

    @cfunc
    @nogil
    def pack(self, mode: Mode, b: whole, shape: whole, anchor: whole) -> Bits:
        """The top bit of a line's first index is not stored, so the line is turned to make it 0."""
        turned = cython.declare(whole[2])
        indices = cython.declare(ulonglong[2])
        is_apart: whole = mode.apart_bits > 0
        for line in range(1 + is_apart if mode.subsets == 1 else 2):
            width: whole = mode.apart_index_bits if line and is_apart else mode.index_bits
            turned[line] = cast(whole, self.index[line][anchor * line][b]) >> width - 1
            for half in range(2):
                word = self.indices[line][half][b] ^ self.turning[line][half][b] * turned[line]
                indices[line] = cast(ulonglong, word) << 8 * width | indices[line] if half else word

        out = Bits(0, 0, 0)
        _put(cython.address(out), 1 << mode.number, mode.number + 1)
        _put(cython.address(out), shape, 6 if mode.subsets == 2 else 2 * is_apart)
        is_swapped: whole = is_apart & (mode.index_bits > mode.apart_index_bits)
        _put(cython.address(out), is_swapped, mode.number == 4)
        for c in range(4 if mode.number > 3 else 3):
            width = mode.apart_bits if c == 3 and is_apart else mode.bits
            for subset in range(mode.subsets):
                line = 1 if c == 3 and is_apart else subset
                for end in range(2):
                    code = cast(whole, self.code[line][end ^ turned[line]][c][b])
                    _put(cython.address(out), code, width)
        for line in range(mode.subsets):
            for end in range(mode.parities):
                _put(cython.address(out), cast(whole, self.parity[line][end ^ turned[line]][b]), 1)
        if mode.subsets == 2:
            both = _without_bit(indices[0] | indices[1], (anchor + 1) * mode.index_bits - 1)
            _put(cython.address(out), _without_bit(both, mode.index_bits - 1), 0)
        else:
            for each in range(1 + is_apart):
                line = each ^ is_swapped
                width = mode.apart_index_bits if line else mode.index_bits
                _put(cython.address(out), _without_bit(indices[line], width - 1), 16 * width - 1)
        return out


@cfunc
@nogil
@cython.inline
def _put(out: cython.pointer[Bits], value: ulonglong, width: whole) -> void:
    """A value of no width is written all the same, so it must be 0 or the last."""
    if out.used < 64:
        out.low |= value << out.used
        out.high |= value >> 1 >> 63 - out.used
    else:
        out.high |= value << out.used - 64
    out.used += width


@cfunc
@nogil
@cython.inline
def _without_bit(value: ulonglong, place: whole) -> ulonglong:
    return value >> place + 1 << place | value & (cast(ulonglong, 1) << place) - 1


def improve(
    image: const_uint[:, ::1],
    which: const_int[::1],
    mode: Mode,
    shapes: const_uchar[::1],
    partitions: const_int[:, ::1],
    blocks: ulonglong[:, ::1],
    errors: whole[::1],
) -> None:
    """Encode the blocks `which` in one mode, and keep each whose squared error is less.

    `shapes` has the partition of each or, in modes 4 and 5, the channel that trades places with
    alpha, counted from 1. `partitions` has each one's mask and the first texel of its second line.
    """
    work = _Blocks()
    masks, shape = cython.declare(whole[32]), cython.declare(whole[32])
    last: whole = 3 if mode.is_opaque or mode.apart_bits else 4
    with nogil:
        for start in range(0, which.shape[0], 32):
            work.load(image, which, start)
            for b in range(32):
                shape[b] = shapes[min(start + b, which.shape[0] - 1)]
                masks[b] = partitions[shape[b], 0] if mode.subsets == 2 else 0
                work.error[b] = 0
                work.code[0][0][3][b] = work.code[0][1][3][b] = 127
            for c in range(3 if mode.apart_bits else 0):
                for t in range(16):
                    for b in range(32):
                        color, alpha = work.texel[c][t][b], work.texel[3][t][b]
                        is_apart: cython.bint = shape[b] == cast(whole, c + 1)
                        work.texel[c][t][b] = alpha if is_apart else color
                        work.texel[3][t][b] = color if is_apart else alpha
            for line in range(mode.subsets):
                for t in range(16 if mode.subsets == 2 else 0):
                    for b in range(32):
                        work.member[t][b] = (masks[b] >> cast(whole, t) ^ ~line) & 1
                work.fit(mode, line, 0, last, mode.bits, mode.index_bits)
            if mode.apart_bits:
                work.fit(mode, 1, 3, 4, mode.apart_bits, mode.apart_index_bits)
            for b in range(min(32, which.shape[0] - start)):
                block = which[start + b]
                if work.error[b] < errors[block]:
                    anchor = partitions[shape[b], 1] if mode.subsets == 2 else 0
                    out = work.pack(mode, b, shape[b], anchor)
                    blocks[block, 0], blocks[block, 1] = out.low, out.high
                    errors[block] = cast(whole, work.error[b])


def spread(
    image: const_uint[:, ::1], which: const_int[::1], channels: whole
) -> tuple[np.ndarray, np.ndarray]:
    """For each group of blocks, its texels along the two main axes, and its covariances."""
    groups = (which.shape[0] + 31) // 32
    found = np.empty((groups, 2, 16, 32), np.float32), np.empty((groups, 3, 3, 32), np.float32)
    planes: real[:, :, :, ::1] = found[0]
    covariances: real[:, :, :, ::1] = found[1]
    work = _Blocks()
    with nogil:
        for group in range(groups):
            work.load(image, which, 32 * group)
            work.centre(0, channels)
            for k in range(2):
                work.find_axis(0, channels)
                for t in range(16):
                    for b in range(32):
                        planes[group, k, t, b] = work.along[t][b]
                for c in range(channels if k == 0 else 0):
                    for t in range(16):
                        for b in range(32):
                            work.offset[c][t][b] -= work.along[t][b] * work.axis[c][b]
                for c in range(3 if k == 0 else 0):
                    for d in range(3):
                        for b in range(32):
                            covariances[group, c, d, b] = work.covariance[c][d][b]
    return found
