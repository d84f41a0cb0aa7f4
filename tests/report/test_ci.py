"""JUnit XML, the schemas, and what docs/ci.md shows."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from xml.dom import minidom

import pytest
from jsonschema import Draft202012Validator

from assetkiln.config import load_config
from assetkiln.engine.steps import installed_steps
from assetkiln.errors import UsageError
from assetkiln.model import Diagnostic, Record
from assetkiln.report.junit import junit
from assetkiln_tasks.cli import main
from support import cooking, needs
from support.reports import MARKUP

MANUAL = (needs.REPOSITORY / "docs" / "ci.md").read_text("utf-8")


def example(language):
    return re.search(rf"```{language}\n(.*?)```", MANUAL, re.S)[1]


def test_junit_has_every_asset_and_overrun_even_with_nothing_to_do(studio):
    studio.write({"a.note": "warn odd", "b.note": "x" * 50, "c.note": "fail it broke"}).build()
    studio.configure("budget.letters = 20\nbudget.total.letters = 30")
    file = studio.folder / "new" / "junit.xml"
    assert studio.run("--junit", file).returncode == 1
    root = minidom.parse(str(file)).documentElement
    assert [root.getAttribute(name) for name in ("tests", "failures", "errors")] == ["4", "2", "1"]
    found = {
        case.getAttribute("name"): case.getElementsByTagName("*")[0]
        for case in root.getElementsByTagName("testcase")
    }
    tags = [child.tagName for child in found.values()]
    assert tags == ["system-out", "failure", "error", "failure"]
    assert "letters is 51, over the limit of 20" in found["b.note"].getAttribute("message")


def test_names_stay_text_in_xml():
    record = Record(MARKUP, "mesh", "failed", diagnostics=[Diagnostic("error", "]]>\0\x1b\n<b>")])
    [case] = minidom.parseString(junit([record], [])).getElementsByTagName("testcase")
    assert case.getAttribute("name") == MARKUP
    assert case.getElementsByTagName("error")[0].firstChild.data == "]]>\ufffd\ufffd\n<b>"


@pytest.fixture
def schema(capsys):
    def validator(name):
        assert main(["schema", name]) == 0
        printed = json.loads(capsys.readouterr().out)
        Draft202012Validator.check_schema(printed)
        return Draft202012Validator(printed)

    return validator


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ((needs.SAMPLES / "assetkiln.toml").read_text("utf-8"), True),
        (example("toml"), True),
        ('exclude = "wip/"\nbuild.memory = "8 GiB"\nnote.footer = "a.txt"', True),
        ('[[profile.low.rule]]\nmatch = ["a", "b"]\nbudget.letters = 3', True),
        ("note.uper = true", False),
        ("mesh.max_vertices = 2", False),
        ('texture.format = "bc9"', False),
        ("[[rule]]\nmesh.quantize = false", False),
        ('exclude = ["!a"]', False),
        ("budget.triangels = 1", False),
        ('budget.total.bytes = "lots"', False),
        ("profile.low.exclude = []", False),
    ],
    ids=range(12),
)
def test_the_configurations_schema_agrees_with_the_build(studio, schema, text, valid):
    try:
        load_config(str(studio.configure(text).art), installed_steps())
    except UsageError:
        assert not valid
    else:
        assert valid
    assert schema("config").is_valid(tomllib.loads(text)) == valid


def test_the_manifests_schema_takes_a_real_one_and_refuses_a_spoilt_one(schema, samples):
    validator, text = schema("manifest"), (samples / "manifest.json").read_text("utf-8")
    validator.validate(json.loads(text))
    for old, new in (('"ok"', '"fine"'), ('"after"', '"later"'), ('"hash"', '"sum"')):
        assert not validator.is_valid(json.loads(text.replace(old, new, 1)))


def test_the_workflow_passes_actionlint(tmp_path):
    (tmp_path / "assets.yml").write_text(example("yaml"))
    command = [needs.program("actionlint"), "assets.yml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.skipif(os.name == "nt", reason="the workflow is for Linux")
def test_the_workflows_commands_pass_on_main_and_fail_on_growth(studio):
    scripts = re.findall(r"run: (assetkiln .*\n|\|\n(?: {10}.*\n)+)", example("yaml"))
    script = f'assetkiln() {{ "{sys.executable}" -m assetkiln_tasks "$@"; }}\n'
    script += "".join(each.removeprefix("|") for each in scripts)
    summary = studio.folder / "summary.md"
    options = {"cwd": studio.folder, "env": os.environ | {"GITHUB_STEP_SUMMARY": str(summary)}}
    for text, code, said in (("short", 0, "1 added"), ("much longer", 3, "Grew over the limit")):
        studio.write({"a.note": text})
        assert subprocess.run([needs.program("bash"), "-ec", script], **options).returncode == code
        assert said in summary.read_text("utf-8")
    assert (studio.folder / "cooked" / "report" / "index.html").exists()
    assert summary.read_text("utf-8").count("growth was not checked") == 1

    shutil.rmtree(studio.folder / "baseline")  # It is evicted, so the workflow checks main out.
    cooking.write(studio.folder / "base/art", {"a.note": "short"})
    assert subprocess.run([needs.program("bash"), "-ec", script], **options).returncode == 3
