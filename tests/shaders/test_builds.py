"""Whole builds: what rebuilds when, and what a crash costs."""

import pytest

from support import cooking, needs
from support.studio import Studio

MAIN = "float4 main(float2 uv : TEXCOORD0, float3 n : NORMAL) : SV_Target { return uv.x * TINT; }"


@pytest.fixture
def studio(tmp_path):
    return Studio(tmp_path).write({"other_ps.hlsl": MAIN.replace("TINT", "2")})


def test_an_edit_to_a_deep_include_rebuilds_its_shader_and_nothing_else(studio):
    text = f'#include "b.hlsli"\n#if 0\n#include "gone.hlsli"\n#endif\n{MAIN}'
    studio.write(
        {"s/a_ps.hlsl": text, "s/b.hlsli": '#include "c.hlsli"', "c.hlsli": "#define TINT 3"}
    )
    assert len(studio.build().built) == 2
    assert studio.build().built == []
    assert studio.write({"s/gone.hlsli": "not reached"}).build().built == []
    assert studio.write({"c.hlsli": "#define TINT 4"}).build().built == ["s/a_ps.hlsl"]

    before = studio.outputs()
    assert studio.write({"s/C.hlsli": "#define TINT 5"}).build().built == ["s/a_ps.hlsl"]
    assert before != studio.outputs() == studio.clean_outputs()


def test_a_define_a_flag_or_the_compiler_alone_rebuilds(studio):
    needs.program("glslc")
    studio.build()
    lines = ["[shader]"]
    for line in ("defines = { A = 1 }", 'flags = ["preserve-inputs"]', 'compiler = "glslc"'):
        lines.append(line)
        assert studio.configure("\n".join(lines)).build().built == ["other_ps.hlsl"]


def test_a_compiler_crash_fails_that_shader_alone(studio):
    # Slang's parser overflows its stack on this.
    studio.write({"deep_ps.hlsl": MAIN.replace("TINT", "(" * 200_000 + "1" + ")" * 200_000)})
    result = cooking.build(studio.art, studio.out, code=1)
    assert (result["built"], result["failed"]) == (["other_ps.hlsl"], ["deep_ps.hlsl"])
    assert "crashed" in studio.error("deep_ps.hlsl")
    assert "compiling with Slang" in studio.error("deep_ps.hlsl")
