"""The names of a report's files: short, flat and lower-case, whatever the source's path."""

import re
from functools import cache

from blake3 import blake3

FOLDER = "assets"
PATTERN = re.compile(r"[a-z0-9_-]+-[0-9a-f]{12}\.(html|webp)|data-[0-9a-f]{24}\.js")


@cache
def _stem(source: str) -> str:
    name = re.sub(r"[^a-z0-9_]+", "-", source.rpartition("/")[2].lower())[:28].strip("-")
    return f"{FOLDER}/{name or 'asset'}-{blake3(source.encode()).hexdigest(6)}"


def page_name(source: str) -> str:
    return _stem(source) + ".html"


def icon_name(source: str) -> str:
    return _stem(source) + ".webp"


def parcel_id(text: bytes) -> str:
    """By content, so that an image which many models use is stored once."""
    return f"data-{blake3(text).hexdigest(12)}"


def parcel_name(id: str) -> str:
    return f"{FOLDER}/{id}.js"
