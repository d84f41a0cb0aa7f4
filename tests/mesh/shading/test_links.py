"""A pixel stage must be fed by its vertex stage, and a named shader must be usable."""

import pytest

from assetkiln.errors import AssetError
from support.shading import FACES, NORMALS, QUAD, hlsl

VERTEX = """
    struct V { float4 clip : SV_Position; float4 shade : TEXCOORD0;
    #if FOG
        float4 fog : TEXCOORD3;
    #endif
    };
    [shader("vertex")] V VSMain(float4 p : POSITION) { V v = (V)1; v.clip = p; return v; }
"""
PIXEL = """
    [shader("pixel")] float4 PSMain(float4 shade : TEXCOORD0, float4 fog : TEXCOORD3) : SV_Target {
        return shade + %s;
    }
"""
FOG = {"permutations": {"FOG": [0, 1]}}
DEPTH = '[shader("vertex")] float4 VSDepth(float4 p : POSITION) : SV_Position { return p; }'


@pytest.fixture
def door(model):
    model.place(model.primitive(QUAD, FACES, NORMAL=NORMALS))
    return model


@pytest.mark.parametrize("apart", [False, True])
def test_a_pixel_input_that_nothing_writes_is_an_error(shop, door, apart):
    def cook(term, **settings):
        pixel = PIXEL % term
        if not apart:
            return shop.cook(door, shader=shop.shader("a.hlsl", VERTEX + pixel, **FOG), **settings)
        files = shop.shader("a.hlsl", VERTEX, **FOG), shop.shader("b.hlsl", pixel, **FOG)
        return shop.cook(door, shader=files[0], pixel_shader=files[1], **settings)

    cook("\n#if FOG\nfog\n#else\n0\n#endif\n")
    cook("fog", shader_defines={"FOG": 1})
    message = (
        r"PSMain' \(with FOG=0\) reads TEXCOORD3, which the vertex shader 'a.hlsl:VSMain' does"
    )
    with pytest.raises(AssetError, match=message):
        cook("fog")


def test_a_bundle_pairs_permutations_that_link(shop, door):
    files = shop.shader("a.hlsl", VERTEX, **FOG), shop.shader("b.hlsl", PIXEL % "fog")
    result = shop.cook(door, shader=files[0], pixel_shader=files[1], bundle=True)
    assert result.bundle["programs"][0]["defines"] == {"FOG": 1}


def test_stages_that_disagree_on_a_location_are_an_error(shop, door):
    vertex = shop.shader("a.hlsl", VERTEX, locations={"TEXCOORD0": 5})
    with pytest.raises(AssetError, match=r"TEXCOORD0 at location 0, .* writes it at 5"):
        shop.cook(door, shader=vertex, pixel_shader=shop.shader("b.hlsl", PIXEL % "0"))


def test_entry_points_can_be_named(shop, door):
    shop.shader("a.hlsl", hlsl("NORMAL", pixel="return v.shade;") + DEPTH)
    assert "NORMAL" in shop.cook(door, shader="a.hlsl").glb.primitives[0]["attributes"]
    named = {"shader": "a.hlsl:VSMain", "depth_shader": "a.hlsl:VSDepth"}
    assert shop.cook(door, bundle=True, **named).bundle["programs"][0]["pixel"] == "a.hlsl:PSMain"
    for settings, message in [
        ({"shader": "a.hlsl", "bundle": True}, "has VSDepth and VSMain. Name one"),
        ({"shader": "a.hlsl:VSDepth"}, "reads TEXCOORD0, which"),
        ({"shader": "a.hlsl:VSMian"}, "Did you mean 'VSMain'"),
    ]:
        with pytest.raises(AssetError, match=message):
            shop.cook(door, **settings)


def test_a_file_that_cannot_draw_says_why(shop, door):
    pixel = shop.shader("b.hlsl", PIXEL % "0")
    (shop.folder / "a.glsl").touch()
    for settings, message in [
        ({"shader": pixel}, "has no vertex stage"),
        ({"pixel_shader": pixel}, "needs a vertex stage"),
        ({"shader": "a.glsl"}, "is not a .hlsl"),
        ({"depth_shader": "gone.hlsl"}, "'gone.hlsl' is missing"),
    ]:
        with pytest.raises(AssetError, match=message):
            shop.cook(door, **settings)
