import json
import os
import shutil

import pytest

from assetkiln.errors import UsageError
from assetkiln_tasks.build import build
from support.studio import Studio


def test_clean_builds_give_equal_bytes_anywhere(studio, tmp_path, any_start_method):
    files = {f"é {n % 3}/{n}.note": f"tell {n}\nemit .b\nemit .a" for n in range(12)}
    files |= {"all.digest": "", "bad.note": "fail no"}
    other = Studio(tmp_path / "some where" / "else")
    studio.write(files).build(jobs=1)
    other.write(dict(reversed(files.items()))).build(jobs=4)
    assert studio.outputs() == other.outputs()
    assert str(tmp_path) not in (studio.out / "manifest.json").read_text("utf-8")


def test_the_manifest_keeps_its_contract(studio):
    studio.write({"b.note": "warn hm", "a.note": "fail no"}).build()
    document = json.loads(studio.text("manifest.json"))
    failed, good = document["assets"]
    assert (document["format"], document["summary"]) == (1, {"note": {"count": 1}})
    assert (failed["source"], failed["status"], failed["outputs"]) == ("a.note", "failed", [])
    assert good["outputs"][0] | {"hash": 0} == {"path": "b.note.txt", "bytes": 8, "hash": 0}
    assert good["metrics"]["bytes"] == {"before": 7, "after": 8}
    assert good["diagnostics"] == [{"level": "warning", "message": "hm"}]


def test_a_foreign_file_is_never_overwritten_or_removed(studio):
    studio.out.mkdir()
    (studio.out / "a.note.txt").write_text("mine")
    assert studio.write({"a.note": "x"}).build().failed == ["a.note"]
    assert "did not write it" in studio.error("a.note")
    (studio.art / "a.note").unlink()
    studio.build()
    assert studio.text("a.note.txt") == "mine"


def test_an_output_that_someone_edited_outlives_its_source(studio):
    studio.write({"a.note": "x"}).build()
    (studio.out / "a.note.txt").write_text("hours of work")
    (studio.art / "a.note").unlink()
    studio.build(take_over=True)
    assert studio.text("a.note.txt") == "hours of work"


def test_a_foreign_manifest_stops_the_build(studio):
    studio.out.mkdir()
    (studio.out / "manifest.json").write_text('{"name": "web app"}')
    for _ in range(2):
        with pytest.raises(UsageError, match="not an assetkiln manifest"):
            studio.write({"a.note": "x"}).build()
    assert studio.text("manifest.json") == '{"name": "web app"}'


def test_the_manifest_stands_in_for_a_lost_state(studio):
    studio.write({"a.note": "x", "b.note": "x"}).build()
    shutil.rmtree(studio.out / ".assetkiln")
    (studio.art / "b.note").unlink()
    studio.write({"a.note": "y"}).build()
    assert studio.outputs() == studio.clean_outputs()


def test_a_manifest_cannot_point_the_build_at_files_outside(studio):
    studio.write({"a.note": "x"}).build()
    (studio.folder / "a.note.txt").write_bytes(b"x\n")
    shutil.rmtree(studio.out / ".assetkiln")
    text = studio.text("manifest.json").replace('"a.note.txt"', '"../a.note.txt"')
    (studio.out / "manifest.json").write_text(text)
    studio.build()
    assert (studio.folder / "a.note.txt").exists()


def test_a_step_that_fails_after_emitting_leaves_nothing(studio):
    studio.write({"a.note": "emit .early"}).build()
    for _ in range(2):
        assert studio.write({"a.note": "emit .early\nfail late"}).build().failed == ["a.note"]
        assert studio.outputs().keys() == {"manifest.json"}


def test_an_equal_output_is_left_untouched(studio):
    studio.write({"a.note": "X"}).build()
    before = (studio.out / "a.note.txt").stat().st_mtime_ns
    assert studio.build(profile="loud").built == ["a.note"]
    assert (studio.out / "a.note.txt").stat().st_mtime_ns == before


@pytest.mark.parametrize("first", ["a.note", "a.note.b.note"])
def test_the_same_source_wins_a_clash_in_any_order(studio, first):
    files = {"a.note": "emit .B.note.txt", "a.note.b.note": "x"}
    studio.write({first: files[first]}).build()
    assert studio.write(files).build().failed == ["a.note.b.note"]
    assert studio.outputs() == studio.clean_outputs()


@pytest.mark.parametrize("suffix", ["/../../x", "\\x", ":stream", ".TXT"])
def test_a_step_cannot_emit_outside_its_place(studio, suffix):
    assert studio.write({"a.note": f"emit {suffix}"}).build().failed == ["a.note"]


def test_output_folders_and_hidden_files_are_not_sources(studio):
    studio.write({"a.note": "emit .note", ".git/b.note": "", "._a.note": ""})
    for out in ("one", "two", "one"):
        assert build(studio.art, studio.art / out).records.keys() == {"a.note"}


def test_outputs_never_land_among_the_sources(studio):
    studio.write({"a.note": "", "art/b.note": ""})
    assert build(studio.art, studio.folder).failed == ["art/b.note"]
    assert studio.folder.name not in (studio.folder / "manifest.json").read_text()
    with pytest.raises(UsageError, match="cannot be the source folder"):
        build(studio.art, studio.art)


@pytest.mark.parametrize("change", ["edit", "delete"])
def test_an_output_that_a_game_held_open_is_put_right_later(studio, monkeypatch, change):
    def refusing(action):
        def act(*paths):
            if paths[-1].endswith("a.note.txt"):
                raise PermissionError(13, "Access is denied")
            action(*paths)

        return act

    studio.write({"a.note": "old", "b.note": ""}).build()
    studio.write({"a.note": "new"}) if change == "edit" else (studio.art / "a.note").unlink()
    with monkeypatch.context() as game:
        game.setattr(os, "remove", refusing(os.remove))
        game.setattr("assetkiln.engine.publish.replace", refusing(os.replace))
        studio.build()
    assert change == "delete" or "Close the program" in studio.error("a.note")
    studio.build()
    assert studio.outputs() == studio.clean_outputs()


def test_diagnostics_do_not_depend_on_which_thread_spoke_first(studio):
    records = studio.write({"a.note": "warn x\nwarn y", "b.note": "warn y\nwarn x"}).build().records
    assert records["a.note"].diagnostics == records["b.note"].diagnostics
