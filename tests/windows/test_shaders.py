"""Real DXC and Windows's own d3dcompiler_47: in process on Windows, and DXC as a Linux program."""

import os
import shutil

import pytest

from support import cooking, needs, windows
from support.shader_faults import ENTRIES, FOLDER, MISCOMPILED, Faults
from support.shaders import cook, disassemble, interface, shade

PATCHES = """struct V { float4 p : SV_Position; float2 uv : TEXCOORD2; };
struct T { float edges[3] : SV_TessFactor; float inside : SV_InsideTessFactor; };
T Factors() { T t = { 2, 2, 2, 2 }; return t; }
[domain("tri")] [partitioning("integer")] [outputtopology("triangle_cw")] [outputcontrolpoints(3)]
[patchconstantfunc("Factors")]
V Split(InputPatch<V, 3> v, uint i : SV_OutputControlPointID) { return v[i]; }
[domain("tri")]
V Place(T t, float3 at : SV_DomainLocation, const OutputPatch<V, 3> v) { return v[at.x > 0]; }
[maxvertexcount(1)] void Emit(point V v[1], inout PointStream<V> s) { s.Append(v[0]); }"""
MORE = {
    "stages/patches.hlsl": PATCHES,
    "stages/meshlet.hlsl": """struct V { float4 p : SV_Position; float2 uv : TEXCOORD2; };
        [outputtopology("triangle")] [numthreads(3, 1, 1)]
        void main(uint i : SV_GroupThreadID, out vertices V v[3], out indices uint3 t[1]) {
            SetMeshOutputCounts(3, 1); v[i] = (V)i; t[0] = uint3(0, 1, 2); }""",
    "stages/rays.hlsl": """RaytracingAccelerationStructure scene : register(t0);
        RWTexture2D<float4> image : register(u0); struct Hit { float4 color; };
        [shader("raygeneration")] void Cast() { Hit hit = (Hit)0;
            TraceRay(scene, 0, 255, 0, 0, 0, (RayDesc)1, hit); image[uint2(0, 0)] = hit.color; }
        [shader("miss")] void Sky(inout Hit hit) { hit.color = 1; }""",
    "older_ps.hlsl": "float4 main(float4 c : COLOR) : SV_Target { return c > 0 ? c : 1; }",
    "signed_ps.hlsl": """#include "LIB\\root.h"\n#include "lib/../lib/root.h"
        [RootSignature(ROOT)] float4 main() : SV_Target { return tint; }""",
    "lib/root.h": '#pragma once\n#define ROOT "CBV(b0)"\nfloat4 tint;',
    "broken_ps.hlsl": '#include "lib/broken.h"\nfloat4 main() : SV_Target { return F(); }',
    "lib/broken.h": "\nfloat F() { return nope; }",
}
STAGES = {
    "stages/patches.hlsl": {"Split": "hull", "Place": "domain", "Emit": "geometry"},
    "stages/meshlet.hlsl": {"main": "mesh"},
    "stages/rays.hlsl": {"Cast": "raygeneration", "Sky": "miss"},
    "invalid/cullAS.hlsl": {"main": "amplification"},
}
BAD = {"typo/sprite.hlsl", "encoding/fade.ps.hlsl", "doubling_ps.hlsl", "broken_ps.hlsl"}
# DXC's SPIR-V back end refuses these, as its DXIL one does not.
NOT_IN_SPIRV = {"miscompile/int_matrix_packing.hlsl", "registers/layout_ps.hlsl"}
PRESERVING = '[[rule]]\nmatch = "registers/pair.hlsl"\nshader.flags = ["preserve-inputs"]\n'


def failed(faults):
    return {source for source, asset in faults.assets.items() if asset["status"] != "ok"}


def registers(faults, source):
    resources = faults.reflection(f"registers/{source}.hlsl")["resources"]
    return {each["name"]: each["register"] for each in resources if each["kind"] != "counter"}


def test_windows_takes_dxc_for_spirv_with_no_set_up(tmp_path):
    faults = Faults(windows, tmp_path, more=MORE)
    assert failed(faults) == BAD | NOT_IN_SPIRV
    faults.check_bad_text()
    for source in sorted(set(MISCOMPILED) - NOT_IN_SPIRV):
        faults.check_answer(source)
    assert {source: faults.entries(source) for source in ENTRIES | STAGES} == ENTRIES | STAGES
    for source in faults.assets.keys() - failed(faults):
        for entry in faults.entries(source):
            disassemble(faults.code(source, entry), "vulkan1.2")
    assert "ArrayStride 4" in disassemble(faults.code("modern/half16.hlsl"))
    for entry in ("Split", "Place", "Emit"):
        assert faults.reflection("stages/patches.hlsl", entry)["outputs"][0]["location"] == 2
    assert faults.said("broken_ps.hlsl").startswith("lib/broken.h:2:20:")
    assert "compiled as 2018" in faults.said("older_ps.hlsl")
    assert f"SPIR-V by DXC {faults.assets['older_ps.hlsl']['compiler_version']}" in faults.printed


@pytest.mark.parametrize("profile", ["d3d12", "d3d11,retail"])
def test_reflection_is_the_bytecodes_own(tmp_path, profile):
    faults = Faults(windows, tmp_path, "--profile", profile, config=PRESERVING, more=MORE)
    faults.check_bad_text()
    assert faults.said("broken_ps.hlsl").startswith("lib/broken.h:2:20:")
    assert registers(faults, "noreg_ps") == {"Used": "b0", "albedo": "t0", "s": "s0"}
    assert registers(faults, "globals_ps") == {"$Globals": "b0", "B": "b1"}
    assert registers(faults, "uav_cs") == {"i": "t0", "o": "u0", "raw": "u1", "img": "u2"}
    # In Direct3D 11, UAVs come after the render targets.
    assert registers(faults, "uavps_ps") == {"img": "u0" if profile == "d3d12" else "u1"}
    assert faults.reflection("registers/uavps_ps.hlsl")["depth"]["causes"] == ["UAV write"]
    assert faults.reflection("registers/uav_cs.hlsl")["threads"] == [8, 8, 1]
    pixel = faults.reflection("registers/pair.hlsl", "PSMain")
    inputs = [(each["semantic"], each["location"], each["used"]) for each in pixel["inputs"]]
    assert inputs == [("NORMAL0", 1, False), ("TEXCOORD0", 2, False), ("COLOR0", 3, True)]
    assert pixel["preserves_inputs"]
    assert "keeps every input in its signature anyway" in faults.said("registers/pair.hlsl")
    assert faults.is_built("signed_ps.hlsl")
    assert "pragma" not in faults.said("signed_ps.hlsl")
    assert faults.entries("stages/patches.hlsl") == STAGES["stages/patches.hlsl"]
    if profile != "d3d12":
        assert b"RDEF" not in faults.code("registers/noreg_ps.hlsl")
        return
    assert failed(faults) == BAD
    assert {source: faults.entries(source) for source in ENTRIES | STAGES} == ENTRIES | STAGES
    assert b"RTS0" in faults.code("signed_ps.hlsl")
    models = {"modern/heap.hlsl": "6_6", "crash/rayquery.hlsl": "6_5", "crash/dst.hlsl": "6_0"}
    assert {source: faults.reflection(source)["shader_model"] for source in models} == models
    first, packed, *_ = faults.reflection("registers/layout_ps.hlsl")["resources"]
    assert (first["members"]["after"], first["members"]["h"], first["bytes"]) == (40, 220, 256)
    assert packed["members"] == {"p1": 32, "p2": 4}


@pytest.mark.parametrize("profile", ["d3d11", "d3d12,retail"])
def test_the_samples_layouts_and_bundles_follow_the_bytecode(tmp_path, profile):
    options = ["--profile", profile, "--only", "shaders", "--only", "models/tree.glb"]
    windows.build(needs.SAMPLES, tmp_path, *options)
    bundle = (tmp_path / "models/tree.glb.bundle.json").read_text()
    assert "baseColorTexture" in bundle
    assert cooking.manifest(tmp_path)["shaders/lit.hlsl"]["metrics"]["compiles"]["after"] < 16


def test_a_program_named_by_an_absolute_path_is_found(tmp_path):
    art = tmp_path / "art"
    config = f"[shader]\ncompiler = 'dxc'\ncompiler_path = '{windows.path(windows.dxc_exe())}'"
    cooking.write(art, {"assetkiln.toml": config, "a_ps.hlsl": MORE["older_ps.hlsl"]})
    windows.build(art, tmp_path / "out")
    assert (tmp_path / "out/a_ps.hlsl.dxil").read_bytes()[:4] == b"DXBC"


def test_dxbc_with_debug_information_verifies(tmp_path):
    cooking.write(tmp_path, {"art/a_ps.hlsl": MORE["older_ps.hlsl"]})
    given = tmp_path / "art", "-o", tmp_path / "out", "--profile", "d3d11,debug"
    assert [windows.run(command, *given).returncode for command in ("build", "verify")] == [0, 0]
    assert b"SPDB" in (tmp_path / "out/a_ps.hlsl.dxbc").read_bytes()


def test_installing_dxc_rebuilds_what_slang_made(tmp_path):
    art = tmp_path / "art"
    art.mkdir()
    shutil.copy(FOLDER / "miscompile/if_true.hlsl", art)
    sdk = tmp_path / "sdk"
    sdk.mkdir()
    (sdk / "bin").symlink_to(windows.dxc().parent)
    for compiler, more in (("slang", {}), ("dxc", {"VULKAN_SDK": str(sdk)})):
        assert cooking.build(art, tmp_path / "out", env=os.environ | more)["built"]
        assert cooking.manifest(tmp_path / "out")["if_true.hlsl"]["compiler"] == compiler


def test_the_programs_spirv_links_with_slangs_and_merges_permutations(tmp_path):
    settings = {"compiler_path": str(windows.dxc()), "flags": ["preserve-inputs"]}
    cooking.write(tmp_path, {"lib/Tint.h": "#define TINT 4"})
    text = """#define FILE "../lib/Tint.h"\n#include FILE
        RWByteAddressBuffer log; void Note(RWByteAddressBuffer to) {}
        float4 main(float3 n : NORMAL, float2 uv : TEXCOORD3, float a : FOG) : SV_Target
        { Note(log); return float4(uv, a, TINT); }"""
    pixel = cook(tmp_path, text, "s/a_ps.hlsl", permutations={"IDLE": [0, 1]}, **settings)
    assert pixel.record.metrics["compiles"].after == 1
    assert interface(pixel.text(), "Input")[12] == ("v3float",)
    text = """void main(float2 p : POSITION, out float4 clip : SV_Position, out float a : FOG,
        out float2 uv : TEXCOORD3, out float3 n : NORMAL)
        { clip = float4(p, 0.5, 1); a = 3; uv = float2(1, 2); n = 0; }"""
    vertex = cook(tmp_path, text, "a_vs.hlsl", compiler="slang")
    assert shade(pixel.code(), vertex.code()) == pytest.approx([1, 2, 3, 4])


def test_the_program_reflects_stripped_dxil(tmp_path):
    text = (FOLDER / "registers/noreg_ps.hlsl").read_text()
    settings = {"compiler": "dxc", "compiler_path": str(windows.dxc())}
    built = cook(tmp_path, text, flags=["full-precompile"], **settings)
    assert b"STAT" not in built.code()
    assert [each["name"] for each in built.reflection()["resources"]] == ["Used", "s", "albedo"]
