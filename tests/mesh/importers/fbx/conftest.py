import pytest

from mesh.importers.fbx import posing


@pytest.fixture(params=["binary", "ascii"])
def read(request, tmp_path):
    """Saves a `File` in each encoding, and returns its scene and warnings."""
    return lambda file: posing.read(file.save(tmp_path / "model.fbx", request.param == "binary"))
