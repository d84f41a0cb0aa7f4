import json
import shutil
import sys
import threading
import time

import pytest

from assetkiln_tasks import watch
from assetkiln_tasks.result import Listener
from assetkiln_tasks.session import Options, Session
from support.studio import eventually, logged


@pytest.fixture
def rounds(studio, any_start_method):
    """Starts `watch`. Gives a function that waits for a round with the wanted result."""
    studio.write({"a.note": "log a\ninclude ../outside.inc"})
    (studio.folder / "outside.inc").write_text("far")
    watcher = studio.start("--json", "-j1", "--allow", studio.folder, command="watch")

    def until(**wanted):
        for line in watcher.stdout:
            result = json.loads(line)
            if all(result[key] == value for key, value in wanted.items()):
                return result
        pytest.fail(watcher.stderr.read())

    until(built=["a.note"])
    until.errors = watcher.stderr
    yield until
    watcher.terminate()
    assert "Traceback" not in watcher.communicate(timeout=20)[1]


def test_watch_follows_an_artist_at_work(studio, rounds, log):
    studio.write({"a.note.tmp": "log a\ninclude ../outside.inc\nsaved"})
    (studio.art / "a.note.tmp").replace(studio.art / "a.note")
    rounds(built=["a.note"])
    assert len({pid for _, pid in logged(log)}) == 1, "the worker stays warm"

    (studio.folder / "outside.inc").write_text("further")
    rounds(built=["a.note"])

    studio.write({"new/deep/b.note": "crash"})
    rounds(failed=["new/deep/b.note"])
    shutil.rmtree(studio.art / "new")
    rounds(removed=["new/deep/b.note"])

    studio.configure("note.uper = true")
    assert any("Did you mean 'upper'" in line for line in rounds.errors)
    studio.configure("note.upper = true")
    rounds(built=["a.note"])
    assert studio.outputs() == studio.clean_outputs(allow=studio.folder)


def test_a_half_written_file_does_not_take_its_output_away(studio, rounds, log):
    studio.write({"a.note": "log half\nfail truncated"})
    eventually(lambda: len(logged(log)) > 1)
    assert (studio.out / "a.note.txt").exists()
    studio.write({"a.note": "whole"})
    rounds(built=["a.note"], failed=[])
    assert studio.text("a.note.txt") == "whole\n"


@pytest.fixture
def watching(studio, monkeypatch):
    """A brisk watch in this process, which starts when its first round is asked for."""
    monkeypatch.setattr(watch, "_STILL", 0.1)
    monkeypatch.setattr(watch, "_LEAST_REST", 0.05)
    session, stop = (
        Session(Options(source=str(studio.art), out=str(studio.out), jobs=1)),
        threading.Event(),
    )
    rounds = watch.watch_builds(session, Listener(), stop)
    rounds_end = threading.Timer(30, stop.set)
    rounds_end.start()
    with session:
        yield rounds, stop
    rounds_end.cancel()
    rounds.close()


def test_a_crash_is_not_repeated_until_something_that_it_read_changes(studio, watching, log):
    rounds, _ = watching
    studio.write({"a.note": "log a\ninclude x.inc\nexit", "x.inc": "", "b.note": ""})
    assert next(rounds).failed == ["a.note"]
    studio.write({"b.note": "saved"})
    result = next(rounds)
    assert (result.built, result.failed, len(logged(log))) == (["b.note"], ["a.note"], 1)
    studio.write({"x.inc": "saved"})
    assert next(rounds).reasons == {"a.note": "x.inc changed"}


def test_a_deleted_output_folder_comes_back(studio, watching):
    rounds, _ = watching
    studio.write({"a.note": ""})
    next(rounds)
    shutil.rmtree(studio.out)
    assert next(rounds).built == ["a.note"]


def test_a_source_folder_that_goes_away_keeps_its_outputs(studio, watching):
    rounds, _ = watching
    studio.write({"a.note": ""})
    next(rounds)
    away = studio.art.rename(studio.folder / "away")
    assert "cannot be listed" in str(next(rounds))
    assert (studio.out / "a.note.txt").exists()
    away.rename(studio.art)
    assert next(rounds).unchanged == 1


def test_a_log_in_the_source_folder_starts_no_round(studio, watching):
    rounds, stop = watching
    studio.write({"a.note": "emit .b.note.txt", "a.note.b.note": "loses", "c.note": "exit"})
    next(rounds)
    studio.write({"log.txt": "1 built"})
    threading.Timer(0.6, stop.set).start()
    assert list(rounds) == []


@pytest.mark.skipif(sys.platform != "linux", reason="needs arbitrary names")
def test_watch_outlives_its_notifications(studio, watching):
    rounds, _ = watching
    next(rounds)
    studio.write({"\udcff.tmp": ""})
    time.sleep(0.05)
    studio.write({"a.note": ""})
    assert next(rounds).built == ["a.note"]


def test_watch_lives_while_a_large_source_is_saved_in_place(studio):
    studio.write({"a.bin": ""}).configure('copy = "*.bin"')
    watcher = studio.start("--json", "-j1", command="watch")
    watcher.stdout.readline()
    for save in range(25):
        studio.write({"a.bin": (content := bytes([save]) * 30_000_000)})
        time.sleep(save % 5 * 0.01)
    eventually(lambda: watcher.poll() or (studio.out / "a.bin").read_bytes() == content)
    assert watcher.poll() is None


def test_watch_shows_new_problems_and_counts_the_old(studio):
    studio.write({"a.note": "warn old", "b.note": "fail broken", "c.note": ""})
    watcher = studio.start("-j1", command="watch")
    assert "Problems" not in watcher.stdout.readline()
    studio.write({"c.note": "fail new"})
    assert "Problems shown earlier that remain: 2." in watcher.stdout.readline()
    studio.write({"b.note": "fail broken\nstill"})
    watcher.stdout.readline()
    watcher.terminate()
    said = watcher.stderr.read()
    assert [said.count(word) for word in (": old", ": new", ": broken")] == [1, 1, 2]
