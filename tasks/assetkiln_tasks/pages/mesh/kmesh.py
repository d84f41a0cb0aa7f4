"""A model's .kmesh: its size, and its vertices as they lie in the file."""

from typing import TYPE_CHECKING

import numpy as np

from assetkiln.report.sections import Block, Field, Section, Strips, Subject, number
from assetkiln_tasks.pages.mesh.scenes import details_of

if TYPE_CHECKING:
    from assetkiln.mesh.kmesh.read import Kmesh, Record

_MOST_LAYOUTS = 6


def kmesh(subject: Subject) -> Section | None:
    if not (entry := subject.once(details_of).kmesh):
        return None
    from assetkiln.mesh.kmesh.read import Kmesh

    file = Kmesh(subject.read(entry.path))
    layouts = file.tables["layouts"]
    largest = np.argsort(-layouts["vertex_count"].astype(int), kind="stable")[:_MOST_LAYOUTS]
    groups = {
        f"Layout {index}, of {layouts[index]['vertex_count']:,} vertices": {
            f"Stream {stream}": _fields(file, layouts[index], stream)
            for stream in range(layouts[index]["stream_count"])
        }
        for index in sorted(largest)
    }
    facts = {"GPU bytes": number(entry.gpu_bytes, "bytes"), "Draws": number(entry.draws)}
    blocks: list[Block] = [facts, Strips(groups)] if groups else [facts]
    more = len(layouts) - len(groups)
    note = f"`assetkiln inspect` lists {more:,} more layouts." if more else ""
    return Section("The .kmesh", blocks, note, wide=True)


def _fields(file: "Kmesh", layout: "Record", stream: int) -> list[Field]:
    """Elements may overlap, so each runs up to the next. A frame's two have one place."""
    from assetkiln.mesh.kmesh.dxgi import FORMATS

    elements = file.run(layout, "element", "elements")
    elements = elements[elements["stream"] == stream]
    starts = sorted(set(elements["offset"].tolist()))
    fields = []
    for start, end in zip(starts, [*starts[1:], int(layout["strides"][stream])], strict=True):
        here = elements[elements["offset"] == start]
        name = " + ".join(map(file.string, here["name"]))
        fields.append(Field(name, FORMATS[int(here["format"][0])].name, end - start))
    return fields
