"""What one channel of a format can hold: its range, and its step at any value."""

import math
import re
from functools import cache

from msgspec import Struct

# Bits of mantissa and exponent, whether there is a sign, and whether the top exponent is infinity.
_FLOATS = {
    "float32": (23, 8, True, True),
    "float16": (10, 5, True, True),
    "float11": (6, 5, False, True),
    "float10": (5, 5, False, True),
    "7e3": (7, 3, False, False),
    "6e4": (6, 4, False, False),
}
_SRGB_KNEE = 0.0031308


class Channel(Struct, frozen=True):
    kind: str  # unorm, snorm, srgb, uint, sint or float
    bits: int
    low: float
    high: float
    finest: float  # the step at zero
    mantissa: int = 0

    @property
    def integer(self) -> bool:
        return self.kind in ("uint", "sint")

    def step(self, value: float) -> float:
        """The distance between the stored values around `value`."""
        value = abs(value)
        if self.kind == "float" and value:
            exponent = math.frexp(value)[1] - 1
            return max(self.finest, math.ldexp(1, exponent - self.mantissa))
        if self.kind == "srgb" and value > _SRGB_KNEE:
            return self.finest * 12.92 * 2.4 / 1.055 * math.pow(value, 1 - 1 / 2.4)
        return self.finest


@cache
def channel(name: str) -> Channel:
    """The channel that a platform description calls `name`."""
    if name in _FLOATS:
        return _float(*_FLOATS[name])
    match = re.fullmatch(r"(unorm|srgb|uint|snorm(?!1$)|sint)([1-9]|[12][0-9]|3[012])", name)
    if not match:
        raise ValueError(
            f"unknown channel '{name}'. Use unorm, snorm, srgb, uint or sint with a number of "
            f"bits, or one of {', '.join(_FLOATS)}"
        )
    kind, bits = match[1], int(match[2])
    top = 2 ** (bits - (kind in ("snorm", "sint"))) - 1
    if kind in ("uint", "sint"):
        return Channel(kind, bits, -top - 1 if kind == "sint" else 0, top, 1)
    finest = 1 / top / (12.92 if kind == "srgb" else 1)
    return Channel(kind, bits, -1 if kind == "snorm" else 0, 1, finest)


def _float(mantissa: int, exponent: int, signed: bool, infinite: bool) -> Channel:
    bias = 2 ** (exponent - 1) - 1
    high = math.ldexp(2 - 2.0**-mantissa, 2**exponent - 1 - infinite - bias)
    finest = math.ldexp(1, 1 - bias - mantissa)
    bits = mantissa + exponent + signed
    return Channel("float", bits, -high if signed else 0, high, finest, mantissa)
