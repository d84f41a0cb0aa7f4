"""JSON Schemas of assetkiln.toml and manifest.json, derived from the types and installed steps."""

from pkgutil import resolve_name
from typing import Any

import msgspec

from assetkiln import manifest
from assetkiln.config import BuildSettings, budget_names
from assetkiln.model import Record, SourcePath, Steps
from assetkiln.units import SIZE_PATTERN

Schema = dict[str, Any]

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_TEXT = {"type": "string"}
_PATTERN = _TEXT | {"pattern": "^([^!]|$)"}


def config_schema(steps: Steps) -> Schema:
    kinds = sorted(kind for kind, step in steps.items() if step.suffixes)
    (build, *settings), definitions = msgspec.json.schema_components(
        [BuildSettings, *(steps[kind].settings for kind in kinds)], schema_hook=_custom
    )
    patterns = {"anyOf": [_PATTERN, _list_of(_PATTERN)]}
    layer = dict(zip(kinds, settings, strict=True)) | {"budget": _reference("budget")}
    match = patterns | {"description": "Patterns, as in .gitignore."}
    kind = {"enum": sorted(steps), "description": "What its files are, whatever their suffix."}
    rule = _table(layer | {"match": match, "kind": kind})
    layer["rule"] = _list_of(_reference("rule")) | {"description": "Later rules win."}
    top = layer | {
        "build": build,
        "copy": patterns | {"description": "Files to ship as they are, as in .gitignore."},
        "exclude": patterns | {"description": "Sources to leave out, as in .gitignore."},
        "profile": {"type": "object", "additionalProperties": _table(layer)},
    }
    definitions |= {"budget": _budget(steps), "rule": rule | {"required": ["match"]}}
    return {"$schema": _DIALECT, "title": "assetkiln.toml", **_table(top), "$defs": definitions}


def _budget(steps: Steps) -> Schema:
    limit = {"anyOf": [{"type": "number", "minimum": 0}, _TEXT | {"pattern": SIZE_PATTERN}]}
    labels = {name: metric.label for s in steps.values() for name, metric in s.metrics.items()}
    limits = {n: limit | {"description": labels.get(n, n)} for n in sorted(budget_names(steps))}
    total = _table(limits) | {"description": "Limits on all the matching assets together."}
    return _table(limits | {"total": total}) | {"description": "Limits on each asset."}


def manifest_schema(steps: Steps) -> Schema:
    """Objects stay open: a plugin need not declare its keys, and later versions may add more."""
    details = {kind: step.details for kind, step in sorted(steps.items()) if step.details}
    summaries = {kind: step.summary for kind, step in sorted(steps.items()) if step.summary}
    structs = [*details.values(), *summaries.values()]
    (_, *references), definitions = msgspec.json.schema_components(
        [Record, *map(resolve_name, structs)]
    )
    schema_of = dict(zip(structs, references, strict=True))
    fields = definitions.pop("Record")["properties"]
    asset = {name: fields[name] for name in manifest.PUBLIC}
    asset["kind"] |= {"examples": sorted(steps)}
    asset["metrics"]["properties"] = {
        name: _reference("Figure") | {"description": f"{metric.label} {metric.unit}".strip()}
        for step in steps.values()
        for name, metric in sorted(step.metrics.items())
    }
    definitions["Asset"] = {"type": "object", "properties": asset, "required": list(asset)}
    if details:  # A failed asset has only the keys that all kinds share.
        definitions["Asset"]["allOf"] = [
            {
                "if": {"properties": {"kind": {"const": kind}, "status": {"const": "ok"}}},
                "then": schema_of[struct],
            }
            for kind, struct in details.items()
        ]
    return {
        "$schema": _DIALECT,
        "title": manifest.FILE_NAME,
        "type": "object",
        "properties": {
            "format": {"const": manifest.FORMAT},
            "summary": {
                "type": "object",
                "description": "Findings across assets, by kind.",
                "properties": {kind: schema_of[struct] for kind, struct in summaries.items()},
            },
            "assets": _list_of(_reference("Asset")),
        },
        "required": ["format", "assets"],
        "$defs": definitions,
    }


def _custom(kind: type) -> Schema:
    if kind is SourcePath:
        return dict(_TEXT)
    raise NotImplementedError


def _table(properties: Schema) -> Schema:
    return {"type": "object", "properties": dict(properties), "additionalProperties": False}


def _list_of(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _reference(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}
