"""Real draws through wgpu. Without a GPU, Mesa's lavapipe (`mesa-vulkan-drivers`) does them.

pipeline = gpu.pipeline(gpu.module(wgsl), gpu.module(wgsl), buffers=[layout])
image = gpu.render(lambda encoder: (encoder.set_pipeline(pipeline), encoder.draw(3)))
"""

from functools import cache

import numpy as np

from support import needs

COLOR = "rgba8unorm"
DEPTH = "depth32float"
FEATURES = {"texture-compression-bc", "indirect-first-instance", "float32-filterable"}


@cache
def device():
    import wgpu

    try:
        adapters = wgpu.gpu.enumerate_adapters_sync()
    except RuntimeError:
        adapters = []
    vulkan = [adapter for adapter in adapters if adapter.info["backend_type"] == "Vulkan"]
    if not vulkan:
        needs.missing("needs a Vulkan driver, such as Debian's `mesa-vulkan-drivers`")
    # Software draws the same pixels everywhere, so it is preferred.
    adapter = min(vulkan, key=lambda adapter: adapter.info["adapter_type"] != "CPU")
    return adapter.request_device_sync(required_features=sorted(FEATURES & adapter.features))


def module(code):
    """A shader module from WGSL text or SPIR-V bytes."""
    return device().create_shader_module(code=code if isinstance(code, str) else bytes(code))


def buffer(data, usage):
    """A buffer that holds `data`. `usage` is "VERTEX", "INDEX", "UNIFORM", "INDIRECT" and so on."""
    content = data.tobytes() if isinstance(data, np.ndarray) else bytes(data)
    return device().create_buffer_with_data(data=content + bytes(-len(content) % 4), usage=usage)


def texture(mips, width, height, format=COLOR, block=(1, 4)):
    """A view of a 2D texture. `block` is the side of a block in texels, and its size in bytes."""
    side, size = block
    made = device().create_texture(
        size=(width, height, 1),
        mip_level_count=len(mips),
        format=format,
        usage="TEXTURE_BINDING|COPY_DST",
    )
    for level, data in enumerate(mips):
        columns, rows = (-(-max(extent >> level, 1) // side) for extent in (width, height))
        device().queue.write_texture(
            {"texture": made, "mip_level": level},
            data,
            {"bytes_per_row": columns * size},
            (columns * side, rows * side, 1),
        )
    return made.create_view()


def pipeline(vertex, pixel, buffers=(), *, entries=(None, None), color=COLOR, **primitive):
    """A depth-tested pipeline. `buffers` are wgpu's vertex buffer layouts."""
    return device().create_render_pipeline(
        layout="auto",
        vertex={"module": vertex, "entry_point": entries[0], "buffers": list(buffers)},
        fragment={"module": pixel, "entry_point": entries[1], "targets": [{"format": color}]},
        primitive=primitive,
        depth_stencil={"format": DEPTH, "depth_write_enabled": True, "depth_compare": "less"},
    )


def bind_group(pipeline, resources, group=0):
    """`resources` maps each binding number to a buffer, a texture view or a sampler."""
    entries = [{"binding": binding, "resource": item} for binding, item in resources.items()]
    return device().create_bind_group(layout=pipeline.get_bind_group_layout(group), entries=entries)


def render(record, size=(64, 64), color=COLOR):
    """The (height, width, 4) pixels that `record(render_pass)` draws on transparent black."""
    dtype = np.dtype({"rgba16float": "<f2", "rgba32float": "<f4"}.get(color, "u1"))
    extent = (*size, 1)
    target = device().create_texture(size=extent, format=color, usage="RENDER_ATTACHMENT|COPY_SRC")
    depth = device().create_texture(size=extent, format=DEPTH, usage="RENDER_ATTACHMENT")
    encoder = device().create_command_encoder()
    render_pass = encoder.begin_render_pass(
        color_attachments=[
            {
                "view": target.create_view(),
                "clear_value": (0, 0, 0, 0),
                "load_op": "clear",
                "store_op": "store",
            }
        ],
        depth_stencil_attachment={
            "view": depth.create_view(),
            "depth_clear_value": 1.0,
            "depth_load_op": "clear",
            "depth_store_op": "store",
        },
    )
    record(render_pass)
    render_pass.end()
    device().queue.submit([encoder.finish()])
    layout = {"bytes_per_row": size[0] * 4 * dtype.itemsize}
    pixels = device().queue.read_texture({"texture": target}, layout, extent)
    return np.frombuffer(pixels, dtype).reshape(size[1], size[0], 4)
