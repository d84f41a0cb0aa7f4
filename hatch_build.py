"""Compiles pipeline/assetkiln/kernels when a wheel is built. Run it to compile them in place."""

import os
import re
import sys
from pathlib import Path
from typing import Any

from Cython.Build import cythonize
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from setuptools import Distribution, Extension

ROOT = Path(__file__).parent
SOURCES = ROOT / "pipeline"
PACKAGE = "assetkiln.kernels"
HELPERS = re.compile(r"^from assetkiln\.kernels\.(_\w+) import (?:\([^)]*\)|.*)", re.MULTILINE)
# Fused multiply-adds would make results depend on the processor. MSVC makes none by default.
GCC_FLAGS = ["-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math", "-g0"]


def with_helpers(kernel: Path, scratch: Path) -> str:
    """A copy, with the helpers that it imports at its end, so that the C compiler can inline them.

    Cython's own way to share them is a .pxd file, which is not Python.
    """
    text = kernel.read_text("utf-8")
    helpers = [kernel.with_name(f"{name}.py").read_text("utf-8") for name in HELPERS.findall(text)]
    text = "\n".join([HELPERS.sub(lambda found: "\n" * found[0].count("\n"), text), *helpers])
    copy = scratch / "joined" / kernel.name
    if not copy.exists() or copy.read_text("utf-8") != text:  # its time says when to compile it
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(text, "utf-8")
    return os.path.relpath(copy)


def translate(scratch: Path, *, checked: bool = False) -> list[Extension]:
    """Write each kernel as C. With `checked`, an index out of bounds raises an error."""
    flags = [] if sys.platform == "win32" else [*GCC_FLAGS, "-O1" if checked else "-O3"]
    files = sorted(SOURCES.joinpath(*PACKAGE.split(".")).glob("[!_]*.py"))
    modules = {"_runtime": [], **{file.stem: [with_helpers(file, scratch)] for file in files}}
    extensions: list[Extension] = cythonize(
        [Extension(f"{PACKAGE}.{n}", s, extra_compile_args=flags) for n, s in modules.items()],
        build_dir=str(scratch),
        shared_utility_qualified_name=f"{PACKAGE}._runtime",  # or each would hold a copy of it
        compiler_directives={
            "language_level": 3,
            "boundscheck": checked,
            "initializedcheck": checked,
            "wraparound": False,
            "cdivision": True,
            "infer_types": True,
            "show_performance_hints": False,
            "legacy_implicit_noexcept": not checked,  # Looking for errors would take the GIL.
        },
        include_path=[str(SOURCES)],
        quiet=True,
    )
    return extensions


def compile_kernels(into: Path, scratch: Path, *, checked: bool = False) -> list[Path]:
    """Compile those that changed, into the package's folder under `into`. Returns them all."""
    distribution = Distribution({"ext_modules": translate(scratch, checked=checked)})
    build: Any = distribution.get_command_obj("build_ext")
    build.build_lib, build.build_temp, build.parallel = str(into), str(scratch), os.cpu_count()
    distribution.run_command("build_ext")
    return [Path(file) for file in build.get_outputs()]


class Hook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        scratch = ROOT / "build" / "kernels"
        if version == "editable":
            compile_kernels(SOURCES, scratch)
            return
        for file in compile_kernels(scratch, scratch):
            build_data["force_include"][str(file)] = file.relative_to(scratch).as_posix()
        build_data.update(pure_python=False, infer_tag=True)


if __name__ == "__main__":
    compile_kernels(SOURCES, ROOT / "build" / "kernels")
