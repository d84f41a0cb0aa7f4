import os
import sys

import pytest
from hypothesis import HealthCheck, settings

from assetkiln import kernels
from assetkiln.engine import steps
from assetkiln.engine.pool import START_METHOD
from support.studio import PLUGIN, STARTED, Studio

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


# Tests run the kernels with bounds checks on, and commands that they start run the usual ones.
if sys.platform != "win32":  # where an install from wheels has no compiler
    from hatch_build import ROOT, compile_kernels

    CHECKED = ROOT / "build" / "checked"
    kernels.__path__.insert(0, str(compile_kernels(CHECKED, CHECKED, checked=True)[0].parent))


@pytest.fixture
def install(monkeypatch):
    """Make the plugins in a folder visible, here and in commands, for one test."""

    def forget():
        steps.installed_steps.cache_clear()
        steps._distributions.cache_clear()

    def add(folder):
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        forget()

    yield add
    forget()


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setenv("NOTES_LOG", str(tmp_path / "log"))
    return tmp_path / "log"


@pytest.fixture
def studio(tmp_path, install, log, monkeypatch):
    install(PLUGIN)
    monkeypatch.delenv("ASSETKILN_CACHE", raising=False)
    yield Studio(tmp_path)
    while STARTED:
        with STARTED.pop() as process:
            process.kill()


@pytest.fixture(params=["default"] if sys.platform == "win32" else ["default", "spawn"])
def any_start_method(request, monkeypatch):
    """Run a test as this system starts processes, and again as Windows does."""
    if request.param == "spawn":
        monkeypatch.setenv(START_METHOD, "spawn")
