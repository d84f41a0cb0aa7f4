"""A merged scene, with mirrored and instanced copies, as three.js and Babylon.js draw it."""

import numpy as np
import pytest

from support import cooking, engines, kmesh
from support.gltf import Builder


@pytest.mark.parametrize("name", ["three", "babylon"])
def test_the_picture_is_the_same(name, tmp_path):
    rng, model = np.random.default_rng(0), Builder()
    points, triangles, attributes = kmesh.ball(8)
    material = model.add("materials", pbrMetallicRoughness={"metallicFactor": 0})
    for n in range(16):
        stretch = np.array([1, 0.5, 0.7 if n < 8 else 0.3 + n / 30])  # the first eight are copies
        normals = attributes["NORMAL"] / stretch
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        turn = rng.normal(size=4)
        model.place(
            model.primitive(points * stretch, triangles, NORMAL=normals, material=material),
            translation=[n % 4 * 2.5, n // 4 * 2.5, 0],
            rotation=(turn / np.linalg.norm(turn)).tolist(),
            scale=[1.2, 1, (-1) ** n],
        )
    art, out = tmp_path / "art", tmp_path / "out"
    cooking.write(art, {"assetkiln.toml": "[mesh]\nmerge = true"})
    model.save(art / "stones.glb")
    cooking.build(art, out)
    assert cooking.manifest(out)["stones.glb"]["metrics"]["scene_draws"] == {
        "before": 16,
        "after": 3,
    }
    with engines.started(name) as engine:
        was = engine.draw(art, "stones.glb")
        now = engine.draw(out, "stones.glb", like=was)
    assert engines.likeness(was.pictures[0], now.pictures[0]) > 45
