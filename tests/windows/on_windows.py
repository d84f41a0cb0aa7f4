"""What only Windows does to files and processes. test_inside.py runs these on Windows Python."""

import json
import os
import stat
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from assetkiln.paths import native
from support import cooking
from support.studio import eventually, logged

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")


def test_an_edit_that_keeps_size_and_time_is_seen(studio):
    source = studio.write({"a.note": "one"}).art / "a.note"
    time.sleep(2.1)  # or the build would not trust its times at all
    studio.build()
    before = source.stat()
    with open(source, "r+") as file:
        file.write("two")
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert studio.build().built == ["a.note"]
    assert studio.text("a.note.txt") == "two\n"


def test_an_access_violation_is_a_crash_and_costs_its_worker(studio, log):
    studio.write({"a.note": "log a\ncrash\n" + "larger " * 99, "b.note": "log b"})
    assert list(studio.build(jobs=1).failed) == ["a.note"]
    assert "crashed (exit code 0xc0000005) while reading address zero" in studio.error("a.note")
    assert len({pid for _, pid in logged(log)}) == 2


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_closed_pipe_is_quiet(studio, log, stream):
    build = studio.write({"a.note": "wait\nwarn late"}).start()
    getattr(build, stream).close()
    Path(f"{log}.go").touch()
    other = build.stderr if stream == "stdout" else build.stdout
    assert "rror" not in other.read()
    assert build.wait() == 141


def test_watch_tries_again_once_a_game_lets_go_of_an_output(studio):
    watcher = studio.write({"a.note": "one"}).start("--json", "-j1", command="watch")
    rounds = map(json.loads, watcher.stdout)
    assert next(rounds)["built"] == ["a.note"]
    with open(studio.out / "a.note.txt"):
        studio.write({"a.note": "two"})
        assert next(rounds)["failed"] == ["a.note"]
        time.sleep(2.5)  # in which it must not keep trying
        assert studio.text("a.note.txt") == "one\n"
    assert next(rounds)["failed"] == []
    assert studio.text("a.note.txt") == "two\n"


def test_read_only_outputs_are_replaced_and_removed(studio):
    studio.write({"a.note": "one", "b.note": "gone"}).build()
    for path in [*studio.out.glob("*.*"), studio.out / ".assetkiln/state"]:
        if path.is_file():
            path.chmod(stat.S_IREAD)
    (studio.write({"a.note": "two"}).art / "b.note").unlink()
    assert not studio.build().failed
    assert studio.outputs() == studio.clean_outputs()


def test_a_killed_build_takes_its_workers_and_their_compilers_along(studio, log):
    build = studio.write({"a.note": "log a\ncompile"}).start()
    child = Path(f"{log}.child")
    pids = [int(eventually(lambda: child.exists() and child.read_text())), logged(log)[0][1]]
    psutil.Process(pids[1]).suspend()  # as if in native code, so that it cannot leave by itself
    build.kill()
    eventually(lambda: not any(map(psutil.pid_exists, pids)))


@pytest.mark.parametrize(
    "name", ["/".join(["a rather long name of a folder"] * 9) + "/a.note", "aux.note", "con/a.note"]
)
def test_long_paths_and_reserved_names_build_verify_and_go(studio, monkeypatch, name):
    strict = Path(__file__).with_name("strict")
    monkeypatch.setenv("PYTHONPATH", str(strict), prepend=os.pathsep)
    source, output = (native(f"{studio.art}/{name}"), native(f"{studio.out}/{name}.txt"))
    os.makedirs(os.path.dirname(source), exist_ok=True)
    with open(source, "w") as file:
        file.write("far")
    studio.write({"b.note": "stays"})
    done = studio.run()
    assert done.returncode == 0, done.stderr
    assert ("Windows reserves" in done.stdout + done.stderr) == (len(name) < 99)
    with open(output) as file:
        assert file.read() == "far\n"
    assert json.loads(studio.run("--json").stdout)["built"] == []
    assert cooking.run("verify", studio.art, "-o", studio.out).returncode == 0

    os.remove(source)
    assert studio.run().returncode == 0
    assert sorted(os.listdir(studio.out)) == [".assetkiln", "b.note.txt", "manifest.json"]
    refused = subprocess.run([sys.executable, "-c", "open('a' * 260)"], capture_output=True)
    assert b"cannot find the path" in refused.stderr
