"""Which files are sources, in trees with links, odd names and other builds' outputs."""

import os
import sys

import pytest

from assetkiln.errors import UsageError
from assetkiln_tasks.build import build

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs links and arbitrary names")


@linux
def test_links_are_followed_and_broken_ones_fail_alone(studio):
    (studio.folder / "shared").mkdir()
    (studio.folder / "shared/b.note").write_text("far")
    links = {"kit": "../shared", "loop": "loop", "here": ".", "x.note": "x.note", "y.note": "none"}
    for name, target in links.items():
        (studio.art / name).symlink_to(target)
    assert studio.build().failed == ["kit/b.note", "x.note", "y.note"]
    assert "behind a link" in studio.error("kit/b.note")
    result = studio.build(allow=studio.folder / "shared")
    assert (result.built, result.failed) == (["kit/b.note"], ["x.note", "y.note"])


@linux
def test_a_broken_link_to_the_configuration_is_an_error(studio):
    (studio.art / "assetkiln.toml").symlink_to("none")
    with pytest.raises(UsageError, match="cannot be read"):
        studio.build()


@linux
def test_names_that_are_not_text_stop_nothing(studio):
    art = studio.write({"a.note": "", "\udcff.note": ""}).art.rename(studio.folder / "\udcfe")
    result = build(art, studio.out)
    assert (result.built, len(result.warnings)) == (["a.note"], 1)


def test_a_folder_that_is_there_but_cannot_be_found_keeps_its_outputs(studio, monkeypatch):
    studio.write({"long/a.note": ""}).build()
    scandir = os.scandir

    def as_windows_does(path):
        if str(path).endswith("long"):
            raise FileNotFoundError(2, "The system cannot find the path specified")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", as_windows_does)
    with pytest.raises(UsageError, match="cannot be listed"):
        studio.build()
    assert (studio.out / "long/a.note.txt").exists()


def test_building_a_file_in_place_does_not_hide_its_folder(studio):
    studio.write({"props/a.note": ""})
    build(studio.art / "props/a.note", studio.art / "props")
    assert studio.build().built == ["props/a.note"]


def test_sources_in_a_new_output_folder_get_a_warning_and_are_not_lost(studio):
    studio.write({"props/a.note": "", "b.note": ""})
    [warning] = build(studio.art, studio.art / "props").warnings
    assert "a.note is in the output folder" in warning
    build(studio.art, studio.art / "props", profile="loud")
    assert studio.build().built == ["b.note", "props/a.note"]
