"""Which pages are made, from what, and which files the report may touch."""

import json
import re
import shutil
import threading

import pytest

from assetkiln.engine.publish import OutputFolder
from assetkiln.errors import UsageError
from assetkiln.report.names import icon_name, page_name
from assetkiln_tasks.build import build
from assetkiln_tasks.report import write_report
from support import cooking
from support.needs import REPOSITORY
from support.reports import page, words
from support.studio import Studio, snapshot
from support.textures import encoded, photo

PLUGIN = """
from assetkiln.model import Settings, Step
STEP = Step(name="line", suffixes=(".line",), settings=Settings, page="line_page",
            cook=lambda context, settings: context.emit(".txt", context.read()))
"""
FAULTS = """
import os
def faulty(subject):
    if subject.record.source == "crash.line":
        os._exit(1)
    assert subject.record.source != "bug.line"
SECTIONS = (faulty, *SECTIONS)
"""


def report(studio):
    studio.build()
    return write_report(studio.out)


def paint(studio, name="wall.png", seed=0):
    (studio.art / name).write_bytes(encoded(photo(32, seed=seed)))


def test_only_changed_assets_get_new_pages_and_deleted_ones_lose_theirs(studio):
    studio.write({"a.note": "one", "b.note": "two", "c.note": "three"})
    paint(studio)
    assert len(report(studio).written) == 4
    assert report(studio).written == []

    studio.write({"a.note": "changed"})
    (studio.art / "wall.png").unlink()
    (studio.out / "report" / page_name("c.note")).unlink()
    assert report(studio).written == ["a.note", "c.note"]

    other = Studio(studio.folder / "elsewhere")
    shutil.copytree(studio.art, other.art, dirs_exist_ok=True)
    report(other)
    assert studio.outputs() == other.outputs()


def test_pages_are_the_same_in_any_folder_and_however_workers_start(studio, any_start_method):
    paint(studio)
    report(studio)
    other = studio.folder / "other"
    cooking.build(shutil.copytree(studio.art, studio.folder / "copy"), other, "--report", "-j1")
    assert snapshot(other) == studio.outputs()


def test_an_ordinary_build_makes_no_report(studio):
    studio.write({"a.note": "one"}).build()
    assert not (studio.out / "report").exists()


def test_problems_come_first_and_a_budget_redoes_only_its_page(studio):
    studio.write({"a.note": "warn look here", "b.note": "x" * 50, "c.note": "fail it broke"})
    report(studio)
    studio.configure('budget.total.letters = 20\n[[rule]]\nmatch = "b.*"\nbudget.letters = 9')
    assert report(studio).written == ["b.note"]
    index = words(page(studio.out))
    order = ["c.note it broke", "b.note letters is 51", "budget.total.letters", "a.note look here"]
    places = [index.index(text) for text in [*order, "Before After"]]
    assert places == sorted(places)
    assert "over the limit of 9" in page(studio.out, "b.note")


def test_a_kind_with_no_page_of_its_own_shows_its_record(studio):
    report(studio.write({"a.note": "four"}))
    text = words(page(studio.out, "a.note"))
    assert "Letters 5" in text and "effort normal" in text and "a.note.txt 5 B" in text


def test_the_documented_page_works_and_a_faulty_section_spoils_no_other(studio, install):
    folder = studio.folder / "plugin"
    (folder / "line-1.dist-info").mkdir(parents=True)
    entry = "[assetkiln.steps]\nline = line_step:STEP\n"
    (folder / "line-1.dist-info" / "entry_points.txt").write_text(entry)
    (folder / "line_step.py").write_text(PLUGIN)
    manual = (REPOSITORY / "docs" / "reports.md").read_text("utf-8")
    (folder / "line_page.py").write_text(re.search(r"```python\n(.*?)```", manual, re.S)[1])
    install(folder)
    studio.write({"bug.line": "hello", "crash.line": "", "fine.line": "hello"})
    assert report(studio).warnings == []

    with (folder / "line_page.py").open("a") as file:
        file.write(FAULTS)
    assert studio.build().built == []
    made = write_report(studio.out)
    assert [warning.partition(":")[0] for warning in made.warnings] == ["bug.line", "crash.line"]
    assert "hello 5" in words(page(studio.out, "bug.line"))
    assert "could not be made" in page(studio.out, "crash.line")
    assert write_report(studio.out).written == ["bug.line", "crash.line"]


def test_a_source_that_changed_since_the_build_is_not_compared(studio):
    paint(studio)
    studio.build()
    paint(studio, seed=1)
    assert "1 page" in write_report(studio.out).warnings[0]
    assert "Source, result and difference" not in page(studio.out, "wall.png")
    paint(studio)
    assert write_report(studio.out).warnings == []
    assert "Source, result and difference" in page(studio.out, "wall.png")


def test_a_page_keeps_its_pictures_when_the_sources_go(studio):
    paint(studio)
    report(studio.configure("budget.psnr = 10"))
    shutil.rmtree(studio.art)
    assert write_report(studio.out).written == []
    assert "budgets are not shown" in page(studio.out)


def test_an_artifact_shows_what_it_can_and_says_what_it_lacks(samples, tmp_path):
    out = shutil.copytree(samples, tmp_path / "out", ignore=shutil.ignore_patterns(".*", "report"))
    write_report(out)
    for source in ("models/kiln.gltf", "textures/leaf_albedo.png"):
        assert 'class="viewer"' in page(out, source)
        assert "The source is not here" in page(out, source)
    assert "Not shown" not in page(out, "shaders/lit.hlsl")

    (tmp_path / "bare").mkdir()
    shutil.copy(samples / "manifest.json", tmp_path / "bare")
    assert len(write_report(tmp_path / "bare").warnings) <= 3
    text = words(page(tmp_path / "bare", "models/kiln.gltf"))
    assert "Vertex layout" in text and "models/kiln.gltf.glb is missing" in text
    for file in (tmp_path / "bare" / "report").rglob("*.html"):
        assert str(tmp_path) not in file.read_text("utf-8")


def test_other_files_in_the_report_folder_are_left_alone(studio):
    report(studio.write({"report/assets/a.note": "one"}))
    theirs = [studio.out / "report" / name for name in ("notes.html", icon_name("gone.png"))]
    for file in theirs:
        file.write_text("mine")
    shutil.rmtree(studio.out / ".assetkiln")
    report(studio)
    assert [file.read_text() for file in theirs] == ["mine", "mine"]
    assert studio.text("report/assets/a.note.txt") == "one\n"

    (studio.out / "report" / "index.html").write_text("mine")
    with pytest.raises(UsageError, match="did not write it"):
        write_report(studio.out)
    assert studio.text("report/index.html") == "mine"


def test_it_never_writes_among_the_sources(studio):
    art = studio.write({"a.note": "one"}).art.rename(studio.folder / "report")
    build(art, studio.folder)
    with pytest.raises(UsageError, match="among the sources"):
        write_report(studio.folder)
    assert [path.name for path in art.iterdir()] == ["a.note"]


def test_page_names_are_short_and_distinct_on_any_system():
    sources = ["A.png", "a.png", "b/a.png", "con.png", "日本.png", "x/" * 99 + "y" * 200 + ".png"]
    names = {page_name(source) for source in sources}
    assert len(names) == len(sources)
    assert all(re.fullmatch(r"assets/[a-z0-9_-]{13,41}\.html", name) for name in names)


def test_it_waits_for_a_build(studio):
    studio.write({"a.note": "one"}).build()
    waiting = threading.Event()
    options = {"on_wait": lambda holder: waiting.set()}
    thread = threading.Thread(target=write_report, args=[studio.out], kwargs=options)
    with OutputFolder(str(studio.out), "").locked(print):
        thread.start()
        assert waiting.wait(30)
        assert not (studio.out / "report").exists()
    thread.join()
    assert "a.note" in page(studio.out)


def test_the_command_needs_a_manifest_and_leaves_nothing_without_one(tmp_path):
    done = cooking.run("report", tmp_path / "none")
    assert done.returncode == 2 and "manifest.json" in done.stderr
    assert not list(tmp_path.iterdir())


def test_watch_keeps_the_report_current(studio):
    watcher = studio.write({"a.note": "warn first"}).start("--report", "--json", command="watch")
    try:
        watcher.stdout.readline()
        assert "first" in page(studio.out)
        studio.write({"a.note": "warn second"})
        assert any(json.loads(line)["built"] for line in watcher.stdout)
        assert "second" in page(studio.out)
    finally:
        watcher.terminate()
        watcher.communicate(timeout=20)
