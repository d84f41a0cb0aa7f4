"""The two places where a shared cache can live. See `store.Shelf`."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from assetkiln.engine.state import write_whole
from assetkiln.model import Bytes


class FolderShelf:
    """A local folder or a network share. fsspec's local writes are not atomic."""

    def __init__(self, root: str, read_only: bool):
        self._root = root
        self._read_only = read_only

    def get(self, name: str) -> bytes:
        path = os.path.join(self._root, name)
        with open(path, "rb") as file:
            content = file.read()
        if not self._read_only:
            with suppress(OSError):
                os.utime(path)  # Pruning keeps what was used last.
        return content

    def put(self, name: str, content: Bytes) -> None:
        path = os.path.join(self._root, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        write_whole(path, [content], f"{path}.{os.urandom(8).hex()}")

    def has(self, name: str) -> bool:
        return os.path.exists(os.path.join(self._root, name))

    def names(self, folder: str) -> list[str]:
        if self._read_only and not os.path.isdir(self._root):
            raise NotADirectoryError("no such folder")
        return os.listdir(os.path.join(self._root, folder))

    def remove(self, name: str) -> None:
        path = os.path.join(self._root, name)
        os.remove(path)
        with suppress(OSError):
            os.rmdir(os.path.dirname(path))

    def inventory(self, folder: str) -> Iterator[tuple[str, int, float]]:
        for place, _, names in os.walk(os.path.join(self._root, folder)):
            prefix = os.path.relpath(place, self._root).replace(os.sep, "/")
            for name in names:
                with suppress(FileNotFoundError):
                    status = os.stat(os.path.join(place, name))
                    yield f"{prefix}/{name}", status.st_size, status.st_mtime


class BucketShelf:
    """An object store, through fsspec. It knows when an object was written, not when used."""

    def __init__(self, url: str, read_only: bool):
        from fsspec.core import url_to_fs

        # A cached listing would hide other writers. A dead server must cost seconds, not minutes.
        options: dict[str, Any] = {"use_listings_cache": False}
        if url.startswith("s3://"):
            retries = {"total_max_attempts": 2, "mode": "standard"}
            options["config_kwargs"] = {"connect_timeout": 3, "retries": retries}
        self._files, root = url_to_fs(url, **options)
        self._files.retries = 1
        self._root = root.rstrip("/") + "/"
        # Otherwise the first write tells. To a reader, a missing bucket is like an empty one.
        if read_only and not self._files.exists(root):
            raise NotADirectoryError("no such bucket, or nothing under that prefix")

    def get(self, name: str) -> bytes:
        return bytes(self._files.cat_file(self._root + name))

    def put(self, name: str, content: Bytes) -> None:
        self._files.pipe_file(self._root + name, bytes(content))

    def has(self, name: str) -> bool:
        return bool(self._files.isfile(self._root + name))

    def names(self, folder: str) -> list[str]:
        paths = self._files.ls(self._root + folder, detail=False)
        return [path.rpartition("/")[2] for path in paths]

    def remove(self, name: str) -> None:
        self._files.rm_file(self._root + name)

    def inventory(self, folder: str) -> Iterator[tuple[str, int, float]]:
        for path, info in self._files.find(self._root + folder, detail=True).items():
            written = info.get("LastModified") or self._files.modified(path)
            yield path.removeprefix(self._root), info["size"], written.timestamp()
