from string import ascii_uppercase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assetkiln.errors import AssetError
from assetkiln_shaders.locations import Locations, home
from assetkiln_shaders.reflection import Varying
from support import cooking
from support.shaders import cook, disassemble, interface, shade
from support.studio import Studio

VERTEX = """
struct Out { float4 p : SV_Position; float a : %s; float b : %s;
    float c[2] : TEXCOORD2; float d : COLOR; };
Out main(float2 p : POSITION) { Out o = { float4(p, 0.5, 1), 1, 2, { 9, 3 }, 4 }; return o; }"""
PIXEL = """float4 main(float d : color0, float c[2] : TexCoord2, float b : %s, float a : %s)
    : SV_Target { return float4(a, b, c[1], d); }"""
ONLY = "float4 main(float b : %s) : SV_Target { return b; }"
FIRST = "FOG"
SECOND = next(f"X{n}" for n in ascii_uppercase if home(f"X{n}", 0) == home(FIRST, 0))  # its rival


def test_stages_in_separate_files_agree_whatever_their_order(tmp_path):
    vertex = cook(
        tmp_path,
        VERTEX.replace("c[2]", "c").replace("{ 9, 3 }", "3") % ("WETNESS", "FOG"),
        "a_vs.hlsl",
    )
    pixel = cook(tmp_path, PIXEL.replace("c[2]", "c").replace("c[1]", "c") % ("fog", "Wetness"))
    assert shade(pixel.code(), vertex.code()) == pytest.approx([1, 2, 3, 4])


def test_semantics_with_one_home_part_in_every_file_of_a_build(tmp_path):
    studio = Studio(tmp_path).write({"b_ps.hlsl": ONLY % SECOND, "idle_ps.hlsl": ONLY % "COLOR"})
    studio.build()
    alone = studio.outputs()

    built = studio.write({"a_vs.hlsl": VERTEX % (FIRST, SECOND)}).build().built
    assert sorted(built) == ["a_vs.hlsl", "b_ps.hlsl"]
    outputs = studio.outputs()
    assert outputs == studio.clean_outputs()
    assert studio.build().built == []
    written = interface(disassemble(outputs["a_vs.hlsl.spv"]), "Output")
    [read] = interface(disassemble(outputs["b_ps.hlsl.spv"]), "Input")
    assert read in written.keys() & range(16)

    (studio.art / "a_vs.hlsl").unlink()
    assert studio.build().built == ["b_ps.hlsl"]
    assert studio.outputs() == alone


def test_a_pixel_shader_draws_the_semantic_that_moved_in_another_file(tmp_path):
    vertex = VERTEX.replace("c[2]", "c").replace("{ 9, 3 }", "3") % (FIRST, SECOND)
    studio = Studio(tmp_path).write({"a_vs.hlsl": vertex, "b_ps.hlsl": ONLY % SECOND})
    studio.build()
    outputs = studio.outputs()
    assert shade(outputs["b_ps.hlsl.spv"], outputs["a_vs.hlsl.spv"]) == pytest.approx([2] * 4)


@pytest.mark.parametrize("only", [(), "quad.obj"])
def test_a_model_sees_its_shaders_once_they_agree(tmp_path, only):
    files = {"a_vs.hlsl": VERTEX % (FIRST, SECOND), "b_ps.hlsl": ONLY % SECOND}
    studio = Studio(tmp_path).write(files | {"quad.obj": "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"})
    studio.configure('[mesh]\nshader = "a_vs.hlsl"\npixel_shader = "b_ps.hlsl"')
    studio.build(only=only)
    assert cooking.manifest(studio.out)["quad.obj"]["status"] == "ok"
    assert studio.build(only=only).built == []


def test_settings_place_semantics_for_shaders_that_are_built_apart(tmp_path):
    moved = cook(tmp_path, VERTEX % (FIRST, SECOND), "a_vs.hlsl")
    assert f"shader.locations = {{ {SECOND}0 = 15 }}" in moved.said("advice")

    pins = {SECOND.lower(): 8}
    vertex = cook(tmp_path, VERTEX % (FIRST, SECOND), "a_vs.hlsl", locations=pins)
    pixel = cook(tmp_path, PIXEL % (SECOND, FIRST), locations=pins)
    assert vertex.said("advice") == pixel.said("advice") == ""
    assert interface(vertex.text(), "Output") == interface(pixel.text(), "Input")


@pytest.mark.parametrize(
    ("pins", "message"), [({"A": 5, "B": 5}, "overlap"), ({"TEXCOORD3": 20}, "in a row")]
)
def test_places_that_cannot_be_kept_are_refused(tmp_path, pins, message):
    with pytest.raises(AssetError, match=message):
        cook(tmp_path, PIXEL % ("A", "B"), locations=pins)


def test_a_semantic_gives_way_to_a_location_in_the_source(tmp_path):
    text = """float4 main(float2 uv : TEXCOORD5, [[vk::location(5)]] float4 c : COLOR)
        : SV_Target { return c + uv.x; }"""
    assert interface(cook(tmp_path, text).text(), "Input") == {5: ("v4float",), 15: ("v2float",)}


def test_interpolation_is_dropped_where_vulkan_forbids_it(tmp_path):
    text = "float4 main(centroid float4 p : POSITION, nointerpolation float n : A) : SV_Position {"
    built = cook(tmp_path, text + "return p + n; }", "a_vs.hlsl")
    assert interface(built.text(), "Input") == {0: ("v4float",), 1: ("float",)}


def test_an_array_of_structs_is_refused_rather_than_misplaced(tmp_path):
    text = "struct A { float u; float v; }; float4 main(A a[2] : TEXCOORD) : SV_Target {"
    with pytest.raises(AssetError, match="array of structs"):
        cook(tmp_path, text + "return a[1].u + a[0].v; }")


def test_render_targets_go_by_their_index(tmp_path):
    text = "void main(out float2 b : SV_Target3, out float4 a : SV_Target1) { a = 1; b = 2; }"
    assert interface(cook(tmp_path, text).text(), "Output") == {1: ("v4float",), 3: ("v2float",)}


class Board:
    """Stands in for a build: what is told in one round is heard in the next."""

    def __init__(self, heard=None):
        self.told, self.heard = {}, heard or {}

    def tell(self, topic, fact):
        self.told.setdefault(topic, []).append(fact)

    def ask(self, topic):
        return self.heard.get(topic, [])


NAMES = st.sampled_from(["TEXCOORD", "COLOR", "BINORMAL", "BITANGENT", FIRST, SECOND, "A", "B"])
SHAPES = st.tuples(st.sampled_from([0, 1, 2, 8, 9, 10]), st.integers(0, 3))


@given(st.lists(st.dictionaries(NAMES, SHAPES, max_size=5), max_size=4))
def test_a_semantic_has_one_location_in_a_project_and_shares_it_in_no_file(declared):
    files = [
        [Varying(f"{name}{index}", "float", 0, True, count) for name, (index, count) in f.items()]
        for f in declared
    ]
    first = Board()
    for varyings in files:
        Locations([varyings], {}, first)
    places = {}
    for varyings in files:
        locations = Locations([varyings], {}, Board(first.told))
        cells = [cell for v in varyings for cell in enumerate(v.semantics, locations.of(v))]
        assert len(dict(cells)) == len(cells)
        assert all(places.setdefault(name, at) == at and 0 <= at < 31 for at, name in cells)


@pytest.mark.parametrize(
    ("kind", "body", "shape"),
    [
        ("float4x3", "w[1][2]", ("float4", 3)),
        ("row_major float4x3", "w[1][2]", ("float3", 4)),
        ("row_major float3x4", "0", ("float4", 3)),
        ("Rows", "w[1][2]", ("float3", 4)),
    ],
)
def test_a_matrix_input_takes_the_locations_of_its_packing(tmp_path, kind, body, shape):
    text = f"""typedef row_major float4x3 Rows;
        float4 main({kind} w : WORLD, float b : B) : SV_Position {{ return {body} + b; }}"""
    built = cook(tmp_path, text, "a_vs.hlsl")
    matrix, _ = built.reflection()["inputs"]
    assert (matrix["type"], matrix["count"]) == shape
    assert interface(built.text(), "Input")[shape[1]] == ("float",)
