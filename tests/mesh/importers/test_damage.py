"""Whatever is done to a file, the outcome is a result or an `AssetError`."""

import contextlib
import re

import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assetkiln.errors import AssetError
from assetkiln_tasks.steps.mesh import STEP
from benchmarks.shapes import rock
from support import formats
from support.cooking import cook
from support.gltf import Builder

OBJ = """mtllib look.mtl
o a
v 0 0 0 1 0 0
v 2 1 0
v 4 0 0
v 3 2 1e0
v 2 4 0
vt 0 0
vt 1 0.5
vn 0 0 1
usemtl m
s 1
f 1/1/1 2/2/1 3/1/1 4/2/1 5/1/1
g b
f -1//1 -2//1 -3//1 -4//1
l 1 2 3
p 4
"""
MTL = "newmtl m\nKd 1 0.5 0\nNs 10\nd 0.5\nKe 2 0 0\nmap_Kd -s 2 2 t.tga\nmap_d t.tga\nbump t.tga\n"
PLY = """ply
format ascii 1.0
comment TextureFile t.tga
element vertex 4
property float x
property float y
property float z
property uchar red
property uchar green
property uchar blue
element face 2
property list uchar int vertex_indices
property list uchar float texcoord
property int texnumber
element tristrips 1
property list int int vertex_indices
element edge 1
property int vertex1
property int vertex2
end_header
0 0 0 1 2 3
1 0 0 4 5 6
1 1 0 7 8 9
0 1 1 0 0 0
3 0 1 2 6 0 0 1 0 1 1 0
4 0 1 2 3 0 -1
5 0 1 2 -1 3
0 1
"""
DAMAGED = ["a.obj", "look.mtl", "t.tga", "text.ply", "little.ply", "big.ply", "text.stl"]
DAMAGED += ["binary.stl", "a.off", "a.xyz", "a.3mf", "a.glb", "a.gltf", "a.bin", "meshopt.glb"]
DAMAGED += ["draco.glb"]
MODEL_OF = {"look.mtl": "a.obj", "t.tga": "a.obj", "a.bin": "a.gltf"}
ODD_NUMBERS = [b"0", b"-1", b"3", b"99", b"4294967295", b"1e39", b"1e400", b"0.5", b"nan", b""]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, shape = tmp_path_factory.mktemp("damage"), rock(12, seed=1)
    mesh = shape.positions, shape.triangles
    for name, text in (("a.obj", OBJ), ("look.mtl", MTL), ("text.ply", PLY)):
        (folder / name).write_bytes(text.encode())
    (folder / "a.xyz").write_bytes(b"0 0 0 255 0 0\n1 0.5 2 0 9 0\n")
    PIL.Image.new("RGBA", (4, 4), (128, 128, 255, 9)).save(folder / "t.tga")
    formats.write_ply(folder / "little.ply", *mesh, shape.normals)
    formats.write_ply(folder / "big.ply", *mesh, encoding="binary_big_endian")
    formats.write_stl(folder / "text.stl", shape.positions, shape.triangles[:3], text=True)
    formats.write_stl(folder / "binary.stl", *mesh)
    formats.write_off(folder / "a.off", *mesh)
    formats.write_3mf(folder / "a.3mf", *mesh)
    formats.write_meshopt(folder / "meshopt.glb", *mesh, shape.normals)
    formats.write_draco(folder / "draco.glb", *mesh, shape.normals)

    builder = Builder()
    primitive = builder.primitive(
        *mesh,
        NORMAL=shape.normals,
        TEXCOORD_0=shape.uvs,
        JOINTS_0=(shape.uvs.repeat(2, axis=1) * 0).astype("u1"),
        WEIGHTS_0=[[1, 0, 0, 0]] * len(shape.uvs),
        targets=[{"POSITION": shape.normals}],
        material=builder.textured_material(normalTexture={"index": 0}),
    )
    bone = builder.node(translation=[1, 2, 3], children=[builder.node(root=False)])
    builder.place(primitive, skin=builder.add("skins", joints=[bone]))
    builder.animate(bone, "translation", [[0, 0, 0], [1, 1, 1]])
    builder.save(folder / "a.glb")
    builder.save(folder / "a.gltf")
    return folder


@st.composite
def damaged(draw, data):
    random = draw(st.randoms(use_true_random=True))  # spreads damage evenly over the file
    for _ in range(random.choice([1, 1, 2, 4])):
        start = random.randrange(len(data) + 1)
        end = start + random.choice([1, 1, 4, 30])
        harm = random.choice(
            ["cut", "overwrite", "overwrite", "delete", "repeat", "number", "digit"]
        )
        if harm == "cut":
            data = data[:start]
        elif harm == "overwrite":
            noise = random.choice([random.randbytes(30), b"\xff" * 30, bytes(30)])
            data = data[:start] + noise[: len(data[start:end])] + data[end:]
        elif harm in ("delete", "repeat"):
            data = data[:start] + data[start:end] * (2 if harm == "repeat" else 0) + data[end:]
        elif found := re.compile(rb"[\d.]+" if harm == "number" else rb"\d").search(data, start):
            other = random.choice(ODD_NUMBERS) if harm == "number" else b"%d" % random.randrange(10)
            data = data[: found.start()] + other + data[found.end() :]
    return data


@pytest.mark.parametrize("name", sorted(set(DAMAGED) - set(MODEL_OF)))
def test_the_undamaged_files_build(folder, name):
    assert cook(STEP, folder / name).record.metrics["vertices"].after > 0


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", DAMAGED)
@settings(max_examples=100)
@given(data=st.data())
def test_a_damaged_file_builds_or_fails_with_a_message(folder, name, data):
    original = (folder / name).read_bytes()
    (folder / name).write_bytes(data.draw(damaged(original)))
    try:
        with contextlib.suppress(AssetError):
            assert cook(STEP, folder / MODEL_OF.get(name, name)).record.outputs
    finally:
        (folder / name).write_bytes(original)


@pytest.mark.parametrize("name", ["little.ply", "big.ply", "binary.stl", "a.3mf", "draco.glb"])
def test_a_binary_file_that_is_cut_anywhere_fails(folder, tmp_path, name):
    original = (folder / name).read_bytes()
    for length in range(0, len(original) - 4, 7):
        (tmp_path / name).write_bytes(original[:length])
        with pytest.raises(AssetError):
            cook(STEP, tmp_path / name)
