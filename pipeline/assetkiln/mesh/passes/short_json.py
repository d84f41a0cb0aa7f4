"""Leaves out what glTF takes by default, and the digits that a float32 does not have.

It always runs. Exporters write 0.3 as 0.30000001192092896, which is the same float32. An engine
that reads doubles would see the difference, so a number is left alone if that is over a millionth.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from assetkiln.mesh.document.numbers import shortest
from assetkiln.mesh.document.schema import places
from assetkiln.mesh.passes.base import Pass
from assetkiln.mesh.scene import Json, Scene, copied
from assetkiln.mesh.settings import MeshSettings

MOST_CHANGE = 1e-6
_PBR = "materials/*/pbrMetallicRoughness"
_DEFAULTS: dict[str, dict[str, Any]] = {
    "nodes/*": {
        "translation": [0, 0, 0],
        "rotation": [0, 0, 0, 1],
        "scale": [1, 1, 1],
        "matrix": np.eye(4).ravel().tolist(),
    },
    "materials/*": {
        "emissiveFactor": [0, 0, 0],
        "alphaMode": "OPAQUE",
        "alphaCutoff": 0.5,
        "doubleSided": False,
    },
    _PBR: {"baseColorFactor": [1, 1, 1, 1], "metallicFactor": 1, "roughnessFactor": 1},
    f"{_PBR}/baseColorTexture": {"texCoord": 0},
    f"{_PBR}/metallicRoughnessTexture": {"texCoord": 0},
    "materials/*/normalTexture": {"texCoord": 0, "scale": 1},
    "materials/*/occlusionTexture": {"texCoord": 0, "strength": 1},
    "materials/*/emissiveTexture": {"texCoord": 0},
    "samplers/*": {"wrapS": 10497, "wrapT": 10497},
}


def shorten(scene: Scene, settings: MeshSettings) -> Scene:
    lists = {name: scene.document.get(name) for name in ("nodes", "materials", "samplers")}
    document = scene.document | copied({name: items for name, items in lists.items() if items})
    spots: list[tuple[Json, str]] = []
    for pattern, defaults in _DEFAULTS.items():
        items = _items(document, pattern)
        for key, default in defaults.items():
            for item in [item for item in items if key in item]:
                if item[key] == default:
                    del item[key]
                elif type(item[key]) in (list, float):
                    spots.append((item, key))

    rows = [value if type(value := item[key]) is list else [value] for item, key in spots]
    exact = np.array([x if type(x) is float else np.nan for row in rows for x in row])
    with np.errstate(over="ignore", invalid="ignore"):
        is_single = exact.astype(np.float32) == exact
        short = shortest(exact[is_single].astype(np.float32))
    is_near = np.abs(short.astype(float) - exact[is_single]) <= MOST_CHANGE
    ends = np.cumsum([0, *map(len, rows)])
    chosen = np.flatnonzero(is_single)[is_near]
    owners = ends.searchsorted(chosen, "right") - 1
    for spot, place, number in zip(
        owners.tolist(), (chosen - ends[owners]).tolist(), short[is_near], strict=True
    ):
        item, key = spots[spot]
        if item[key] is rows[spot]:
            rows[spot][place] = number
        else:
            item[key] = number
    return replace(scene, document=document)


def _items(document: Any, pattern: str) -> list[Any]:
    return [owner[key] for owner, key in places(document, pattern) if type(owner[key]) is dict]


def check(before: Scene, after: Scene, settings: MeshSettings) -> Iterator[str]:
    for pattern, defaults in _DEFAULTS.items():
        pairs = zip(_items(before.document, pattern), _items(after.document, pattern), strict=True)
        for was, now in (pair for pair in pairs if pair[0] != pair[1]):
            for key, default in defaults.items():
                old, new = was.get(key, default), now.get(key, default)
                if old != new and not _are_near(old, new):
                    yield f"a {key} of {old} has become {new}"


def _are_near(old: Any, new: Any) -> bool:
    if type(old) is list and type(new) is list:
        return len(old) == len(new) and all(map(_are_near, old, new))
    return old == new or (
        type(old) is float and abs(old - new) <= MOST_CHANGE and np.float32(new) == old
    )


CHANGES = tuple(f"{pattern}/{key}" for pattern, keys in _DEFAULTS.items() for key in keys)
PASS = Pass("shortens the JSON", shorten, CHANGES, check)
