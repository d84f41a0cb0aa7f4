"""A scene as static/pose.js reads it: only what is drawn, with its numbers as they are stored."""

import math
import re
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from assetkiln.mesh.document.hierarchy import (
    channels,
    default_scene,
    instances,
    inverse_binds,
    parents_first,
)
from assetkiln.mesh.scene import Accessor, Array, Json, Primitive, Scene, kind_of
from assetkiln.mesh.verify.poses import instance_matrices
from assetkiln.report.parcels import Parcel

_NODE_KEYS = ("matrix", "translation", "rotation", "scale", "mesh", "skin", "weights")
_TRACK = re.compile(r"/nodes/(\d+)/(translation|rotation|scale|weights)")
_MOVED = ("POSITION", "NORMAL", "TANGENT")
_NEAREST, _REPEAT = 9728, 10497
# The slots that each of the viewer's maps may come from, and whether its texels are sRGB.
MAPS = {
    "color": (("diffuseTexture", "baseColorTexture"), True),
    "surface": (("metallicRoughnessTexture",), False),
    "normal": (("normalTexture",), False),
    "occlusion": (("occlusionTexture",), False),
    "glow": (("emissiveTexture",), True),
}

Images = dict[tuple[int, str], Json]  # by material and slot: the "image", and how to sample it


def export(scene: Scene, images: Images) -> bytes:
    """The text of its parcel."""
    return _Exporter(scene).text(images)


def stored_bytes(scene: Scene) -> int:
    """About what its parcel unpacks to."""
    sets = (each for p in scene.primitives() for each in (p.attributes, *p.targets))
    accessors = {accessor for each in sets for accessor in each.values()}
    indices = {id(p.indices): p.indices.nbytes for p in scene.primitives()}
    return sum(a.values.nbytes for a in {*accessors, *scene.accessors.values()}) + sum(
        indices.values()
    )


def drawn_items(scene: Scene) -> int:
    """The triangles, lines and points of all its copies."""
    sizes = [sum(len(primitive.indices) for primitive in mesh) for mesh in scene.meshes]
    nodes = (node for node in scene.document.get("nodes", ()) if "mesh" in node)
    return sum(
        sizes[node["mesh"]] * max(map(len, instances(scene, node).values()), default=1)
        for node in nodes
    )


def lod_meshes(scene: Scene) -> dict[int, list[int]]:
    """The simpler meshes of each mesh: ours by their extras, and a source's own by MSFT_lod."""
    found: dict[int, list[int]] = {}
    nodes = scene.document.get("nodes", [])
    for index, mesh in enumerate(scene.document.get("meshes", ())):
        match mesh.get("extras"):
            case {"lod": {"mesh": int(full), "level": int()}}:
                found.setdefault(full, []).append(index)
    for node in nodes:
        ids = node.get("extensions", {}).get("MSFT_lod", {}).get("ids", ())
        if meshes := [nodes[id]["mesh"] for id in ids if "mesh" in nodes[id]]:
            found.setdefault(node.get("mesh"), meshes)
    return found


class _Exporter:
    def __init__(self, scene: Scene):
        self._scene, self._parcel = scene, Parcel()
        self._arrays: list[Any] = []
        self._known: dict[int, tuple[int, Array]] = {}  # by id; the array keeps that its own
        self._parts = count()

    def text(self, images: Images) -> bytes:
        scene, document = self._scene, self._scene.document
        nodes = [self._node(node) for node in document.get("nodes", ())]
        order = parents_first(document)
        shown = [at for at in sorted(default_scene(document)) if "mesh" in nodes[at]]
        if not shown:  # a library of meshes, which places none
            shown = list(range(len(nodes), len(nodes) + len(scene.meshes)))
            nodes += [{"mesh": mesh} for mesh in range(len(scene.meshes))]
            order += [(at, None) for at in shown]
        lods, materials = lod_meshes(scene), enumerate(document.get("materials", ()))
        meshes = [
            {
                "weights": document["meshes"][at].get("weights", []),
                "lods": lods.get(at, []),
                "parts": [self._part(primitive) for primitive in mesh if primitive.indices.size],
            }
            for at, mesh in enumerate(scene.meshes)
        ]
        skins = [
            {"joints": skin["joints"], "binds": self._array(inverse_binds(scene, skin))}
            for skin in document.get("skins", ())
        ]
        header = {
            "nodes": nodes,
            "order": order,
            "shown": shown,
            "meshes": meshes,
            "skins": skins,
            "clips": [self._clip(*each) for each in enumerate(document.get("animations", ()))],
            "materials": [_material(document, at, each, images) for at, each in materials],
            "arrays": self._arrays,
        }
        return self._parcel.text(header)

    def _array(self, values: Array, normalized: bool = False, columns: int = 0) -> int:
        if id(values) not in self._known:
            self._known[id(values)] = len(self._arrays), values
            rows = values.reshape(-1, columns or math.prod(values.shape[1:]))
            self._arrays.append([self._parcel.add(rows), normalized])
        return self._known[id(values)][0]

    def _accessor(self, accessor: Accessor) -> int:
        return self._array(accessor.values, accessor.normalized)

    def _node(self, node: Json) -> Json:
        kept = {key: node[key] for key in _NODE_KEYS if key in node}
        if instances(self._scene, node):
            columns = instance_matrices(self._scene, node).transpose(0, 2, 1)
            kept["instances"] = self._array(columns.astype(np.float32))
        return kept

    def _part(self, primitive: Primitive) -> Json:
        return {
            "number": next(self._parts),
            "material": primitive.properties.get("material"),
            "corners": primitive.corners,
            "indices": self._array(primitive.indices, columns=1),
            "attributes": {
                name: self._accessor(accessor)
                for name, accessor in primitive.attributes.items()
                if kind_of(name)
            },
            "targets": [
                {name: self._accessor(target[name]) for name in _MOVED if name in target}
                for target in primitive.targets
            ],
        }

    def _clip(self, index: int, animation: Json) -> Json:
        accessors = self._scene.accessors
        ends = (accessors[each["input"]].floats().max() for each in animation["samplers"])
        return {
            "name": animation.get("name") or f"Clip {index}",
            "seconds": float(max(ends, default=0)),
            "tracks": list(self._tracks(animation)),
        }

    def _tracks(self, animation: Json) -> Iterator[Json]:
        scene = self._scene
        for pointer, _, sampler in channels(Scene({"animations": [animation]})):
            found = _TRACK.fullmatch(pointer)
            if found and int(found[1]) < len(scene.document.get("nodes", ())):
                yield {
                    "node": int(found[1]),
                    "path": found[2],
                    "interpolation": sampler.get("interpolation"),
                    "times": self._accessor(scene.accessors[sampler["input"]]),
                    "values": self._accessor(scene.accessors[sampler["output"]]),
                }


def _material(document: Json, index: int, material: Json, images: Images) -> Json:
    extensions = material.get("extensions", {})
    metal = material.get("pbrMetallicRoughness", {})
    glossy = extensions.get("KHR_materials_pbrSpecularGlossiness")
    *color, alpha = (glossy or {}).get("diffuseFactor") or metal.get("baseColorFactor", [1] * 4)
    strength = extensions.get("KHR_materials_emissive_strength", {}).get("emissiveStrength", 1)
    clear = extensions.get("KHR_materials_transmission", {}).get("transmissionFactor", 0)
    slots, mode = material | metal | (glossy or {}), material.get("alphaMode")
    maps = {
        name: _map(document, slots.get(slot, {}), srgb) | images[index, slot]
        for name, (choices, srgb) in MAPS.items()
        for slot in reversed(choices)
        if (index, slot) in images
    }
    return {
        "color": [*color, (alpha if mode in ("MASK", "BLEND") else 1) * (1 - 0.7 * clear)],
        "metal": 0 if glossy else metal.get("metallicFactor", 1),
        "rough": 0.6 if glossy else metal.get("roughnessFactor", 1),
        "glow": [part * strength for part in material.get("emissiveFactor", [0] * 3)],
        "bump": material.get("normalTexture", {}).get("scale", 1),
        "cutoff": material.get("alphaCutoff", 0.5) if mode == "MASK" else None,
        "blends": mode == "BLEND" or clear > 0,
        "bothSides": material.get("doubleSided", False),
        "unlit": "KHR_materials_unlit" in extensions,
        "maps": maps,
    }


def _map(document: Json, slot: Json, srgb: bool) -> Json:
    moved = slot.get("extensions", {}).get("KHR_texture_transform", {})
    (across, down), turn = moved.get("scale", (1, 1)), moved.get("rotation", 0)
    cos, sin, textures = math.cos(turn), math.sin(turn), document.get("textures")
    which = textures[slot["index"]].get("sampler") if textures else None
    sampler = {} if which is None else document["samplers"][which]
    return {
        "srgb": srgb,
        "uv": moved.get("texCoord", slot.get("texCoord", 0)),
        "transform": [
            *(across * cos, -across * sin, 0, down * sin, down * cos, 0),
            *(*moved.get("offset", (0, 0)), 1),
        ],
        "wrap": [sampler.get("wrapS", _REPEAT), sampler.get("wrapT", _REPEAT)],
        "nearest": sampler.get("magFilter") == _NEAREST,
    }
