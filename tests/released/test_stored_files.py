"""What users stored with an earlier release still opens whole. Never regenerate these files.

The .kmesh files of each version are beside that format's tests.
"""

import json
import shutil
from pathlib import Path

import pytest

from assetkiln import manifest
from assetkiln.config import load_config
from assetkiln.engine.steps import installed_steps
from assetkiln_tasks.in_memory import cook_file
from assetkiln_tasks.report import write_report

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


@pytest.mark.parametrize("name", ["assetkiln.toml", "every-setting.toml"])
def test_a_configuration_loads(release, name, tmp_path):
    shutil.copy(release / name, tmp_path / "assetkiln.toml")
    steps = installed_steps()
    config = load_config(str(tmp_path), steps)
    for at, rule in enumerate(config.rules):
        for kind in rule.tables:
            assert isinstance(config.settings(kind, (at,)), steps[kind].settings)


def test_a_manifest_loads_with_nothing_lost(release):
    stored = json.loads((release / "manifest.json").read_bytes())
    loaded = manifest.read_manifest(release)
    assert [json.loads(manifest.encode_line(r)) for r in loaded.records] == stored["assets"]
    assert loaded.summary == stored["summary"]


def test_a_manifest_gets_a_report(release, tmp_path):
    shutil.copy(release / "manifest.json", tmp_path)
    write_report(tmp_path)
    pages = list((tmp_path / "report").rglob("*.html"))
    assert len(pages) == 1 + len(manifest.read_manifest(release).records)


def test_a_frame_is_planned(release):
    assert len(cook_file(release / "deferred.frame.toml").record.details["targets"]) == 25
