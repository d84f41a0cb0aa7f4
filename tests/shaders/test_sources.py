"""Includes, entry points, and the places that errors point at."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assetkiln.errors import AssetError
from assetkiln_shaders.hlsl import entries, stages
from assetkiln_shaders.hlsl.outline import Outline
from assetkiln_shaders.hlsl.respell import respell
from support.cooking import write
from support.shaders import cook

MAIN = "float4 main() : SV_Target { return Tint(); }"
TINT = "float Tint() { return 0.25; }"


def test_exactly_the_includes_that_are_reached_are_inputs(tmp_path):
    write(tmp_path, {"s/b.h": '#include "deep/c.h"', "s/deep/c.h": TINT, "s/d.h": "", "s/e.h": ""})
    text = f'#include "b.h"\n#if 0\n#include "d.h"\n#include "gone.h"\n#endif\n{MAIN}'
    built = cook(tmp_path, f'// #include "e.h"\n{text}', "s/a_ps.hlsl")
    assert sorted(built.record.inputs) == ["s/a_ps.hlsl", "s/b.h", "s/deep/c.h"]


def test_includes_are_found_as_on_windows(tmp_path):
    write(tmp_path, {"Shared/Tïnt one.h": f"#pragma once\n{TINT}", "lib/x.h": ""})
    text = '#include "..\\shared\\TÏNT one.H"\n#include "../Shared/Tïnt one.h"\n#include <x.h>\n'
    assert "0.25" in cook(tmp_path, text + MAIN, "s/a_ps.hlsl", include_dirs=["lib"]).text()


def test_equal_files_in_two_folders_include_their_own_neighbours(tmp_path):
    same = '#pragma once\n#include "own.h"'
    write(tmp_path, {"a/all.h": same, "b/all.h": same, "a/own.h": "", "b/own.h": TINT})
    assert "0.25" in cook(tmp_path, f'#include "a/all.h"\n#include "b/all.h"\n{MAIN}').text()


@pytest.mark.parametrize(
    "guard", ["#pragma once\n{}", "#ifndef {name}\n#define {name}\n{}\n#endif"]
)
def test_guarded_files_may_include_each_other(tmp_path, guard):
    first, second = (
        guard.format('#include "b.h"', name="A"),
        guard.format(f'#include "a.h"\n{TINT}', name="B"),
    )
    write(tmp_path, {"a.h": first, "b.h": second})
    assert "0.25" in cook(tmp_path, f'#include "a.h"\n{MAIN}').text()


def test_a_file_that_includes_itself_is_an_error(tmp_path):
    with pytest.raises(AssetError, match=r"test_ps\.hlsl:1:"):
        cook(tmp_path, f'#include "test_ps.hlsl"\n{MAIN}')


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_way_a_file_is_saved_changes_nothing(tmp_path, encoding):
    text = f"#define A \\\n 1 // café\n{TINT}\n{MAIN}"
    saved = text.replace("\n", "\r\n").encode(encoding)
    assert cook(tmp_path, saved).code() == cook(tmp_path, text).code()


@pytest.mark.parametrize(
    ("line", "column"),
    [
        ("\tunsigned int a = 1; /* b */ return a + nope;", 41),
        ("return TWICE(1) + nope;", 19),
        ("return 1 + BROKEN;", 12),
    ],
)
def test_an_error_points_at_the_users_line_and_column(tmp_path, line, column):
    macros = "#define TWICE(x) (x + x)\n#define BROKEN (2 * nope)\n"
    write(tmp_path, {"inc/tint.h": f"{macros}/* two\nlines */ float Tint() {{\n{line}\n}}"})
    with pytest.raises(AssetError, match=rf"^inc/tint\.h:5:{column}: .*'nope'"):
        cook(tmp_path, f'#include "inc/tint.h"\n{MAIN}')


def test_a_missing_include_is_named_with_its_line(tmp_path):
    with pytest.raises(AssetError, match=r"^test_ps\.hlsl:2:10: .*gone\.h"):
        cook(tmp_path, f'\n#include "gone.h"\n{MAIN}')


def test_a_mistake_in_a_function_that_nothing_calls_is_an_error(tmp_path):
    with pytest.raises(AssetError, match="'nope'"):
        cook(tmp_path, f"float Idle() {{ return nope; }} {TINT} {MAIN}")


def test_a_misspelled_entry_point_gets_a_suggestion(tmp_path):
    with pytest.raises(AssetError, match="Did you mean 'main'"):
        cook(tmp_path, TINT + MAIN, entries={"Main": "pixel"})


@pytest.mark.parametrize("text", ["", TINT, "#error define QUALITY first"])
def test_an_include_named_hlsl_is_no_failure(tmp_path, text):
    built = cook(tmp_path, text, "maps.hlsl")
    assert built.record.outputs == []
    assert built.said("warning") == ""
    assert "include" in built.said("advice")


@pytest.mark.parametrize(
    ("name", "stage"),
    [
        ("SkyPS.hlsl", "pixel"),
        ("sky_VS.HLSL", "vertex"),
        ("a/blur.cs.hlsl", "compute"),
        ("GridCS_16.hlsl", "compute"),
        ("PixelShader.hlsl", "pixel"),
        ("sky.frag.hlsl", "pixel"),
        ("objectPS_prepass.hlsl", "pixel"),
        ("physics.hlsl", None),
        ("maps.hlsl", None),
    ],
)
def test_a_file_name_gives_a_stage(name, stage):
    assert stages.of_file(name) == stage


def test_a_file_named_as_a_shader_warns_if_it_has_no_entry_point(tmp_path):
    assert "no entry point" in cook(tmp_path, "", "blur.cs.hlsl").said("warning")


def test_a_file_name_finds_its_one_function_with_semantics(tmp_path):
    built = cook(tmp_path, f"float Idle() {{ return 1; }} {TINT} {MAIN.replace('main', 'Sky')}")
    assert [row["entry"] for row in built.details["permutations"]] == ["Sky"]


def test_attributes_name_entry_points_in_each_permutation(tmp_path):
    text = """[shader("vertex")] float4 A() : SV_Position { return 1; }
        #if COLOR
        [shader("pixel")] float4 B() : SV_Target { return 1; }
        #endif"""
    rows = cook(tmp_path, text, "both.hlsl", permutations={"COLOR": [0, 1]}).details["permutations"]
    found = [(row["entry"], row["stage"], row["defines"]["COLOR"]) for row in rows]
    assert found == [("A", "vertex", 0), ("A", "vertex", 1), ("B", "pixel", 1)]


WORDS = "( ) { } [ ] < > ; , : = for struct cbuffer typedef sampler unsigned register int a main"


@given(st.lists(st.sampled_from(WORDS.split()), max_size=30))
def test_an_outline_covers_any_tokens_once(tokens):
    outline = Outline(tokens)
    assert [at for item in outline.items for at in item.span] == list(range(len(tokens)))
    assert len(respell(outline)) == len(tokens)
    assert entries.discover(outline, "a_ps.hlsl", bool).entries.keys() <= outline.functions.keys()
    assert all(isinstance(outline.members(name), list) for name in outline.structs)


def test_an_includes_idle_functions_are_not_checked(tmp_path):
    write(tmp_path, {"all.h": f"float Idle() {{ return nope; }} {TINT}"})
    assert "0.25" in cook(tmp_path, f'#include "all.h"\n{MAIN}').text()


STAGES = """struct V { float4 p : SV_Position; }; V Place(float4 p) { V v = { p }; return v; }
    V %s(float4 p : POSITION) { return Place(p); }
    float4 %s(V v) : SV_Target { return v.p; }"""
PASS = """technique10 T { pass P { SetVertexShader(CompileShader(vs_4_0, Lay()));
    PixelShader = compile ps_4_0_level_9_1 Paint(); } }"""


@pytest.mark.parametrize(
    ("vertex", "pixel", "more"),
    [
        ("VSMain", "PSMain", "float4 PSHelp(float4 c) { return c; }"),
        ("VS", "PS", ""),
        ("vs_main", "main_ps", ""),
        ("SkyVS", "main", ""),
        ("main", "MainPS", ""),
        ("Lay", "Paint", PASS),
    ],
)
def test_usual_names_and_techniques_give_entry_points(tmp_path, vertex, pixel, more):
    text = STAGES % (vertex, pixel) + more
    rows = cook(tmp_path, text, "lit.fx").details["permutations"]
    assert {row["entry"]: row["stage"] for row in rows} == {vertex: "vertex", pixel: "pixel"}


def test_a_function_with_a_semantic_is_never_silently_left_out(tmp_path):
    text = (
        STAGES % ("Lay", "Paint") + "float4 Tinted(V v, uniform float k) : SV_Target { return k; }"
    )
    built = cook(tmp_path, text, "a.fx")
    assert [row["entry"] for row in built.details["permutations"]] == ["Lay", "Paint"]
    assert "'Tinted' has a semantic" in built.said("warning")
    with pytest.raises(AssetError, match=r"gone\.h"):
        cook(tmp_path, '#include "gone.h"\n' + STAGES % ("VS", "PS"), "a.fx")


def test_a_file_that_only_includes_a_missing_one_warns(tmp_path):
    assert "gone.h" in cook(tmp_path, '#include "gone.h"', "cheap.hlsl").said("warning")


def test_templates_fail_with_the_way_out(tmp_path):
    text = "template<typename T> T Same(T x) { return x; } float Tint() { return Same(1.0); }"
    with pytest.raises(AssetError, match=r"(?s)hlsl:1:.*build it with DXC"):
        cook(tmp_path, text + MAIN)


def test_an_idle_template_or_a_struct_named_in_full_stops_nothing(tmp_path):
    write(tmp_path, {"all.h": f"template <typename T> T Same(T x) {{ return x; }} {TINT}"})
    assert "0.25" in cook(tmp_path, f'#include "all.h"\n{MAIN}').text()
    assert not Outline("struct V main ( struct V v ) { }".split()).structs  # noqa: SIM905


def test_a_called_function_is_an_entry_point_unless_its_stage_has_a_main(tmp_path):
    text = STAGES % ("VSPlain", "PSMain") + "V %s(float4 p : POSITION) { return VSPlain(p + 1); }"
    for caller, expected in (("VSBiased", {"VSPlain", "VSBiased"}), ("VSMain", {"VSMain"})):
        rows = cook(tmp_path, text % caller, "a.hlsl").details["permutations"]
        assert {row["entry"] for row in rows} == {*expected, "PSMain"}
