"""Real models and our own samples, built once through the command and then checked three ways."""

import json

import pytest

from assetkiln.mesh.importers.formats import GLTF_SUFFIXES, SUFFIXES
from support import cooking, needs
from support.gltf_cook import validator_errors
from support.posed import posed_differences


class Built:
    def __init__(self, source, out):
        self.source, self.out = source, out
        self.result = json.loads(self.run("build").stdout)
        self.assets = cooking.manifest(out)
        self.glbs = {
            source / name: out / output["path"]
            for name, asset in self.assets.items()
            for output in asset["outputs"]
            if output["path"].lower().endswith(".glb")
        }
        self.from_gltf = {s: o for s, o in self.glbs.items() if s.suffix.lower() in GLTF_SUFFIXES}

    def run(self, command):
        return cooking.run(command, self.source, "-o", self.out, "--kind", "mesh", "--json")


@pytest.fixture(scope="module", params=["samples", "corpus"])
def built(request, tmp_path_factory):
    source = needs.SAMPLES if request.param == "samples" else needs.corpus()
    return Built(source, tmp_path_factory.mktemp(request.param))


def test_every_model_builds(built):
    models = {path for path in built.source.rglob("*") if path.suffix.lower() in SUFFIXES}
    assert built.result["failed"] == []
    assert models and built.glbs.keys() == models


def test_every_model_verifies(built):
    verdict = json.loads(built.run("verify").stdout)
    assert verdict["failed"] == {}
    assert len(verdict["verified"]) == len(built.glbs)


def test_the_validator_finds_no_error_that_the_source_did_not_have(built):
    errors = validator_errors([*built.from_gltf, *built.glbs.values()])
    added = {}
    for source, output in built.glbs.items():
        known = {error["code"] for error in errors.get(str(source), ())}
        if new := [error for error in errors.get(str(output), ()) if error["code"] not in known]:
            added[source.name] = new[:3]
    assert added == {}


def test_another_reader_draws_the_same_triangles_in_every_pose(built):
    assert posed_differences(built.from_gltf) == {}


@pytest.mark.parametrize("built", ["samples"], indirect=True)
def test_the_samples_build_without_a_warning_and_show_each_feature(built):
    assets = [asset for asset in built.assets.values() if asset["kind"] == "mesh"]
    assert [d for a in assets for d in a["diagnostics"] if d["level"] != "advice"] == []
    assert built.assets["models/ground.glb"]["metrics"]["vertices"]["before"] > 65535
    banner = cooking.run("inspect", built.out / "models/banner.glb", "--json")
    assert json.loads(banner.stdout)["skins"] == 1
