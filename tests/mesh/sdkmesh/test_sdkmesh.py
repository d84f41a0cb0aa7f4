"""What DirectXTK would make of our SDKMESH files."""

import io
import json
import posixpath
import shutil
import struct
from itertools import accumulate

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from assetkiln.errors import AssetError
from assetkiln.mesh.sdkmesh.read import Sdkmesh
from assetkiln_tasks.steps import mesh
from support import cooking, kmesh, needs, sdkmesh
from support.gltf import Builder
from support.gltf_cook import grid

TRIANGLE = np.float32([(0, 0, 0), (1, 0, 0), (0, 1, 0)])


class Built:
    def __init__(self, model, folder, **settings):
        self.path = model.save(folder / "model.glb")
        self.settings = {"formats": ["sdkmesh"], **settings}
        self.cooked = cooking.cook(mesh.STEP, self.path, **self.settings)
        self.data = bytes(self.cooked.read("model.glb.sdkmesh"))
        self.model = sdkmesh.load(self.data)
        self.verify(self.data)

    def verify(self, data):
        def read(path):
            return memoryview(data) if path.endswith(".sdkmesh") else self.cooked.read(path)

        cooked = type(self.cooked)(self.cooked.record, read)
        cooking.verify(mesh.STEP, self.path, cooked, **self.settings)

    def texels(self, name):
        return np.asarray(Image.open(io.BytesIO(self.cooked.read(name))).convert("RGBA"), int)


def assert_same_triangles(found, expected, tolerance=1e-5):
    """By their centres and the way they face."""

    def marks(corners):
        return np.hstack(
            [corners.mean(axis=1), np.cross(*(corners[:, 1:] - corners[:, :1]).swapaxes(0, 1))]
        )

    assert len(found) == len(expected)
    assert KDTree(marks(found)).query(marks(expected))[0].max() < tolerance


def rows(rotation=(0, 0, 0), translation=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[3, :3] = Rotation.from_rotvec(rotation).as_matrix().T, translation
    return matrix


def test_a_large_mesh_is_subsets_with_16_bit_indices(tmp_path):
    model, (points, faces) = Builder(), grid(270, 270)
    model.place(model.primitive(points, faces, NORMAL=np.tile([0.0, 1, 0], (len(points), 1))))
    loaded = Built(model, tmp_path).model
    assert len(loaded.meshes) == 1 and len(loaded.meshes[0].parts) > 1
    assert_same_triangles(sdkmesh.triangles(loaded), points[faces])


def test_meshes_stand_in_place_with_or_without_bones_and_follow_them(tmp_path):
    model = Builder()
    door = model.place(model.primitive(TRIANGLE), name="door", root=False, translation=[0, 2, 0])
    model.node(name="house", children=[door], translation=[5, 0, 0])
    model.node(name="mirror", mesh=0, scale=[-2, 1, 1])
    model.use("EXT_mesh_gpu_instancing")
    copies = {"attributes": {"TRANSLATION": model.accessor([(0, 0, 3), (0, 0, 4)])}}
    model.node(mesh=0, extensions={"EXT_mesh_gpu_instancing": copies})
    loaded = Built(model, tmp_path).model
    others = [
        (TRIANGLE * (-2, 1, 1))[::-1],
        TRIANGLE + np.array([0, 0, 3]),
        TRIANGLE + np.array([0, 0, 4]),
    ]
    for bones in (None, sdkmesh.absolute(loaded)):
        assert_same_triangles(
            sdkmesh.triangles(loaded, bones), np.array([TRIANGLE + np.array([5, 2, 0]), *others])
        )
    assert all((each.vertices["normal"][:, 2] == 32767).all() for each in loaded.meshes)

    opened = sdkmesh.absolute(loaded, {"door": rows((0, np.pi, 0), (0, 2, 0))})
    assert_same_triangles(
        sdkmesh.triangles(loaded, opened), np.array([TRIANGLE * (-1, 1, 1) + (5, 2, 0), *others])
    )


@pytest.mark.parametrize("count", [3, 200])
def test_a_skin_is_exact_in_any_pose_whatever_pose_it_rests_in(tmp_path, count):
    model, rng, (points, faces) = Builder(), np.random.default_rng(2), grid(20, 20)
    locals = [rows(rng.normal(size=3) * 0.05, rng.normal(size=3) * 0.05) for _ in range(3 * count)]
    bound, resting, posed = locals[:count], locals[count:-count], locals[-count:]

    def worlds(chain):
        return np.array([*accumulate(chain, lambda above, local: local @ above)])

    for n in range(count):
        model.node(
            not n,
            name=f"b{n}",
            matrix=resting[n].ravel().tolist(),
            **({"children": [n + 1]} if n + 1 < count else {}),
        )
    binds = np.linalg.inv(worlds(bound))
    skin = model.add("skins", joints=[*range(count)], inverseBindMatrices=model.accessor(binds))
    joints = np.array([rng.choice(count, 4, replace=count < 4) for _ in points], np.uint8)
    joints[:, 2:] = 0
    joints[:, 1] = (joints[:, 0] + 1) % count
    weights = np.tile([0.6, 0.4, 0, 0], (len(points), 1))
    model.place(model.primitive(points, faces, JOINTS_0=joints, WEIGHTS_0=weights), skin=skin)
    loaded = Built(model, tmp_path).model

    bones = sdkmesh.absolute(loaded, {f"b{n}": matrix for n, matrix in enumerate(posed)})
    palette = binds @ worlds(posed)
    expected = np.einsum(
        "vi,vk,vkij->vj", np.c_[points, np.ones(len(points))], weights, palette[joints]
    )
    assert_same_triangles(sdkmesh.triangles(loaded, bones), expected[faces, :3], 1e-3)
    assert (len(loaded.meshes) > 1) == (count > 72)


def image_of(model, texels):
    file = io.BytesIO()
    Image.fromarray(np.tile(np.uint8(texels), (8, 8, 1))).save(file, "PNG")
    image = model.add("images", bufferView=model.view(file.getvalue()), mimeType="image/png")
    return {"index": model.add("textures", source=image)}


def test_factors_become_textures_since_a_material_has_no_others(tmp_path):
    model = Builder()
    surface = {"baseColorFactor": [0.216, 1, 0, 0.5], "roughnessFactor": 0.4, "metallicFactor": 0}
    glass = model.add(
        "materials",
        name="glass",
        pbrMetallicRoughness=surface,
        alphaMode="BLEND",
        emissiveFactor=[1, 0, 0],
    )
    model.place(model.primitive(TRIANGLE, material=glass), model.primitive(TRIANGLE + 1))
    result = Built(model, tmp_path)
    material, default = result.model.materials
    assert (material.name, material.alpha, default.alpha, default.emissive) == ("glass", 0.5, 1, "")
    found = [
        result.texels(getattr(material, kind))[0, 0, :3].tolist()
        for kind in ("albedo", "rma", "emissive")
    ]
    assert found == [[128, 255, 0], [255, 102, 0], [255, 0, 0]]
    assert result.texels(material.normal)[0, 0, :2] == pytest.approx([127.5] * 2, abs=0.5)


def test_images_are_repacked_as_directxtk_reads_them(tmp_path):
    model = Builder()
    color = image_of(model, (255, 255, 255, 128)) | {"texCoord": 1}
    color["extensions"] = {"KHR_texture_transform": {"offset": [0.5, 0], "scale": [2, 2]}}
    model.use("KHR_texture_transform")
    slots = [
        image_of(model, texel) | {"texCoord": 1}
        for texel in ((0, 200, 40), (90, 90, 90), (128, 200, 230))
    ]
    surface = {
        "baseColorTexture": color,
        "baseColorFactor": [1, 0.216, 1, 1],
        "metallicRoughnessTexture": slots[0],
    }
    material = model.add(
        "materials",
        pbrMetallicRoughness=surface,
        occlusionTexture=slots[1],
        normalTexture=slots[2],
        alphaMode="MASK",
    )
    uvs = {"TEXCOORD_0": TRIANGLE[:, :2] * 0, "TEXCOORD_1": TRIANGLE[:, :2].copy()}
    model.place(model.primitive(TRIANGLE, material=material, **uvs))
    result = Built(model, tmp_path)
    (material,), (loaded,) = result.model.materials, result.model.meshes
    assert result.texels(material.albedo)[0, 0] == pytest.approx([255, 128, 255, 128], abs=2)
    assert result.texels(material.rma)[0, 0, :3] == pytest.approx([90, 200, 40], abs=2)
    assert result.texels(material.normal)[0, 0, :2] == pytest.approx([128, 55], abs=2)
    assert 0.99 < material.alpha < 1
    assert loaded.vertices["uv"] == pytest.approx(loaded.vertices["position"][:, :2] * 2 + (0.5, 0))
    assert "alpha tests" in cooking.said(result.cooked.record, "warning")


@pytest.mark.parametrize("is_textured", [False, True])
def test_uvs_change_across_every_triangle_or_directxtk_would_draw_it_black(tmp_path, is_textured):
    model, (points, faces) = Builder(), grid(5, 5)
    swatch = {"material": model.textured_material(), "TEXCOORD_0": points[:, :2] * 0 + 0.25}
    model.place(model.primitive(points, faces, **swatch if is_textured else {}))
    (loaded,) = Built(model, tmp_path).model.meshes
    uvs = loaded.vertices["uv"]
    assert np.ptp(uvs[loaded.parts[0].corners], axis=1).min() > (1e-6 if is_textured else 0.01)
    assert not is_textured or np.abs(uvs - 0.25).max() <= 1 / 4096 + 1e-7


def test_names_that_a_loader_would_confuse_are_told_apart(tmp_path):
    model, names = Builder(), ["Material.001", "oak", "oak", "é" * 80]
    model.place(
        *(
            model.primitive(TRIANGLE + n, material=model.add("materials", name=name))
            for n, name in enumerate(names)
        )
    )
    found = [material.name for material in Built(model, tmp_path).model.materials]
    assert [name.partition("#")[0] for name in found] == [*names[:3], "é" * 49]
    assert ["#" in name for name in found] == [True, False, True, False]


def test_what_it_cannot_hold_is_named_and_morphs_keep_their_weights(tmp_path):
    result = Built(kmesh.moving_model(), tmp_path)
    said = cooking.said(result.cooked.record, "warning")
    assert "does not hold animations, morph targets, cameras, lights" in said
    pot = result.model.meshes[0].vertices["position"]
    assert np.ptp(pot, axis=0).max() > 2.05  # a ball of radius 1, which swells by 5% or more


def test_a_mesh_without_area_still_loads_and_no_mesh_at_all_is_refused(tmp_path):
    model = Builder()
    model.place(model.primitive(TRIANGLE), scale=[0, 0, 0])
    Built(model, tmp_path)
    model = Builder()
    model.accessor(TRIANGLE)
    model.node(name="socket")
    with pytest.raises(AssetError, match="no mesh"):
        Built(model, tmp_path)


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    return Built(kmesh.full_model(), tmp_path_factory.mktemp("full"))


@pytest.mark.parametrize(
    ("table", "field", "value"),
    [
        ("frames", "matrix", 2),
        ("frames", "child", 0),
        ("frames", "mesh", 1),
        ("materials", "alpha", 0.3),
        ("materials", "albedo", b"other.dds"),
        ("meshes", "extents", 0.1),
        ("meshes", "bone_count", 1),
        ("subsets", "index_count", 3),
        ("vertex_buffers", "stride", 32),
    ],
)
def test_verify_sees_a_change(full, table, field, value):
    data = bytearray(full.data)
    Sdkmesh(memoryview(data)).tables[table][field][0] = value
    with pytest.raises(AssetError):
        full.verify(data)


@given(st.data())
def test_a_damaged_file_is_refused_or_read(full, choices):
    data = bytearray(full.data)
    at = choices.draw(st.integers(0, sum(struct.unpack_from("<2Q", data, 8))))
    data[at] ^= choices.draw(st.integers(1, 255))
    with pytest.raises(AssetError):
        Sdkmesh(memoryview(data[:at]))
    try:
        file = Sdkmesh(memoryview(data))
        file.summary(), file.scene()
    except AssetError:
        pass


@pytest.mark.parametrize("which", ["samples", "corpus"])
def test_real_models_load_verify_and_name_files_that_exist(tmp_path, which):
    source = needs.SAMPLES if which == "samples" else needs.corpus()
    art = shutil.copytree(
        source, tmp_path / "art", ignore=shutil.ignore_patterns("*.toml", "shaders")
    )
    (art / "assetkiln.toml").write_text('mesh.formats = ["sdkmesh"]\ntexture.max_size = 64')
    out = tmp_path / "out"
    failed = json.loads(cooking.run("build", art, "-o", out, "--json").stdout)["failed"]
    assets = cooking.manifest(out)
    assert all("no mesh" in assets[name]["diagnostics"][0]["message"] for name in failed)
    paths = [asset["sdkmesh"]["path"] for asset in assets.values() if "sdkmesh" in asset]
    for path in paths:
        for material in sdkmesh.load((out / path).read_bytes()).materials:
            for name in (material.albedo, material.normal, material.rma):
                assert (out / posixpath.dirname(path) / name).read_bytes()[:4] == b"DDS "
    assert set(json.loads(cooking.run("verify", art, "-o", out, "--json").stdout)["failed"]) <= set(
        failed
    )
    figures = json.loads(cooking.run("inspect", out / paths[0], "--json").stdout)
    assert figures["format"] == "sdkmesh 2" and len(paths) >= 8
    if which == "samples":
        assert (
            b"../textures/brick_albedo.png.dds\0" in (out / "models/kiln.gltf.sdkmesh").read_bytes()
        )
