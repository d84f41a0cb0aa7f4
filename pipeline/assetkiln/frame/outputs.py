"""The files that a plan is written to."""

import re

import msgspec

from assetkiln.frame.header import write_header
from assetkiln.frame.picture import draw
from assetkiln.frame.plan import FramePlan


def render(plan: FramePlan, name: str) -> dict[str, bytes]:
    """Each output's content, by suffix. `name` is the prefix of the header's identifiers."""
    return {
        ".json": _json(plan),
        ".h": write_header(plan, name).encode(),
        ".svg": draw(plan).encode(),
    }


def _json(plan: FramePlan) -> bytes:
    """Indented to be read and compared, with each list of numbers on one line."""
    text = msgspec.json.format(msgspec.json.encode(plan), indent=2)
    return re.sub(rb"\[\n([\d,\s]+)\]", lambda m: b"[%s]" % b" ".join(m[1].split()), text) + b"\n"
