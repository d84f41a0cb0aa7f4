"""Work that several assets of one build have in common, such as encoding the same image.

The first worker to need a result makes it, and the others wait for it. Results lie in the staging
folder, so they last only as long as the build, and can never be stale.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from msgspec import msgpack

from assetkiln.engine import lock

T = TypeVar("T")


def once(place: str, kind: type[T], make: Callable[[], T]) -> T:
    """What `make` returns, which is kept in a file at `place`."""
    with lock.exclusive(place + ".lock"):
        with suppress(FileNotFoundError):
            return msgpack.decode(Path(place).read_bytes(), type=kind)
        result, part = make(), Path(place + ".part")
        try:
            part.write_bytes(msgpack.encode(result))
            os.replace(part, place)
        except OSError:  # The disk may be full. The outputs need the room more.
            part.unlink(missing_ok=True)
        return result
