"""Installs this checkout's code for Windows Python, redoing only what changed."""

import shutil
import subprocess
import tomllib
from contextlib import chdir
from pathlib import Path
from typing import Any

from tools.windows import wine
from tools.windows.wine import PYTHON, PYTHON_VERSION, REPOSITORY, SITE

PACKAGES = ("pipeline/assetkiln", "shader_flags/assetkiln_shaders", "tasks/assetkiln_tasks")
_MADE = {".pyc", ".pyd", ".so"}  # from the sources, on one system or the other


def description() -> dict[str, Any]:
    return tomllib.loads((REPOSITORY / "pyproject.toml").read_text("utf-8"))["project"]


def is_stale(made: Path, source: Path) -> bool:
    return not made.exists() or made.stat().st_mtime < source.stat().st_mtime


def install() -> None:
    with wine.locked(SITE):
        for package in PACKAGES:
            _mirror(REPOSITORY / package, SITE / Path(package).name)
        kernels = (SITE / "assetkiln/kernels").glob("[!_]*.py")
        if any(is_stale(kernel.with_suffix(".pyd"), kernel) for kernel in kernels):
            _compile_kernels()
        _write_record(description())


def _mirror(source: Path, copy: Path) -> None:
    def files(folder: Path) -> set[Path]:
        found = (path for path in folder.rglob("*") if path.suffix not in _MADE and path.is_file())
        return {path.relative_to(folder) for path in found}

    wanted, there = files(source), files(copy)
    for name in there - wanted:
        (copy / name).unlink()
        (copy / name).with_suffix(".pyd").unlink(missing_ok=True)
    for name in wanted:
        content = (source / name).read_bytes()
        if name not in there or (copy / name).read_bytes() != content:
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).write_bytes(content)


def _compile_kernels() -> None:
    from hatch_build import GCC_FLAGS, translate

    with chdir(REPOSITORY):
        extensions = translate(REPOSITORY / "build/kernels")
    python = (f"-I{PYTHON}/include", PYTHON / f"python{PYTHON_VERSION.replace('.', '')}.dll")
    options = (*GCC_FLAGS, "-O2", "-shared", "-static", "-s")
    for extension in extensions:
        library = SITE / f"{extension.name.replace('.', '/')}.pyd"
        (code,) = (REPOSITORY / source for source in extension.sources)
        if is_stale(library, code):
            subprocess.run([wine.CC, *options, code, *python, "-o", library], check=True)
        library.touch()


def _write_record(project: dict[str, Any]) -> None:
    """What an installer leaves, by which the steps and the version are found."""
    from assetkiln import __version__

    record = SITE / f"assetkiln-{__version__}.dist-info"
    for old in {*SITE.glob("*.dist-info")} - {record}:
        shutil.rmtree(old)
    record.mkdir(exist_ok=True)
    lines = []
    for group, points in project["entry-points"].items():
        lines += [f"[{group}]", *(f"{name} = {target}" for name, target in points.items())]
    texts = {
        "METADATA": f"Metadata-Version: 2.1\nName: assetkiln\nVersion: {__version__}\n",
        "entry_points.txt": "\n".join(lines) + "\n",
    }
    for name, text in texts.items():
        if not (record / name).exists() or (record / name).read_text() != text:
            (record / name).write_text(text)
