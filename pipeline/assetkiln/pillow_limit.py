"""Pillow refuses a 16,384² image as too large, even to read its header. We have our own limits."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

# The limit is one global, and is the host program's too. So the last reader to leave restores it.
_lock = threading.Lock()
_saved: list[int | None] = []


@contextmanager
def no_pillow_limit() -> Iterator[None]:
    from PIL import Image

    with _lock:
        _saved.append(Image.MAX_IMAGE_PIXELS)
        Image.MAX_IMAGE_PIXELS = None
    try:
        yield
    finally:
        with _lock:
            Image.MAX_IMAGE_PIXELS = _saved.pop()
