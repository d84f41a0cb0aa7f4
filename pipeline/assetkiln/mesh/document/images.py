"""Which image each texture shows. Core glTF has PNG and JPEG, and an extension for each other."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from assetkiln.image_types import image_type, media_type
from assetkiln.mesh.document.materials import texture_slots
from assetkiln.mesh.scene import Image, Json, Scene

# In the order in which loaders prefer them to a core image. Few read DDS, so it comes after that.
_PREFERRED = {"KTX2": "KHR_texture_basisu", "WEBP": "EXT_texture_webp", "AVIF": "EXT_texture_avif"}
_EXTENSIONS = _PREFERRED | {"DDS": "MSFT_texture_dds"}
_NO_MIPS = (9728, 9729)


class Sampled(Struct, frozen=True):
    """An image as one slot of a material reads it."""

    image: int
    slot: str
    sampler: tuple[int, int, int, int]  # its two filters and its two wraps

    @property
    def has_mips(self) -> bool:
        return self.sampler[1] not in _NO_MIPS


def offers(texture: Json) -> list[int]:
    """A texture's images, first the one that a loader with every extension would take."""
    extensions = texture.get("extensions", {})
    *preferred, last = (extensions.get(name, {}) for name in _EXTENSIONS.values())
    return [owner["source"] for owner in (*preferred, texture, last) if "source" in owner]


def sampled(scene: Scene) -> Iterator[Sampled]:
    """What the materials that primitives start with read. A loader fetches nothing else."""
    document = scene.document
    for material in {primitive.properties.get("material") for primitive in scene.primitives()}:
        slots = {} if material is None else texture_slots(document["materials"][material])
        for slot, (index, _) in slots.items():
            texture = document["textures"][index]
            own = document["samplers"][texture["sampler"]] if "sampler" in texture else {}
            filters = own.get("magFilter", 9729), own.get("minFilter", 9987)
            for image in offers(texture)[:1]:
                yield Sampled(
                    image, slot, (*filters, own.get("wrapS", 10497), own.get("wrapT", 10497))
                )


def with_images(scene: Scene, files: Mapping[int, Image], sole: Collection[int] = ()) -> Scene:
    """A copy of the scene with other files for some images, each under the extension that it needs.

    Textures show the first of equal images, so that loaders upload it once. One that offers an
    image in `sole` loses its others. Nothing is renumbered, so those stay listed, as the same file.
    """
    document, images = dict(scene.document), scene.images | dict(files)
    first = _first_equal(images)
    textures, spare = [], dict[int, Image]()
    for texture in document.get("textures", ()):
        offered = offers(texture)
        if kept := [index for index in offered if index in sole][:1]:
            spare |= {index: images[kept[0]] for index in offered if index not in sole}
        shown = [first.get(index, index) for index in kept or offered]
        core = images.get(texture.get("source"))
        is_misfiled = core is not None and image_type(core.data) in _EXTENSIONS
        is_changed = is_misfiled or shown != offered or not files.keys().isdisjoint(offered)
        textures.append(_showing(texture, shown, images) if is_changed else texture)
    if not files and textures == document.get("textures", []):
        return scene
    in_use = {index for texture in textures for index in offers(texture)}
    images |= {index: image for index, image in spare.items() if index not in in_use}

    document["textures"] = textures
    document["images"] = [
        entry | {"mimeType": media_type(images[index].data)}
        if images.get(index) is not scene.images.get(index)
        else entry
        for index, entry in enumerate(document["images"])
    ]
    used = [name for texture in textures for name in _image_extensions(texture)]
    bare = (texture for texture in textures if "source" not in texture)
    required = [name for texture in bare for name in _image_extensions(texture)]
    for key, names in (("extensionsUsed", used), ("extensionsRequired", required)):
        others = [name for name in document.get(key, ()) if name not in _EXTENSIONS.values()]
        document[key] = list(dict.fromkeys(others + names))
    return replace(scene, document=document, images=images)


def with_uris(scene: Scene, uris: Mapping[int, str]) -> Scene:
    """A copy of the scene that names those images, rather than holding them."""
    entries = list(scene.document.get("images", ()))
    for index, uri in uris.items():
        entries[index] = entries[index] | {"uri": uri}
    images = {index: image for index, image in scene.images.items() if index not in uris}
    return replace(scene, document=scene.document | {"images": entries}, images=images)


def _first_equal(images: Mapping[int, Image]) -> dict[int, int]:
    """For each image that has the size of another, the first one with the same bytes."""
    sizes, seen = Counter(len(image.data) for image in images.values()), dict[bytes, int]()
    alike = (index for index in sorted(images) if sizes[len(images[index].data)] > 1)
    return {index: seen.setdefault(bytes(images[index].data), index) for index in alike}


def _showing(texture: Json, offered: list[int], images: Mapping[int, Image]) -> Json:
    ours = _image_extensions(texture)
    extensions = {k: v for k, v in texture.get("extensions", {}).items() if k not in ours}
    texture = {key: value for key, value in texture.items() if key not in ("source", "extensions")}
    for index in offered:
        kind = image_type(images[index].data) if index in images else None
        if name := _EXTENSIONS.get(kind or ""):
            extensions[name] = {"source": index}
        else:
            texture["source"] = index
    return texture | {"extensions": extensions} if extensions else texture


def _image_extensions(texture: Json) -> list[str]:
    return [name for name in texture.get("extensions", ()) if name in _EXTENSIONS.values()]
