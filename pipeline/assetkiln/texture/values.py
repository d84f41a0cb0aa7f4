"""Between texels as they are stored, and values that it is right to average.

Texels are (rows, columns, channels): grey, grey and alpha, RGB or RGBA. Values are float32
(rows, channels, columns), which NumPy filters several times faster. They are light for colour,
vectors for normals and plain numbers for data, and where alpha is opacity it weights them.
"""

from functools import lru_cache

import numpy as np

from assetkiln import srgb
from assetkiln.kernels import texels as kernel
from assetkiln.texture.plan import TexturePlan
from assetkiln.texture.strips import Array

_HALF_MAX = 65504.0
_RAMP = np.arange(256, dtype=np.uint8)
_FAINT = np.float32(1e-8)  # the weight of a clear texel, so that a clear region keeps its colour


def to_values(texels: Array, plan: TexturePlan) -> Array:
    if is_tabled(texels, plan):
        values = kernel.looked_up(np.ascontiguousarray(texels), _tables(texels.shape[2], plan))
    else:
        values = _unweighted(texels, plan)
    if plan.weighted:
        values[:, :-1] *= values[:, -1:]
    return values


def to_halved_values(texels: Array, plan: TexturePlan) -> Array:
    """Straight to the second mip, whose floats are a quarter as many. They must be `is_tabled`."""
    tables = _tables(texels.shape[2], plan)
    return kernel.halved(np.ascontiguousarray(texels), tables, plan.weighted)


def is_tabled(texels: Array, plan: TexturePlan) -> bool:
    """Whether each channel's value can be looked up on its own."""
    is_mixed = plan.role == "normal" and (plan.rebuild_z or texels.shape[2] < 3)
    return texels.dtype == np.uint8 and not is_mixed


@lru_cache(8)
def _tables(channels: int, plan: TexturePlan) -> Array:
    ramp = np.arange(256, dtype=np.uint8)[None, :, None].repeat(channels, axis=2)
    return np.ascontiguousarray(_unweighted(ramp, plan)[0])


def _unweighted(texels: Array, plan: TexturePlan) -> Array:
    colors = 1 if texels.shape[2] < 3 else 3
    values = np.empty((len(texels), colors + (plan.alpha != "none"), texels.shape[1]), np.float32)
    is_srgb = plan.role in ("color", "hdr") and texels.dtype.kind == "u"
    limit = _limit(plan.format.dtype)
    for channel in range(colors):
        plane = texels[..., channel]
        values[:, channel] = srgb.to_linear(plane) if is_srgb else unit(plane, limit)
    if plan.role == "normal":
        values = _to_vectors(values, plan)
    elif texels.dtype.kind == "f" and not plan.signed:
        np.maximum(values[:, :colors], 0, out=values[:, :colors])
    if plan.alpha != "none":
        values[:, -1] = unit(texels[..., -1], limit)
    if plan.weighted:
        values[:, -1].clip(_FAINT, 1, out=values[:, -1])
    return values


def to_texels(values: Array, plan: TexturePlan, alpha: Array | None = None) -> Array:
    """What the plan's format stores. `alpha` (uint8) stands in for the filtered one."""
    color, own_alpha = (values, None) if plan.alpha == "none" else (values[:, :-1], values[:, -1])
    if plan.weighted:
        color = color / values[:, -1:]
    if alpha is not None:
        own_alpha = unit(alpha)
    if plan.role == "normal":
        color = kernel.normalized(color)
    if plan.premultiply and own_alpha is not None:
        color = color * own_alpha[:, None]

    format = plan.format
    opacity = None if own_alpha is None else _store(own_alpha[:, None], format.dtype)[..., 0]
    stored = _store(color[:, : format.channels], format.dtype, format.is_srgb)
    return _interleave(stored, opacity, format.channels)


def unchanged(texels: Array, plan: TexturePlan) -> Array:
    """What the plan's format stores, for texels that need only their channels laid out."""
    if texels.shape[2] == plan.format.channels == 4 and plan.alpha != "none":
        return texels
    alpha = None if plan.alpha == "none" else texels[..., -1]
    return _interleave(
        texels[..., :1] if texels.shape[2] == 2 else texels, alpha, plan.format.channels
    )


def unit(texels: Array, limit: float = _HALF_MAX) -> Array:
    """float32, with integers scaled to 0..1, and with no NaN and nothing past the limit."""
    if texels.dtype.kind == "u":
        return np.divide(texels, np.iinfo(texels.dtype).max, dtype=np.float32)
    values = texels.astype(np.float32).clip(-limit, limit)
    values[np.isnan(values)] = 0
    return values


def _limit(dtype: str) -> float:
    return 1e37 if dtype == "float32" else _HALF_MAX  # with room to add a few together


def _store(values: Array, dtype: str, is_srgb: bool = False) -> Array:
    if dtype == "uint8":
        texels = np.empty((len(values), values.shape[2], values.shape[1]), np.uint8)
        kernel.stored(
            np.ascontiguousarray(values), srgb.encoded_table() if is_srgb else _RAMP, texels
        )
        return texels
    values = values.transpose(0, 2, 1)
    if dtype == "uint16":
        return np.asarray(values.clip(0, 1) * 65535 + 0.5, dtype)
    return values.clip(-_limit(dtype), _limit(dtype)).astype(dtype)


def _interleave(color: Array, alpha: Array | None, channels: int) -> Array:
    """`color` is grey or RGB, or just the channels that are wanted. Any alpha in it is ignored."""
    if channels == 4 and color.dtype == np.uint8:
        texels = kernel.opaque_rgba(np.ascontiguousarray(color))
    elif channels == color.shape[2] < 4:
        return np.ascontiguousarray(color)
    else:
        opaque = np.iinfo(color.dtype).max if color.dtype.kind == "u" else 1
        texels = np.full((*color.shape[:2], channels), opaque, color.dtype)
        for channel in range(min(channels, 3)):
            texels[..., channel] = color[..., channel if color.shape[2] > 2 else 0]
    if channels == 4 and alpha is not None:
        texels[..., 3] = alpha
    return texels


def _to_vectors(values: Array, plan: TexturePlan) -> Array:
    if values.shape[1] < 3:
        values = values[:, [0, 0, 0, -1][: values.shape[1] + 2]]
    vectors = values[:, :3]
    if not plan.signed:
        vectors *= 2
        vectors -= 1
    if plan.rebuild_z:
        vectors[:, 2] = np.sqrt(np.maximum(1 - vectors[:, 0] ** 2 - vectors[:, 1] ** 2, 0))
    if plan.flip_green:
        vectors[:, 1] *= -1
    return values
