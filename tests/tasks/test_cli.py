import json
import os
import subprocess
import sys

import pytest

from support import cooking


def test_json_is_one_object_whatever_steps_print(studio, any_start_method):
    studio.write({"a.note": "print noise", "b.note": "fail no", "c.note": ""}).run("--only", "c.*")
    done = studio.run("--json")
    result = json.loads(done.stdout)
    assert (result["built"], result["cached"], result["failed"]) == (["a.note"], [], ["b.note"])
    assert (result["unchanged"], done.returncode) == (1, 1)


def test_ci_gets_plain_lines_and_a_closing_table(studio):
    done = studio.write({"a.note": "warn \x1b[2J"}).run("--explain")
    assert done.stderr == "[1/1] built a.note: it is new\nwarning: a.note: ?[2J\n"
    assert done.stdout.splitlines()[1].split() == ["note", "(1)", "Letters", "10"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar(studio):
    ours, theirs = os.openpty()
    studio.write({"a.note": "sleep 0.1"})
    words = [sys.executable, "-m", "assetkiln_tasks", "build", studio.art, "-o", studio.out]
    subprocess.run(words, stderr=theirs, stdout=subprocess.DEVNULL, check=True)
    assert "█ 1/1 a.note" in os.read(ours, 4096).decode()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["biuld"], "Did you mean 'build'?"),
        (["build", "nowhere"], "does not exist"),
        (["build", "art", "-o", ""], "empty name"),
        (["build", "art", "-j0"], "at least 1"),
        (["build", "art", "--kind", "meshes"], "Did you mean 'mesh'?"),
        (["build", "art", "--profile", "lod"], "Did you mean 'loud'?"),
        (["build", "art", "--scheduler-url", "http://127.0.0.1:1"], "--cache"),
        (["build", "art/x.inc"], "no kind of source"),
        (["verify", "art"], "Run `assetkiln build` first"),
    ],
)
def test_bad_usage_is_exit_code_2(studio, words, message):
    done = cooking.run(*words, cwd=studio.write({"x.inc": ""}).folder)
    assert (done.returncode, message in done.stderr) == (2, True)


def test_luigi_settings_in_the_working_folder_do_not_reach_the_build(studio):
    (studio.folder / "client.cfg").write_text("another tool's file")
    (studio.folder / "luigi.cfg").write_text("[worker]\nforce_multiprocessing=true\ntimeout=1")
    assert studio.write({"a.note": ""}).run(cwd=studio.folder).stdout.count("1 built") == 1


def test_verify_finds_what_is_missing_changed_or_unlike_its_source(studio):
    studio.write({f"{name}.note": "one" for name in "abcdf"} | {"all.digest": ""}).build()
    (studio.art / "f.note").unlink()
    (studio.out / "a.note.txt").unlink()
    (studio.out / "b.note.txt").write_text("two")
    studio.write({"c.note": "two", "e.note": ""})
    done = cooking.run("verify", studio.art, "-o", studio.out, "--json")
    verdict = json.loads(done.stdout)
    assert (verdict["verified"], verdict["hashed_only"]) == (["d.note"], ["all.digest"])
    assert list(verdict["failed"]) == ["a.note", "b.note", "c.note", "e.note", "f.note"]
    assert done.returncode == 1


def test_inspect_gives_a_plugin_figures_and_survives_a_crash(studio):
    studio.write({"a.note": "one", "b.note": "crash"})
    assert "letters  after 4" in cooking.run("inspect", studio.art / "a.note").stdout
    assert "crashed" in cooking.run("inspect", studio.art / "b.note").stderr


def test_a_reader_that_leaves_early_ends_the_build_quietly(studio):
    with studio.write({"a.note": ""}).start() as build:
        build.stderr.close()
        assert build.wait(30) == 141
