"""A machine for which Slang has no wheel installs the rest, and its shaders say what they need."""

import os
import tomllib

import pytest
from packaging.requirements import Requirement

from support import cooking, needs


@pytest.mark.parametrize(
    ("system", "machine", "version", "has_wheel"),
    [
        ("win32", "AMD64", "10.0.22631", True),
        ("win32", "ARM64", "10.0.22631", False),
        ("linux", "aarch64", "#1 SMP Debian 6.1.76-1", True),
        ("darwin", "x86_64", "Darwin Kernel Version 25.0.0", False),
        ("darwin", "arm64", "Darwin Kernel Version 24.6.0", False),
        ("darwin", "arm64", "Darwin Kernel Version 25.1.0", True),
    ],
)
def test_slang_is_required_only_where_it_has_a_wheel(system, machine, version, has_wheel):
    project = tomllib.loads((needs.REPOSITORY / "pyproject.toml").read_text())["project"]
    (slang,) = (Requirement(each) for each in project["dependencies"] if "slangpy" in each)
    there = {"sys_platform": system, "platform_machine": machine, "platform_version": version}
    assert slang.marker.evaluate(there) == has_wheel


def test_without_it_only_shaders_fail_and_glslc_still_works(tmp_path):
    needs.program("glslc"), needs.program("spirv-val")
    text = "float4 main() : SV_Target { return 1; }"
    files = {
        "site/sitecustomize.py": "import sys; sys.modules['slangpy'] = None",
        "art/assetkiln.toml": '[[rule]]\nmatch = "b*"\nshader.compiler = "glslc"',
        "art/a_ps.hlsl": text,
        "art/b_ps.hlsl": text,
        "art/c.obj": "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n",
    }
    cooking.write(tmp_path, files)
    env = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "VULKAN_SDK": ""}
    result = cooking.build(tmp_path / "art", tmp_path / "out", code=1, env=env)
    assert (result["built"], result["failed"]) == (["b_ps.hlsl", "c.obj"], ["a_ps.hlsl"])
    (error,) = cooking.manifest(tmp_path / "out")["a_ps.hlsl"]["diagnostics"]
    assert "no shader compiler" in error["message"]
    assert "Vulkan SDK" in error["message"]
