"""Random programs through both compilers and lavapipe: Slang gives DXC's answer, or it refuses.

ASSETKILN_HLSL_SEEDS=1000:6000 tries other programs, and more of them.
"""

import os

import numpy as np
import pytest

from support import compute, cooking, windows
from support.hlsl_programs import Program

SEEDS = range(*map(int, os.environ.get("ASSETKILN_HLSL_SEEDS", "0:150").split(":")))


@pytest.mark.timeout(300 + len(SEEDS))
def test_slang_computes_what_dxc_does(tmp_path):
    art = tmp_path / "art"
    cooking.write(art, {f"{seed}.hlsl": str(Program(seed)) for seed in SEEDS})
    printed = windows.run("build", art, "-o", tmp_path / "dxc").stdout
    assert "by DXC" in printed
    cooking.write(art, {"assetkiln.toml": 'shader.compiler = "slang"'})
    printed = cooking.run("build", art, "-o", tmp_path / "slang").stderr
    assert "crashed" not in printed
    compared, differing = 0, []
    for seed in SEEDS:
        modules = [tmp_path / compiler / f"{seed}.hlsl.spv" for compiler in ("slang", "dxc")]
        if all(module.exists() for module in modules):
            ours, theirs = (compute.dispatch(module.read_bytes()) for module in modules)
            are_close = np.allclose(ours[0], theirs[0], rtol=1e-3, atol=1e-4, equal_nan=True)
            differing += [seed] * (not (are_close and np.array_equal(ours[1], theirs[1])))
            compared += 1
    assert not differing, f"{differing}\n{Program(differing[0])}"
    assert compared > 0.8 * len(SEEDS)
