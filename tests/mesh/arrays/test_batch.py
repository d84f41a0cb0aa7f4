from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assetkiln.mesh.arrays import batch
from assetkiln_tasks.steps.mesh import STEP
from benchmarks import shapes
from support import cooking
from support.gltf import Builder, Glb
from support.gltf_cook import TRIANGLE


def odds_and_ends(seed):
    """Small primitives that have like attributes, and yet need different formats."""
    random, model = np.random.default_rng(seed), Builder()
    blended = model.add("materials", alphaMode="BLEND")
    for number in range(24):
        shape = shapes.rock(random.integers(4, 200), number, random.choice([0.1, 3, 100]))
        shape = shapes.soup(shape) if number % 3 == 0 else shape
        if number % 7 == 0:
            shape = replace(shape, triangles=shape.triangles[:, [0, 0, 1]])  # nothing is left
        more = {"material": blended} if number % 5 == 0 else {}
        if number % 2:
            more["targets"] = [{"NORMAL": shape.normals * random.choice([0, 0.3, 3])}]
        uvs = shape.uvs * random.choice([1, -1, 3, 5000])
        more |= {"NORMAL": shape.normals} if number % 4 else {}
        primitive = model.primitive(shape.positions, shape.triangles, TEXCOORD_0=uvs, **more)
        model.place(primitive, scale=[1, random.choice([1.0, 9.0]), 1])
        model.place(model.primitive(TRIANGLE, mode=int(random.choice([0, 3, 4]))))
    return model


def contents(cooked):
    """All but where things lie in the GLB."""
    glb, kmesh = (cooked.read(output.path) for output in cooked.record.outputs)
    file, arrays = Glb(glb), []
    for primitive in file.primitives:
        for owner in (primitive["attributes"], *primitive.get("targets", ())):
            for name, index in owner.items():
                accessor = file.json["accessors"][index]
                arrays += [name, accessor.get("min"), file.stored(index).tolist()]
        arrays.append(file.indices(primitive).tolist())
    return arrays, bytes(kmesh), cooked.record.metrics["acmr"], cooked.record.details["meshes"]


@given(seed=st.integers(0, 2**32), effort=st.sampled_from(["fast", "normal", "max"]))
@settings(max_examples=6, derandomize=True, deadline=None)
def test_a_primitive_comes_out_the_same_in_a_batch_as_alone(tmp_path_factory, seed, effort):
    path = odds_and_ends(seed).save(tmp_path_factory.getbasetemp() / "odds.glb")
    chosen = {"effort": effort, "formats": ["glb", "kmesh"], "max_vertices": 300}
    chosen |= {"normals": "always", "tangents": "always"}
    together = contents(cooking.cook(STEP, path, **chosen))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batch, "_SMALL", 0)
        assert contents(cooking.cook(STEP, path, **chosen)) == together


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(1, 6000)), max_size=60))
def test_a_batch_is_one_item_or_a_block_of_one_kind(items):
    found = batch.batches(items, lambda item: item[0], lambda item: item[1])
    assert sorted(item for members in found for item in members) == sorted(items)
    for members in found:
        assert len({kind for kind, _ in members}) == 1
        assert len(members) == 1 or sum(rows for _, rows in members) <= batch.BLOCK


def test_a_flaw_in_one_small_primitive_is_mended_there_alone(model, cooked):
    for number in range(9):
        normals = np.multiply([(0, 0, 1)] * 3, 3.0 if number == 4 else 1.0)
        model.place(model.primitive(TRIANGLE, NORMAL=normals))
    assert cooked(model).warnings.startswith("In mesh 4, normals were not of unit length")
