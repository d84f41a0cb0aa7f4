import numpy as np
import pytest

from assetkiln.engine.context import AssetContext, RestOfBuild
from assetkiln.mesh.load import load
from assetkiln.mesh.settings import MeshSettings


class Loaded:
    """A model as the optimizer receives it."""

    def __init__(self, root, source, settings):
        context = AssetContext(str(root), source, "mesh", RestOfBuild())
        self.scene = load(context, MeshSettings(**settings))
        self.json = self.scene.document
        self.record = context.record
        self.warnings = "\n".join(each.message for each in context.record.diagnostics)
        self.primitives = [primitive for mesh in self.scene.meshes for primitive in mesh]

    def corners(self, name="POSITION", primitive=0):
        """An attribute's value at each corner of each element."""
        chosen = self.primitives[primitive]
        return chosen.attributes[name].floats()[chosen.indices]

    def areas(self, primitive=0):
        """Each triangle's area, as a vector along its normal."""
        a, b, c = self.corners(primitive=primitive).swapaxes(0, 1)
        return np.cross(b - a, c - a) / 2


@pytest.fixture
def read(tmp_path):
    """Writes `content`, if given, to the file `name` in a source folder, and loads it."""

    def read(name, content=None, **settings):
        path = tmp_path / name
        if content is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Loaded(path.parent, path.name, settings)

    return read
