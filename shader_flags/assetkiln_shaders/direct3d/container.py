"""The container that DXIL and DXBC share: a signed header, and parts with four-letter names."""

import struct
from itertools import accumulate

_HEADER = struct.Struct("<4s16sIII")  # magic, signature, version, size, parts


def parts(code: bytes) -> dict[str, bytes]:
    """Nothing, if the code is no container."""
    if code[:4] != b"DXBC":
        return {}
    starts = struct.unpack_from(f"<{_HEADER.unpack_from(code)[4]}I", code, _HEADER.size)
    return dict(part_at(code, start) for start in starts)


def part_at(code: bytes, start: int) -> tuple[str, bytes]:
    name, size = struct.unpack_from("<4sI", code, start)
    return name.decode("latin-1"), code[start + 8 : start + 8 + size]


def repeatable(code: bytes) -> bytes:
    """The code without fxc's debug information, which has the time and the working folder."""
    try:
        found = parts(code) if b"SPDB" in code else {}
    except struct.error:
        return code
    return assemble(found) if found.pop("SPDB", None) else code


def is_unsigned(code: bytes) -> bool:
    return code[:20] == b"DXBC" + bytes(16)


def assemble(contents: dict[str, bytes]) -> bytes:
    """A container to read from. It is unsigned, so Direct3D would refuse it."""
    chunks = [struct.pack("<4sI", n.encode("latin-1"), len(p)) + p for n, p in contents.items()]
    *starts, size = accumulate(map(len, chunks), initial=_HEADER.size + 4 * len(chunks))
    header = _HEADER.pack(b"DXBC", b"", 1, size, len(chunks))
    return b"".join([header, struct.pack(f"<{len(starts)}I", *starts), *chunks])
