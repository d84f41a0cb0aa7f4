"""The sRGB curve, as tables, since a power for each texel would cost more than encoding it."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_STEPS = 65535  # twenty to one 8-bit step where the curve is steepest


def to_linear(encoded: Array) -> Array:
    """float32 light from uint8 or uint16 values."""
    return _linear_table(np.iinfo(encoded.dtype).max).take(encoded, mode="wrap")


def fractions_to_linear(encoded: Array) -> NDArray[np.float32]:
    """float32 light from values in 0..1, with the same bits on every processor."""
    light: NDArray[np.float32] = _rounded_table().take(np.rint(encoded * _STEPS).astype(np.uint16))
    return light


def from_linear(light: Array) -> Array:
    """uint8 values from float32 light."""
    steps = light.clip(0, 1)
    steps *= _STEPS
    steps += 0.5
    return encoded_table().take(steps.astype(np.int32), mode="wrap")


def _curve(encoded: Array) -> Array:
    return np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


@cache
def _linear_table(top: int) -> Array:
    return _curve(np.arange(top + 1) / top).astype(np.float32)


@cache
def _rounded_table() -> Array:
    """The last bit of `**` differs between processors."""
    return _curve(np.arange(_STEPS + 1) / _STEPS).round(7).astype(np.float32)


@cache
def encoded_table() -> Array:
    """The uint8 value of light in even steps from 0 to 1."""
    borders = _curve(np.arange(0.5, 255) / 255) * _STEPS
    return np.searchsorted(borders, np.arange(_STEPS + 1)).astype(np.uint8)
