"""Cooks an array as a texture, and reads a DDS back with none of the product's code."""

import io
import struct

import numpy as np
from PIL import Image

from assetkiln_tasks.steps.texture import STEP
from support import cooking

# By DXGI code: Pillow's mode, decoder and its argument, then the bytes in a block or a texel.
_DECODERS = {
    **dict.fromkeys((28, 29), ("RGBA", "raw", "RGBA", 4)),
    61: ("L", "raw", "L", 1),
    **dict.fromkeys((71, 72), ("RGBA", "bcn", 1, 8)),
    **dict.fromkeys((77, 78), ("RGBA", "bcn", 3, 16)),
    80: ("L", "bcn", 4, 8),
    83: ("RGB", "bcn", 5, 16),
    95: ("RGB", "bcn", 6, 16),
    **dict.fromkeys((98, 99), ("RGBA", "bcn", 7, 16)),
}
_WIDE = {10: ("<f2", 4), 11: ("<u2", 4), 41: ("<f4", 1), 54: ("<f2", 1), 56: ("<u2", 1)}


def encoded(texels, format="PNG", **options):
    file = io.BytesIO()
    image = texels if isinstance(texels, Image.Image) else Image.fromarray(texels)
    image.save(file, format, **options)
    return file.getvalue()


def surfaces(dds):
    """The DXGI code, and for each layer the (width, height, bytes) of each mip."""
    height, width, _, _, mips = struct.unpack_from("<5I", dds, 12)
    code, _, flags, count = struct.unpack_from("<4I", dds, 128)
    assert dds[84:88] == b"DX10"
    file, layers = io.BytesIO(dds[148:]), []
    for _ in range(count * (6 if flags & 4 else 1)):
        sizes = [(max(width >> mip, 1), max(height >> mip, 1)) for mip in range(mips)]
        layers.append([(*size, file.read(_bytes(code, *size))) for size in sizes])
    assert not file.read()
    return code, layers


def _bytes(code, width, height):
    if code in _WIDE:
        return width * height * np.dtype(_WIDE[code][0]).itemsize * _WIDE[code][1]
    _, decoder, _, size = _DECODERS[code]
    return size * (width * height if decoder == "raw" else -(-width // 4) * -(-height // 4))


def decode(dds, layer=0):
    """Each mip as (height, width, channels)."""
    code, layers = surfaces(dds)
    if code in _WIDE:
        return [np.frombuffer(d, _WIDE[code][0]).reshape(h, w, -1) for w, h, d in layers[layer]]
    mode, decoder, argument, _ = _DECODERS[code]
    images = [Image.frombytes(mode, (w, h), d, decoder, argument) for w, h, d in layers[layer]]
    return [np.atleast_3d(image).astype(int) for image in images]


class Built:
    """`content` is a file's bytes, or an array to save as PNG. `uses` are facts from materials."""

    def __init__(self, folder, content, name="image.png", uses=(), **settings):
        self.path = folder / name
        self.path.write_bytes(content if isinstance(content, bytes) else encoded(content))
        facts = [{"alpha": "opaque", "cutoff": None} | use for use in uses]
        self.options = {"project": cooking.Project({f"texture-use:{name.lower()}": facts})}
        self.options |= settings
        self.cooked = cooking.cook(STEP, self.path, **self.options)
        self.record, self.details = self.cooked.record, self.cooked.record.details
        self.dds = bytes(self.cooked.read(self.details["dds"]))
        self.warnings = cooking.said(self.record, "warning")

    @property
    def mips(self):
        return decode(self.dds)

    def verify(self, cooked=None):
        cooking.verify(STEP, self.path, cooked or self.cooked, **self.options)


def photo(width=64, height=None, seed=0, channels=3):
    """Smooth colour with a little grain."""
    rng = np.random.default_rng(seed)
    size = (width, height or width)
    coarse = rng.integers(20, 236, (channels, 3, 3), np.uint8)
    planes = [Image.fromarray(plane).resize(size, Image.BILINEAR) for plane in coarse]
    return (np.dstack(planes) + rng.integers(0, 6, (*size[::-1], 1))).astype(np.uint8)


def normal_map(side=64, seed=0):
    vectors = photo(side, seed=seed) / 127.5 - 1
    vectors[..., 2] = 1
    vectors /= np.linalg.norm(vectors, axis=2, keepdims=True)
    return np.rint(vectors * 127.5 + 127.5).astype(np.uint8)


def psnr(first, second):
    return 10 * np.log10(255**2 / max(np.mean((first.astype(float) - second) ** 2), 1e-9))
