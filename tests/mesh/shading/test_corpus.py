"""Real models, stripped for a shader and bundled."""

import pytest

from assetkiln.errors import AssetError
from assetkiln_tasks.steps.mesh import STEP
from support import cooking, needs
from support.gltf_cook import validator_errors
from support.shading import hlsl

SMALL = 1_500_000


@pytest.mark.parametrize("reads", [(), ("TANGENT",)])
def test_real_models_verify_and_stay_valid(shop, reads):
    paths = [p for p in sorted(needs.corpus().rglob("*")) if p.suffix.lower() in STEP.suffixes]
    settings = {"shader": shop.shader("a.hlsl", hlsl(*reads)), "bundle": True, "effort": "fast"}
    sources = {}
    for number, path in enumerate(p for p in paths if p.stat().st_size < SMALL):
        options = {"project": cooking.Project(shop.facts), **settings}
        try:
            cooked = cooking.cook(STEP, path, **options)
        except AssetError as error:
            if "has nothing for TANGENT0" not in str(error):
                with pytest.raises(AssetError):  # it is broken with no shader too
                    cooking.cook(STEP, path)
            continue
        cooking.verify(STEP, path, cooked, **options)
        (output := shop.folder / f"{number}.glb").write_bytes(
            cooked.read(cooked.record.outputs[0].path)
        )
        sources[str(output)] = path
    assert len(sources) > 20
    invalid = {sources[output]: errors for output, errors in validator_errors(sources).items()}
    assert {path: e for path, e in invalid.items() if not validator_errors([path])} == {}
