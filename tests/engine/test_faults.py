"""Crashes, hangs, signals and full disks."""

import multiprocessing
import os
import signal
import sys
import time
from contextlib import suppress

import psutil
import pytest
from blake3 import blake3

from assetkiln.engine import files
from assetkiln_tasks.result import Listener
from support.studio import eventually, logged

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")

# As a terminal starts a command. After `&` in a script, pytest and its children ignore Ctrl-C.
FOREGROUND = {
    "start_new_session": True,
    "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
}


def is_gone(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def test_a_crash_names_its_asset_and_the_rest_builds(studio, any_start_method):
    studio.write({"a.note": "crash", "b.note": "exit", "c.note": "bug oops", "d.note": "fine"})
    done = studio.run("-j1")
    assert done.returncode == 1
    assert "while reading address zero" in studio.error("a.note")
    assert "crashed (exit code 0)" in studio.error("b.note")
    assert "unexpected KeyError" in studio.error("c.note")
    assert studio.text("d.note.txt") == "fine\n"
    assert "a.note: its last attempt did not finish" in studio.run("--explain").stderr


def test_a_hang_is_stopped_with_its_compiler(studio, log):
    studio.write({"a.note": "compile", "b.note": "fine"}).configure("build.timeout = 2")
    result = studio.build()
    assert (result.failed, result.built) == (["a.note"], ["b.note"])
    assert "build.timeout" in studio.error("a.note")
    eventually(lambda: is_gone(int(log.with_suffix(".child").read_text())))


@posix
@pytest.mark.parametrize(("stop", "code"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGKILL", -9)])
def test_a_stopped_build_leaves_no_worker_and_no_trace(studio, log, stop, code, any_start_method):
    studio.write({"done.note": "a long one goes first", "gone.note": "this is published too"})
    studio.write({"x.note": "log x\nwait", "y.note": "log y\nwait"})
    build = studio.start("-j2", **FOREGROUND)
    # An output appears a moment before it is recorded, and its line comes after both.
    assert all(" built " in build.stderr.readline() for _ in range(2))
    eventually(lambda: len(logged(log)) == 2)
    # A terminal sends Ctrl-C to the whole group.
    (os.killpg if stop == "SIGINT" else os.kill)(build.pid, signal.Signals[stop])
    assert "Traceback" not in build.communicate(timeout=20)[1]
    assert build.returncode == code
    eventually(lambda: all(is_gone(pid) for _, pid in logged(log)))

    log.with_suffix(".go").touch()
    (studio.art / "gone.note").unlink()
    result = studio.build()
    assert stop == "SIGKILL" or "done.note" not in result.built
    assert studio.outputs() == studio.clean_outputs()
    assert not (studio.out / ".assetkiln/staging").exists()


@posix
def test_ctrl_c_while_workers_start_shows_no_traceback(studio, monkeypatch):
    monkeypatch.setenv("ASSETKILN_START_METHOD", "spawn")
    build = studio.write({"a.note": "wait"}).start(**FOREGROUND)
    eventually(lambda: len(psutil.Process(build.pid).children()) == 2)  # with Python's tracker
    time.sleep(0.03)
    os.killpg(build.pid, signal.SIGINT)
    assert build.communicate(timeout=20)[1].strip() == "Stopped. Finished work is kept."


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere it ends once the call returns")
def test_a_frozen_worker_and_a_compiler_die_with_a_killed_build(studio, log, any_start_method):
    studio.write({"a.note": "log a\nfreeze 20", "b.note": "compile"})
    with studio.start("-j2") as build:
        [(_, worker)] = eventually(lambda: logged(log))
        child = log.with_suffix(".child")
        compiler = int(eventually(lambda: child.exists() and child.read_text()))
        build.kill()
    eventually(lambda: is_gone(worker) and is_gone(compiler), seconds=10)


def test_an_asset_that_passes_the_memory_ceiling_fails_by_name(studio):
    studio.write({"a.note": "eat 2000", "b.note": "eat 5\nsleep 0.7"})
    ours = b"x" * (120 << 20)  # A worker may be a fork of this process.
    result = studio.configure(f"build.asset_memory = {len(ours) * 3 // 4}").build(jobs=1)
    assert (result.failed, result.built) == (["a.note"], ["b.note"])
    assert "build.asset_memory" in studio.error("a.note")


@pytest.mark.parametrize("fault", ["exit", "refuse no compiler", "sleep 30"])
def test_a_fault_that_may_be_the_machines_keeps_the_last_good_output(studio, fault):
    studio.write({"a.note": "tell word", "all.digest": ""}).configure("build.timeout = 1").build()
    studio.write({"a.note": fault})
    for _ in range(1 if "sleep" in fault else 2):
        result = studio.build()
        assert (result.failed, result.built) == (["a.note"], [])
        assert [output.path for output in result.records["a.note"].outputs] == ["a.note.txt"]
        assert (studio.text("a.note.txt"), studio.text("all.digest.txt")) == ("tell word\n", "word")
    studio.write({"a.note": "fail the source's own fault"}).build()
    assert studio.outputs() == studio.clean_outputs()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="workers must inherit the fault")
def test_a_file_that_another_program_holds_keeps_the_last_good_output(studio, monkeypatch):
    def held(place, **options):
        raise PermissionError(13, "The file is being used by another process")

    studio.write({"a.note": "old"}).build()
    with monkeypatch.context() as editor:
        editor.setattr("assetkiln.engine.context.load", held)
        assert studio.write({"a.note": "new"}).build().failed == ["a.note"]
    assert studio.text("a.note.txt") == "old\n"
    assert studio.build().built == ["a.note"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs mapped files, and forked workers")
def test_a_mapped_source_that_is_saved_in_place_is_cooked_again(studio, monkeypatch):
    monkeypatch.setattr("assetkiln.engine.files.SETTLED_NS", 0)
    studio.write({"a.note": "scribble short\nreread\n" + "x" * 2_000_000})
    assert studio.build().built == ["a.note"]
    assert studio.text("a.note.txt") == "short\n"


def test_a_source_that_vanishes_in_mid_build_keeps_its_output(studio):
    class Unplug(Listener):
        def planned(self, jobs):
            (studio.art / "a.note").unlink(missing_ok=True)

    studio.write({"a.note": "old"}).build()
    assert studio.write({"a.note": "new"}).build(listener=Unplug()).failed == ["a.note"]
    assert studio.text("a.note.txt") == "old\n"


@posix
def test_hashing_survives_a_file_that_is_cut_short_meanwhile(tmp_path):
    class Interrupted:
        def __init__(self):
            self.hasher = blake3()
            self.hexdigest = self.hasher.hexdigest

        def update(self, data):
            os.truncate(tmp_path / "large", 0)
            self.hasher.update(data)

    def look():
        files.blake3 = Interrupted
        assert files.Files(str(tmp_path)).digest("large")

    (tmp_path / "large").write_bytes(bytes(8 << 20))
    process = multiprocessing.get_context("fork").Process(target=look)
    process.start()
    process.join()
    assert process.exitcode == 0


def test_the_largest_assets_start_first(studio, log):
    sizes = {"a": 10, "b": 300, "c": 1, "d": 20}
    studio.write({f"{name}.note": f"log {name}\n" + "x" * size for name, size in sizes.items()})
    studio.build(jobs=1)
    assert [name for name, _ in logged(log)] == ["b", "d", "a", "c"]


def test_a_slow_asset_does_not_hold_up_the_others(studio, log):
    class Releaser(Listener):
        def finished(self, job, record, cached):
            done.append(job.source)
            if len(done) == 5:
                log.with_suffix(".go").touch()

    done = []
    studio.write({"slow.note": "wait"} | {f"{n}.note": "" for n in range(5)})
    assert not studio.configure("build.timeout = 20").build(listener=Releaser()).failed
    assert done[-1] == "slow.note"


@posix
@pytest.mark.parametrize("room", [0, 150, 3000])
def test_a_full_disk_costs_no_output_and_the_next_build_equals_a_clean_one(studio, room):
    import resource

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    studio.write({"a.note": "old", "b.note": "old"}).build()
    studio.write({"a.note": "x" * 5000, "b.note": "new", "c.note": "new"})
    done = studio.run(preexec_fn=fill_disk, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
    assert (done.returncode, "File too large" in done.stderr) == (1, True)
    assert studio.text("a.note.txt") == "old\n"
    assert studio.text("b.note.txt") in ("old\n", "new\n")
    assert studio.build().exit_code == 0
    assert studio.outputs() == studio.clean_outputs()


def test_a_second_build_says_who_holds_the_folder_and_waits(studio, log):
    first = studio.write({"a.note": "log a\nwait"}).start()
    eventually(lambda: logged(log))
    second = studio.start()
    assert "Waiting for process" in second.stderr.readline()
    log.with_suffix(".go").touch()
    assert "1 built" in first.communicate()[0]
    assert "1 unchanged" in second.communicate()[0]


@pytest.mark.parametrize(("memory", "together"), [("100 MB", False), ("1 GB", True)])
def test_huge_assets_cook_together_only_if_they_fit(studio, log, memory, together):
    pause = "wait" if together else "sleep 0.1"
    script = f"reserve 200000000\nlog in\n{pause}\nlog out"
    studio.write({"a.note": script, "b.note": script}).configure(f'build.memory = "{memory}"')
    build = studio.start("-j2")
    eventually(lambda: len(logged(log)) >= 2)
    log.with_suffix(".go").touch()
    build.communicate()
    expected = "in in out out" if together else "in out in out"
    assert [word for word, _ in logged(log)] == expected.split()


def test_huge_files_wait_for_memory_before_they_are_read(studio, log):
    script = "log in\nsleep 0.1\nlog out\nfail early\n" + "x" * 34_000_000
    studio.write({"a.note": script, "b.note": script}).configure('build.memory = "50 MB"').build()
    assert [word for word, _ in logged(log)] == ["in", "out", "in", "out"]


def test_a_summary_that_fails_does_not_cost_the_manifest(studio, monkeypatch):
    monkeypatch.setattr("assetkiln_tasks.cooking.as_json", lambda summary: summary["missing"])
    [warning] = studio.write({"a.note": ""}).build().warnings
    assert "no summary of note assets" in warning
    assert studio.build().unchanged == 1


def test_a_source_saved_while_it_cooks_is_cooked_again(studio):
    studio.write({"a.note": "scribble saved again"}).build()
    assert studio.text("a.note.txt") == "saved again\n"


def test_a_git_lfs_pointer_is_named_as_one(studio):
    studio.write({"a.note": "version https://git-lfs.github.com/spec/v1\noid sha256:0"}).build()
    assert "git lfs pull" in studio.error("a.note")
