import json
import struct

import numpy as np
import pytest

from assetkiln.model import Cooked
from assetkiln_tasks.steps.mesh import STEP
from support import cooking
from support.gltf import Glb


class Output(Glb):
    """A cooked GLB that a test can damage, through `json` and the arrays of `array`."""

    def __init__(self, source, settings):
        self.source, self.settings = source, settings
        cooked = cooking.cook(STEP, source, **settings)
        self.record, self.read = cooked.record, cooked.read
        super().__init__(self.read(source.name))
        self.binary = memoryview(bytearray(self.binary))

    def array(self, index):
        accessor, stored = self.json["accessors"][index], self.stored(index)
        return self._array(accessor, *stored.shape, stored.dtype)

    def attribute(self, name, primitive=0):
        return self.array(self.primitives[primitive]["attributes"][name])

    def triangles(self, primitive=0):
        return np.reshape(self.array(self.primitives[primitive]["indices"]), (-1, 3), copy=False)

    def content(self):
        text = json.dumps(self.json).encode()
        text += b" " * (-len(text) % 4)
        size = 28 + len(text) + len(self.binary)
        header = struct.pack("<4sIII4s", b"glTF", 2, size, len(text), b"JSON")
        return header + text + struct.pack("<I4s", len(self.binary), b"BIN\0") + self.binary

    def verify(self):
        def read(path):
            return memoryview(self.content()) if path == self.source.name else self.read(path)

        cooking.verify(STEP, self.source, Cooked(self.record, read), **self.settings)


@pytest.fixture(scope="session")
def output_of(tmp_path_factory):
    """Saves a `Builder` and cooks it. The file is reused, so only the latest `Output` is good."""
    path = tmp_path_factory.mktemp("verify") / "model.glb"
    return lambda model, **settings: Output(model.save(path), settings)
