"""Right outputs of awkward scenes: ties, look-alikes, seams, collapses and odd transforms."""

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from support.gltf import Builder
from support.gltf_cook import SMALL, TRIANGLE, grid

INSTANCING = "EXT_mesh_gpu_instancing"


def unit(rng, count, width):
    vectors = rng.normal(size=(count, width))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def crowded_points(rng, count, size):
    """A few knots of points, spaced at about the step that they will be rounded to."""
    step = min(size / 8192, 2**-10) * rng.choice([0.25, 0.5, 1, 3])
    knots = rng.integers(0, 3, (4, 3)) * size / 2
    jitter = rng.integers(-2, 3, (count, 3)) if rng.random() < 0.5 else rng.normal(size=(count, 3))
    return knots[rng.integers(0, 4, count)] + jitter * step


def awkward_primitive(model, rng, points, skinned, targets):
    count, corners = len(points), rng.choice([1, 2, 3, 3, 3])

    def values(make):
        """Few distinct values, each with a little noise."""
        rows = make[rng.integers(0, rng.choice([1, 3, count]), count)]
        return rows * (1 + rng.choice([0, 1e-4]) * rng.normal(size=rows.shape))

    options = {
        "NORMAL": values(unit(rng, count, 3)),
        "TEXCOORD_0": values(rng.random((count, 2))) * rng.choice([0.9, 50]),
        "COLOR_0": values(rng.random((count, 3))) * 0.9,
        "_ID": rng.integers(0, 3, count).astype("f4"),
        "material": int(rng.integers(2)),
    }
    more = {name: value for name, value in options.items() if rng.random() < 0.4}
    if skinned:
        weights = values(rng.random((count, 4)) ** 4)
        more["WEIGHTS_0"] = weights / weights.sum(axis=1, keepdims=True)
        more["JOINTS_0"] = rng.integers(0, 3, (2, 4), np.uint8)[rng.integers(0, 2, count)]
    moves = [
        {"POSITION": values(rng.normal(size=(count, 3))) * points.std()} for _ in range(targets)
    ]
    indices = rng.integers(0, count, (rng.integers(1, 150), corners))
    indices = np.vstack([indices, np.roll(indices[: rng.integers(20)], 1, axis=1)])
    return model.primitive(points, indices, moves, mode={1: 0, 2: 1, 3: 4}[corners], **more)


def awkward_scene(seed):
    model, rng = Builder(), np.random.default_rng(seed)
    model.add("materials")
    model.add("materials", alphaMode="BLEND")
    shared = crowded_points(rng, 8, 0.25)
    for _ in range(rng.integers(1, 4)):
        size, use = rng.choice([2**-6, 1, 16, 256]), rng.choice(["plain", "skin", "instances"])
        node = {
            "rotation": unit(rng, 1, 4)[0].tolist(),
            "translation": [rng.choice([0, 900.1])] * 3,
        }
        node["scale"] = rng.choice([1, 1, 1, -1, 0.01, 7, 0], 3).tolist()
        if use == "skin":
            joints = [model.node(**node) for _ in range(3)]
            binds = np.tile(np.eye(4).ravel(), (3, 1))
            binds[:, 12:15] = rng.normal(size=(3, 3)) * size * 0.1
            model.animate(joints[0], "rotation", unit(rng, 2, 4))
            skin = model.add("skins", joints=joints, inverseBindMatrices=model.accessor(binds))
            node = {"skin": skin}
        elif use == "instances":
            model.use(INSTANCING)
            arrays = {
                "TRANSLATION": unit(rng, 2, 3) * rng.choice([1, 500]),
                "ROTATION": unit(rng, 2, 4),
            }
            arrays["SCALE"] = rng.choice([1, 1, 0.5, -2, 0], (2, 3)) * rng.choice([1, 1, 1, 0])
            attributes = {name: model.accessor(array) for name, array in arrays.items()}
            node["extensions"] = {INSTANCING: {"attributes": attributes}}
        targets, primitives = rng.choice([0, 0, 2]), []
        for _ in range(rng.integers(1, 3)):
            points = np.vstack([crowded_points(rng, 30, size), shared[: rng.choice([0, 8])]])
            primitives.append(awkward_primitive(model, rng, points, use == "skin", targets))
        model.place(*primitives, **node)
    return model


OPTIONS = [{}, {}, SMALL, {"quantize": False}, {"max_vertices": 12}, {"positions": "rounded"}]
OPTIONS += [SMALL | {"position_grid": 0.0005}]
OPTIONS += [SMALL | {"weight_tolerance": 0.004, "position_tolerance": 0.05, "normal_tolerance": 0}]


@settings(max_examples=80)
@given(st.integers(0, 2**32), st.sampled_from(OPTIONS))
@example(1151, OPTIONS[-1])  # blended, with a collapsed triangle that is like a later one
def test_whatever_the_build_writes_verifies(output_of, seed, options):
    output_of(awkward_scene(seed), **options).verify()


def test_a_mesh_that_collapses_entirely_verifies(model, output_of):
    model.place(model.primitive(TRIANGLE, [(0, 0, 1), (2, 1, 2)]))
    output_of(model).verify()


def test_thousands_of_points_in_one_place_are_told_apart_by_colour(model, output_of):
    colors = np.random.default_rng(0).integers(0, 6, (20_000, 3)) / 5.3
    model.place(model.primitive(np.ones((len(colors), 3)), COLOR_0=colors, mode=0))
    output_of(model).verify()


def test_a_mesh_finer_than_its_grid_verifies(model, output_of):
    model.place(model.primitive(*grid(150, 150, size=0.08)))
    output = output_of(model, positions="packed", position_grid=0.001)
    assert output.record.metrics["degenerate_triangles"].before > 20_000
    output.verify()


def test_a_button_on_a_long_arm_stays_within_tolerance_when_the_arm_swings(model, output_of):
    joints = [model.node(), model.node()]
    model.animate(joints[1], "rotation", [(0, 0, 0, 1), (0, 0, 1, 0)])
    button = model.primitive(
        np.array(TRIANGLE) * 0.01 + 0.8,
        JOINTS_0=np.uint8([(0, 1, 0, 0)] * 3),
        WEIGHTS_0=[(0.5, 0.5, 0, 0)] * 3,
    )
    model.place(button, skin=model.add("skins", joints=joints))
    output_of(model).verify()


def test_a_blended_mesh_finer_than_its_grid_verifies(model, output_of):
    material = model.add("materials", alphaMode="BLEND")
    model.place(model.primitive(*grid(60, 60, size=0.04), material=material))
    output_of(model, positions="packed", position_grid=0.001).verify()
