"""The files in a 3MF archive. Their names are URL paths, matched without regard to case."""

import io
import zipfile
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from assetkiln.errors import AssetError
from assetkiln.mesh.importers.three_mf.markup import Markup, damaged
from assetkiln.model import Context

MOST_UNPACKED = 2 << 30  # bytes; about 28 million triangles

_USUAL_ROOT = "/3D/3dmodel.model"


class Model(Markup):
    """One model file. Slicers give each object a file of its own."""

    def __init__(self, text: bytes) -> None:
        super().__init__(text)
        self.resources = {
            each.get("id", "").strip(): each for each in self.root.iterfind("resources/*")
        }

    def resource(self, number: str) -> Element:
        if (found := self.resources.get(number.strip())) is None:
            raise damaged(f"it uses the resource {number[:20]!r}, which it does not hold")
        return found


class Package:
    def __init__(self, context: Context, data: memoryview) -> None:
        try:
            self._archive = zipfile.ZipFile(io.BytesIO(data))
        except Exception:  # zipfile raises many types
            raise damaged("it is cut short, or is not a ZIP archive") from None
        self._members = {_folded(each.filename): each for each in self._archive.infolist()}
        self._context = context
        self._unpacked = 0
        self._models: dict[str, Model] = {}

    def has(self, path: str) -> bool:
        return _folded(path) in self._members

    def read(self, path: str) -> bytes:
        if (member := self._members.get(_folded(path))) is None:
            raise damaged(f"it lacks {path[:80]!r}")
        self.count(member.file_size)
        try:
            with self._archive.open(member) as file:
                return file.read(member.file_size + 1)  # the size bounds what is inflated
        except Exception:  # as do its decompressors
            raise damaged(f"{path[:80]!r} cannot be unpacked") from None

    def count(self, size: int) -> None:
        """Account for `size` more bytes of unpacked data."""
        self._unpacked += size
        if self._unpacked > MOST_UNPACKED:
            raise AssetError(f"It unpacks to over {MOST_UNPACKED >> 30} GiB. Export it as PLY.")
        self._context.reserve(4 * self._unpacked)

    def model(self, path: str) -> Model:
        if (key := _folded(path)) not in self._models:
            self._models[key] = Model(self.read(path))
        return self._models[key]

    def root_model(self) -> Model:
        links = Markup(self.read("_rels/.rels")).root if self.has("_rels/.rels") else ()
        roots = (each.get("Target") for each in links if each.get("Type", "").endswith("/3dmodel"))
        return self.model(next(roots, None) or _USUAL_ROOT)


def _folded(path: str) -> str:
    return unquote(path).replace("\\", "/").lstrip("/").lower()
