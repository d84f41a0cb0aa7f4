"""Reads .gltf and .glb files into a `Scene`."""

import re
from collections.abc import Callable

import numpy as np

from assetkiln.errors import AssetError
from assetkiln.mesh.document import extensions, schema
from assetkiln.mesh.document.references import as_image, read_reference
from assetkiln.mesh.gltf.buffers import DRACO, MESHOPT, Buffers, inline_data, resolve
from assetkiln.mesh.gltf.container import unwrap
from assetkiln.mesh.scene import Accessor, Array, Image, Indices, Json, Primitive, Scene
from assetkiln.model import Context
from assetkiln.paths import join, shared_path, shown

Outputs = Callable[[str], memoryview]

POINTS, LINES, LINE_LOOP, LINE_STRIP, TRIANGLES, TRIANGLE_STRIP, TRIANGLE_FAN = range(7)
_VARIANTS = "KHR_materials_variants"
_GEOMETRY_KEYS = ("attributes", "indices", "mode", "targets")

# Positions without a buffer view are zeros, or sparse. No real model has many.
MAX_UNBACKED_VERTICES = 2**20


def read_gltf(
    context: Context, data: memoryview | None = None, outputs: Outputs | None = None
) -> Scene:
    """Read the context's source, or `data`: an output, whose shared images `outputs` reads."""
    document, binary = unwrap(context.read() if data is None else data)
    _drop_broken_variants(document, context)
    buffers = Buffers(context, document, schema.check(document), binary)
    scene = Scene(document)
    _read_other_data(scene, buffers)
    _read_images(scene, buffers, context, outputs)

    reader = _PrimitiveReader(document, buffers, context)
    for mesh in document.get("meshes", ()):
        primitives = map(reader.read, mesh.pop("primitives"))
        scene.meshes.append([primitive for primitive in primitives if primitive is not None])

    for key in ("buffers", "bufferViews", "accessors"):
        document.pop(key, None)
    for key in document.keys() & {"extensionsUsed", "extensionsRequired"}:
        document[key] = [name for name in document[key] if name not in (DRACO, *MESHOPT)]
    return scene


def _drop_broken_variants(document: Json, context: Context) -> None:
    """Tools that prune materials overlook variants, and the model draws well without them."""
    materials = document.get("materials")
    count = len(materials) if isinstance(materials, list) else 0

    def is_broken(mapping: object) -> bool:
        material = mapping.get("material") if isinstance(mapping, dict) else None
        return isinstance(material, int) and material >= count

    if _VARIANTS not in str(document.get("extensionsUsed")):
        return
    for owner, key in schema.places(document, f"meshes/*/primitives/*/extensions/{_VARIANTS}"):
        match owner[key]:
            case {"mappings": list(mappings)} if any(map(is_broken, mappings)):
                context.warn(
                    "A variant names a missing material, and is left out. Export it again."
                )
                owner[key]["mappings"] = [each for each in mappings if not is_broken(each)]
                if not owner[key]["mappings"]:
                    del owner[key]


def _read_other_data(scene: Scene, buffers: Buffers) -> None:
    """Keep the data of animations, skins and instances, and any that an extension may want."""
    document = scene.document
    accessors, views = schema.indices_at(document, schema.OTHER_ACCESSORS), set()
    if unknown := extensions.unknown_in(document):
        every = set(range(len(document.get("accessors", ()))))
        accessors |= every - schema.indices_at(document, schema.GEOMETRY_ACCESSORS)
        accessors |= every & extensions.mentioned(unknown, *extensions.ACCESSOR_WORDS)
        every = set(range(len(document.get("bufferViews", ()))))
        views = every - schema.indices_at(document, schema.VIEWS)
        views |= every & extensions.mentioned(unknown, *extensions.VIEW_WORDS)

    scene.accessors = {index: buffers.accessor(index) for index in sorted(accessors)}
    for index in sorted(views):
        view = _without(document["bufferViews"][index], "buffer", "byteOffset", "byteLength")
        scene.views[index] = (_without_extensions(view, *MESHOPT), buffers.view(index))


def _read_images(scene: Scene, buffers: Buffers, context: Context, outputs: Outputs | None) -> None:
    for index, image in enumerate(scene.document.get("images", ())):
        uri = image.get("uri", "")
        if "bufferView" in image:
            scene.images[index] = Image(buffers.view(image.pop("bufferView")))
        elif uri.startswith("data:"):
            scene.images[index] = Image(inline_data(uri))
        elif outputs and (path := join(context.source, uri)).startswith(shared_path("", "")):
            scene.images[index] = Image(outputs(path))
        elif uri:
            try:
                data = read_reference(context, path := resolve(context, uri))
            except AssetError as error:
                context.warn(f"A texture is not embedded: {error}")
                if re.match(r"(?i)file:|[a-z]:[/\\]|[/\\]", uri):  # It names the artist's machine.
                    image["uri"] = shown(uri)
                continue
            scene.images[index] = as_image(data, path)
        image.pop("uri", None)


class _PrimitiveReader:
    """Primitives that share indices in the file share them in the scene, and so in the output."""

    def __init__(self, document: Json, buffers: Buffers, context: Context) -> None:
        self._document = document
        self._buffers = buffers
        self._context = context
        self._lists: dict[tuple[Accessor | int, int], Indices] = {}

    def read(self, source: Json) -> Primitive | None:
        if "POSITION" not in source["attributes"]:
            self._context.warn(
                "A primitive has no positions, so it is left out. Delete it in the source."
            )
            return None
        if DRACO in source.get("extensions", ()):
            attributes, order = self._decompress(source)
        else:
            self._check_backing(source)
            attributes = self._accessors(source["attributes"])
            order = self._buffers.accessor(source["indices"]) if "indices" in source else None

        mode = source.get("mode", TRIANGLES)
        key = (len(attributes["POSITION"]) if order is None else order, mode)
        if key not in self._lists:
            self._lists[key] = self._as_list(_sequence(key[0]), mode)
        return Primitive(
            attributes,
            self._lists[key],
            [self._accessors(target) for target in source.get("targets", ())],
            _without_extensions(_without(source, *_GEOMETRY_KEYS), DRACO),
            indexed=order is not None,
            index_bytes=None if order is None else order.values.nbytes,
        )

    def _accessors(self, indices: dict[str, int]) -> dict[str, Accessor]:
        return {name: self._buffers.accessor(index) for name, index in indices.items()}

    def _check_backing(self, source: Json) -> None:
        for index in (source["attributes"]["POSITION"], source.get("indices")):
            if index is not None and "bufferView" not in self._document["accessors"][index]:
                unknown = extensions.unknown_on(source)
                if unknown or self._buffers.count(index) > MAX_UNBACKED_VERTICES:
                    raise AssetError(
                        f"a primitive's vertices are not in the file{_perhaps(unknown)}. "
                        "Export it without compression, or with Draco or meshopt."
                    )

    def _decompress(self, source: Json) -> tuple[dict[str, Accessor], Accessor | None]:
        from assetkiln.mesh.gltf.draco import decode_primitive

        extension = source["extensions"][DRACO]
        arrays, faces = decode_primitive(extension, self._buffers.view(extension["bufferView"]))
        attributes = {
            name: self._buffers.decoded(index, arrays[name])
            if name in arrays
            else self._buffers.accessor(index)
            for name, index in source["attributes"].items()
        }
        if faces is None:
            return attributes, None
        source["mode"] = TRIANGLES  # Draco gives a list, whatever went in
        return attributes, Accessor(faces.astype(np.uint32, copy=False).reshape(-1, 1))

    def _as_list(self, order: Indices, mode: int) -> Indices:
        if mode in (POINTS, LINES, TRIANGLES):
            corners = {POINTS: 1, LINES: 2, TRIANGLES: 3}[mode]
            if spare := len(order) % corners:
                self._context.warn(
                    "A primitive ends in a partial triangle or line; it is dropped. "
                    "Export the model again."
                )
                order = order[:-spare]
            return order.reshape(-1, corners)
        if mode == LINE_LOOP:
            return np.stack([order, np.roll(order, -1)], axis=1)
        if mode == LINE_STRIP:
            return np.stack([order[:-1], order[1:]], axis=1)
        if mode == TRIANGLE_FAN:
            return np.stack([order[1:-1], order[2:], order[:1].repeat(len(order[2:]))], axis=1)
        triangles = np.stack([order[:-2], order[1:-1], order[2:]], axis=1)
        triangles[1::2] = triangles[1::2, [0, 2, 1]]
        return triangles


def _sequence(order: Accessor | int) -> Indices:
    if isinstance(order, int):
        return np.arange(order, dtype=np.uint32)
    values: Array = order.values
    if values.shape[1:] != (1,) or values.dtype.kind == "f":
        raise AssetError("a primitive's indices are not whole numbers. Export the model again.")
    return np.ascontiguousarray(values, np.uint32).ravel()


def _perhaps(unknown: Json) -> str:
    return f" in a form that can be read (it uses {', '.join(unknown)})" if unknown else ""


def _without(item: Json, *keys: str) -> Json:
    return {key: value for key, value in item.items() if key not in keys}


def _without_extensions(item: Json, *names: str) -> Json:
    if "extensions" not in item:
        return item
    rest = _without(item.pop("extensions"), *names)
    return {**item, "extensions": rest} if rest else item
