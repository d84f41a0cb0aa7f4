"""XYZ point clouds: a line for each point, often with no word on what follows its position."""

import re

import numpy as np

from assetkiln.errors import AssetError
from assetkiln.mesh.importers import words
from assetkiln.mesh.importers.builder import Builder
from assetkiln.mesh.importers.shapes import Stream
from assetkiln.mesh.scene import Array

# CloudCompare names the columns after two slashes, and spreadsheets do so bare.
_TITLES = re.compile(rb"""(?:\s*+(?:#|//|"?[xX]\W)[^\r\n]*+)*+""")
_SPELLINGS = {
    ("x", "y", "z"): "POSITION",
    ("nx", "ny", "nz"): "NORMAL",
    ("r", "g", "b"): "COLOR_0",
    ("rf", "gf", "bf"): "COLOR_0",
    ("red", "green", "blue"): "COLOR_0",
}


def read(builder: Builder, data: memoryview) -> None:
    data = words.without_bom(data)
    start = titles.end() if (titles := _TITLES.match(data)) else 0
    # Commas part the numbers unless something else does: then they are decimal commas, and wrong.
    commas = not re.search(rb"[\d.][ \t;]+[-+.\d]", data[start : start + 4096])
    numbers, widths = words.read_numbers(data, start, "," if commas else ";")
    if not len(widths) or widths[0] < 3 or (widths != widths[0]).any():
        raise AssetError(
            "This is not an XYZ point cloud, whose lines all have the same three or more numbers. "
            "Export it again, or exclude it."
        )
    rows = numbers.reshape(len(widths), -1)
    found = _by_title(words.decode(data[:start]), rows) or _by_values(rows)
    if 3 * len(found) < rows.shape[1]:
        builder.warn("Columns of unknown meaning were left out. Export the cloud as PLY.")
    streams = {
        name: Stream(convert(found[name]))
        for name, convert in (("NORMAL", builder.normals), ("COLOR_0", builder.colors))
        if name in found
    }
    builder.add("", builder.scan(found["POSITION"], streams).values())


def _by_title(heading: str, rows: Array) -> dict[str, Array]:
    """Nothing, unless the last line of the heading has a title for each column."""
    titles = re.findall(r"[^\s,;/#\"]+", "".join(heading.lower().splitlines()[-1:]))
    found = {
        name: rows[:, [titles.index(title) for title in spelling]]
        for spelling, name in _SPELLINGS.items()
        if len(titles) == rows.shape[1] and set(spelling) <= set(titles)
    }
    return found if "POSITION" in found else {}


def _by_values(rows: Array) -> dict[str, Array]:
    """Of six or nine columns, a triple of unit length is a normal, and one in 0..255 a colour."""
    found = {"POSITION": rows[:, :3]}
    for start in range(3, rows.shape[1], 3) if rows.shape[1] in (6, 9) else ():
        triple = rows[:, start : start + 3]
        lengths = np.einsum("ij,ij->i", triple, triple)
        lengths = lengths[lengths > 0]  # zero and NaN stand for none
        if len(lengths) and (abs(lengths - 1) < 0.05).all():
            found.setdefault("NORMAL", triple)
        elif not ((triple < 0) | (triple > 255)).any():
            found.setdefault("COLOR_0", triple)
    return found
