"""What a step imports and does not list would leave stale outputs after an upgrade."""

import ast
import sys
from functools import cache
from importlib.metadata import packages_distributions
from importlib.util import find_spec
from pathlib import Path

import pytest
from msgspec.structs import replace

from assetkiln.engine.steps import SHARED_CODE, SHARED_LIBRARIES, installed_steps

HARMLESS = (
    "assetkiln.parallel",  # results do not depend on threads
    "assetkiln.engine.files.digest_of",  # BLAKE3, a standard
    "assetkiln_tasks.steps.STOCK_ENGINES",  # names of profiles, whose settings count
    "blake3",
    "scipy",  # serves only `verify`
)
# A model that cooks an image asks for the texture settings, whose digest covers that step's code.
BORROWED = {"mesh": ["assetkiln.texture", "imagecodecs"]}

distributions = cache(packages_distributions)


def is_under(name, parents):
    return any(f"{name}.".startswith(f"{parent}.") for parent in parents)


def imports_of(module):
    origin = Path(find_spec(module).origin)
    for file in origin.parent.rglob("*.py") if origin.name == "__init__.py" else [origin]:
        tree = ast.parse(file.read_bytes())
        tree.body = [node for node in tree.body if not is_for_types(node)]
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def is_for_types(node):
    return isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING"


def unlisted(step):
    own = (step.cook.__module__, *step.code)
    known = (*own, *SHARED_CODE, *HARMLESS, *BORROWED.get(step.name, ()), *sys.stdlib_module_names)
    libraries = {name.lower().replace("-", "_") for name in (*step.libraries, *SHARED_LIBRARIES)}
    found = set()
    for name in {name for module in own for name in imports_of(module)}:
        top = name.partition(".")[0]
        sources = {each.lower().replace("-", "_") for each in distributions().get(top, [top])}
        if not (is_under(name, known) or sources & libraries):
            found.add(name)
    return found


@pytest.mark.parametrize("kind", ["frame", "mesh", "shader", "texture"])
def test_a_step_lists_all_the_code_and_libraries_that_it_imports(kind):
    assert unlisted(installed_steps()[kind]) == set()


def test_a_gap_in_either_list_is_found():
    step = replace(installed_steps()["frame"], code=("assetkiln.frame",), libraries=())
    assert {"assetkiln.tables.convert", "highspy"} <= unlisted(step)
