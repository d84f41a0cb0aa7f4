import pytest

from support.gltf import Builder
from support.gltf_cook import Result
from support.shading import Workshop


@pytest.fixture
def model():
    return Builder()


@pytest.fixture
def cooked(tmp_path):
    """Saves a `Builder` and cooks it with the given settings."""
    return lambda builder, **settings: Result(builder.save(tmp_path / "model.glb"), **settings)


@pytest.fixture
def shop(tmp_path):
    return Workshop(tmp_path)
