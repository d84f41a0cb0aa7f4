"""The sample shaders, as their rules build them, checked by spirv-val and by drawing."""

import json

import numpy as np
import pytest

from assetkiln_shaders.permutations import look_up
from assetkiln_tasks.build import build
from assetkiln_tasks.steps.shader import STEP
from support import cooking, gpu, needs
from support.gltf import Builder
from support.gltf_cook import Result
from support.shaders import Built, disassemble, interface

SUN, SKY, ALBEDO = np.float32([0.5, 0.25, 0]), np.float32([0, 0.25, 0.5]), [1, 0.8, 0.4]


def test_every_sample_module_is_valid_and_the_same_on_any_number_of_cores(tmp_path):
    one, many = tmp_path / "one", tmp_path / "many"
    for out, jobs in ((one, 1), (many, 4)):
        assert not build(needs.SAMPLES, out, kinds="shader", jobs=jobs).failed
    assert (one / "manifest.json").read_bytes() == (many / "manifest.json").read_bytes()
    for module in one.rglob("*.spv"):
        disassemble(module.read_bytes())

    assets = cooking.manifest(one)
    stages = {row["stage"] for asset in assets.values() for row in asset["permutations"]}
    assert stages == {"vertex", "pixel", "compute"}
    foliage = assets["shaders/foliage.hlsl"]
    assert (
        foliage["reflections"][look_up(foliage, "PSMain")["reflection"]]["depth"]["order"] == "late"
    )
    groups = json.loads((one / "manifest.json").read_bytes())["summary"]["shader"][
        "signature_groups"
    ]
    together = {"shaders/foliage.hlsl:PSMain", "shaders/lit.hlsl:PSMain"}
    assert any(together <= set(group["shaders"]) for group in groups)


@pytest.fixture(scope="module")
def triangle(tmp_path_factory):
    """A cooked triangle whose UVs run over a texture of two texels."""
    model = Builder()
    corners = np.float32([(0, 0, 0), (1, 0, 0), (0, 1, 0)])
    normals = np.float32([(0, 0.6, 0.8)] * 3)
    model.place(
        model.primitive(corners, [0, 1, 2], NORMAL=normals, TEXCOORD_0=corners[:, :2].copy())
    )
    path = tmp_path_factory.mktemp("model") / "triangle.glb"
    model.save(path)
    return Result(path, quantize=False)


def draw(mesh, shader):
    (primitive,) = mesh.primitives
    inputs = [item for item in shader.reflection("VSMain")["inputs"] if item["used"]]
    names = {"POSITION0": "POSITION", "NORMAL0": "NORMAL", "TEXCOORD0": "TEXCOORD_0"}
    streams = [
        np.float32(mesh.values(primitive["attributes"][names[i["semantic"]]])) for i in inputs
    ]
    layouts = [
        {
            "array_stride": values[0].nbytes,
            "attributes": [
                {
                    "format": f"float32x{values.shape[1]}",
                    "offset": 0,
                    "shader_location": item["location"],
                }
            ],
        }
        for item, values in zip(inputs, streams, strict=True)
    ]
    pipeline = gpu.pipeline(
        *(gpu.module(shader.code(entry)) for entry in ("VSMain", "PSMain")), layouts
    )

    # Not symmetric, so that a transposed matrix would show: the unit square fills the target.
    view = np.float32([[2, 0, 0, -1], [0, 2, 0, -1], [0, 0, 1, 0.5], [0, 0, 0, 1]])
    frame = [*view.T.ravel(), *np.zeros(20), 0, 0, 1, 0, *SUN, 0, *SKY, 0]
    instance = [*np.eye(4).ravel(), *ALBEDO, 1, 0, 0, 0, 0]
    resources = {
        0: gpu.buffer(np.float32(frame), "UNIFORM"),
        1: gpu.buffer(np.float32(instance), "UNIFORM"),
        100: gpu.texture([bytes([255] * 4 + [0, 0, 255, 255])], 2, 1),
        400: gpu.device().create_sampler(),
    }

    def record(render_pass):
        render_pass.set_pipeline(pipeline)
        render_pass.set_bind_group(0, gpu.bind_group(pipeline, resources))
        for slot, values in enumerate(streams):
            render_pass.set_vertex_buffer(slot, gpu.buffer(values, "VERTEX"))
        indices = mesh.indices(primitive).astype(np.uint16)
        render_pass.set_index_buffer(gpu.buffer(indices, "INDEX"), "uint16")
        render_pass.draw_indexed(indices.size)

    return gpu.render(record)


@pytest.mark.parametrize(("flags", "inputs"), [([], 2), (["preserve-inputs"], 4)])
def test_a_cooked_shader_draws_a_cooked_mesh(triangle, flags, inputs):
    entries = {"VSMain": "vertex", "PSMain": "pixel"}
    lit = Built(
        cooking.cook(STEP, needs.SAMPLES / "shaders/lit.hlsl", entries=entries, flags=flags)
    )
    assert len(interface(lit.text("PSMain"), "Input")) == inputs

    image = draw(triangle, lit)
    red, green, blue = 255 * (SUN * 0.8 + SKY * 0.8) * ALBEDO
    assert image[56, 8] == pytest.approx([red, green, blue, 255], abs=1)
    assert image[56, 40] == pytest.approx([0, 0, blue, 255], abs=1)
    assert not image[8, 56].any()
    assert np.count_nonzero(image[..., 3]) == pytest.approx(64 * 64 / 2, abs=32)
