"""What must hold for the bundle of any scene, judged from its JSON and the source alone."""

from collections import Counter
from itertools import groupby, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.bundles import INSTANCING, calls, walk
from support.gltf import Builder, Glb
from support.gltf_cook import grid
from support.shading import Workshop, hlsl

MODES = ["OPAQUE", "MASK", "BLEND"]
SLOTS = ["normalTexture", "occlusionTexture", "emissiveTexture"]
SHADERS = {
    "a": hlsl(pixel="return v.shade;"),
    "b": hlsl(),
    "c": "Texture2D aoMap : register(t5);" + hlsl(pixel="return aoMap.Load(v.shade.xyz);"),
}

materials = st.fixed_dictionaries(
    {
        "name": st.sampled_from([*SHADERS, "unnamed"]),
        "alphaMode": st.sampled_from(["OPAQUE", *MODES]),
        "doubleSided": st.booleans(),
    },
    optional={slot: st.builds(dict, index=st.integers(0, 2)) for slot in SLOTS},
)
scales = st.tuples(st.sampled_from([1, -1, 2]), st.sampled_from([1, 1, -0.5]), st.just(1))
nodes = st.fixed_dictionaries(
    {"scale": scales, "parent": st.integers(-8, 8), "mesh": st.integers(0, 5)},
    optional={
        "copies": st.lists(scales, min_size=1, max_size=3),
        "motion": st.sampled_from(["translation", "flip"]),
    },
)
parts = st.tuples(st.integers(-1, 4), st.sampled_from([2, 4]), st.booleans())
scenes = st.tuples(
    st.lists(materials, min_size=5, max_size=5),
    st.lists(st.lists(parts, min_size=1, max_size=3), min_size=1, max_size=4),
    st.lists(nodes, min_size=1, max_size=14),
)


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    shop = Workshop(tmp_path_factory.mktemp("scenes"))
    for name, text in SHADERS.items():
        shop.shader(f"{name}.hlsl", text)
    return shop


def build(shop, materials, meshes, nodes):
    model = Builder()
    model.use(INSTANCING)
    shop.textures(model, 3)
    model.json["materials"] = materials
    for number, parts in enumerate(meshes):
        primitives = []
        for material, side, is_colored in parts:
            # Equal parts would share the range of indices that tells them apart.
            points, faces = grid(side, side, seed=3 * number + len(primitives))
            more = {"material": material} if material >= 0 else {}
            more |= {"COLOR_0": np.abs(points)} if is_colored else {}
            primitives.append(
                model.primitive(points, faces, TEXCOORD_0=points[:, ::2].copy(), **more)
            )
        model.add("meshes", primitives=primitives)
    for index, node in enumerate(nodes):
        is_root = not 0 <= node["parent"] < index
        place = {"scale": node["scale"], "translation": (index, 1, 0), "rotation": (0, 0.6, 0, 0.8)}
        if "copies" in node:
            place["extensions"] = {
                INSTANCING: {"attributes": {"SCALE": model.accessor(node["copies"])}}
            }
        model.node(is_root, mesh=node["mesh"] % len(meshes), **place)
        if not is_root:
            model.json["nodes"][node["parent"]].setdefault("children", []).append(index)
        if node.get("motion") == "flip":
            model.animate(index, "scale", [(1, 1, 1), (1, 1, -1)])
        elif "motion" in node:
            model.animate(index, "translation", [(0, 0, 0), (1, 1, 1)])
    return model


def motions(nodes, index):
    """Its own and its ancestors'."""
    parent = nodes[index]["parent"]
    return {nodes[index].get("motion")} | (motions(nodes, parent) if 0 <= parent < index else set())


@settings(max_examples=80)
@given(scenes, st.integers(1, 5))
def test_every_instance_is_drawn_once_in_its_own_state_with_no_idle_command(workshop, scene, lists):
    named = {name: {"shader": f"{name}.hlsl"} for name in SHADERS}
    options = {"bundle": True, "bundle_lists": lists, "max_vertices": 9, "materials": named}
    result = workshop.cook(build(workshop, *scene), **options)
    assert_draws_the_scene(result, scene)
    assert_sets_only_what_changes(result.bundle)
    assert_sorted(result.bundle)
    assert_even(result.bundle, lists)

    commands = [op for each in result.bundle["lists"] for op, *_ in each["commands"]]
    assert result.figure("draws")[1] == commands.count("draw") + len(result.bundle["loose"])


def assert_draws_the_scene(result, scene):
    bundle, file, source = result.bundle, result.kmesh, Glb(result.path.read_bytes())
    tables, instances, expected = file.tables, result.bundle["instances"], {}
    for node, copy, world in walk(source):
        mesh = tables["meshes"][source.json["nodes"][node]["mesh"]]
        for chunk, draw in zip(file.run(mesh, "chunk", "chunks"), file.draws(mesh), strict=True):
            indices = tables["draws"][["index_count", "first_index", "base_vertex"]][draw].item()
            expected[node, copy, indices] = world, chunk["part"] - mesh["first_part"], mesh

    drawn = Counter()
    recorded = sum(c[2] for each in bundle["lists"] for c in each["commands"] if c[0] == "draw")
    for state, bound, numbers in calls(bundle):
        for number in numbers:
            count, many, first_index, base_vertex, first = bundle["draws"][number]
            for row in range(first, first + many):
                node, copy = instances["node"][row], instances["copy"][row]
                copy = None if copy is None else copy - tables["nodes"][node]["first_instance"]
                drawn[key := (node, copy, (count, first_index, base_vertex))] += 1
                world, at, mesh = expected[key]
                part = file.run(mesh, "part", "parts")[at]
                primitive = source.json["meshes"][source.json["nodes"][node]["mesh"]]["primitives"][
                    at
                ]
                assert np.allclose(instances["world"][row], world[:3].ravel(), atol=1e-4)
                assert (state["layout"], instances["decode"][row]) == (
                    part["layout"],
                    part["decode"],
                )
                assert state["raster"] & 1 == (np.linalg.det(world) < 0)
                assert_material(bundle, state, bound, primitive.get("material"), scene[0])

                moves = motions(scene[2], node) - {None}
                assert (row >= bundle["first_moving"]) == bool(moves)
                assert (number >= recorded) == ("flip" in moves or state["alpha_mode"] == 2)
                assert number < recorded or many == 1
    assert drawn == Counter(expected.keys())


def assert_material(bundle, state, bound, index, materials):
    material = {} if index is None else materials[index]
    assert bundle["constants"][state["material"]]["index"] == index
    assert MODES[state["alpha_mode"]] == material.get("alphaMode", "OPAQUE")
    assert bool(state["raster"] & 2) == material.get("doubleSided", False)
    program, name = bundle["programs"][state["program"]], material.get("name", "unnamed")
    assert program["vertex"] == (f"{name}.hlsl:VSMain" if name in SHADERS else None)
    slots = {"unnamed": material.keys() & SLOTS, "c": {"occlusionTexture"}}.get(name, set())
    assert program["textures"].keys() == slots
    for slot, register in program["textures"].items():
        image = bundle["images"][bound[register]]
        if slot in material:
            assert image["path"].startswith(f"{material[slot]['index']}.png")
        else:
            assert (image["path"], image["stands_for"]) == (None, slot)
    registers = set(program["textures"].values())
    assert len({bound[register] for register in registers}) == len(registers)


def assert_sets_only_what_changes(bundle):
    for each in bundle["lists"]:
        state, undrawn, last = {}, set(), None
        for op, value, *_ in each["commands"]:
            assert not op == last == "draw", "one multi-draw would do"
            sets = [] if op == "draw" else value if op == "textures" else [(op, value)]
            for target, content in sets:
                assert (
                    content is not None and state.get(target) != content and target not in undrawn
                )
                state[target] = content
                undrawn.add(target)
            undrawn, last = set() if op == "draw" else undrawn, op
        assert last == "draw"


def assert_sorted(bundle):
    """Alpha modes ascend, and within one, nothing is left and then come back to."""
    states = [state for state, _, _ in calls(bundle | {"loose": []})]
    for group in (states, bundle["loose"]):
        assert all(a["alpha_mode"] <= b["alpha_mode"] for a, b in pairwise(group))
    rows = [
        (
            s["alpha_mode"],
            bundle["programs"][s["program"]]["signature"],
            s["program"],
            s["layout"],
            s["material"],
            s["raster"],
        )
        for s in states
    ]
    for depth in range(1, 7):
        runs = [key for key, _ in groupby(row[:depth] for row in rows)]
        assert len(runs) == len(set(runs))


def assert_even(bundle, lists):
    commands = [each["commands"] for each in bundle["lists"]]
    costs = [sum(c[2] if c[0] == "draw" else 1 for c in each) for each in commands]
    assert costs == [each["cost"] for each in bundle["lists"]]
    assert len(costs) == min(lists, sum(c[2] for each in commands for c in each if c[0] == "draw"))
    assert max(costs, default=0) - min(costs, default=0) <= 2 * 8  # two whole changes of state
