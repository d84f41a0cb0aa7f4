import os
import subprocess
import sys
import time

import pytest
from msgspec.structs import replace

from assetkiln.engine import files, steps
from assetkiln.errors import UsageError
from assetkiln_tasks.build import build
from support.cooking import manifest


def test_a_touch_rebuilds_nothing(studio):
    assert studio.write({"a.note": "one", "b/c.NOTE": "two"}).build().built == [
        "a.note",
        "b/c.NOTE",
    ]
    os.utime(studio.art / "a.note")
    result = studio.build()
    assert (result.built, result.unchanged) == ([], 2)


def test_an_edit_that_keeps_size_and_time_is_seen(studio, monkeypatch):
    monkeypatch.setattr(files, "SETTLED_NS", 0)
    studio.write({"a.note": "one"}).build()
    studio.build()
    before = (studio.art / "a.note").stat()
    time.sleep(0.02)
    studio.write({"a.note": "two"})
    os.utime(studio.art / "a.note", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert studio.build().reasons == {"a.note": "a.note changed"}


def test_files_with_equal_times_and_sizes_can_swap_names(studio, monkeypatch):
    stat = os.stat

    def timeless(path, **options):  # as on Windows, where a rename keeps every time
        status = stat(path, **options)
        times = {"st_mtime_ns": 1, "st_ctime_ns": 1}
        return os.stat_result(status, times) if str(path).endswith(".note") else status

    monkeypatch.setattr(files, "status_of", timeless)
    studio.write({"a.note": "one", "b.note": "two"}).build()
    studio.build()
    for old, new in ("ac", "ba", "cb"):
        (studio.art / f"{old}.note").rename(studio.art / f"{new}.note")
    assert studio.build().built == ["a.note", "b.note"]


def test_a_referenced_file_rebuilds_only_its_reader(studio):
    studio.write({"a.note": "include Parts\\X.inc", "b.note": "", "parts/x.inc": "old"}).build()
    assert studio.write({"parts/x.inc": "new"}).build().reasons == {"a.note": "Parts/X.inc changed"}
    assert studio.text("a.note.txt") == "new\n"


def test_a_missing_file_is_a_dependency(studio):
    assert studio.write({"a.note": "include x.inc", "b.note": "maybe x.inc"}).build().failed
    assert studio.build().reasons == {}
    assert studio.write({"x.inc": "here"}).build().built == ["a.note", "b.note"]


@pytest.mark.parametrize("updated", ["tools/cc.bat", "tools/dxcompiler.dll"])
def test_a_new_version_of_a_program_rebuilds(studio, updated):
    name = "tools/cc.bat"
    studio.write({"a.note": f"program {name}", name: "one"})
    (studio.art / name).chmod(0o755)
    studio.build()
    assert studio.write({updated: "two"}).build().reasons == {
        "a.note": f"the program {name} changed"
    }


def test_a_setting_rebuilds_only_the_assets_that_it_applies_to(studio):
    studio.write({"a.note": "x", "b.note": "x"}).build()
    result = studio.configure('[[rule]]\nmatch = "a.*"\nnote.upper = true').build()
    assert result.reasons == {"a.note": "its settings changed: note.upper"}


def test_new_step_code_rebuilds(studio, tmp_path):
    from support.studio import PLUGIN

    code = (PLUGIN / "notes_plugin.py").read_text()
    (tmp_path / "notes_plugin.py").write_text(code)
    assert studio.write({"a.note": "x"}).run(cwd=tmp_path).returncode == 0
    (tmp_path / "notes_plugin.py").write_text(code + "# edited")
    assert "code or libraries changed" in studio.run("--explain", cwd=tmp_path).stderr


def test_code_that_changes_under_a_process_is_refused(studio, tmp_path):
    from support.studio import PLUGIN

    (tmp_path / "notes_plugin.py").write_text((PLUGIN / "notes_plugin.py").read_text())
    studio.write({"a.note": "x"})
    script = (
        "from assetkiln_tasks.build import build\n"
        "build('art'); print('#', file=open('notes_plugin.py', 'a'), flush=True); build('art')"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert b"code changed after it was loaded" in done.stderr


@pytest.mark.parametrize("name", ["a.note.txt", "manifest.json", ".assetkiln/state"])
@pytest.mark.parametrize("harm", ["delete", "flip", "truncate"])
def test_a_missing_or_damaged_file_is_made_again(studio, name, harm):
    studio.write({"a.note": "one"}).build()
    good, path = studio.outputs(), studio.out / name
    content = path.read_bytes()
    if harm == "delete":
        path.unlink()
    else:
        path.write_bytes(content[:-2] + (b"" if harm == "truncate" else b"##"))
    assert studio.build().exit_code == 0
    assert studio.outputs() == good


def test_outputs_of_deleted_sources_go_with_their_folders(studio):
    studio.write({"a.note": "", "deep/er/b.note": "emit .extra"}).build()
    (studio.art / "deep/er/b.note").unlink()
    assert studio.build().removed == ["deep/er/b.note"]
    assert studio.outputs().keys() == {"a.note.txt", "manifest.json"}


def test_facts_rebuild_an_asker_only_when_they_change(studio):
    studio.write({"a.note": "tell b\ntell a", "b.note": "tell a", "all.digest": ""}).build()
    assert studio.text("all.digest.txt") == "a b"
    assert studio.write({"b.note": "tell a\nmore"}).build().built == ["b.note"]
    assert studio.write({"b.note": "tell c"}).build().built == ["all.digest", "b.note"]


def test_a_partial_build_still_hears_the_facts_of_the_rest(studio, log):
    studio.write({"a.note": "tell a\nlog cooked", "all.digest": ""})
    assert studio.build(kinds="digest").built == ["all.digest"]
    assert studio.text("all.digest.txt") == "a"
    assert manifest(studio.out).keys() == {"all.digest"}
    assert studio.build(kinds="digest").unchanged == 1
    assert len(log.read_text().splitlines()) == 1
    assert studio.build().built == ["a.note"]


def test_a_failure_outside_the_selection_is_repeated_by_every_build(studio):
    studio.write({"a.note": "fail broken", "all.digest": ""})
    for _ in range(2):
        assert studio.build(kinds="digest").warnings == [
            "other assets may depend on a.note, which fails: broken"
        ]


def test_facts_told_before_a_failure_stand(studio):
    studio.write({"a.note": "tell a\nfail later", "all.digest": ""}).build()
    assert studio.text("all.digest.txt") == "a"


@pytest.mark.not_under_wine  # where a rename of letter case alone does nothing
def test_a_file_renamed_in_letter_case_does_not_clash_with_itself(studio):
    build(studio.write({"A.note": ""}).art / "A.note", studio.out)
    renamed = (studio.art / "A.note").rename(studio.art / "a.note")
    assert build(renamed, studio.out).built == ["a.note"]
    assert studio.outputs() == studio.clean_outputs()


def test_a_partial_build_leaves_the_rest_alone(studio):
    studio.write({"a/1.note": "x", "b/2.note": "x", "b/3.note": "x"}).build()
    (studio.art / "b/3.note").unlink()
    assert studio.write({"a/1.note": "y", "b/2.note": "y"}).build(only="a").built == ["a/1.note"]
    assert manifest(studio.out).keys() == {"a/1.note", "b/2.note", "b/3.note"}
    with pytest.raises(UsageError, match="no source matches"):
        studio.build(only="c")


def test_single_files_add_up_in_one_output_folder(studio):
    studio.write({"a.note": "", "b.note": "", "c.note": ""})
    for name in ("a.note", "b.note"):
        assert build(studio.art / name, studio.out).built == [name]
    assert manifest(studio.out).keys() == {"a.note", "b.note"}


def test_a_build_with_nothing_to_do_loads_neither_luigi_nor_numpy(studio):
    studio.write({"a.note": "warn careful", "b.note": "fail broken"}).run()
    words = ["-X", "importtime", "-m", "assetkiln_tasks", "build", studio.art, "-o", studio.out]
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "msgspec" in imported
    assert not imported & {"luigi", "numpy", "multiprocessing"}
    assert "warning: a.note: careful\nerror: b.note: broken" in done.stderr
    assert done.returncode == 1


def test_a_new_version_of_a_library_rebuilds_and_misses_the_cache(studio):
    cache = studio.folder / "cache"
    studio.write({"a.note": "x"}).run("--cache", cache)
    (studio.folder / "msgspec-99.0.dist-info").mkdir()  # The working folder is first on the path.
    done = studio.run("--cache", cache, "--explain", cwd=studio.folder)
    assert "built a.note: the note step's code or libraries changed" in done.stderr


def test_a_step_s_own_libraries_are_part_of_its_version(studio, install, tmp_path):
    step = replace(steps.installed_steps()["note"], libraries=("Some.Library",))
    versions = set()
    for version in ("1.0", "1.1"):
        (tmp_path / version / f"some_library-{version}.dist-info").mkdir(parents=True)
        install(tmp_path / version)
        versions.add(steps.version_of(step, files.Files(str(tmp_path))))
    assert len(versions) == 2


def test_two_saves_within_one_tick_of_a_coarse_clock_are_both_seen(studio, monkeypatch):
    stat, tick = os.stat, time.time_ns()

    def coarse(path, **options):  # as on FAT, where times move every two seconds
        status = stat(path, **options)
        times = {"st_mtime_ns": tick, "st_ctime_ns": tick}
        return os.stat_result(status, times) if str(path).endswith(".note") else status

    monkeypatch.setattr(files, "status_of", coarse)
    monkeypatch.setattr(time, "time_ns", lambda: tick + 1_900_000_000)
    studio.write({"a.note": "one"}).build()
    studio.build()
    assert studio.write({"a.note": "two"}).build().reasons == {"a.note": "a.note changed"}
