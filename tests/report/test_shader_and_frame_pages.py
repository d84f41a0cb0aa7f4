from itertools import product
from xml.etree import ElementTree

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from assetkiln_tasks.pages.shader import _EntryPoint, _Variant
from assetkiln_tasks.steps.frame import STEP as FRAME
from assetkiln_tasks.steps.shader import STEP
from support import cooking
from support.reports import page, rows, sections, sections_of, subject_of, words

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


DEFINES = [dict(zip("ABQ", values, strict=True)) for values in product((0, 1), (0, 1), range(3))]


def words_for(chosen, existing=range(12)):
    variants = {at: _Variant("Main", "pixel", DEFINES[at], "", None) for at in existing}
    return _EntryPoint("Main", [*variants.values()]).which([variants[at] for at in sorted(chosen)])


@given(st.sets(st.integers(0, 11), min_size=1, max_size=8), st.sets(st.integers(0, 11)))
def test_the_words_for_some_permutations_match_those_and_no_others(chosen, others):
    text = words_for(chosen, chosen | others)
    cases = [] if text == "all" else [case.split(", ") for case in text.split("; or ")]

    def matches(at, case):
        terms = (term.split("=") for term in case)
        return all(str(DEFINES[at][name]) in values.split(" or ") for name, values in terms)

    found = {at for at in chosen | others if not cases or any(matches(at, c) for c in cases)}
    assert found == chosen


def test_merged_permutations_read_as_a_choice_of_values():
    low = [at for at, each in enumerate(DEFINES) if each["Q"] < 2]
    assert words_for(low) == "Q=0 or 1"
    assert words_for([at for at in low if DEFINES[at]["A"]]) == "A=1, Q=0 or 1"


def test_the_timeline_names_every_resident_however_small(tmp_path):
    names = [f"a_rather_long_name_{number}" for number in range(60)]
    targets = "".join(f'[target.{name}]\nuse = "color"\nsize = [256, 256]\n' for name in names)
    passes = "".join(f'[[pass]]\nname = "p"\nwrites = ["{name}"]\n' for name in names)
    (tmp_path / "a.frame.toml").write_text(f"resolution = [64, 64]\n{targets}{passes}")
    subject = subject_of(FRAME, tmp_path / "a.frame.toml")
    picture = ElementTree.fromstring(sections_of(FRAME, subject)["ESRAM timeline"].blocks[0].svg)
    beside = [text for text in picture.findall("{*}text") if float(text.get("x")) > 1040]
    heights = sorted(float(text.get("y")) for text in beside if text.text in names)
    targets = subject.record.details["targets"]
    assert len(heights) == sum(bool(each["esram_page_count"]) for each in targets.values()) > 40
    assert min(np.diff(heights)) >= 12.9


def test_a_shader_names_the_others_in_its_signature_group(samples):
    groups = words(page(samples, "shaders/lit.hlsl")).partition("Signature groups")[2]
    assert "shaders/foliage.hlsl:PSMain" in groups


def test_a_frame_gives_each_format_and_its_reason(samples):
    source = "frames/deferred.frame.toml"
    text = words(page(samples, source))
    for target in cooking.manifest(samples)[source]["targets"].values():
        assert target["format"] in text and target["reason"].replace("`", "'") in text
