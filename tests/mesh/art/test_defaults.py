"""With no settings, ordinary art comes out unharmed, and `verify` refuses an output that is not."""

import base64
import io
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from assetkiln.errors import AssetError
from assetkiln.mesh.gltf.read import read_gltf
from assetkiln.mesh.kmesh.read import Kmesh
from assetkiln.mesh.settings import MeshSettings
from assetkiln.mesh.verify.compare import compare_meshes
from assetkiln.srgb import fractions_to_linear
from assetkiln_tasks.steps.mesh import STEP
from support import cooking
from support.gltf import Builder, Glb
from support.gltf_cook import grid, ids

HERE = Path(__file__).parent
QUAD = np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0), (1, 1, 0)]), [(0, 1, 2), (2, 1, 3)]
NEAREST, LINEAR = 9728, 9729


@pytest.fixture
def saved(tmp_path):
    """The path of a fault's file, or of the model that a function builds."""

    def save(source):
        if isinstance(source, str):
            return HERE / source
        source(model := Builder())
        return model.save(tmp_path / "model.glb")

    return save


def cook(path, **settings):
    """The source, the verified GLB, and the primitives of the verified .kmesh."""
    settings["formats"] = ["glb", "kmesh"]
    cooked = cooking.cook(STEP, path, **settings)
    cooking.verify(STEP, path, cooked, **settings)
    scene = Kmesh(cooked.read(path.name + ".kmesh")).scene()
    return Glb(path.read_bytes()), Glb(cooked.read(path.name)), scene.primitives()


def assert_loss_is_caught(path, message, common=(), **lossy):
    for formats in (["glb"], ["kmesh"]):
        settings = dict(common, formats=formats)
        cooked = cooking.cook(STEP, path, **settings, **lossy)
        cooking.verify(STEP, path, cooked, **settings, **lossy)
        with pytest.raises(AssetError, match=message):
            cooking.verify(STEP, path, cooked, **settings)


def distinct(path, name, **settings):
    """The distinct values of an attribute in the source, the GLB and the .kmesh."""
    *glbs, primitives = cook(path, **settings)
    sides = [[glb.values(p["attributes"][name]) for p in glb.primitives] for glb in glbs]
    sides.append([primitive.attributes[name].floats() for primitive in primitives])
    return [np.unique(np.vstack(side).astype(np.float32), axis=0) for side in sides]


def furthest(source, output):
    from scipy.spatial import KDTree

    return KDTree(output[:, : source.shape[1]]).query(source, p=np.inf)[0].max()


def character(model):
    points, triangles = grid(6, 6, 1.8)
    joints = [model.node(name="Hips"), model.node(name="Head", translation=[0, 1.6, 0])]
    binds = np.tile(np.eye(4).ravel(), (2, 1))
    binds[1, 13] = -1.6
    skin = model.add("skins", joints=joints, inverseBindMatrices=model.accessor(binds))
    weights = {"JOINTS_0": np.uint8([(0, 1, 0, 0)] * 36), "WEIGHTS_0": [(0.3, 0.7, 0, 0)] * 36}
    smile = [{"POSITION": points * 0.01}]
    model.place(model.primitive(points, triangles, smile, **weights), name="Body", skin=skin)


def poster(model):
    """A tenth of a millimetre off a wall, in a mesh of its own."""
    model.place(model.primitive(QUAD[0] * 50.0, QUAD[1]))
    model.place(model.primitive(QUAD[0] * 9.0 + (1, 1, 1e-4), QUAD[1]))


def fence(model):
    mesh = model.add("meshes", primitives=[model.primitive(QUAD[0] * 3.3, QUAD[1])])
    for panel in range(1, 4):
        model.node(mesh=mesh, translation=[3.3 * panel, 0, 0])


PLACES = ["raw-units/a.glb", character, "decal-gap/yard.glb", poster]
PLACES += ["modular-tiles/floor.glb", fence]


@pytest.mark.parametrize("source", PLACES)
def test_nodes_bind_matrices_and_positions_are_the_sources(saved, source):
    before, after, _ = cook(path := saved(source))
    assert after.json["nodes"] == before.json["nodes"]
    for was, now in zip(before.json.get("skins", ()), after.json.get("skins", ()), strict=True):
        binds = before.stored(was["inverseBindMatrices"]), after.stored(now["inverseBindMatrices"])
        assert np.array_equal(*binds)
    points, *outputs = distinct(path, "POSITION")
    assert all(np.array_equal(points, output) for output in outputs)
    assert_loss_is_caught(path, "position", positions="rounded")
    assert_loss_is_caught(path, "not its source", positions="packed")


def dome(material):
    """A gently curved panel, in which a reflection shows every step of the normals."""

    def build(model):
        points, triangles = grid(40, 40, 1.5)
        normals = points * (0.1, 0, 0.1) + (0, 1, 0)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        own = {} if material is None else {"material": model.add("materials", **material)}
        model.add("textures")
        uvs = points[:, ::2] / 2
        model.place(model.primitive(points, triangles, NORMAL=normals, TEXCOORD_0=uvs, **own))

    return build


GLOSSY = {
    "chrome": {"pbrMetallicRoughness": {"roughnessFactor": 0.02}},
    "paint": {"pbrMetallicRoughness": {"roughnessFactor": 0.35, "metallicFactor": 0}},
    "mapped": {"pbrMetallicRoughness": {"metallicRoughnessTexture": {"index": 0}}},
    "coated": {"extensions": {"KHR_materials_clearcoat": {"clearcoatFactor": 1}}},
    "left to the game": None,
}


@pytest.mark.parametrize("name", GLOSSY)
def test_normals_that_can_be_glossy_stay_within_a_twentieth_of_a_degree(saved, name):
    normals, *outputs = distinct(path := saved(dome(GLOSSY[name])), "NORMAL")
    for output in outputs:
        assert np.degrees(furthest(normals, output)) < 0.05 / np.sqrt(3)
        assert len(output) > 0.99 * len(normals)
    # A .kmesh has room for an 8-bit normal only beside a packed position.
    assert_loss_is_caught(path, "NORMAL", {"positions": "packed"}, normal_tolerance=1)


def test_matte_normals_take_8_bits_unless_their_roughness_is_animated(model, cooked):
    dome({})(model)
    assert cooked(model).format_of("NORMAL") == ["snorm8x3"]
    model.animate(0, "pointer", [1, 0])
    pointer = {"pointer": "/materials/0/pbrMetallicRoughness/roughnessFactor"}
    target = {"path": "pointer", "extensions": {"KHR_animation_pointer": pointer}}
    model.json["animations"][0]["channels"][0]["target"] = target
    assert cooked(model).format_of("NORMAL") == ["snorm16x3"]


def test_geometry_under_a_matte_and_a_glossy_material_is_stored_once(model, cooked):
    dome({})(model)
    shared = model.json["meshes"][0]["primitives"][0]
    model.place(shared | {"material": model.add("materials", **GLOSSY["chrome"])})
    result = cooked(model)
    assert (result.after("vertices"), result.format_of("NORMAL")) == (1600, ["snorm16x3"])


def textured(model, size, filter):
    file = io.BytesIO()
    PIL.Image.new("L", size).save(file, "PNG")
    uri = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
    material = model.textured_material(uri)
    if filter:
        model.json["textures"][-1]["sampler"] = model.add("samplers", magFilter=filter)
    return {"material": material}


def tiles(width, filter, inset=0, has_material=True):
    """Quads that each show one 16-texel tile of a strip."""

    def build(model):
        own = textured(model, (width, 16), filter) if has_material else {}
        for tile in range(1, width // 16, 9):
            uvs = (QUAD[0][:, :2] * (16 - 2 * inset) + inset + (16 * tile, 0)) / (width, 16)
            model.place(model.primitive(QUAD[0] + tile, QUAD[1], TEXCOORD_0=uvs, **own))

    return build


def tiles_of_an_extensions_image(model):
    tiles(1200, None)(model)
    texture = model.json["textures"][0]
    texture["extensions"] = {"EXT_texture_webp": {"source": texture.pop("source")}}
    model.use("EXT_texture_webp")


@pytest.mark.parametrize(
    ("source", "width"),
    [
        ("atlas-uv/a.glb", 2048),
        (tiles(1200, NEAREST, inset=0.01), 1200),
        (tiles(1200, None), 1200),
        (tiles_of_an_extensions_image, 1200),
        (tiles(2048, LINEAR, inset=0.5), 2048),
        (tiles(2048, None, has_material=False), 2048),
    ],
)
def test_uvs_of_an_atlas_stay_in_their_tile(saved, source, width):
    uvs, *outputs = distinct(path := saved(source), "TEXCOORD_0")
    assert all(furthest(uvs, output) * width < 1 / 256 for output in outputs)
    assert_loss_is_caught(path, "TEXCOORD_0", uv_tolerance=0.25)


@pytest.mark.parametrize(
    ("filter", "stored"), [(LINEAR, "unorm16x2"), (None, "unorm16x2"), (NEAREST, "float32x2")]
)
def test_freely_unwrapped_uvs_take_16_bits_if_they_are_filtered(model, cooked, filter, stored):
    uvs, own = np.random.default_rng(0).random((400, 2)), textured(model, (2048, 16), filter)
    model.place(model.primitive(*grid(20, 20), TEXCOORD_0=uvs, **own))
    assert cooked(model).format_of("TEXCOORD_0") == [stored]


def night_sky(model):
    shades = fractions_to_linear(np.arange(60, dtype=np.float32).repeat(2) / 255)
    model.place(model.primitive(*grid(2, 60), COLOR_0=np.outer(shades, (1, 1, 1))))


def displayed(linear):
    coded = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.unique(np.rint(coded[:, :3] * 255), axis=0)


@pytest.mark.parametrize("source", ["vertex-colour-bits/a.glb", night_sky])
def test_a_dark_gradient_keeps_every_displayed_shade(saved, source):
    colors, *outputs = distinct(path := saved(source), "COLOR_0")
    for output in outputs:
        assert len(displayed(output)) >= 0.95 * len(displayed(colors))
        for channel in range(3):
            assert {*displayed(output)[:, channel]} == {*displayed(colors)[:, channel]}
    assert_loss_is_caught(path, "COLOR_0", color_tolerance=0.002)


@pytest.mark.parametrize(("name", "width"), [("COLOR_1", 4), ("TEXCOORD_1", 2)])
def test_sets_that_may_be_data_keep_every_value(saved, name, width):
    def build(model):
        sets = {name.replace("1", "0"): np.ones((400, width))}
        sets[name] = np.outer(ids(400) / 1000, np.ones(width))
        model.place(model.primitive(*grid(20, 20), **sets))

    values, *outputs = distinct(path := saved(build), name)
    assert all(np.array_equal(values, output) for output in outputs)
    assert_loss_is_caught(path, name, color_tolerance=0.002, uv_tolerance=0.25)


def test_colours_that_8_bits_hold_exactly_take_8_bits(model, cooked):
    colors = np.random.default_rng(0).integers(0, 256, (400, 4)) / 255
    model.place(model.primitive(*grid(20, 20), COLOR_0=colors, COLOR_1=colors))
    result = cooked(model)
    assert result.format_of("COLOR_0") == result.format_of("COLOR_1") == ["unorm8x4"]


@pytest.mark.parametrize("is_grouped", [False, True])
def test_a_model_with_lods_of_its_own_keeps_one_chain(saved, is_grouped, monkeypatch):
    def build(model):
        model.use("MSFT_lod")
        levels = [model.place(model.primitive(*grid(n, n)), root=False) for n in (20, 10)]
        if is_grouped:
            levels = [model.node(root=False, children=[level]) for level in levels]
        model.json["nodes"][levels[0]]["extensions"] = {"MSFT_lod": {"ids": levels[1:]}}
        model.node(children=levels[:1])
        model.place(model.primitive(*grid(20, 20, seed=1)), name="plain")

    before, after, _ = cook(path := saved(build), lods=[0.5])
    assert after.json["nodes"][:-2] == before.json["nodes"][:-1]
    assert [node.get("name") for node in after.json["nodes"][-2:]] == ["plain", "plain_LOD1"]
    assert after.json["extensionsUsed"] == ["MSFT_lod"]

    monkeypatch.setattr("assetkiln.mesh.detail.lods.meshes_with_levels", lambda _: set())
    with pytest.raises(AssetError, match="own chain"):
        cooking.verify(STEP, path, cooking.cook(STEP, path, lods=[0.5]), lods=[0.5])


def ribbon(model):
    """A line that a shader widens: its two sides differ only in a custom attribute."""
    points = np.outer(np.arange(6).repeat(2), (1, 0.5, 0))
    strip = [(n, n + 1, n + 2) for n in range(10)]
    model.place(model.primitive(points, strip, _SIDE=[-1, 1] * 6))


@pytest.mark.parametrize(("source", "count"), [("shader-expanded-quads/a.glb", 102), (ribbon, 10)])
def test_triangles_that_a_shader_expands_are_all_kept(saved, source, count):
    _, after, primitives = cook(path := saved(source))
    assert sum(len(after.indices(primitive)) for primitive in after.primitives) == count
    assert sum(len(primitive.indices) for primitive in primitives) == count

    written = read_gltf(cooking.open_step(STEP, path, {})[0])
    written.meshes[0][-1].indices = written.meshes[0][-1].indices[1:]
    with pytest.raises(AssetError, match="is missing"):
        compare_meshes(
            read_gltf(cooking.open_step(STEP, path, {})[0]), written.meshes, MeshSettings()
        )
