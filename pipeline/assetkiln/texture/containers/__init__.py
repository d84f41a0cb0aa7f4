"""The files that hold textures. Only this module knows which there are.

A container is a module beside this one, named for its suffix, with `write` and `read`.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from assetkiln.model import Bytes
from assetkiln.texture.settings import TextureSettings

if TYPE_CHECKING:
    from assetkiln.texture.header import Header, Mips, TextureFile

SUFFIXES = (".dds", ".ktx2")


def name(setting: str | None) -> str:
    """The container for `texture.container`. It is the file's suffix, and its manifest key."""
    return setting if setting and f".{setting}" in SUFFIXES else "dds"


def name_of(data: Bytes) -> str | None:
    """The container that a file is, if it is one."""
    from assetkiln.image_types import image_type

    found = (image_type(data) or "").lower()
    return found if f".{found}" in SUFFIXES else None


def write(settings: TextureSettings, header: "Header", mips: "Mips") -> list[bytes]:
    """The parts of the file."""
    parts: list[bytes] = _module(name(settings.container)).write(header, mips, settings)
    return parts


def read(data: Bytes) -> "TextureFile":
    """`AssetError` if it is damaged. Whatever is no container is taken for a damaged DDS."""
    file: TextureFile = _module(name_of(data) or "dds").read(data)
    return file


def _module(container: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{container}")
