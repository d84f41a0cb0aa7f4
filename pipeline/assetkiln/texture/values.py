"""Between texels as they are stored, and values that it is right to average.

Texels are (rows, columns, channels): grey, grey and alpha, RGB or RGBA. Values are float32
(rows, channels, columns), which NumPy filters several times faster. They are light for colour,
vectors for normals and plain numbers for data, and where alpha is opacity it weights them.
"""

import numpy as np

from assetkiln import srgb
from assetkiln.texture.plan import TexturePlan
from assetkiln.texture.strips import Array

_HALF_MAX = 65504.0
_FAINT = np.float32(1e-8)  # the weight of a clear texel, so that a clear region keeps its colour


def to_values(texels: Array, plan: TexturePlan) -> Array:
    colors = 1 if texels.shape[2] < 3 else 3
    values = np.empty((len(texels), colors + (plan.alpha != "none"), texels.shape[1]), np.float32)
    is_srgb = plan.role in ("color", "hdr") and texels.dtype.kind == "u"
    for channel in range(colors):
        plane = texels[..., channel]
        values[:, channel] = (
            srgb.to_linear(plane) if is_srgb else unit(plane, _limit(plan.format.dtype))
        )
    if plan.role == "normal":
        values = _to_vectors(values, plan)
        colors = 3
    elif texels.dtype.kind == "f" and not plan.signed:
        np.maximum(values[:, :colors], 0, out=values[:, :colors])
    if plan.alpha != "none":
        values[:, -1] = unit(texels[..., -1])
    if plan.weighted:
        values[:, -1].clip(_FAINT, 1, out=values[:, -1])
        values[:, :colors] *= values[:, -1:]
    return values


def to_texels(values: Array, plan: TexturePlan, alpha: Array | None = None) -> Array:
    """What the plan's format stores. `alpha` (uint8) stands in for the filtered one."""
    color, own_alpha = (values, None) if plan.alpha == "none" else (values[:, :-1], values[:, -1])
    if plan.weighted:
        color = color / values[:, -1:]
    if alpha is not None:
        own_alpha = unit(alpha)
    if plan.role == "normal":
        color = _from_vectors(color)
    if plan.premultiply and own_alpha is not None:
        color = color * own_alpha[:, None]

    dtype = plan.format.dtype
    stored = srgb.from_linear(color) if plan.format.is_srgb else _store(color, dtype)
    opacity = None if own_alpha is None else _store(own_alpha, dtype)
    return _interleave(stored.transpose(0, 2, 1), opacity, plan.format.channels)


def unchanged(texels: Array, plan: TexturePlan) -> Array:
    """What the plan's format stores, for texels that need only their channels laid out."""
    if texels.shape[2] == plan.format.channels == 4 and plan.alpha != "none":
        return texels
    color = texels[..., : 1 if texels.shape[2] < 3 else 3]
    return _interleave(
        color, None if plan.alpha == "none" else texels[..., -1], plan.format.channels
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


def _store(values: Array, dtype: str) -> Array:
    if dtype.startswith("float"):
        return values.clip(-_limit(dtype), _limit(dtype)).astype(dtype)
    scaled = values.clip(0, 1)
    scaled *= np.iinfo(dtype).max
    scaled += 0.5
    return scaled.astype(dtype)


def _interleave(color: Array, alpha: Array | None, channels: int) -> Array:
    texels = np.empty((*color.shape[:2], channels), color.dtype)
    for channel in range(min(channels, 3)):
        texels[..., channel] = color[..., channel % color.shape[2]]
    if channels == 4:
        opaque = np.iinfo(color.dtype).max if color.dtype.kind == "u" else 1
        texels[..., 3] = opaque if alpha is None else alpha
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


def _from_vectors(vectors: Array) -> Array:
    """Unit length again, in 0..1. Normals that cancelled out face straight up."""
    result = vectors.copy()
    x, y, z = result[:, 0], result[:, 1], result[:, 2]
    z += 1e-6
    result *= (0.5 / np.sqrt(x * x + y * y + z * z + 1e-24))[:, None]
    result += 0.5
    return result
