"""Textures of formats other than glTF: finding the files, and making images that a GLB can hold.

Exporters write the path that a texture had on the artist's machine, so it is also looked for near
the model. A texture that is missing or unreadable costs a warning, never the model. PNG and JPEG
files are embedded as they are. Pillow is imported only for a model that has textures.
"""

import io
import posixpath
import re
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

from assetkiln import paths
from assetkiln.errors import AssetError
from assetkiln.image_types import media_type
from assetkiln.mesh.document.references import is_url, read_reference
from assetkiln.mesh.scene import Image, Scene
from assetkiln.model import Bytes, Context
from assetkiln.pillow_limit import LONGEST_SIDE, raised_pillow_limit

if TYPE_CHECKING:
    from PIL.Image import Image as Pixels

_DECODERS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "DDS", "PSD", "PPM", "TGA")
_WHITES = {"I;16": 65535, "I;16B": 65535, "F": 1}  # by Pillow's mode
_CLAMP_TO_EDGE = 33071


class Picture(Struct, eq=False):
    """An image file of any kind."""

    data: Bytes
    name: str
    path: str | None = None  # where `Context.read` found it; None if it is embedded or made


def locate(context: Context, written: str, referrer: str) -> str | None:
    """The file that `referrer` means by a path. A URL or a share is only ever looked for nearby."""
    refused = None
    for path in filter(context.exists, _guesses(written, referrer, context)):
        if context.may_read(path):
            return path
        refused = refused or path
    return refused  # Reading it fails the asset, and says how to allow it.


def _guesses(written: str, referrer: str, context: Context) -> Iterator[str]:
    written = written.strip().strip('"').replace("\\", "/")
    steps = [step for step in written.split("/") if step not in ("", ".", "..") and ":" not in step]
    if not steps or "\0" in written:
        return
    remote, absolute = is_url(written), paths.is_absolute(written)
    if not (remote or absolute):
        yield paths.join(referrer, written)
    model, name = context.source, steps[-1]
    unpacked = posixpath.splitext(posixpath.basename(model))[0] + ".fbm"
    tails = ["/".join(steps[-count:]) for count in (3, 2, 1)]
    for tail in (*tails, f"textures/{name}", f"{unpacked}/{name}"):
        yield paths.join(referrer, tail)
        yield paths.join(model, tail)
    # A guess never leaves the source folder.
    if not (beside := paths.join(model, f"../textures/{name}")).startswith("../"):
        yield beside
    # Last, so that the artist's machine and CI embed the same file whenever both can.
    if absolute and not remote:
        yield written


class Textures:
    """Adds textures to a scene, each once."""

    def __init__(self, context: Context, scene: Scene) -> None:
        self.context = context
        self.scene = scene
        self._found: dict[str, Picture | None] = {}
        self._images: dict[Picture, int | None] = {}
        self._textures: dict[tuple[int, bool], int] = {}
        self._clamp: int | None = None
        # What `materials` has worked out from pixels, by the pictures that went in.
        self.derived: dict[tuple[object, ...], object] = {}

    def find(self, written: str, referrer: str | None = None) -> Picture | None:
        """The picture at a path that the file `referrer` holds; the model by default."""
        path = locate(self.context, written, referrer or self.context.source)
        key = paths.fold(path or written)
        if key not in self._found:
            self._found[key] = self._read(written, path)
        return self._found[key]

    def _read(self, written: str, path: str | None) -> Picture | None:
        if path is None:
            cause, cure = "is missing", "Put it beside the model"
            if is_url(written):
                cause = "is a URL or a share, which is never opened"
            elif re.search(r"\\x[89a-f][0-9a-f]", written):  # see `words.decode`
                cure += ", and save the file that names it as UTF-8"
            name = paths.shown(written.strip().strip('"'))
            self.context.warn(f"The texture '{name}' {cause}, so it was left out. {cure}.")
            return None
        try:
            return Picture(read_reference(self.context, path), posixpath.basename(path), path)
        except AssetError as error:
            self.context.warn(f"A texture was left out: {error}")
            return None

    def add(self, picture: Picture, clamp: bool = False) -> int | None:
        """The index of a texture that shows the picture, or None if it cannot be read."""
        if picture not in self._images:
            self._images[picture] = self._add_image(picture)
        if (image := self._images[picture]) is None:
            return None
        if (image, clamp) not in self._textures:
            if clamp and self._clamp is None:
                edges = {"wrapS": _CLAMP_TO_EDGE, "wrapT": _CLAMP_TO_EDGE}
                self._clamp = self.scene.add("samplers", edges)
            texture = {"source": image} | ({"sampler": self._clamp} if clamp else {})
            self._textures[image, clamp] = self.scene.add("textures", texture)
        return self._textures[image, clamp]

    def _add_image(self, picture: Picture) -> int | None:
        data, kind = picture.data, media_type(picture.data)
        try:
            as_it_is = _fits_gltf(data, kind)
        except Exception:  # Pillow's decoders raise many types
            self._warn_of_damage(picture)
            return None
        if not as_it_is:
            if (pixels := self.decode(picture)) is None:
                return None
            data, kind = as_png(pixels), "image/png"
        return self.scene.add_image(Image(data, picture.path), name=picture.name, mimeType=kind)

    def decode(self, picture: Picture) -> "Pixels | None":
        """The pixels as 8-bit RGB or RGBA, or None after a warning."""
        import PIL.Image

        try:
            with warnings.catch_warnings(action="ignore"):
                pixels: Pixels = PIL.Image.open(io.BytesIO(picture.data), formats=_DECODERS)
                if white := _WHITES.get(pixels.mode):  # `convert` would clip these
                    pixels = pixels.convert("F").point(lambda value: value * (255 / white) + 0.5)
                is_padded = pixels.format in ("TGA", "BMP") and pixels.mode == "RGBA"
                is_padded = is_padded and not pixels.getbbox()  # alpha is zero throughout
                has_alpha = pixels.has_transparency_data and not is_padded
                return pixels.convert("RGBA" if has_alpha else "RGB")
        except Exception:
            self._warn_of_damage(picture)
            return None

    def _warn_of_damage(self, picture: Picture) -> None:
        self.context.warn(
            f"The texture '{picture.name}' is damaged, too large, or of a kind that cannot go "
            "into a GLB, so it was left out. Save it as PNG or JPEG."
        )


def _fits_gltf(data: Bytes, kind: str | None) -> bool:
    """Whether a file can be embedded as it is. Raises if such a file is damaged.

    This is far quicker than decoding.
    """
    from PIL import JpegImagePlugin, PngImagePlugin

    with warnings.catch_warnings(action="ignore"), raised_pillow_limit():
        if kind == "image/png":
            PngImagePlugin.PngImageFile(io.BytesIO(data)).verify()  # the checksum of each chunk
            return True
        if kind == "image/jpeg":
            jpeg = JpegImagePlugin.JpegImageFile(io.BytesIO(data))
            if jpeg.mode == "CMYK" or max(jpeg.size) > LONGEST_SIDE:
                return False
            jpeg.draft("L", (1, 1))  # reads all the data, and makes a 64th of the pixels
            jpeg.load()
            return True
    return False


def as_png(pixels: "Pixels") -> bytes:
    file = io.BytesIO()
    pixels.save(file, "PNG", compress_level=3)  # near the size of level 6 in a third of the time
    return file.getvalue()
