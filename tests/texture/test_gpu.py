"""The bytes of each DDS go to a Vulkan driver as they are, and a shader samples them."""

import imagecodecs
import numpy as np
import pytest

from support import gpu
from support.textures import Built, normal_map, photo, surfaces

FORMATS = {
    29: "rgba8unorm-srgb",
    72: "bc1-rgba-unorm-srgb",
    78: "bc3-rgba-unorm-srgb",
    80: "bc4-r-unorm",
    83: "bc5-rg-unorm",
    95: "bc6h-rgb-ufloat",
    98: "bc7-rgba-unorm",
    99: "bc7-rgba-unorm-srgb",
}
SIDE = 64
SHADER = """
@group(0) @binding(0) var image: texture_KIND<f32>;
@group(0) @binding(1) var linear: sampler;
@vertex fn vertex(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {
    return vec4f(f32(i & 1u) * 4.0 - 1.0, f32(i >> 1u) * 4.0 - 1.0, 0.0, 1.0);
}
@fragment fn pixel(@builtin(position) at: vec4f) -> @location(0) vec4f {
    let uv = at.xy / 64.0;
    return textureSampleLevel(image, linear, WHERE);
}
"""


def sample(dds, where="uv, 0.0", kind="2d"):
    device = gpu.device()
    code, layers = surfaces(dds)
    texture = device.create_texture(
        size=(*layers[0][0][:2], len(layers)),
        mip_level_count=len(layers[0]),
        format=FORMATS[code],
        usage="TEXTURE_BINDING|COPY_DST",
    )
    block = 1 if code == 29 else 4
    for layer, mips in enumerate(layers):
        for mip, (width, height, data) in enumerate(mips):
            columns, rows = -(-width // block), -(-height // block)
            device.queue.write_texture(
                {"texture": texture, "mip_level": mip, "origin": (0, 0, layer)},
                data,
                {"bytes_per_row": len(data) // rows},
                (columns * block, rows * block, 1),
            )
    module = gpu.module(SHADER.replace("KIND", kind).replace("WHERE", where))
    pipeline = gpu.pipeline(module, module, color="rgba32float")
    sampler = device.create_sampler(mag_filter="linear", min_filter="linear")
    group = gpu.bind_group(pipeline, {0: texture.create_view(dimension=kind), 1: sampler})

    def draw(encoder):
        encoder.set_pipeline(pipeline)
        encoder.set_bind_group(0, group)
        encoder.draw(3)

    return gpu.render(draw, (SIDE, SIDE), "rgba32float")


def light(texels):
    encoded = texels / 255
    return np.where(encoded < 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


@pytest.mark.parametrize("format", ["bc7", "bc1", "bc3", "uncompressed"])
def test_colour_samples_as_opaque_linear_light(tmp_path, format):
    dds = Built(tmp_path, photo(), format=format).dds
    seen = sample(dds)
    assert np.abs(seen[..., :3] - light(photo())).mean() < 0.01 and (seen[..., 3] == 1).all()
    last = sample(dds, "uv, 6.0")[0, 0, :3]
    assert np.allclose(last, light(photo()).mean(axis=(0, 1)), atol=0.015)


@pytest.mark.parametrize(
    ("source", "role", "channels"),
    [(photo(channels=4), "data", 4), (photo(channels=1), "data", 1), (normal_map(), "normal", 2)],
)
def test_data_and_normals_sample_as_they_were_painted(tmp_path, source, role, channels):
    seen = sample(Built(tmp_path, source.squeeze(), role=role).dds)
    assert np.abs(seen[..., :channels] * 255 - source[..., :channels]).mean() < 2


@pytest.mark.parametrize("effort", ["fast", "normal", "max"])
def test_hdr_keeps_its_range(tmp_path, effort):
    source = (photo() / 255 + 0.5) * np.geomspace(0.01, 1000, SIDE)[:, None, None]
    file = imagecodecs.rgbe_encode(source.astype(np.float32))
    seen = sample(Built(tmp_path, file, "sky.hdr", effort=effort).dds)
    assert np.abs(seen[..., :3] / source - 1).mean() < 0.03


def test_a_resampled_texture_shows_the_same_picture_at_the_same_uvs(tmp_path):
    bands = (np.sin((np.arange(250) + 0.5) / 250 * 60) * 100 + 128).round().astype(np.uint8)
    seen = sample(Built(tmp_path, np.tile(bands, (250, 1)), role="data", format="bc4").dds)
    wanted = np.sin((np.arange(SIDE) + 0.5) / SIDE * 60) * 100 + 128
    assert np.abs(seen[..., 0] * 255 - wanted).max() < 7  # padding would be out by 45


def test_a_cube_from_a_panorama_shows_each_direction_where_it_was(tmp_path):
    def directions(width, height):
        v, u = (np.indices((height, width)) + 0.5) / [[[height]], [[width]]]
        turn, down = (u - 0.5) * 2 * np.pi, v * np.pi
        return np.dstack([np.sin(turn) * np.sin(down), np.cos(down), np.cos(turn) * np.sin(down)])

    panorama = np.rint(directions(256, 128) * 127.5 + 127.5).astype(np.uint8)
    turn, down = "(uv.x - 0.5) * 6.283185", "uv.y * 3.141593"
    where = f"vec3f(sin({turn}) * sin({down}), cos({down}), cos({turn}) * sin({down})), 0.0"
    seen = sample(Built(tmp_path, panorama, role="data", shape="cube").dds, where, "cube")
    assert np.abs(seen[..., :3] * 2 - 1 - directions(SIDE, SIDE)).max() < 0.05
