import pytest

from support.kmesh import EVERYTHING, Built, full_model


@pytest.fixture
def built(tmp_path):
    """Cooks a `Builder`'s model as a .kmesh, and verifies it."""

    def build(builder, **settings):
        result = Built(builder, tmp_path, **settings)
        result.verify()
        return result

    return build


@pytest.fixture(scope="session")
def full(tmp_path_factory):
    return Built(full_model(), tmp_path_factory.mktemp("full"), max_vertices=30, **EVERYTHING)
