"""As a share of the size, `weight_tolerance` limits how far rounded weights move a posed vertex."""

import numpy as np
import pytest

from assetkiln.errors import AssetError
from assetkiln.mesh.passes import weights
from support import playing
from support.rigs import add_clip, motion, skeleton

TIMES = np.arange(8, dtype="f4")


def stretcher(reach):
    rng = np.random.default_rng(0)
    model = skeleton(rng, 6)
    add_clip(
        model, [motion(rng, model, joint, "translation", TIMES, size=reach) for joint in range(6)]
    )
    return model


@pytest.mark.parametrize(("reach", "stored"), [(0.1, "unorm8x4"), (20, "unorm16x4")])
def test_joints_that_pull_further_apart_get_more_bits(cooked, reach, stored):
    result = cooked(stretcher(reach), weight_tolerance="0.05%")
    result.verify()
    assert result.format_of("WEIGHTS_0") == [stored]
    was, now = (playing.Pose(glb, 0, TIMES).vertices() for glb in (result.source, result))
    stray = np.linalg.norm(was[:, :, None] - now[:, None], axis=3).max(axis=0).min(axis=1).max()
    assert 0 < stray <= 0.0005 * playing.size_of(result.source)
    found = result.stored(result.primitives[0]["attributes"]["WEIGHTS_0"])
    assert (found.sum(axis=1) == np.iinfo(found.dtype).max).all()


def test_verify_catches_weights_with_too_few_bits(cooked, monkeypatch):
    monkeypatch.setattr(weights, "_spreads", lambda each: 0 * each.weights)
    with pytest.raises(AssetError, match="rounds skin weights went too far: a vertex is"):
        cooked(stretcher(20), weight_tolerance="0.05%").verify()
