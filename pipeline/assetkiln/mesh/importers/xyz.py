"""XYZ point clouds: a line for each point, with no word on what follows its position."""

import re

import numpy as np

from assetkiln.errors import AssetError
from assetkiln.mesh.importers import words
from assetkiln.mesh.importers.builder import Builder
from assetkiln.mesh.importers.shapes import Stream

# CloudCompare names the columns after two slashes, and spreadsheets do so bare.
_TITLES = re.compile(rb"(?:\s*+(?:#|//|[xX]\W)[^\r\n]*+)*+")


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
    streams: dict[str, Stream] = {}
    if rows.shape[1] in (6, 9):
        for triple in np.split(rows[:, 3:], rows.shape[1] // 3 - 1, axis=1):
            lengths = np.einsum("ij,ij->i", triple, triple)
            if triple.min() < 0 or np.abs(lengths - 1).max() < 0.01:
                streams.setdefault("NORMAL", Stream(builder.normals(triple)))
            else:
                streams.setdefault("COLOR_0", Stream(builder.colors(triple)))
    if 3 + 3 * len(streams) < rows.shape[1]:
        builder.warn("Columns of unknown meaning were left out. PLY would name them.")
    builder.add("", builder.scan(rows[:, :3], streams).values())
