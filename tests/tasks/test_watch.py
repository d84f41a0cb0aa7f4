import json
import shutil

import pytest

from support.studio import eventually, logged


@pytest.fixture
def rounds(studio, any_start_method):
    """Starts `watch`. Gives a function that waits for a round with the wanted result."""
    studio.write({"a.note": "log a\ninclude ../outside.inc"})
    (studio.folder / "outside.inc").write_text("far")
    watcher = studio.start("--json", "-j1", command="watch")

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
    assert studio.outputs() == studio.clean_outputs()


def test_a_half_written_file_does_not_take_its_output_away(studio, rounds, log):
    studio.write({"a.note": "log half\nfail truncated"})
    eventually(lambda: len(logged(log)) > 1)
    assert (studio.out / "a.note.txt").exists()
    studio.write({"a.note": "whole"})
    rounds(built=["a.note"], failed=[])
    assert studio.text("a.note.txt") == "whole\n"
