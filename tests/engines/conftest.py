import shutil
from functools import cache

import pytest

from support import cooking, engines, needs


@pytest.fixture(scope="session")
def art(tmp_path_factory):
    """The sample models with no rules, and with their textures below them.

    Babylon.js refuses a path with `..` in it. The terrain is left out, as it is slow to draw.
    """
    folder = tmp_path_factory.mktemp("art")
    shutil.copytree(needs.SAMPLES / "textures", folder / "in" / "textures")
    for path in (needs.SAMPLES / "models").iterdir():
        if path.stem in ("banner", "kiln", "pots", "tree", "wheel"):
            (folder / path.name).write_bytes(path.read_bytes().replace(b"../tex", b"in/tex"))
    (folder / "assetkiln.toml").write_text(
        f"""
        [profile.ktx2]
        mesh.image_format = "ktx2"
        mesh.images = "shared"
        texture.basis_path = '{engines.basisu()}'
        texture.effort = "fast"
        """
    )
    return folder


@pytest.fixture(scope="session")
def built(art, tmp_path_factory):
    """The output folder under some profiles."""

    @cache
    def under(profiles):
        out = tmp_path_factory.mktemp("out")
        cooking.build(art, out, *(f"--profile={p}" for p in profiles.split()))
        return out

    return under
