"""Where the Windows machine is kept, and how to start a program on it."""

import fcntl
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL

REPOSITORY = Path(__file__).resolve().parents[2]
# Several checkouts may share one machine. Each installs its own code in its own `SITE`.
MACHINE = Path(os.environ.get("ASSETKILN_WINDOWS") or REPOSITORY / ".venv/windows")
SITE = REPOSITORY / ".venv/windows-site"

PREFIX = MACHINE / "prefix"
PYTHON = MACHINE / "python"
PACKAGES = PYTHON / "Lib/site-packages"
PROGRAMS = MACHINE / "programs"  # dxc.exe
PYTHON_VERSION = "3.13"

WINE, SERVER = "/usr/lib/wine/wine64", "/usr/lib/wine/wineserver64"
CC, CXX = "x86_64-w64-mingw32-gcc-posix", "x86_64-w64-mingw32-g++-posix"


def windows_path(path: str | Path) -> str:
    """Drive Z: is the root of this system."""
    return "Z:" + os.path.abspath(path).replace("/", "\\")


def environment(prefix: Path = PREFIX) -> dict[str, str]:
    # Windows programs would take Linux's paths in these for their own.
    foreign = ("PYTHON", "TMP", "TEMP", "DISPLAY", "PYTEST_")
    return {name: value for name, value in os.environ.items() if not name.startswith(foreign)} | {
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        # No prompts to install .NET or a browser, no crash dialog, and Microsoft's libraries first.
        "WINEDLLOVERRIDES": "mscoree=;mshtml=;winedbg.exe=;ucrtbase,d3dcompiler_47=n,b",
        "WINE_D3D_CONFIG": "renderer=vulkan",  # The OpenGL one refuses R8G8_SNORM vertices.
        "LC_ALL": "C.UTF-8",
        "PYTHONPATH": windows_path(SITE),
    }


def boot(env: dict[str, str]) -> None:
    """Start Wine's services apart, or they would hold the first program's pipes open."""
    quietly = {"env": env, "stdin": DEVNULL, "stdout": DEVNULL, "stderr": DEVNULL}
    Path(env["WINEPREFIX"]).mkdir(parents=True, exist_ok=True)
    with locked(Path(env["WINEPREFIX"])):
        if subprocess.run([SERVER, "--persistent=60"], **quietly).returncode == 0:
            subprocess.run([WINE, "wineboot"], check=True, **quietly)


def shut_down(env: dict[str, str]) -> None:
    for option in ("--kill", "--wait"):
        subprocess.run([SERVER, option], env=env)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Tests run in several processes."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
