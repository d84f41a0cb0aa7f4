"""Cooks a `Builder`'s model, and poses both ends by the glTF spec so that they can be compared."""

import json

import numpy as np

from assetkiln_tasks.steps.mesh import STEP
from support import cooking, needs
from support.gltf import Glb

TRIANGLE = [(0, 0, 0), (1, 0, 0), (0, 1, 0)]
# The settings that trade precision for the narrowest formats.
SMALL = {
    "positions": "packed",
    "normal_tolerance": 1,
    "uv_tolerance": 0.25,
    "color_tolerance": 0.002,
}


class Result(Glb):
    """The output, with its `record`, and its `source` if that is a GLB."""

    def __init__(self, path, **settings):
        cooked = cooking.cook(STEP, path, **settings)
        self.record = cooked.record
        self.verify = lambda: cooking.verify(STEP, path, cooked, **settings)
        super().__init__(cooked.read(self.record.outputs[0].path))
        self.source = Glb(path.read_bytes()) if path.suffix == ".glb" else None

    def after(self, metric):
        return self.record.metrics[metric].after

    def format_of(self, name):
        return [a["format"] for a in self.record.details["attributes"] if a["name"] == name]

    @property
    def warnings(self):
        return cooking.said(self.record, "warning")

    def unpack(self, folder):
        """In place, by npm's decoder."""
        paths = folder / "packed.glb", folder / "unpacked.glb"
        paths[0].write_bytes(self.data)
        needs.node("decompress.mjs", *paths)
        assert not validator_errors(paths)
        self.json, self.binary = (unpacked := Glb(paths[1].read_bytes())).json, unpacked.binary

    def assert_same_surface(self, tolerance=0.001):
        """At rest and at the last keyframe. Vertices are matched by their `_ID` attribute."""
        for animated in (False, True):
            before, after = (_by_id(pose(glb, animated)) for glb in (self.source, self))
            assert np.array_equal(before["_ID"], after["_ID"])
            assert np.linalg.norm(before["POSITION"] - after["POSITION"], axis=2).max() <= tolerance
        return before, after


def validator_errors(paths):
    found = json.loads(needs.node("validate.mjs", *paths))
    return {path: errors for path, errors in found.items() if errors}


def ids(count, first=0):
    return np.arange(first, first + count, dtype=np.float32)


def grid(columns, rows, size=1.0, seed=0):
    """Uneven positions, and two triangles for each cell."""
    x, z = np.meshgrid(np.arange(columns), np.arange(rows))
    points = np.stack([x.ravel(), 0 * x.ravel(), z.ravel()], axis=1)
    points = points + np.random.default_rng(seed).uniform(-0.3, 0.3, points.shape)
    a = (x + z * columns)[:-1, :-1].ravel()
    cells = np.stack([a, a + columns, a + 1, a + 1, a + columns, a + columns + 1], axis=1)
    return (points * size / max(columns, rows)).astype(np.float32), cells.reshape(-1, 3)


def pose(glb, animated=False):
    """For each primitive drawn, its attributes at each corner. Positions are in the world."""
    nodes = [dict(node) for node in glb.json["nodes"]]
    for animation in glb.json.get("animations", []) if animated else []:
        for channel in animation["channels"]:
            sampler, target = animation["samplers"][channel["sampler"]], channel["target"]
            keys = len(glb.values(sampler["input"]))
            nodes[target["node"]][target["path"]] = glb.values(sampler["output"]).reshape(keys, -1)[
                -1
            ]
    worlds, waiting = {}, [(root, np.eye(4)) for root in glb.json["scenes"][0]["nodes"]]
    for index, parent in waiting:
        worlds[index] = parent @ matrix_of(nodes[index])
        waiting += [(child, worlds[index]) for child in nodes[index].get("children", [])]

    drawn = []
    for index, node in enumerate(nodes):
        mesh = glb.json["meshes"][node["mesh"]] if "mesh" in node else {"primitives": []}
        for primitive in mesh["primitives"]:
            values = {name: glb.values(i) for name, i in primitive["attributes"].items()}
            weights = node.get("weights", mesh.get("weights", []))
            for weight, target in zip(weights, primitive.get("targets", []), strict=False):
                for name, accessor in target.items():
                    values[name][:, :3] += weight * glb.values(accessor)
            corners = glb.indices(primitive)
            if "skin" not in node and np.linalg.det(worlds[index]) < 0:
                corners = corners[:, ::-1]
            points = np.pad(values["POSITION"], ((0, 0), (0, 1)), constant_values=1)
            for matrix in _placements(glb, node, worlds[index], worlds, values):
                values["POSITION"] = (matrix @ points[:, :, None])[:, :3, 0]
                drawn.append({name: each[corners] for name, each in values.items()})
    return drawn


def _placements(glb, node, world, worlds, values):
    if "skin" in node:
        skin = glb.json["skins"][node["skin"]]
        joints = np.array([worlds[joint] for joint in skin["joints"]])
        if "inverseBindMatrices" in skin:
            joints = joints @ glb.values(skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT
        sets = [name[6:] for name in values if name.startswith("JOINTS")]
        pulls = [(values["WEIGHTS" + s], joints[values["JOINTS" + s].astype(int)]) for s in sets]
        return [sum(np.einsum("vi,virc->vrc", *pull) for pull in pulls)]
    if instancing := node.get("extensions", {}).get("EXT_mesh_gpu_instancing"):
        arrays = {name.lower(): glb.values(i) for name, i in instancing["attributes"].items()}
        rows = zip(*arrays.values(), strict=True)
        return [world @ matrix_of(dict(zip(arrays, row, strict=True))) for row in rows]
    return [world]


def matrix_of(node):
    if "matrix" in node:
        return np.reshape(node["matrix"], (4, 4)).T
    x, y, z, w = node.get("rotation", (0, 0, 0, 1))
    turn = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    matrix = np.eye(4)
    matrix[:3, :3] = (np.eye(3) + 2 * w * turn + 2 * turn @ turn) * node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def _by_id(drawn):
    """One array for each attribute, in an order that keeps the winding and nothing else."""
    names = set.intersection(*map(set, drawn))
    joined = {name: np.concatenate([each[name] for each in drawn]) for name in names}
    numbers = joined["_ID"][:, :, 0]
    turned = (numbers.argmin(axis=1)[:, None] + np.arange(numbers.shape[1])) % numbers.shape[1]
    joined = {n: np.take_along_axis(v, turned[:, :, None], axis=1) for n, v in joined.items()}
    centres = joined["POSITION"].mean(axis=1) @ (1, 0.37, 0.11)  # tells instances apart
    order = np.lexsort([centres, *joined["_ID"][:, :, 0].T])
    return {name: values[order] for name, values in joined.items()}
