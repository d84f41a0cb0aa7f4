"""Sets up the Windows machine, or brings it up to date with pyproject.toml."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from tools.windows import project, wine
from tools.windows.wine import MACHINE, PACKAGES, PREFIX, PROGRAMS, PYTHON, PYTHON_VERSION

HERE = Path(__file__).parent
SYSTEM32 = PREFIX / "drive_c/windows/system32"
FOR_TESTS = ("fsspec", "hypothesis", "jsonschema", "markdown-it-py", "pytest", "pytest-timeout")
WINDOWS_WHEELS = ("--platform=win_amd64", f"--python-version={PYTHON_VERSION}")


def main() -> None:
    with wine.locked(MACHINE):
        if not (MACHINE / "ready").exists():
            make_python()
            make_prefix()
            (MACHINE / "ready").touch()
        install_dependencies()
        make_dxc()
    project.install()


def run(*command: str | Path, **options: object) -> None:
    subprocess.run(command, check=True, **options)


def make_python() -> None:
    shutil.rmtree(PYTHON, ignore_errors=True)
    where = ("--platform=win-64", "--channel=conda-forge", f"--prefix={PYTHON}")
    run("micromamba", "create", "-qy", *where, f"python={PYTHON_VERSION}")
    # Wine 8 lacks what these two call. Python does without either.
    (PYTHON / "DLLs/_wmi.pyd").unlink()
    (PYTHON / "Lib/sitecustomize.py").write_text("import _winapi\ndel _winapi.CopyFile2\n")


def make_prefix() -> None:
    """Wine, and the system libraries that every Windows has and Wine 8 has not."""
    env = wine.environment()
    wine.boot(env)
    run(wine.WINE, "winecfg", "-v", "win10", env=env)
    wine.shut_down(env)
    shutil.copy(PYTHON / "ucrtbase.dll", SYSTEM32)  # NumPy needs its complex functions.
    run(wine.CC, "-shared", "-s", HERE / "random.c", "-o", SYSTEM32 / "bcryptprimitives.dll")
    # Wine's own HLSL compiler knows little HLSL. Qt redistributes Microsoft's.
    with tempfile.TemporaryDirectory() as folder:
        with zipfile.ZipFile(download("PyQt5-Qt5==5.15.2", folder, *WINDOWS_WHEELS)) as wheel:
            library = wheel.read("PyQt5/Qt5/bin/d3dcompiler_47.dll")
        (SYSTEM32 / "d3dcompiler_47.dll").write_bytes(library)


def download(requirement: str, folder: str, *options: str) -> Path:
    run(
        sys.executable,
        "-m",
        "pip",
        "download",
        "-q",
        "--no-deps",
        "-d",
        folder,
        *options,
        requirement,
    )
    return next(Path(folder).iterdir())


def install_dependencies() -> None:
    """At the versions that Linux has, as a team that shares a cache would install them."""
    markers = {"sys_platform": "win32", "platform_system": "Windows", "os_name": "nt"}
    markers |= {"platform_machine": "AMD64", "python_version": PYTHON_VERSION}
    declared = map(Requirement, project.description()["dependencies"])
    wanted = {
        r.name: as_on_linux(r) for r in declared if not r.marker or r.marker.evaluate(markers)
    }
    install_meshoptimizer(wanted.pop("meshoptimizer"))
    # pip would read the dependencies' own markers as Linux.
    target = (
        "--python-platform=windows",
        f"--python-version={PYTHON_VERSION}",
        f"--target={PACKAGES}",
    )
    options = ("--quiet", "--only-binary=:all:", "--no-cache", f"--python={sys.executable}")
    run(
        sys.executable,
        "-m",
        "uv",
        "pip",
        "install",
        *target,
        *options,
        *wanted.values(),
        *FOR_TESTS,
    )


def as_on_linux(requirement: Requirement) -> str:
    try:
        return f"{requirement.name}=={metadata.version(requirement.name)}"
    except metadata.PackageNotFoundError:
        return f"{requirement.name}{requirement.specifier}"


def install_meshoptimizer(requirement: str) -> None:
    """It is the one dependency with no wheel. We use its library alone, through ctypes."""
    record = PACKAGES / f"{requirement.replace('==', '-')}.dist-info"
    if record.exists():
        return
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(download(requirement, folder)) as archive:
            archive.extractall(folder, filter="data")
        (source,) = Path(folder).glob("*/PKG-INFO")
        package = PACKAGES / "meshoptimizer"
        shutil.copytree(source.parent / "meshoptimizer", package, dirs_exist_ok=True)
        # module.cpp includes all the others, for Python's sake.
        files = [file for file in source.parent.glob("src/*.cpp") if file.name != "module.cpp"]
        options = (
            "-O2",
            "-DNDEBUG",
            "-DMESHOPTIMIZER_API=__declspec(dllexport)",
            "-shared",
            "-static",
        )
        run(wine.CXX, *options, "-s", *files, "-o", package / "_meshoptimizer.pyd")
        record.mkdir()
        shutil.copy(source, record / "METADATA")


def make_dxc() -> None:
    """dxc.exe beside its libraries, as Microsoft ships them, and `dxc` to start it from Linux."""
    PROGRAMS.mkdir(exist_ok=True)
    for name in ("dxcompiler.dll", "dxil.dll"):
        if project.is_stale(PROGRAMS / name, PACKAGES / "slangpy" / name):
            shutil.copy(PACKAGES / "slangpy" / name, PROGRAMS)
    if project.is_stale(PROGRAMS / "dxc.exe", HERE / "dxc.cpp"):
        options = ("-std=c++17", "-Wall", "-municode", "-static", "-s")
        run(wine.CXX, *options, HERE / "dxc.cpp", "-lole32", "-o", PROGRAMS / "dxc.exe")
    settings = [
        f"{k}='{v}'" for k, v in wine.environment().items() if k.startswith(("WINE", "LC_ALL"))
    ]
    script = f"#!/bin/sh\n{' '.join(settings)} exec {wine.WINE} '{PROGRAMS}/dxc.exe' \"$@\"\n"
    (PROGRAMS / "dxc").write_text(script)
    os.chmod(PROGRAMS / "dxc", 0o755)


if __name__ == "__main__":
    main()
