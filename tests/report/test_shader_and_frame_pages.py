from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from assetkiln_tasks.pages.shader import _EntryPoint, _Variant
from assetkiln_tasks.steps.shader import STEP
from support import cooking
from support.reports import page, rows, sections, words

SOURCE = """
float4 Main(float2 uv : TEXCOORD0, float3 normal : NORMAL, float4 color : COLOR) : SV_Target {
#if CUT
    if (color.a < 0.5) discard;
#endif
    return float4(uv, 0, 1);
}
"""


def test_it_shows_what_merged_what_is_read_and_the_depth_order(tmp_path):
    (tmp_path / "a.hlsl").write_text(SOURCE)
    settings = {"entries": {"Main": "pixel"}, "permutations": {"CUT": [0, 1], "IDLE": [0, 1]}}
    shown = sections(STEP, tmp_path / "a.hlsl", flags=["full-precompile"], **settings)
    merged = [row[2:4] for row in rows(shown["Permutations"])]
    assert merged == [["CUT=0", "2 merged"], ["CUT=1", "2 merged"]]
    assert {row[1]: row[2] for row in rows(shown["Inputs"])} == {
        "float2 TEXCOORD0": "always",
        "float3 NORMAL0": "never",
        "float4 COLOR0": "CUT=1",
    }
    orders = [row[1:] for row in rows(shown["Depth order"])]
    assert orders == [["CUT=0", "early", ""], ["CUT=1", "late", "discard"]]
    assert rows(shown["Flags"])[0][1] == "__XBOX_FULL_PRECOMPILE_PROMISE"


@given(st.sets(st.integers(0, 7), min_size=1, max_size=7))
def test_the_words_for_some_permutations_match_those_and_no_others(chosen):
    defines = [dict(zip("ABC", bits, strict=True)) for bits in product((0, 1), repeat=3)]
    variants = [_Variant("Main", "pixel", each, "", None) for each in defines]
    text = _EntryPoint("Main", variants).which([variants[at] for at in chosen])
    terms = [set(term.split()) for term in text.split(" or ")]
    spelled = [{f"{name}={value}" for name, value in each.items()} for each in defines]
    assert {at for at in range(8) if any(term <= spelled[at] for term in terms)} == chosen


def test_a_shader_names_the_others_in_its_signature_group(samples):
    groups = words(page(samples, "shaders/lit.hlsl")).partition("Signature groups")[2]
    assert "shaders/foliage.hlsl:PSMain" in groups


def test_a_frame_gives_each_format_and_its_reason(samples):
    source = "frames/deferred.frame.toml"
    text = words(page(samples, source))
    for target in cooking.manifest(samples)[source]["targets"].values():
        assert target["format"] in text and target["reason"].replace("`", "'") in text
