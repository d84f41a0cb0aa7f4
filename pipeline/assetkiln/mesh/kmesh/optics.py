"""Fills the tables of cameras and lights. Each node that has one gets a record of its own."""

import math
from collections.abc import Iterator

from msgspec import Struct

from assetkiln.mesh.document.schema import convert, index_into
from assetkiln.mesh.kmesh.format import CAMERA_KINDS, LIGHT_KINDS
from assetkiln.mesh.kmesh.tables import Tables
from assetkiln.mesh.scene import Json

LIGHTS = "KHR_lights_punctual"


class _Lens(Struct, rename="camel"):
    """0 stands for what glTF leaves out: the viewport's own shape, or no far plane."""

    yfov: float = 0
    aspect_ratio: float = 0
    xmag: float = 0
    ymag: float = 0
    znear: float = 0
    zfar: float = 0


class _Cone(Struct, rename="camel", frozen=True):
    inner_cone_angle: float = 0
    outer_cone_angle: float = math.pi / 4


class _Light(Struct):
    color: tuple[float, float, float] = (1, 1, 1)
    intensity: float = 1
    range: float = 0
    spot: _Cone = _Cone()


def add_optics(tables: Tables, document: Json) -> None:
    for table, rows in (("cameras", cameras_of(document)), ("lights", lights_of(document))):
        for row in rows:
            tables.add(table, **row | {"name": tables.string(row["name"])})


def cameras_of(document: Json) -> Iterator[Json]:
    for index, node in enumerate(document.get("nodes", ())):
        camera = document["cameras"][node["camera"]] if "camera" in node else {}
        if (kind := camera.get("type")) in CAMERA_KINDS:
            lens = convert(camera.get(kind, {}), _Lens)
            fields = {field: getattr(lens, field) for field in _Lens.__struct_fields__}
            yield _labels(camera, index, CAMERA_KINDS.index(kind)) | fields


def lights_of(document: Json) -> Iterator[Json]:
    lights = document.get("extensions", {}).get(LIGHTS, {}).get("lights", ())
    for index, node in enumerate(document.get("nodes", ())):
        number = node.get("extensions", {}).get(LIGHTS, {}).get("light")
        given = {} if number is None else lights[index_into(len(lights), number, "a node's light")]
        if given.get("type") in LIGHT_KINDS:
            light = convert(given, _Light)
            yield _labels(given, index, LIGHT_KINDS.index(given["type"])) | {
                "color": light.color,
                "intensity": light.intensity,
                "range": light.range,
                "inner_angle": light.spot.inner_cone_angle,
                "outer_angle": light.spot.outer_cone_angle,
            }


def _labels(item: Json, node: int, kind: int) -> Json:
    return {"name": item.get("name"), "node": node, "kind": kind}
