"""Cooks shaders, then a model that names them, all in this process."""

import base64
import json

import numpy as np

from assetkiln.mesh.kmesh.read import Kmesh
from assetkiln.model import Cooked
from assetkiln_tasks.steps import mesh, shader
from support import cooking
from support.gltf import PIXEL, Glb

QUAD = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)], np.float32)
FACES = [0, 1, 2, 0, 2, 3]
NORMALS, UVS = np.tile([0.0, 0, 1], (4, 1)), QUAD[:, :2].copy()


def hlsl(*reads, unread=(), pixel="return 1;"):
    """A vertex stage that reads its position and those semantics, and a pixel stage."""
    inputs = "".join(f", float4 in{n} : {name}" for n, name in enumerate([*reads, *unread]))
    total = "".join(f" + in{n}" for n in range(len(reads)))
    return f"""
        struct V {{ float4 clip : SV_Position; float4 shade : TEXCOORD0; }};
        [shader("vertex")] V VSMain(float4 p : POSITION{inputs}) {{
            V v = {{ p, p{total} }};
            return v;
        }}
        [shader("pixel")] float4 PSMain(V v) : SV_Target {{ {pixel} }}
    """


class Workshop:
    def __init__(self, folder):
        self.folder, self.facts = folder, {}

    def shader(self, name, text, **settings):
        (self.folder / name).write_text(text)
        self.facts |= cooking.cook(shader.STEP, self.folder / name, **settings).record.facts
        return name

    def textures(self, builder, count):
        """The indices of that many textures, each with an image file of its own."""
        for number in range(count):
            (self.folder / f"{number}.png").write_bytes(base64.b64decode(PIXEL.partition(",")[2]))
        images = [builder.add("images", uri=f"{number}.png") for number in range(count)]
        return [builder.add("textures", source=image) for image in images]

    def cook(self, builder, **settings):
        """Cooked and verified."""
        return Model(builder.save(self.folder / "model.glb"), self.facts, settings)


class Model:
    def __init__(self, path, facts, settings):
        project = cooking.Project(facts, assets=[image.name for image in path.parent.glob("*.png")])
        self.path, self.options = path, {"project": project, **settings}
        self.cooked = cooking.cook(mesh.STEP, path, **self.options)
        self.record, self.details = self.cooked.record, self.cooked.record.details
        self.advice = cooking.said(self.record)
        self.verify()

    def verify(self, **replaced):
        """`replaced` has other content for the output with that suffix."""

        def read(path):
            return memoryview(replaced.get(path.rpartition(".")[2]) or self.cooked.read(path))

        cooking.verify(mesh.STEP, self.path, Cooked(self.record, read), **self.options)

    def output(self, suffix=""):
        return bytes(self.cooked.read(self.path.name + suffix))

    @property
    def glb(self):
        return Glb(self.output())

    @property
    def kmesh(self):
        return Kmesh(memoryview(self.output(".kmesh")))

    @property
    def bundle(self):
        return json.loads(self.output(".bundle.json"))

    def figure(self, name):
        return self.record.metrics[name].before, self.record.metrics[name].after

    def streams(self, part=0):
        """The attributes in each stream of one part of the .kmesh."""
        file = self.kmesh
        layout = file.tables["layouts"][file.tables["parts"][part]["layout"]]
        elements = file.run(layout, "element", "elements")
        return [
            {file.string(e["name"]) for e in elements if e["stream"] == stream}
            for stream in range(layout["stream_count"])
        ]
