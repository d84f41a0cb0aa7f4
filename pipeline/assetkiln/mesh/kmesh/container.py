"""The envelope of a .kmesh: a header, a directory, and sections that are tables of records.

A compressed file is the same envelope around the blocks of an ordinary one. So there is one set
of checks, and an engine that unpacks a file has what it would otherwise have mapped.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import numpy as np

from assetkiln.errors import AssetError
from assetkiln.mesh.arrays import codec
from assetkiln.mesh.arrays.decompress import Packing, decode_view
from assetkiln.mesh.document.schema import convert
from assetkiln.mesh.kmesh import format as fmt
from assetkiln.mesh.scene import Array
from assetkiln.model import Bytes
from assetkiln.parallel import parallel_map

_BLOCK_BYTES = 2**19  # blocks are encoded, and may be decoded, on threads

Sections = Mapping[str, Sequence[Array]]  # by table: arrays whose bytes, joined, are its records
Piece = tuple[str, Array]  # a table's name, or none for the envelope, and a run of its bytes


def wrap(sections: Sections, *, compress: bool = False) -> list[Bytes]:
    """The file, in parts."""
    pieces = _lay_out(sections)
    if compress:
        pieces = _lay_out(_compressed(pieces))
    header, *rest = parts = [array.reshape(-1).view(np.uint8).data for _, array in pieces]
    checksum = zlib.crc32(header[fmt.CHECKED_FROM :])
    for part in rest:
        checksum = zlib.crc32(part, checksum)
    pieces[0][1]["checksum"] = checksum
    return list(parts)


def unwrap(data: memoryview) -> dict[str, Array]:
    """Every table that this release knows. One that the file lacks is empty."""
    tables = _tables(data)
    if zlib.crc32(data[fmt.CHECKED_FROM :]) != tables["header"]["checksum"]:
        raise damaged("its checksum is wrong")
    if len(tables["blocks"]):
        return _tables(_unpacked(tables["blocks"], tables["packed"])) | {"blocks": tables["blocks"]}
    return tables


def damaged(fault: str) -> AssetError:
    return AssetError(f"the .kmesh is damaged: {fault}. Build it again.")


def _lay_out(sections: Sections) -> list[Piece]:
    sizes = {name: sum(array.nbytes for array in sections.get(name, ())) for name in fmt.TABLES}
    names = [name for name, size in sizes.items() if size]
    pieces: list[Piece] = []
    entries = []
    end = fmt.HEADER.itemsize + len(names) * fmt.SECTION.itemsize
    for name in names:
        table = fmt.TABLES[name]
        gap = -end % (fmt.GPU_ALIGNMENT if table.flags & fmt.FOR_GPU else fmt.ALIGNMENT)
        pieces += [("", np.zeros(gap, np.uint8)), *((name, array) for array in sections[name])]
        stride = table.dtype.itemsize
        entries.append((table.tag, table.flags, end + gap, sizes[name] // stride, stride))
        end += gap + sizes[name]
    pieces.append(("", np.zeros(-end % fmt.ALIGNMENT, np.uint8)))
    end += -end % fmt.ALIGNMENT
    if end >= 2**32:
        raise AssetError("the .kmesh would pass its limit of 4 GiB. Export it as several files.")

    gpu = min((offset for _, flags, offset, *_ in entries if flags & fmt.FOR_GPU), default=end)
    header = (fmt.MAGIC, 0, fmt.MAJOR, fmt.MINOR, end, len(names), gpu, end - gpu)
    front = [("", np.array([header], fmt.HEADER)), ("", np.array(entries, fmt.SECTION))]
    return [(name, array) for name, array in front + pieces if array.size]


def _compressed(pieces: list[Piece]) -> Sections:
    def pack(block: tuple[str, int, list[Array]]) -> tuple[tuple[int, ...], Array]:
        mode, stride, arrays = block
        data = b"".join(array.tobytes() for array in arrays)
        packed = codec.encode(data, mode, stride)
        if len(packed) >= len(data):
            mode, stride, packed = "STORED", 1, np.frombuffer(data, np.uint8)
        return (fmt.BLOCK_MODES.index(mode), stride, len(data) // stride, len(packed)), packed

    records, packed = zip(*parallel_map(pack, _blocks(pieces)), strict=True)
    return {"blocks": [np.array(list(records), fmt.TABLES["blocks"].dtype)], "packed": packed}


def _blocks(pieces: list[Piece]) -> Iterator[tuple[str, int, list[Array]]]:
    """Runs of pieces that one mode suits, so that tiny meshes share a block."""

    def mode_of(piece: Piece) -> tuple[str, int]:
        name, array = piece
        return codec.mode_for(array, are_indices=name == "indices") if name else ("STORED", 1)

    for (mode, stride), run in groupby(pieces, mode_of):
        arrays, size = [], 0
        for _, array in run:
            arrays.append(array)
            size += array.nbytes
            if size >= _BLOCK_BYTES:
                yield mode, stride, arrays
                arrays, size = [], 0
        if arrays:
            yield mode, stride, arrays


def _unpacked(blocks: Array, packed: Array) -> memoryview:
    parts, start = [], 0
    for mode, stride, count, size in blocks[["mode", "stride", "count", "size"]].tolist():
        data, start = packed[start : start + size].data, start + size
        if mode >= len(fmt.BLOCK_MODES) or len(data) != size:
            raise damaged("a compressed block is out of range")
        how = {"mode": fmt.BLOCK_MODES[mode], "byteStride": stride, "count": count}
        parts.append(decode_view(convert(how, Packing), data) if mode else data)
    return memoryview(b"".join(parts))


def _tables(data: memoryview) -> dict[str, Array]:
    header = _header(data)
    end = fmt.HEADER.itemsize + int(header["section_count"]) * fmt.SECTION.itemsize
    if end > len(data):
        raise damaged("its directory is out of range")
    directory = np.frombuffer(data[fmt.HEADER.itemsize : end], fmt.SECTION)
    names = {table.tag: name for name, table in fmt.TABLES.items()}
    tables = {name: np.empty(0, table.dtype) for name, table in fmt.TABLES.items()}
    for tag, flags, offset, count, stride in directory.tolist():
        if offset < end or offset + count * stride > len(data):
            raise damaged("a section is out of range")
        end = offset + count * stride
        if name := names.get(tag):
            dtype = fmt.TABLES[name].dtype
            if stride < dtype.itemsize or (stride > dtype.itemsize and not dtype.names):
                raise damaged(f"its {name} have the wrong size")
            tables[name] = np.ndarray(count, dtype, data, offset, (stride,))
        elif flags & fmt.REQUIRED:
            raise _too_new()
    return tables | {"header": header, "directory": directory}


def _header(data: memoryview) -> Array:
    if data[: len(fmt.MAGIC)] != fmt.MAGIC[: len(data)]:
        raise AssetError("it is not a .kmesh, or it was copied as text. Build it again.")
    if len(data) < fmt.HEADER.itemsize:
        raise damaged("it is truncated")
    header: Array = np.ndarray((), fmt.HEADER, data)
    if header["major"] != fmt.MAJOR:
        raise _too_new()
    if header["size"] != len(data):
        raise damaged(f"it has {len(data)} of {header['size']} bytes")
    return header


def _too_new() -> AssetError:
    return AssetError("the .kmesh was written by a later release. Upgrade assetkiln to read it.")
