"""The viewer of a model: its source and each output, with the images that they draw with."""

import io
import zlib
from collections.abc import Iterator
from typing import Any

from assetkiln.errors import AssetError
from assetkiln.image_types import image_type
from assetkiln.mesh.document.materials import texture_uses
from assetkiln.mesh.scene import Json, Scene
from assetkiln.model import Bytes, Context
from assetkiln.report.parcels import Parcel
from assetkiln.report.sections import Gallery, Picture, Section, Subject, Viewer
from assetkiln.texture.names import flips_green
from assetkiln_tasks.pages.mesh import picture
from assetkiln_tasks.pages.mesh.export import (
    MAPS,
    Images,
    drawn_items,
    export,
    lod_meshes,
    stored_bytes,
)
from assetkiln_tasks.pages.mesh.scenes import Written, collision_scene, source_scene, written
from assetkiln_tasks.steps.mesh.slots import name_of, slots_of

MOST_BYTES = 96 << 20  # of one scene's arrays: about three million triangles
_LIGHT_BYTES = 1 << 20  # as in static/viewer.js, which opens less than this at once
_LIGHT_ITEMS = 1_000_000  # as a small file may hold a great many copies
_LARGEST_TEXELS = 2048 * 2048  # of a texture file's mip that is drawn with
_BROWSERS_READ = ("PNG", "JPEG", "WEBP", "AVIF", "GIF")
_SLOTS = {slot for slots, _ in MAPS.values() for slot in slots}
_EXPLAINED = ("triangles", "vertices", "chunks")
_HOW = (
    "Drag to turn, drag with Shift or the right button to move, and scroll to zoom. "
    "A double click resets the view."
)


def model(subject: Subject) -> Section | None:
    outputs, source = subject.once(written), subject.once(source_scene)
    scenes = [each.scene for each in outputs] + ([source] if source else [])
    if not any(primitive.indices.size for scene in scenes for primitive in scene.primitives()):
        return None
    if max(map(stored_bytes, scenes)) > MOST_BYTES:
        return _still_only(outputs[0].scene)

    images, shapes = _Images(subject), subject.once(collision_scene)
    is_crowded = drawn_items(outputs[0].scene) > _LIGHT_ITEMS
    data = {
        "crowded": is_crowded,
        "source": source
        and images.side(Written("Source", source, sampling=_directx_maps(subject, source))),
        "outputs": [images.side(each) for each in outputs],
        "collision": shapes and images.side(Written("Collision", shapes)),
    }
    # A light model opens at once, so its still picture is only for the index and old browsers.
    is_light = not is_crowded and sum(map(len, subject.parcels.values())) < _LIGHT_BYTES
    drawn = picture.draw_scene(outputs[0].scene, picture.SMALL if is_light else picture.LARGE)
    viewer = Viewer("model", data, drawn and _png(drawn[0]))
    note = " ".join([_HOW, *images.notes])
    icon = drawn and picture.icon(drawn[0])
    return Section("Source and result", [viewer], note, wide=True, icon=icon, explains=_EXPLAINED)


def _directx_maps(subject: Subject, source: Scene) -> Images:
    """The source is drawn as the artist's tool drew it, where the build flips green by a name."""
    found: Images = {}
    for use in slots_of(source) if source.images else ():
        own = subject.context.settings_of("texture", source.images[use.image].path)
        is_named = own and own.flip_green is None and flips_green(name_of(source, use.image), own)
        if use.slot == "normalTexture" and is_named:
            found[use.material, use.slot] = {"greenDown": True}
    return found


def _still_only(scene: Scene) -> Section | None:
    if not (drawn := picture.draw_scene(scene, picture.LARGE)):
        return None
    image, notes = drawn
    note = " ".join(["It is too large for the viewer. Each colour is one chunk.", *notes])
    blocks = [Gallery([_png(image)])]
    return Section("Result", blocks, note, icon=picture.icon(image), explains=_EXPLAINED)


def _png(image: Any) -> Picture:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1, compress_type=zlib.Z_RLE)
    return Picture(file.getvalue(), "image/png")


class _Images:
    """Makes each image's parcel once, for all the sides that draw with it."""

    def __init__(self, subject: Subject):
        self._subject = subject
        self._parcels: dict[tuple[bytes, bool], Json | None] = {}
        self.notes: dict[str, None] = {}

    def side(self, side: Written) -> Json:
        slots: Images = {}
        parcels = {}
        for material, slot, data in self._offers(side):
            is_wanted = slot in _SLOTS and (material, slot) not in slots
            if is_wanted and (parcel := self._parcel(data, slot == "normalTexture")):
                sampling = side.sampling.get((material, slot), {})
                slots[material, slot] = {"image": parcel["name"], **sampling}
                parcels[parcel["name"]] = parcel
        return {
            "name": side.name,
            "parcel": self._subject.attach(export(side.scene, slots)),
            "imageParcels": parcels,
            "levels": max(map(len, lod_meshes(side.scene).values()), default=0),
        }

    def _offers(self, side: Written) -> Iterator[tuple[int, str, Bytes]]:
        """Each slot's images, the one that an engine would take first."""
        for material, files in enumerate(side.texture_files):
            for slot, path in files.items():
                try:
                    yield material, slot, self._subject.read(path)
                except AssetError:
                    self.notes[f"{path} is not there to draw with."] = None
        document, images = side.scene.document, side.scene.images
        if images:
            fallbacks = {texture.get("source") for texture in document.get("textures", ())}
            for use in sorted(texture_uses(document), key=lambda use: use.image in fallbacks):
                if use.image in images:
                    yield use.material, use.slot, images[use.image].data

    def _parcel(self, data: Bytes, is_normal: bool) -> Json | None:
        key = bytes(data), is_normal
        if key not in self._parcels:
            try:
                self._parcels[key] = self._subject.attach(
                    _image_text(self._subject.context, data, is_normal)
                )
            except AssetError as error:
                self._parcels[key] = None
                self.notes[f"An image is left out. {error}"] = None
        return self._parcels[key]


def _image_text(context: Context, data: Bytes, is_normal: bool) -> bytes:
    parcel = Parcel()
    if image_type(data) in _BROWSERS_READ:
        return parcel.text({}, data)
    from assetkiln_tasks.pages.texture import stored

    found = stored.any_image(context, data, is_normal, _LARGEST_TEXELS)
    image, layout = found.image, found.layout
    rows = image.array()[..., : len(layout)].reshape(-1, len(layout))
    size = [image.width, image.height]
    texels = parcel.add(rows, colors=len(layout) > 2 and not is_normal)
    return parcel.text({"size": size, "window": [0, 0, *size], "layout": layout, "texels": texels})
