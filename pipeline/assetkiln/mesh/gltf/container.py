"""The envelope of a .gltf or .glb file: JSON, and perhaps one block of bytes."""

import struct
from collections.abc import Sequence

import msgspec

from assetkiln.errors import AssetError
from assetkiln.mesh.scene import Json
from assetkiln.model import Bytes

_HEADER = struct.Struct("<4sII")
_CHUNK = struct.Struct("<I4s")


def unwrap(data: memoryview) -> tuple[Json, memoryview | None]:
    """The document and the binary chunk. The content decides which form it is, not the suffix."""
    if bytes(data[:4]) != b"glTF":
        return _parse(data), None
    if len(data) < _HEADER.size:
        raise _truncated(len(data), _HEADER.size)
    _, version, length = _HEADER.unpack_from(data)
    if version != 2:
        raise AssetError(f"it is a version {version} GLB. Export it as glTF 2.0.")
    if length > len(data):
        raise _truncated(len(data), length)

    chunks: dict[bytes, memoryview] = {}
    start = _HEADER.size
    while start + _CHUNK.size <= length and b"BIN\0" not in chunks:
        size, kind = _CHUNK.unpack_from(data, start)
        start += _CHUNK.size
        if start + size > len(data):
            raise _truncated(len(data), start + size)
        chunks.setdefault(kind, data[start : start + size])
        start += size
        # Some exporters pad a chunk but leave the padding out of its length.
        if start % 4 and bytes(data[start + 4 : start + 8]) != b"BIN\0":
            start += -start % 4
    if b"JSON" not in chunks:
        raise AssetError("the GLB has no JSON chunk. Export it again.")
    return _parse(chunks[b"JSON"]), chunks.get(b"BIN\0")


def wrap(document: Json, binary: Sequence[Bytes], size: int) -> list[Bytes]:
    """A GLB, in parts. `binary` has `size` bytes in all, a multiple of four."""
    text = msgspec.json.encode(document)
    text += b" " * (-len(text) % 4)
    length = _HEADER.size + _CHUNK.size + len(text) + (_CHUNK.size + size if size else 0)
    if length >= 2**32:
        raise AssetError("the output would pass GLB's limit of 4 GiB. Export it as several files.")
    head = _HEADER.pack(b"glTF", 2, length) + _CHUNK.pack(len(text), b"JSON") + text
    return [head, _CHUNK.pack(size, b"BIN\0"), *binary] if size else [head]


class _Demands(msgspec.Struct, rename="camel"):
    extensions_required: list[str] = []


def required_extensions(parts: Sequence[Bytes]) -> list[str]:
    """Of a GLB that `wrap` made."""
    text = memoryview(parts[0])[_HEADER.size + _CHUNK.size :]
    return msgspec.json.decode(text, type=_Demands).extensions_required


def _parse(data: memoryview) -> Json:
    text = bytes(data).removeprefix(b"\xef\xbb\xbf").rstrip(b"\0")
    if not text:
        raise AssetError("the file is empty. Export it again.")
    if text.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise AssetError("it is saved as UTF-16, and glTF must be UTF-8. Save it as UTF-8.")
    try:
        return msgspec.json.decode(text, type=Json)
    except UnicodeDecodeError:
        raise AssetError("its text is not UTF-8, as glTF must be. Save it as UTF-8.") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise AssetError(f"it is not valid glTF: {error}. Export it again.") from None


def _truncated(size: int, wanted: int) -> AssetError:
    return AssetError(f"the file is truncated: it has {size} of {wanted} bytes. Export it again.")
