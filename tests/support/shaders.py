"""Cooking HLSL from a string, and reading the result with Khronos's tools rather than our own."""

import re
import subprocess

import numpy as np

from assetkiln_shaders.permutations import look_up
from assetkiln_tasks.steps.shader import STEP
from support import cooking, gpu, needs
from support.cooking import write


class Built:
    def __init__(self, cooked):
        self.cooked = cooked
        self.record = cooked.record
        self.details = cooked.record.details

    def code(self, entry="main", **defines):
        return bytes(self.cooked.read(look_up(self.details, entry, **defines)["file"]))

    def reflection(self, entry="main", **defines):
        return self.details["reflections"][look_up(self.details, entry, **defines)["reflection"]]

    def text(self, entry="main", **defines):
        """The disassembly, once the module has passed spirv-val."""
        return disassemble(self.code(entry, **defines))

    def said(self, level):
        return cooking.said(self.record, level)


def cook(folder, text, name="test_ps.hlsl", **settings):
    """With Slang unless another is named, even on a machine that has DXC."""
    settings.setdefault("compiler", "auto" if "compiler_path" in settings else "slang")
    write(folder, {name: text})
    return Built(cooking.cook(STEP, folder / name, root=folder, **settings))


def disassemble(code, environment="vulkan1.1"):
    validate = [needs.program("spirv-val"), "--target-env", environment, "--scalar-block-layout"]
    done = subprocess.run([*validate, "-"], input=code, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    command = [needs.program("spirv-dis"), "--no-indent", "-"]
    return subprocess.run(command, input=code, capture_output=True, check=True).stdout.decode()


def interface(text, storage):
    """By location: the type of each variable, then its other decorations."""
    found = {}
    for name, kind in re.findall(rf"(%\w+) = OpVariable %_ptr_{storage}_(\w+) {storage}", text):
        decorations = re.findall(rf"OpDecorate {name} (\w+) ?(\w*)", text)
        if (location := dict(decorations).get("Location")) is not None:
            assert re.search(rf"OpEntryPoint .*{name}\b", text)
            found[int(location)] = (kind, *sorted(d for d, _ in decorations if d != "Location"))
    return found


def shade(pixel, vertex=None, resources=None):
    """The colour that a pixel shader gives a triangle that covers the target."""
    cover = """@vertex fn main(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {
        return vec4f(f32(i & 1) * 4 - 1, f32(i >> 1) * 4 - 1, 0.5, 1); }"""
    attribute = {"format": "float32x2", "offset": 0, "shader_location": 0}
    layouts = [{"array_stride": 8, "attributes": [attribute]}] if vertex else []
    modules = gpu.module(vertex or cover), gpu.module(pixel)
    pipeline = gpu.pipeline(*modules, layouts, color="rgba32float")
    corners = gpu.buffer(np.float32([[-1, -1], [3, -1], [-1, 3]]), "VERTEX")

    def record(render_pass):
        render_pass.set_pipeline(pipeline)
        render_pass.set_vertex_buffer(0, corners)
        if resources:
            render_pass.set_bind_group(0, gpu.bind_group(pipeline, resources))
        render_pass.draw(3)

    return gpu.render(record, (16, 1), "rgba32float")[0, 0].tolist()
