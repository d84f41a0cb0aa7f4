"""One mistyped command cannot wipe or overwrite an output folder."""

import shutil
import sys

import pytest

from assetkiln.errors import UsageError
from assetkiln_tasks.build import build
from assetkiln_tasks.plugin import CookAsset
from support import cooking

ART = {"rock.note": "top", "props/rock.note": "prop", "props/b.note": "", "all.digest": ""}


@pytest.fixture
def studio(studio):
    studio.write(ART).build()
    cooking.write(studio.folder, {"ui/rock.note": "ui", "ui/props/rock.note": "ui"})
    return studio


@pytest.mark.parametrize("part", ["props/rock.note", "props"])
def test_naming_a_part_of_the_tree_builds_that_part(studio, part):
    studio.write({"props/rock.note": "saved", "rock.note": "not asked for"})
    assert build(studio.art / part, studio.out).built == ["props/rock.note"]
    assert (studio.text("rock.note.txt"), studio.text("props/rock.note.txt")) == (
        "top\n",
        "saved\n",
    )
    assert cooking.run("verify", studio.art / part, "-o", studio.out).returncode == 0
    assert studio.build().built == ["rock.note"]


def test_patterns_start_in_the_part_that_was_named(studio):
    task = CookAsset(studio.art / "props", studio.out, asset="rock.note")
    assert task.complete() and task.record().source == "props/rock.note"


@pytest.mark.parametrize("source", ["ui", "ui/rock.note", "."])
@pytest.mark.parametrize("state", ["kept", "lost"])
def test_other_sources_are_refused_until_they_take_the_folder_over(studio, source, state):
    before = studio.outputs()
    if state == "lost":
        shutil.rmtree(studio.out / ".assetkiln")
        (
            studio.folder / "ui/props/rock.note"
        ).unlink()  # Names are then all that there is to go by.
    done = cooking.run("build", source, "-o", "out", cwd=studio.folder)
    assert (done.returncode, "--take-over" in done.stderr) == (2, True)
    assert studio.outputs() == before
    taken = build(studio.folder / source, studio.out, take_over=True)
    assert cooking.manifest(studio.out).keys() == taken.records.keys()
    assert build(studio.folder / source, studio.out).exit_code == 0


def test_an_empty_source_folder_keeps_its_outputs(studio):
    before = studio.outputs()
    shutil.rmtree(studio.art)
    studio.art.mkdir()
    done = studio.write({".DS_Store": ""}).run()
    assert (done.returncode, "--take-over" in done.stderr) == (2, True)
    assert studio.outputs() == before
    assert studio.run("--take-over").returncode == 0
    assert studio.outputs().keys() == {"manifest.json"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
def test_a_link_to_a_share_that_is_away_keeps_its_outputs(studio):
    (studio.art / "kit").symlink_to(studio.folder / "ui")
    studio.build(allow=studio.folder)
    (studio.folder / "ui").rename(studio.folder / "away")
    with pytest.raises(UsageError, match="leads nowhere"):
        studio.build()
    (studio.art / "kit").unlink()
    assert len(studio.build().removed) == 2


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_checkout_can_move_with_its_output_folder(studio, tmp_path_factory, move):
    new = tmp_path_factory.mktemp("elsewhere")
    for name in ("art", "out"):
        move(studio.folder / name, new / name)
    cooking.write(new / "art", {"rock.note": "edited"})
    assert build(new / "art/rock.note", new / "out").built == ["rock.note"]
    assert build(new / "art", new / "out").unchanged == 4


def test_a_tree_can_move_alone_but_an_edited_copy_is_another_tree(studio):
    copy = shutil.copytree(studio.art, studio.folder / "copy")
    cooking.write(copy, {"rock.note": "edited"})
    with pytest.raises(UsageError, match="holds the outputs of"):
        build(copy, studio.out)
    shutil.rmtree(studio.art)
    assert build(copy, studio.out).built == ["rock.note"]


def test_lone_files_add_up_but_a_namesake_is_refused(studio):
    out = studio.folder / "lone"
    for path in ("ui/rock.note", "art/props/b.note", "ui/rock.note"):
        assert build(studio.folder / path, out).exit_code == 0
    with pytest.raises(UsageError, match=r"outputs of .*ui.rock\.note"):
        build(studio.art / "rock.note", out)
    assert cooking.manifest(out).keys() == {"rock.note", "b.note"}


def test_a_tree_follows_a_first_try_with_one_of_its_files(studio):
    out = studio.folder / "first"
    build(studio.art / "props/b.note", out)
    assert build(studio.art, out).records.keys() == ART.keys()


def test_a_partial_build_keeps_the_rest_though_the_state_is_lost(studio):
    before = studio.outputs()
    shutil.rmtree(studio.out / ".assetkiln")
    assert studio.build(only="b.note").built == ["props/b.note"]
    assert studio.outputs() == before


def test_building_into_a_folder_of_sources_does_not_hide_them(studio):
    cooking.write(studio.folder, {"ui/a.note": "emit .note"})
    build(studio.folder / "ui/a.note", studio.art / "props")
    assert (studio.art / "props/a.note.note").exists()
    result = studio.build()
    assert (result.records.keys(), result.removed, result.passed_over) == (ART.keys(), [], {})


def test_an_output_folder_that_is_named_as_the_source_is_built(studio):
    studio.write({"b.note": "emit .note"}).build()
    assert build(studio.out, studio.folder / "again").built == ["b.note.note"]


def test_an_allowed_folder_that_is_away_keeps_what_was_made_from_it(studio):
    studio.write({"a.note": "include ../ui/rock.note"})
    assert studio.configure('build.allow = ["../ui", "../never"]').build().built == ["a.note"]
    (studio.folder / "ui").rename(studio.folder / "away")
    with pytest.raises(UsageError, match="ui is missing or empty"):
        studio.build()
    assert studio.text("a.note.txt") == "ui\n"
    assert studio.build(take_over=True).failed == ["a.note"]
