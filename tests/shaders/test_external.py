"""glslc is the real one. dxc and fxc are stand-ins that record how they are run: see also
tests/windows, which has the real ones.
"""

import json
import os
import shlex
import sys

import pytest

from assetkiln.errors import AssetError
from support import needs
from support.cooking import write
from support.shaders import cook, interface, shade

PIXEL = """#include "..\\LIB\\tint.h"
float4 main(nointerpolation float3 n : NORMAL, float2 uv : TEXCOORD3, float a : FOG) : SV_Target
{ return float4(uv, a, TINT); }"""
VERTEX = """void main(float2 p : POSITION, out float4 clip : SV_Position, out float a : FOG,
    out float2 uv : TEXCOORD3, out nointerpolation float3 n : NORMAL)
{ clip = float4(p, 0.5, 1); a = 3; uv = float2(1, 2); n = 0; }"""


@pytest.fixture
def project(tmp_path):
    write(tmp_path, {"lib/tint.h": "#define TINT 4"})
    return tmp_path


def stand_in(folder, ending=""):
    """A compiler whose output is its arguments and the files that it was given."""
    if os.name == "nt":
        pytest.skip("the stand-in is a script")
    script = f"""import json, os, sys
words = sys.argv[1:]
files = sorted(os.path.join(root, name)[2:] for root, _, names in os.walk(".") for name in names)
if not any(word[1:] == "Fo" for word in words): sys.exit("no such option")
{ending}
json.dump([words, files], open(words[[word[1:] for word in words].index("Fo") + 1], "w"))"""
    # A "#!" line cannot name a Python whose path has a space.
    launcher = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -S "$0.py" "$@"'
    write(folder, {"the tools/compiler": launcher, "the tools/compiler.py": script})
    (folder / "the tools/compiler").chmod(0o755)
    return "the tools/compiler"


@pytest.mark.parametrize("flags", [[], ["preserve-inputs", "full-precompile"]])
def test_glslcs_pixel_stage_links_with_slangs_vertex_stage(project, flags):
    needs.program("glslc")
    pixel = cook(project, PIXEL, "s/a_ps.hlsl", compiler="glslc", flags=flags)
    assert (interface(pixel.text(), "Input").get(12) == ("v3float", "Flat")) == bool(flags)
    assert "OpSource" not in pixel.text()
    vertex = cook(project, VERTEX, "a_vs.hlsl")
    assert shade(pixel.code(), vertex.code()) == pytest.approx([1, 2, 3, 4])


def test_an_array_that_glslc_splits_keeps_its_locations(tmp_path):
    needs.program("glslc")
    text = "struct In { float2 uv[2] : TEXCOORD1; }; float4 main(In i) : SV_Target {"
    built = cook(tmp_path, text + "return i.uv[1].x; }", compiler="glslc")
    assert interface(built.text(), "Input") == {2: ("v2float",)}


def test_glslc_has_slangs_bindings(tmp_path):
    needs.program("glslc")
    text = """cbuffer C : register(b1) { float4x4 m; }; Texture2D t : register(t1);
        SamplerState s : register(s1); StructuredBuffer<float4> b : register(t2);
        RWStructuredBuffer<float4> u : register(u1); RWTexture2D<float4> w : register(u2);
        [numthreads(1, 1, 1)] void main()
        { w[uint2(0, 0)] = u[0] = mul(m, t.SampleLevel(s, 0, 0)) + b[0]; }"""

    def bindings(compiler):
        resources = cook(tmp_path, text, "a.hlsl", compiler=compiler).reflection()["resources"]
        return [(item["kind"], item["binding"], item.get("bytes")) for item in resources]

    assert bindings("glslc") == bindings("slang")


def test_glslcs_errors_name_the_users_file(project):
    needs.program("glslc")
    write(project, {"lib/tint.h": "\nfloat Broken() { return nope; }"})
    with pytest.raises(AssetError, match=r"(?i)^lib/tint\.h:2:.*nope"):
        cook(project, PIXEL, "s/a_ps.hlsl", compiler="glslc")


@pytest.mark.parametrize(
    ("compiler", "switch", "profile", "suffix"),
    [("dxc", "-", "ps_6_0", ".dxil"), ("fxc", "/", "ps_5_0", ".dxbc")],
)
def test_direct3d_compilers_get_their_arguments(project, compiler, switch, profile, suffix):
    built = cook(
        project,
        PIXEL,
        "s/a_ps.hlsl",
        compiler=compiler,
        compiler_path=stand_in(project),
        flags=["preserve-inputs", "full-precompile", "re-z", "strip-dxil"],
        defines={"NOTE": "a b; $c"},
    )
    words, files = json.loads(built.code())
    pairs = {(name.removeprefix(switch), value) for name, value in zip(words, words[1:])}  # noqa: B905, RUF007
    assert pairs >= {
        ("T", profile),
        ("E", "main"),
        ("D", "NOTE=a b; $c"),
        ("D", "__XBOX_PRESERVE_ALL_INPUTS=1"),
        ("D", "__XBOX_FULL_PRECOMPILE_PROMISE=1"),
        ("D", "__XBOX_STRIP_DXIL=1"),
        ("D", "__XBOX_FORCE_PS_ZORDER_RE_Z=1"),
    }
    assert {switch + "Zpc", switch + "Qstrip_debug"} <= set(words)
    assert words[-1] == "s/a_ps.hlsl"
    assert [name.lower() for name in files] == ["lib/tint.h", "s/a_ps.hlsl"]
    assert built.record.outputs[0].path == "s/a_ps.hlsl" + suffix


def test_code_that_cannot_be_reflected_still_builds_and_says_so(project):
    settings = {"compiler": "dxc", "compiler_path": stand_in(project), "flags": ["re-z"]}
    built = cook(project, PIXEL, "s/a_ps.hlsl", **settings)
    assert built.details["permutations"][0]["reflection"] is None
    assert "re-z is not checked on main" in built.said("warning")


def test_nothing_merges_if_the_compiler_cannot_preprocess(project):
    write(project, {"console.h": ""})
    settings = {
        "compiler": "fxc",
        "compiler_path": stand_in(project),
        "permutations": {"A": [0, 1]},
    }
    text = f'#if defined(__XBOX_ONE) && A\n#include "console.h"\n#endif\n{PIXEL}'
    built = cook(project, text, "s/a_ps.hlsl", **settings)
    assert len(built.record.outputs) == 2
    assert "console.h" in built.record.inputs


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("os.kill(os.getpid(), 9)", "compiler crashed"),
        ("sys.exit(0)", "wrote no code"),
        (
            "sys.exit(os.path.abspath(words[-1]) + '(2,5-9): error X3004: no')",
            r"^s/a_ps\.hlsl:2:5: error X3004",
        ),
    ],
)
def test_a_compilers_failure_is_told(project, ending, message):
    with pytest.raises(AssetError, match=message):
        cook(project, PIXEL, "s/a_ps.hlsl", compiler="fxc", compiler_path=stand_in(project, ending))


def test_a_missing_compiler_or_target_says_what_to_do(project):
    with pytest.raises(AssetError, match="compiler_path"):
        cook(project, PIXEL, "s/a_ps.hlsl", compiler="dxc", compiler_path="tools/dxc")
    with pytest.raises(AssetError, match="glslc makes spirv, not dxil"):
        cook(project, PIXEL, "s/a_ps.hlsl", compiler="glslc", target="dxil")
