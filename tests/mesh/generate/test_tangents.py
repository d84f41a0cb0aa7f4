import json
from dataclasses import replace

import numpy as np

from assetkiln.mesh.generate.normals import corner_normals
from assetkiln.mesh.generate.tangents import corner_tangents
from assetkiln.parallel import set_threads
from benchmarks.shapes import rock, shuffled, soup
from support import needs


def tangents(shape):
    values, index = corner_tangents(shape.positions, shape.normals, shape.uvs, shape.triangles)
    return values[index]


def awkward_shapes():
    shape, random = rock(1500, seed=1), np.random.default_rng(1)
    loose = soup(shape)
    values, index = corner_normals(shape.positions, shape.triangles, 15)
    islands = random.integers(0, 3, len(shape.triangles)).repeat(3)[:, None].astype(np.float32)
    return [
        shape,
        shuffled(rock(30_000, seed=2), seed=2),  # several slices
        replace(shape, uvs=np.abs(shape.uvs - np.float32(0.5))),  # mirrored twice
        replace(shape, uvs=random.random(shape.uvs.shape, np.float32)),  # folded everywhere
        replace(loose, normals=values[index]),  # creased
        replace(loose, uvs=loose.uvs * (1 + islands)),  # seamed
    ]


def test_tangents_match_the_reference_implementation():
    shapes = awkward_shapes()
    names = ("positions", "normals", "uvs")
    request = [{name: getattr(soup(s), name).ravel().tolist() for name in names} for s in shapes]
    answers = json.loads(needs.node("tangents.mjs", data=json.dumps(request).encode()))
    for shape, answer in zip(shapes, answers, strict=True):
        expected = np.reshape(answer, (-1, 4)) * (1, 1, 1, -1)  # the reference has V up
        np.testing.assert_allclose(tangents(shape), expected, atol=5e-3)


def test_collapsed_uvs_and_triangles_still_get_valid_tangents():
    shape = rock(300, seed=1)
    triangles = np.concatenate([shape.triangles, shape.triangles[:20, [0, 0, 1]]])
    shape = replace(shape, uvs=shape.uvs.clip(0, 0.5), triangles=triangles)
    found = tangents(shape)
    np.testing.assert_allclose(np.linalg.norm(found[:, :3], axis=1), 1, atol=1e-5)
    assert np.abs((found[:, :3] * shape.normals[triangles.ravel()]).sum(axis=1)).max() < 1e-4
    assert set(found[:, 3]) <= {-1, 1}


def test_tangents_are_the_same_on_any_number_of_threads():
    shape, found = rock(150_000, seed=5), []
    for threads in (1, 3, 0):
        set_threads(threads)
        found.append(corner_tangents(shape.positions, shape.normals, shape.uvs, shape.triangles)[0])
    assert np.array_equal(found[0], found[1])
