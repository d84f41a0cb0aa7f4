import subprocess
import sys
import threading

import luigi
import pytest

from assetkiln.errors import KilnError
from assetkiln_tasks.luigi_setup import run_privately
from assetkiln_tasks.plugin import CookAsset, CookKind, CookTree, WriteManifest
from assetkiln_tasks.session import Options, Session
from support.studio import logged


@pytest.fixture
def events(monkeypatch):
    """How each task that Luigi runs ends."""
    ended = []

    def note(task, event, *arguments):
        if event in (luigi.Event.SUCCESS, luigi.Event.FAILURE):
            ended.append((getattr(task, "kind", type(task).__name__), event == luigi.Event.SUCCESS))

    monkeypatch.setattr(luigi.Task, "trigger_event", note)
    return ended


def test_a_tree_is_complete_only_while_its_content_is_current(studio):
    task = CookTree(source=studio.write({"a.note": "one"}).art, out=studio.out)
    assert not task.complete()
    assert not studio.out.exists()
    assert luigi.build([task], local_scheduler=True)
    assert task.complete()
    studio.write({"a.note": "two"})
    assert not task.complete()


def test_one_asset_is_cooked_as_the_whole_tree_would_cook_it(studio):
    studio.write({"a.note": "tell a", "[x].digest": "", "x.digest": ""})
    task = CookAsset(source=studio.art, out=studio.out, asset="[x].digest")
    task.run()
    assert studio.outputs().keys() == {"[x].digest.txt", "manifest.json"}
    assert studio.text(task.record().outputs[0].path) == "a"
    assert task.complete()
    studio.write({"a.note": "tell b"})
    assert not task.complete()


def test_a_failed_asset_fails_the_task(studio):
    task = CookTree(source=studio.write({"a.note": "fail no"}).art, out=studio.out)
    with pytest.raises(KilnError, match=r"a\.note: no"):
        task.run()
    assert not task.complete()


@pytest.mark.parametrize("workers", ["1", "2"])
def test_the_tasks_run_from_luigis_own_command(studio, workers, any_start_method):
    (studio.folder / "luigi.cfg").write_text("[worker]\ntimeout=100\nwait_interval=0.05")
    words = [sys.executable, "-m", "luigi", "--module", "assetkiln_tasks.plugin"]
    words += ["assetkiln.CookTree", "--source", studio.write({"a.note": "x"}).art, "--out", "out"]
    subprocess.run(
        [*words, "--local-scheduler", "--workers", workers, "--worker-timeout", "100"],
        cwd=studio.folder,
        check=True,
    )
    assert studio.text("a.note.txt") == "x\n"


@pytest.mark.parametrize("runner", ["command", "graph"])
def test_the_command_and_a_graph_run_the_same_tasks_and_a_failure_shows(studio, events, runner):
    studio.write({"a.digest": "", "good.note": "tell word", "bad.note": "fail no"})
    if runner == "command":
        assert studio.build().failed == ["bad.note"]
    else:
        assert not luigi.build([CookTree(studio.art, studio.out)], local_scheduler=True)
    *stages, verdict = events
    assert stages[:2] == [("note", True), ("digest", True)]
    assert (stages[2:], verdict) == ([("WriteManifest", True)], ("CookTree", False))
    assert studio.text("a.digest.txt") == "word"
    assert studio.outputs() == studio.clean_outputs()


def test_luigi_passes_over_kinds_that_are_current(studio, events):
    studio.write({"a.digest": "", "a.note": ""}).build()
    events.clear()
    studio.write({"a.digest": "saved"}).build()
    assert [name for name, _ in events] == ["digest", "WriteManifest", "CookTree"]


def test_a_kind_is_a_task_that_knows_its_content_and_its_files(studio):
    studio.write({"a.note": "tell a", "b.note": "fail no", "all.digest": ""})
    notes, digests = (CookKind(studio.art, studio.out, kind=kind) for kind in ("note", "digest"))
    assert luigi.build([digests], local_scheduler=True)
    assert [target.open().read() for target in digests.output()] == ["a"]
    with pytest.raises(KilnError, match=r"b\.note: no"):
        notes.run()
    assert (digests.complete(), notes.complete()) == (True, False)
    studio.write({"a.note": "tell b"})
    assert not digests.complete()
    with pytest.raises(KilnError, match="Did you mean 'note'"):
        CookKind(studio.art, studio.out, kind="notes").run()


def test_the_manifest_is_incomplete_once_a_source_is_gone(studio):
    task = WriteManifest(studio.write({"a.note": "", "b.note": "fail no"}).art, studio.out)
    assert luigi.build([task], local_scheduler=True) and task.complete()
    (studio.art / "a.note").unlink()
    assert not task.complete()
    assert luigi.build([task], local_scheduler=True)
    assert task.records().keys() == {"b.note"}


def test_each_run_of_a_graph_tries_a_crashed_asset_again(studio, log):
    task = CookTree(studio.write({"a.note": "log a\nexit"}).art, studio.out)
    assert not luigi.build([task], local_scheduler=True)
    tries = len(logged(log))
    assert not luigi.build([task], local_scheduler=True)
    assert len(logged(log)) == tries + 1


def test_a_crash_outside_the_selection_does_not_leave_the_task_incomplete(studio):
    studio.write({"a.note": "exit", "all.digest": ""})
    task = CookAsset(source=studio.art, out=studio.out, asset="all.digest")
    task.run()
    assert task.complete()
    studio.write({"a.note": "tell a"})
    assert not task.complete()


def test_cooking_one_asset_leaves_another_complete_and_verifiable(studio):
    studio.write({"a.note": "tell a", "b.note": "", "all.digest": ""})
    tasks = [
        CookAsset(source=studio.art, out=studio.out, asset=a) for a in ("all.digest", "b.note")
    ]
    for task in tasks:
        task.run()
    assert all(task.complete() for task in tasks)
    with Session.reopen(Options(source=str(studio.art), out=str(studio.out))) as session:
        plan = session.plan(session.configure(), print)
    assert plan.answer("all.digest", "digest", "facts:words")[0] == ["a"]


def test_the_commands_tasks_start_no_thread_that_could_keep_it_from_ending():
    class Look(luigi.Task):
        step = luigi.IntParameter()

        def requires(self):
            return [Look(step=0)] * self.step

        def complete(self):
            return self.step < len(seen)

        def run(self):
            seen.append(set(threading.enumerate()))

    seen = []
    run_privately(lambda: Look(step=1))
    assert len(seen) == 2 and seen[1] <= seen[0]
