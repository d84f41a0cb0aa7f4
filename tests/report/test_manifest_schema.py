"""`assetkiln schema manifest` has every key that a build writes, or that a release wrote."""

import json
from pkgutil import resolve_name

import msgspec
import pytest
from jsonschema import Draft202012Validator

from assetkiln.engine.steps import installed_steps
from assetkiln.manifest import read_manifest
from support import cooking, needs

RELEASES = sorted((needs.REPOSITORY / "tests" / "released").glob("[0-9]*"))


@pytest.fixture(scope="module")
def schema():
    return json.loads(cooking.run("schema", "manifest").stdout)


@pytest.fixture(params=["samples", *RELEASES], ids=lambda each: getattr(each, "name", each))
def folder(request):
    return request.getfixturevalue("samples") if request.param == "samples" else request.param


def closed(schema):
    """The same schema, except that it refuses keys that it does not list."""
    schema = json.loads(json.dumps(schema))
    of_kinds = {case["then"]["$ref"] for case in schema["$defs"]["Asset"]["allOf"]}
    for name, definition in schema["$defs"].items():
        if f"#/$defs/{name}" not in of_kinds:  # those share their object with `Asset`
            definition["unevaluatedProperties"] = False
    schema["properties"]["summary"]["unevaluatedProperties"] = False
    return Draft202012Validator(schema | {"unevaluatedProperties": False})


def test_every_key_is_listed(schema, folder):
    manifest = json.loads((folder / "manifest.json").read_bytes())
    assert [
        f"{e.json_path}: {e.message[-200:]}" for e in closed(schema).iter_errors(manifest)
    ] == []


def holds(found, wanted):
    """Equal, but for keys that a later release added."""
    if isinstance(wanted, dict):
        return all(key in found and holds(found[key], value) for key, value in wanted.items())
    if isinstance(wanted, list):
        return len(found) == len(wanted) and all(map(holds, found, wanted))
    return found == wanted


def test_each_kinds_struct_holds_its_entry_whole(folder):
    for record in read_manifest(folder).records:
        struct = resolve_name(installed_steps()[record.kind].details)
        again = json.loads(msgspec.json.encode(record.details_as(struct)))
        assert holds(again, record.details), record.source


@pytest.mark.parametrize(
    "key", ["source_size", "layouts", "source_format", "targets", "permutations"]
)
def test_a_misspelt_key_is_refused(schema, key):
    text = (RELEASES[0] / "manifest.json").read_text("utf-8")
    assert not Draft202012Validator(schema).is_valid(json.loads(text.replace(f'"{key}"', '"x"')))


def test_a_failed_asset_needs_no_details(schema, tmp_path):
    cooking.write(tmp_path, {"art/a.glb": "junk", "art/b.png": "junk"})
    cooking.build(tmp_path / "art", tmp_path / "out", code=1)
    closed(schema).validate(json.loads((tmp_path / "out" / "manifest.json").read_bytes()))
