import pytest
from hypothesis import given
from hypothesis import strategies as st

from assetkiln.errors import AssetError
from assetkiln_shaders.locations import Locations, home
from assetkiln_shaders.reflection import Varying
from support.shaders import cook, interface, shade

VERTEX = """
struct Out { float4 p : SV_Position; float a : %s; float b : %s;
    float c[2] : TEXCOORD2; float d : COLOR; };
Out main(float2 p : POSITION) { Out o = { float4(p, 0.5, 1), 1, 2, { 9, 3 }, 4 }; return o; }"""
PIXEL = """float4 main(float d : color0, float c[2] : TexCoord2, float b : %s, float a : %s)
    : SV_Target { return float4(a, b, c[1], d); }"""


def varying(semantic, count=0):
    return Varying(semantic, "float", 0, True, count)


def rivals():
    """Two semantics with one home."""
    other = next(
        n for n in "BCDEFGHIJKLMNOPQRSTUVWXYZ" if home(varying(f"X{n}0")) == home(varying("FOG0"))
    )
    return "FOG", f"X{other}"


def test_stages_in_separate_files_agree_whatever_their_order(tmp_path):
    vertex = cook(
        tmp_path,
        VERTEX.replace("c[2]", "c").replace("{ 9, 3 }", "3") % ("WETNESS", "FOG"),
        "a_vs.hlsl",
    )
    pixel = cook(tmp_path, PIXEL.replace("c[2]", "c").replace("c[1]", "c") % ("fog", "Wetness"))
    assert shade(pixel.code(), vertex.code()) == pytest.approx([1, 2, 3, 4])


def test_semantics_that_want_one_location_are_never_silent(tmp_path):
    first, second = rivals()
    assert f"{second}0 moved" in cook(tmp_path, VERTEX % (first, second), "a_vs.hlsl").said(
        "warning"
    )

    pins = {second.lower(): 8}
    vertex = cook(tmp_path, VERTEX % (first, second), "a_vs.hlsl", locations=pins)
    pixel = cook(tmp_path, PIXEL % (second, first), locations=pins)
    assert vertex.said("warning") == pixel.said("warning") == ""
    assert interface(vertex.text(), "Output") == interface(pixel.text(), "Input")
    places = [
        {item["semantic"]: item["location"] for item in items}
        for items in (vertex.reflection()["outputs"], pixel.reflection()["inputs"])
    ]
    assert places[0] == places[1]


def test_a_location_in_the_source_is_kept(tmp_path):
    text = "float4 main([[vk::location(5)]] float4 c : COLOR) : SV_Target { return c; }"
    assert interface(cook(tmp_path, text).text(), "Input") == {5: ("v4float",)}


def test_an_array_of_structs_is_refused_rather_than_misplaced(tmp_path):
    text = "struct A { float u; float v; }; float4 main(A a[2] : TEXCOORD) : SV_Target {"
    with pytest.raises(AssetError, match="array of structs"):
        cook(tmp_path, text + "return a[1].u + a[0].v; }")


def test_render_targets_go_by_their_index(tmp_path):
    text = "void main(out float2 b : SV_Target3, out float4 a : SV_Target1) { a = 1; b = 2; }"
    assert interface(cook(tmp_path, text).text(), "Output") == {1: ("v4float",), 3: ("v2float",)}


NAMES = st.sampled_from(["TEXCOORD", "COLOR", "TANGENT"]) | st.text("ABC", min_size=1, max_size=3)


@given(
    st.dictionaries(NAMES, st.tuples(st.integers(0, 12), st.integers(0, 3)), max_size=7), st.data()
)
def test_locations_never_overlap_and_a_leading_part_agrees(declared, data):
    varyings = [varying(f"{name}{index}", count) for name, (index, count) in declared.items()]
    whole = Locations(varyings, {})
    taken = [whole.of(item) + step for item in varyings for step in range(item.count or 1)]
    assert len(set(taken)) == len(taken)
    assert all(
        whole.of(item) == home(item) or item.semantic in whole.displaced for item in varyings
    )

    leading = varyings[: data.draw(st.integers(0, len(varyings)))]
    assert all(Locations(leading, {}).of(item) == whole.of(item) for item in leading)
