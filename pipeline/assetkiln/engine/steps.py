"""Finds the installed asset kinds, and says which version of each is here.

This reads the installers' records (the `*.dist-info` folders) directly: importlib.metadata alone
takes as long as a whole build with nothing to do.
"""

import importlib
import os
import sys
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from typing import Any

from assetkiln.engine.copying import COPY
from assetkiln.engine.files import Files, digest_of_value
from assetkiln.errors import UsageError
from assetkiln.model import Step

GROUP = "assetkiln.steps"
_RESERVED = {"build", "budget", "copy", "exclude", "kind", "match", "profile", "rule"}
# What has a say in every step's outputs, messages or line in the manifest.
SHARED_CODE = (
    "assetkiln.engine.context",
    "assetkiln.engine.cook",
    "assetkiln.errors",
    "assetkiln.kernels",
    "assetkiln.manifest",
    "assetkiln.model",
    "assetkiln.paths",
    "assetkiln.shader_facts",
)
SHARED_LIBRARIES = ("msgspec",)
_loaded_versions: dict[object, str] = {}


@cache
def installed_steps() -> dict[str, Step[Any]]:
    """The steps by name, each after those whose facts it asks for."""
    found: dict[str, Step[Any]] = {COPY.name: COPY}
    for target in sorted({*_entry_points()}):
        step = _load(target)
        if step.name in found or step.name in _RESERVED or not step.name.isidentifier():
            raise UsageError(f"the plugin {target} cannot name its step '{step.name}'. Rename it.")
        found[step.name] = step

    ordered: dict[str, Step[Any]] = {}
    while waiting := sorted(found.keys() - ordered.keys()):
        ready = [name for name in waiting if not set(found[name].after) & set(waiting)]
        if not ready:
            raise UsageError(f"the steps {', '.join(waiting)} come after each other in a circle.")
        ordered |= {name: found[name] for name in ready}
    return ordered


def version_of(step: Step[Any], files: Files) -> str:
    """A digest of the code and libraries that decide what a step writes."""
    modules = sorted({step.cook.__module__, *step.code, *SHARED_CODE})
    code = [files.digest(path) for module in modules for path in _files_of(module)]
    names = (*step.libraries, *SHARED_LIBRARIES)
    libraries = [_distributions().get(_normal(name), ("",))[0] for name in names]
    return digest_of_value([step.name, step.version, code, libraries])


def library_versions() -> dict[str, str]:
    """Of those that are installed, the libraries that have a say in some step's version."""
    names = {*SHARED_LIBRARIES, *(n for step in installed_steps().values() for n in step.libraries)}
    found = _distributions()
    return {
        name: found[_normal(name)][0]
        for name in sorted(names, key=_normal)
        if _normal(name) in found
    }


def running_version(step: Step[Any], files: Files) -> str:
    """`version_of`, for cooking: old code in memory must not sign its work as the new on disk."""
    version = version_of(step, files)
    if _loaded_versions.setdefault(step.cook, version) != version:
        raise UsageError(f"the {step.name} step's code changed after it was loaded. Start again.")
    return version


def _load(target: str) -> Step[Any]:
    module, _, name = target.partition(":")
    try:
        step = getattr(importlib.import_module(module), name)
    except Exception as error:
        raise UsageError(
            f"the plugin {target} failed to load: {error!r}. Mend or remove it."
        ) from None
    if not isinstance(step, Step):
        raise UsageError(f"the plugin {target} is not an assetkiln.model.Step. Mend or remove it.")
    return step


def _entry_points() -> Iterator[str]:
    for _, folder in _distributions().values():
        try:
            with open(os.path.join(folder, "entry_points.txt"), "rb") as file:
                text = file.read().decode()
        except OSError:
            continue
        for line in text.partition(f"[{GROUP}]")[2].partition("\n[")[0].splitlines():
            if "=" in line and not line.lstrip().startswith("#"):
                yield line.partition("=")[2].replace(" ", "")


@cache
def _distributions() -> dict[str, tuple[str, str]]:
    """Each installed distribution's version and record folder. The first on the path wins."""
    found: dict[str, tuple[str, str]] = {}
    for folder in sys.path:
        for entry in os.listdir(folder) if os.path.isdir(folder) else ():
            if entry.endswith((".dist-info", ".egg-info")):
                name, _, version = entry.rpartition(".")[0].partition("-")
                found.setdefault(_normal(name), (version, os.path.join(folder, entry)))
    return found


def _normal(name: str) -> str:
    return name.lower().replace("-", "_").replace(".", "_")


@cache
def _files_of(module: str) -> list[str]:
    try:
        spec = find_spec(module)
    except ImportError:
        spec = None
    if spec is None or spec.origin is None:
        raise UsageError(f"a step lists '{module}' as its code, but there is no such module.")
    if not spec.submodule_search_locations:
        return [spec.origin.replace(os.sep, "/")]
    paths = []
    for folder, folders, names in os.walk(os.path.dirname(spec.origin)):
        folders[:] = [name for name in folders if name != "__pycache__"]
        names = [name for name in names if name[0] != "."]  # Finder and editors leave these.
        # A kernel counts by its source, so that all systems can share a cache.
        names = [name for name in names if not name.endswith((".so", ".pyd"))]
        paths += [os.path.join(folder, name).replace(os.sep, "/") for name in names]
    return sorted(paths)
