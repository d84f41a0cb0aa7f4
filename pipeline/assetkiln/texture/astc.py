"""ASTC, through Arm's encoder, which also decodes it."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from astc_encoder import (
    ASTCConfig,
    ASTCContext,
    ASTCImage,
    ASTCProfile,
    ASTCSwizzle,
    ASTCType,
)

from assetkiln.model import Bytes, Effort
from assetkiln.texture.formats import TextureFormat
from assetkiln.texture.strips import Array

_QUALITY = {"fast": 0, "normal": 10, "max": 98}  # Arm's fastest, fast and thorough
_TYPES = {"uint8": ASTCType.U8, "float16": ASTCType.F16}

# A context takes longer to make than a strip takes to encode, and serves one thread at a time.
_idle: defaultdict[tuple[TextureFormat, Effort], list[ASTCContext]] = defaultdict(list)


def encode(texels: Array, format: TextureFormat, effort: Effort) -> bytes:
    height, width = texels.shape[:2]
    image = ASTCImage(_TYPES[format.dtype], width, height, data=texels.tobytes())
    with _context(format, effort) as context:
        return context.compress(image, ASTCSwizzle())


def decode(data: Bytes, format: TextureFormat, width: int, height: int) -> Array:
    image = ASTCImage(_TYPES[format.dtype], width, height)
    with _context(format, "fast") as context:
        context.decompress(bytes(data), image, ASTCSwizzle())
    return np.frombuffer(image.data or b"", format.dtype).reshape(height, width, 4)


@contextmanager
def _context(format: TextureFormat, effort: Effort) -> Iterator[ASTCContext]:
    try:
        context = _idle[format, effort].pop()
    except IndexError:
        profile = ASTCProfile.LDR_SRGB if format.is_srgb else ASTCProfile.LDR
        profile = ASTCProfile.HDR_RGB_LDR_A if format.dtype == "float16" else profile
        config = ASTCConfig(profile, format.block, format.block, quality=_QUALITY[effort])
        context = ASTCContext(config)
    yield context
    _idle[format, effort].append(context)
