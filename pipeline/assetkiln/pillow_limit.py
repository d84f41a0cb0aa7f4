"""Pillow refuses a 16,384² image as too large, even to read its header.

Its limit is raised and not removed, since it also guards what a WebP's canvas or a TIFF's tile
would allocate before we can see their sizes.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

LONGEST_SIDE = 32768  # of a square image that still opens

# The limit is one global, and is the host program's too. So the last reader to leave restores it.
_lock = threading.Lock()
_saved: list[int | None] = []


class TooManyPixelsError(ValueError):
    pass


@contextmanager
def raised_pillow_limit() -> Iterator[None]:
    from PIL import Image

    with _lock:
        _saved.append(Image.MAX_IMAGE_PIXELS)
        Image.MAX_IMAGE_PIXELS = LONGEST_SIDE**2 // 2  # it refuses at twice this
    try:
        yield
    except Image.DecompressionBombError:
        raise TooManyPixelsError from None
    finally:
        with _lock:
            Image.MAX_IMAGE_PIXELS = _saved.pop()
