"""A source tree of notes (see plugin/notes_plugin.py) and its output folder."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

from assetkiln_tasks.build import build
from support import cooking

PLUGIN = Path(__file__).with_name("plugin")
STARTED = []  # The `studio` fixture ends these, so that a failed test leaves none running.


class Studio:
    def __init__(self, folder):
        self.folder = folder
        self.art = folder / "art"
        self.out = folder / "out"
        self.art.mkdir(parents=True)

    def write(self, files):
        cooking.write(self.art, files)
        return self

    def configure(self, text):
        return self.write({"assetkiln.toml": text})

    def build(self, **options):
        return build(self.art, self.out, **{"jobs": 2} | options)

    def run(self, *arguments, **options):
        return cooking.run("build", self.art, "-o", self.out, *arguments, **options)

    def start(self, *arguments, command="build", **options):
        words = [sys.executable, "-m", "assetkiln_tasks", command, self.art, "-o", self.out]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        STARTED.append(subprocess.Popen([*words, *map(str, arguments)], **pipes, **options))
        return STARTED[-1]

    def text(self, path):
        return (self.out / path).read_text()

    def error(self, source):
        [diagnostic] = cooking.manifest(self.out)[source]["diagnostics"]
        return diagnostic["message"]

    def outputs(self):
        return snapshot(self.out)

    def clean_outputs(self, **options):
        clean = self.folder / "clean"
        shutil.rmtree(clean, ignore_errors=True)
        build(self.art, clean, jobs=1, **options)
        return snapshot(clean)


def snapshot(out):
    """Every public file's content, and every folder."""
    return {
        path.relative_to(out).as_posix(): path.is_file() and path.read_bytes()
        for path in out.rglob("*")
        if ".assetkiln" not in path.parts
    }


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def logged(log):
    """The (word, process id) pairs that `log` lines have written."""
    lines = log.read_text().splitlines() if log.exists() else []
    return [(word, int(pid)) for word, pid in map(str.split, lines)]
