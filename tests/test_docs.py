"""The manual's examples and links work, and it leaves out no setting or option."""

import re
import shutil
import subprocess
import sys
import tomllib
from argparse import ArgumentParser
from importlib import import_module

import pytest

from assetkiln.config import BuildSettings, load_config
from assetkiln.engine.steps import installed_steps
from assetkiln_tasks.cli import COMMANDS
from support import cooking
from support.needs import REPOSITORY, SAMPLES

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def examples(language):
    return [
        pytest.param(code, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, code in enumerate(
            re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
        )
    ]


@pytest.mark.parametrize("code", examples("python"))
def test_python_examples_run(code, tmp_path):
    shutil.copytree(SAMPLES, tmp_path / "art")
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("text", examples("toml"))
def test_toml_examples_are_valid(text, tmp_path):
    steps, keys = installed_steps(), tomllib.loads(text).keys()
    assert keys
    if keys & {*steps, "rule", "profile", "budget"}:  # The others are frames and platforms.
        (tmp_path / "assetkiln.toml").write_text(text, "utf-8")
        assert load_config(str(tmp_path), steps).rules or keys == {"profile"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], anchor


def test_the_listed_api_exists_and_holds_all_that_the_manual_imports():
    rows = re.findall(r"^\| `([\w.]+)` \|(.*?)\|", (REPOSITORY / "docs/api.md").read_text(), re.M)
    listed = {(module, name) for module, names in rows for name in re.findall(r"\w+", names)}
    assert [pair for pair in listed if not hasattr(import_module(pair[0]), pair[1])] == []
    for_users = [each for each in examples("python") if not each.id.startswith("developing")]
    code = "".join(example.values[0] for example in for_users)
    imports = re.findall(r"^from (assetkiln[\w.]*) import (.*)", code, re.M)
    assert {(module, name) for module, names in imports for name in names.split(", ")} <= listed


def test_every_setting_metric_and_option_is_in_the_manual():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    names = {f"build.{name}" for name in BuildSettings.__struct_fields__}
    for step in installed_steps().values():
        names |= {*step.settings.__struct_fields__, *step.metrics}
    assert {name for name in names if not re.search(rf"`{name}(`| =)", manual)} == set()
    for command in COMMANDS:
        parser = ArgumentParser(add_help=False)
        import_module(f"assetkiln_tasks.cli.{command}").add_arguments(parser)
        options = re.findall(r"--[a-z-]+", parser.format_usage())
        assert f"assetkiln {command}" in manual
        assert [option for option in options if option not in manual] == []


def test_an_installed_plugin_gets_rules_the_cache_budgets_and_reports(tmp_path, install):
    site, art, out = tmp_path / "site", tmp_path / "art", tmp_path / "out"
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, REPOSITORY / "examples" / "captions"], check=True)
    install(site)
    art.mkdir()
    (art / "intro.captions").write_text("Ada: Light the kiln.\nBo: Now?")
    (art / "assetkiln.toml").write_text(
        "[[rule]]\nmatch = 'intro.*'\ncaptions.width = 5\nbudget.captions = 1"
    )
    cache = ("--cache", tmp_path / "cache")
    result = cooking.build(art, tmp_path / "first", *cache, code=3)
    assert "line 1 does not fit" in result["diagnostics"][0]["message"]
    assert cooking.build(art, out, *cache, "--report", code=3)["cached"] == ["intro.captions"]
    pages = [page.read_text("utf-8") for page in (out / "report").rglob("*.html")]
    assert any("line 1 does not fit" in page and "Captions" in page for page in pages)
