"""Windows Python, Microsoft's DXC and Direct3D 11, under Wine. `.ci/windows` sets them up.

Windows Python runs this checkout's code. An argument that is a `Path` is given its Windows name.
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

from support.needs import REPOSITORY, missing, program


@cache
def _wine():
    if sys.platform != "linux":
        pytest.skip("runs Windows programs from Linux")
    from tools.windows import project, wine

    if not (wine.MACHINE / "ready").exists():
        missing("needs `.ci/windows --set-up`")
    project.install()
    return wine


def path(place):
    """What Windows calls a file."""
    return _wine().windows_path(place)


def start(*command, env=(), **options):
    """Start a Windows program, with pipes for its output."""
    wine = _wine()
    env = wine.environment() | dict(env)
    wine.boot(env)
    words = [path(word) if isinstance(word, Path) else str(word) for word in command]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([wine.WINE, *words], env=env, encoding="utf-8", **pipes | options)


def execute(*command, **options):
    """Run a Windows program to its end."""
    with start(*command, **options) as process:
        try:
            printed = process.communicate()
        finally:
            process.kill()
    return subprocess.CompletedProcess(command, process.returncode, *printed)


def python_exe():
    return _wine().PYTHON / "python.exe"


def python(*arguments, **options):
    return execute(python_exe(), *arguments, **options)


def run(*arguments, **options):
    """Run the `assetkiln` command."""
    done = python("-m", "assetkiln_tasks", *arguments, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def build(source, out, *arguments, code=0, **options):
    """Run `assetkiln build --json`, check its exit code and return what it printed."""
    done = run("build", source, "-o", out, "--json", *arguments, **options)
    assert done.returncode == code, done.stderr
    return json.loads(done.stdout)


def run_tests(*arguments):
    """Run some of these tests on Windows Python. One that needs a Linux program skips there."""
    plain = ("-q", "-p", "no:cacheprovider", "-m", "not not_under_wine")
    done = python("-m", "pytest", *plain, *arguments, cwd=REPOSITORY, env={"CI": ""})
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def dxc_exe():
    """DXC as a Windows program. It also takes `-dumpbin FILE`."""
    return _wine().PROGRAMS / "dxc.exe"


def dxc():
    """The same, as a program that Linux can start: for `compiler_path`, or its folder for PATH."""
    wine = _wine()
    wine.boot(wine.environment())
    return wine.PROGRAMS / "dxc"


class Screen:
    """A desktop with Direct3D 11, drawn by lavapipe: `with Screen() as screen: screen.execute()`.

    Wine keeps the display that it started with, so this is a Wine of its own.
    """

    def __enter__(self):
        wine = _wine()
        self._folder = tempfile.TemporaryDirectory(dir=wine.MACHINE)
        prefix = Path(self._folder.name, "prefix")
        subprocess.run(["cp", "--archive", "--link", wine.PREFIX, prefix], check=True)
        command = [program("Xvfb"), "-displayfd", "1", "-nolisten", "tcp"]
        self._display = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        display = ":" + os.fsdecode(self._display.stdout.readline()).strip()
        self.env = wine.environment(prefix) | {"DISPLAY": display}
        return self

    def execute(self, *command, **options):
        return execute(*command, env=self.env, **options)

    def __exit__(self, *_):
        _wine().shut_down(self.env)
        self._display.terminate()
        self._display.communicate()
        self._folder.cleanup()
