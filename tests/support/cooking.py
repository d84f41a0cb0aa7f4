"""Two ways to cook in a test: one step in this process, or the whole command."""

import json
import subprocess
import sys
from pathlib import Path

import msgspec

from assetkiln.engine.context import AssetContext, RestOfBuild
from assetkiln.model import Cooked


class Project(RestOfBuild):
    """Stands in for the rest of a build."""

    def __init__(self, facts=None, others=None, assets=()):
        self.known = {"facts": facts or {}, "settings": others or {}}
        self.known["asset"] = {path: path for path in assets}

    def answer(self, question):
        sort, _, subject = question.partition(":")
        subject = subject.partition(":")[0] if sort == "settings" else subject
        return self.known.get(sort, {}).get(subject, super().answer(question))


def open_step(step, path, settings, root=None, project=None):
    root = Path(root or Path(path).parent)
    source = Path(path).relative_to(root).as_posix()
    files = {}

    def keep(name, parts):
        files[name] = b"".join(parts)

    context = AssetContext(str(root), source, step.name, project or Project(), keep)
    typed = msgspec.convert(settings, step.settings, dec_hook=lambda kind, value: kind(value))
    return context, typed, files


def cook(step, path, *, root=None, project=None, **settings):
    """Run one step on one file. `AssetError` propagates."""
    context, typed, files = open_step(step, path, settings, root, project)
    step.cook(context, typed)
    return Cooked(context.record, lambda name: memoryview(files[name]))


def verify(step, path, cooked, *, root=None, project=None, **settings):
    context, typed, _ = open_step(step, path, settings, root, project)
    step.verify(context, typed, cooked)


def inspect(step, path):
    context, typed, _ = open_step(step, path, {})
    return step.inspect(context, typed)


def said(record, *levels):
    """An asset's messages of those levels, or of all, one to a line."""
    return "\n".join(d.message for d in record.diagnostics if d.level in (levels or [d.level]))


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def run(*arguments, **options):
    """Run the `assetkiln` command."""
    command = [sys.executable, "-m", "assetkiln_tasks", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def build(source, out, *arguments, code=0, **options):
    """Run `assetkiln build --json`, check its exit code and return what it printed."""
    done = run("build", source, "-o", out, "--json", *arguments, **options)
    assert done.returncode == code, done.stderr
    return json.loads(done.stdout)


def manifest(out):
    """The manifest's assets, by source."""
    assets = json.loads((Path(out) / "manifest.json").read_bytes())["assets"]
    return {asset["source"]: asset for asset in assets}
