import subprocess
import sys

import luigi
import pytest

from assetkiln.errors import KilnError
from assetkiln_tasks.graph import Work
from assetkiln_tasks.plugin import CookAsset, CookTree
from assetkiln_tasks.session import Options, Session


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


def test_luigi_runs_each_kinds_shards_in_order_and_then_the_manifest(studio, monkeypatch):
    monkeypatch.setattr("assetkiln_tasks.graph.SHARD_ASSETS", 2)
    ran = []
    monkeypatch.setattr(Work, "on_success", lambda task: ran.append(task.task_family))
    result = studio.write({"a.digest": ""} | {f"{n}.note": "" for n in range(5)}).build()
    assert ran == ["assetkiln.CookNote"] * 3 + ["assetkiln.CookDigest", "assetkiln.WriteManifest"]
    assert len(result.built) == 6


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
