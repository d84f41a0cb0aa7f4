import base64
import contextlib
import json
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assetkiln.errors import AssetError
from assetkiln.mesh.document.schema import walk
from assetkiln_tasks.steps.mesh import STEP
from support import cooking
from support.gltf import PIXEL, Builder
from support.gltf_cook import TRIANGLE, Result, grid, ids, pose

PNG = base64.b64decode(PIXEL.partition(",")[2])
FIVE = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (1, 1, 1), (0, 2, 0)]


def drawn_ids(result):
    rows = pose(result)[0]["_ID"][:, :, 0].astype(int).tolist()
    return sorted(min(row[n:] + row[:n] for n in range(len(row))) for row in rows)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        (0, [[0], [1], [2], [3], [4]]),
        (2, [[0, 1], [0, 4], [1, 2], [2, 3], [3, 4]]),
        (3, [[0, 1], [1, 2], [2, 3], [3, 4]]),
        (5, [[0, 1, 2], [1, 3, 2], [2, 3, 4]]),
        (6, [[0, 1, 2], [0, 2, 3], [0, 3, 4]]),
    ],
)
def test_strips_fans_and_loops_become_lists(model, cooked, mode, expected):
    model.place(model.primitive(FIVE, mode=mode, _ID=ids(5)))
    assert drawn_ids(cooked(model)) == expected


@pytest.mark.parametrize("quantize", [True, False])
def test_interleaved_quantized_and_sparse_input_is_read(model, cooked, quantize):
    model.use("KHR_mesh_quantization")
    rows = np.array([(0, 0, 0, 0, 7, 0), (32767, 0, 0, 0, 8, 0), (0, 0, 0, 0, 9, 0)], "i2")
    common = {
        "bufferView": model.view(rows.tobytes(), byteStride=12),
        "componentType": 5122,
        "count": 3,
    }
    sparse = {
        "count": 1,
        "indices": {"bufferView": model.view(bytes([2])), "componentType": 5121},
        "values": {"bufferView": model.view(struct.pack("<3h", 0, -32768, 0))},
    }
    positions = model.add("accessors", **common, type="VEC3", normalized=True, sparse=sparse)
    numbers = model.add("accessors", **common, type="SCALAR", byteOffset=8)
    model.place(model.primitive(positions, _ID=numbers), scale=[3, 3, 3])
    _, after = cooked(model, quantize=quantize).assert_same_surface()
    assert after["POSITION"].tolist() == [[[0, 0, 0], [3, 0, 0], [0, -3, 0]]]


def test_wrong_bounds_are_recomputed(model, cooked):
    model.place(model.primitive(model.accessor(TRIANGLE, min=[5, 5, 5], max=[0, 0, 0]), _ID=ids(3)))
    result = cooked(model, quantize=False)
    assert result.json["accessors"][result.primitives[0]["attributes"]["POSITION"]]["max"] == [
        1,
        1,
        0,
    ]


@pytest.mark.parametrize("padding", [b"", b"\0\0\0"])
def test_unaligned_chunks_are_read(model, tmp_path, padding):
    model.place(model.primitive(TRIANGLE))
    text = json.dumps({**model.json, "buffers": [{"byteLength": 36}]}).encode()
    text += b" " * ((1 - len(text)) % 4)
    body = struct.pack("<I4s", len(text), b"JSON") + text + padding
    body += struct.pack("<I4s", 36, b"BIN\0") + model.binary
    (tmp_path / "a.GLB").write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body)
    result = Result(tmp_path / "a.GLB")
    assert (result.after("triangles"), result.record.outputs[0].path) == (1, "a.GLB")


def test_text_as_people_save_it_gives_the_same_output(model, tmp_path):
    model.place(model.primitive(TRIANGLE))
    path = model.save(tmp_path / "été 100%25.gltf")
    clean = Result(path).data
    text = json.dumps(json.loads(path.read_bytes()), indent=1).replace('"count": 3', '"count": 3.0')
    path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert Result(path).data == clean
    path.write_text(text, encoding="utf-16")
    with pytest.raises(AssetError, match="UTF-16"):
        Result(path)


def test_a_buffer_is_a_dependency(model, tmp_path):
    model.place(model.primitive(TRIANGLE))
    result = Result(model.save(tmp_path / "a.gltf"))
    assert result.record.inputs.keys() == {"a.gltf", "a.bin"}
    assert result.record.outputs[0].path == "a.gltf.glb"


def test_a_truncated_file_says_so(model, tmp_path):
    model.place(model.primitive(TRIANGLE))
    for name, damaged in (("a.glb", "a.glb"), ("a.gltf", "a.bin")):
        path = model.save(tmp_path / name)
        (tmp_path / damaged).write_bytes((tmp_path / damaged).read_bytes()[:-5])
        with pytest.raises(AssetError, match="truncated"):
            Result(path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda d: d["accessors"][0].update(count=2**40), "does not fit"),
        (
            lambda d: d["accessors"][0].update(count=2**40) or d["accessors"][0].pop("bufferView"),
            "not in the file",
        ),
        (lambda d: d["nodes"][0].update(mesh=4), r"nodes\[\]/mesh is 4"),
        (lambda d: d["nodes"][0].update(children=[0]), "cycle"),
        (lambda d: d["nodes"].extend([{"children": [0]}] * 2), "two parents"),
        (lambda d: d["nodes"][0].update(scale="big"), r"nodes\[0\].scale"),
        (lambda d: d["asset"].update(version="1.0"), "glTF 1.0"),
    ],
)
def test_a_broken_document_names_the_cause(model, cooked, damage, message):
    model.place(model.primitive(TRIANGLE))
    damage(model.json)
    with pytest.raises(AssetError, match=message):
        cooked(model)


def test_a_very_deep_hierarchy_is_fine(model, cooked):
    node = model.place(model.primitive(TRIANGLE), root=False)
    for _ in range(3000):
        node = model.node(root=False, children=[node])
    assert len(cooked(model).json["nodes"]) == 3001


def textured(folder, uri):
    model = Builder()
    material = model.textured_material(uri, alphaMode="MASK")
    model.place(model.primitive(TRIANGLE, TEXCOORD_0=np.zeros((3, 2)), material=material))
    folder.mkdir(exist_ok=True)
    return model.save(folder / "a.glb")


@pytest.mark.parametrize("uri", ["maps/Old%20Bark.png", "maps\\old bark.PNG", "../shared.png"])
def test_a_texture_is_embedded_however_it_is_spelled(tmp_path, uri):
    (tmp_path / "src/maps").mkdir(parents=True)
    for path in ("src/maps/Old Bark.png", "shared.png"):
        (tmp_path / path).write_bytes(PNG)
    result = Result(textured(tmp_path / "src", uri))
    assert result.view(result.json["images"][0]["bufferView"]) == PNG


@pytest.mark.parametrize(
    ("uri", "warning"),
    [
        ("gone.png", "missing"),
        ("https://example.invalid/a.png", "URL"),
    ],
)
def test_a_texture_that_cannot_be_used_is_a_warning(tmp_path, uri, warning):
    result = Result(textured(tmp_path / "src", uri))
    assert warning in result.warnings
    assert result.json["images"] == [{"uri": uri}]


def test_textures_that_are_assets_are_told_their_uses(tmp_path):
    (tmp_path / "Leaf.png").write_bytes(PNG)
    project = cooking.Project(assets=["Leaf.png"])
    record = cooking.cook(STEP, textured(tmp_path, "Leaf.png"), project=project).record
    use = {"slot": "baseColorTexture", "alpha": "mask", "cutoff": 0.5, "nearest": False}
    assert record.facts == {"texture-use:leaf.png": [use], "texture-color:leaf.png": [True]}


def rich_model():
    model = Builder()
    model.use("ACME_notes", "EXT_mesh_gpu_instancing")
    points, triangles = grid(3, 3)
    transform = {"extensions": {"KHR_texture_transform": {"scale": [2, 2]}}}
    skin = {"JOINTS_0": np.zeros((9, 4), "u1"), "WEIGHTS_0": [(1, 0, 0, 0)] * 9}
    more = {
        "NORMAL": [(0, 1, 0)] * 9,
        "TEXCOORD_0": points[:, :2],
        "material": model.textured_material(slot=transform),
    }
    primitive = model.primitive(points, triangles, [{"POSITION": points}], **skin, **more)
    binds = model.accessor([np.eye(4)])
    node = model.place(primitive, skin=model.add("skins", joints=[1], inverseBindMatrices=binds))
    model.animate(node, "weights", [0, 1])
    model.node(scale=[1, 2, 3], children=[2], extensions={"ACME_notes": {"accessor": 0}})
    instances = {"attributes": {"SCALE": model.accessor(TRIANGLE)}}
    model.node(root=False, mesh=0, extensions={"EXT_mesh_gpu_instancing": instances})
    return model


ODD_VALUES = [
    None,
    -1,
    0,
    1,
    2,
    3,
    5,
    9,
    5121,
    5125,
    2**33,
    0.5,
    1e300,
    "",
    "VEC4",
    "MAT2",
    [],
    [0],
    {},
    True,
]


@settings(max_examples=400)
@given(
    st.lists(
        st.tuples(st.integers(0, 10**6), st.sampled_from([*ODD_VALUES, ...])),
        min_size=1,
        max_size=2,
    )
)
def test_a_corrupt_document_gives_a_result_or_a_clear_error(tmp_path_factory, edits):
    model = rich_model()
    for place, value in edits:
        places = list(walk(model.json))
        owner, key = places[place % len(places)]
        if value is ...:
            del owner[key]
        else:
            owner[key] = json.loads(json.dumps(value))
    with contextlib.suppress(AssetError):
        assert cooking.cook(
            STEP, model.save(tmp_path_factory.getbasetemp() / "odd.glb")
        ).record.outputs


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.binary(min_size=1, max_size=8), st.booleans())
def test_corrupt_bytes_give_a_result_or_a_clear_error(tmp_path_factory, place, junk, in_data):
    model = rich_model()
    path = model.save(tmp_path_factory.getbasetemp() / "odd.glb")
    data = bytearray(path.read_bytes())
    start = len(data) - 1 - place % (len(model.binary) if in_data else len(data))
    data[start : start + len(junk)] = junk
    path.write_bytes(data)
    with contextlib.suppress(AssetError):
        assert cooking.cook(STEP, path).record.outputs


def test_a_variant_whose_material_is_missing_is_left_out(model, cooked):
    model.use("KHR_materials_variants")
    mappings = [{"material": model.add("materials") + n, "variants": [n]} for n in (0, 5)]
    variants = {"KHR_materials_variants": {"mappings": mappings}}
    model.place(model.primitive(TRIANGLE, extensions=variants))
    result = cooked(model)
    assert result.primitives[0]["extensions"]["KHR_materials_variants"]["mappings"] == mappings[:1]
    assert "missing material" in result.warnings
