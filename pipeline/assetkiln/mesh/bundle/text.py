"""A bundle as JSON. It is made from the .kmesh's own records, so the two cannot disagree."""

from collections.abc import Mapping
from typing import Any

import msgspec

from assetkiln.mesh.bundle import codes
from assetkiln.mesh.details import BundleMemory
from assetkiln.mesh.kmesh.format import NONE
from assetkiln.mesh.kmesh.tables import text_at
from assetkiln.mesh.scene import Array, Json

FORMAT = 1


def to_json(tables: Mapping[str, Array], kmesh: str, memory: BundleMemory) -> bytes:
    text = tables["strings"].tobytes()
    binds = tables["binds"].tolist()

    def spelled(name: str, words: tuple[str, ...], values: tuple[str, ...] = ()) -> list[Json]:
        return [
            row
            | {key: text_at(text, row[key]) or None for key in words}
            | {key: msgspec.json.decode(text_at(text, row[key])) for key in values}
            for row in _rows(tables[name])
        ]

    def command(op: int, value: int, count: int) -> list[Any]:
        if op == codes.TEXTURES:
            return ["textures", binds[value : value + count]]
        return [codes.OPS[op], value, count] if op == codes.DRAW else [codes.OPS[op], value]

    commands = [command(*row) for row in tables["commands"].tolist()]
    loose = _rows(tables["loose"])
    for row in loose:
        first = row.pop("first_bind")
        row["textures"] = binds[first : first + row.pop("bind_count")]
    instances = tables["placements"]
    document = {
        "format": FORMAT,
        "kmesh": kmesh,
        "memory": memory,
        **_rows(tables["bundles"])[0],
        "programs": spelled(
            "programs", ("vertex", "pixel", "signature"), ("defines", "inputs", "textures")
        ),
        "images": spelled("images", ("path", "stands_for")),
        "constants": [r | {"kind": codes.BLOCKS[r["kind"]]} for r in _rows(tables["constants"])],
        "lists": [
            {"cost": cost, "commands": commands[first : first + count]}
            for first, count, cost in tables["command_lists"].tolist()
        ],
        "loose": loose,
        "draws": tables["bundle_draws"].tolist(),
        "instances": {name: _column(instances[name]) for name in instances.dtype.names or ()},
    }
    return msgspec.json.encode(document) + b"\n"


def _rows(table: Array) -> list[Json]:
    names = table.dtype.names or ()
    columns = [_column(table[name]) for name in names]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _column(values: Array) -> list[Any]:
    """NONE becomes null, and a matrix one flat list."""
    if values.ndim == 1:
        return [None if value == NONE else value for value in values.tolist()]
    flat: list[Any] = values.reshape(len(values), -1).tolist() if len(values) else []
    return flat
