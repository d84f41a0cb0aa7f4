"""An image as plain RGBA8 mips, for encoders that are not ours, such as WebP's and Basis's."""

import numpy as np
from msgspec.structs import replace

from assetkiln.model import Bytes
from assetkiln.texture.choose import reformatted
from assetkiln.texture.formats import BY_NAME
from assetkiln.texture.mips import mip_chain
from assetkiln.texture.quality import Loss, compare
from assetkiln.texture.read.decoded import Reserve
from assetkiln.texture.request import Request
from assetkiln.texture.source import TextureSource
from assetkiln.texture.source import load as load_source
from assetkiln.texture.strips import Array


def load(
    request: Request, data: Bytes, block: int = 1, reserve: Reserve = lambda size: None
) -> TextureSource:
    """The image, with a plan for RGBA8 whose sides are multiples of `block`."""
    source = load_source(request, [data], reserve)
    is_color = source.plan.role in ("color", "hdr")
    format = BY_NAME["R8G8B8A8_UNORM" + "_SRGB" * is_color]
    source = replace(source, plan=reformatted(request, source.plan, source.size, format, block))
    source.report_size()
    return source


def mips(source: TextureSource) -> list[Array]:
    """(rows, columns, 4), from the largest down."""
    chain = mip_chain(source.layers[0], source.plan)
    return [np.ascontiguousarray(mip.array()) for mip in chain][::-1]


def loss(source: TextureSource, wanted: Array, got: Array) -> Loss:
    return compare(wanted, got, source.plan)
