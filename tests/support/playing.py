"""Plays a `Glb`'s clips by the glTF specification, with none of the package's own code."""

from itertools import pairwise

import numpy as np

REST = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}


def tracks(glb, clip):
    """By JSON pointer: the interpolation, the times, and a row of values for each key."""
    found, animation = {}, glb.json["animations"][clip]
    for channel in animation["channels"]:
        sampler, target = animation["samplers"][channel["sampler"]], channel["target"]
        pointer = target.get("extensions", {}).get("KHR_animation_pointer", {}).get("pointer")
        times = glb.values(sampler["input"])[:, 0]
        values = glb.values(sampler["output"]).reshape(len(times), -1)
        track = sampler.get("interpolation", "LINEAR"), times, values
        found[pointer or f"/nodes/{target['node']}/{target['path']}"] = track
    return found


def key_times(glb, clip):
    return np.unique(np.concatenate([times for _, times, _ in tracks(glb, clip).values()]))


def sample(track, moments, is_rotation=False):
    how, times, values = track
    place = np.interp(moments, times, np.arange(len(times)))
    early = np.maximum(np.searchsorted(times, moments, side="right") - 1, 0)
    late = np.minimum(early + 1, len(times) - 1)
    t, a, b = (place - early)[:, None], values[early], values[late]
    if how == "CUBICSPLINE":
        (_, a, out), (into, b, _) = np.hsplit(a, 3), np.hsplit(b, 3)
        span = (times[late] - times[early])[:, None]
        points = a, a + span * out / 3, b - span * into / 3, b
        while len(points) > 1:  # de Casteljau
            points = [p + t * (q - p) for p, q in pairwise(points)]
        a = points[0]
    elif how == "LINEAR" and is_rotation:
        a, b = unit(a), unit(b)
        dot = np.sum(a * b, axis=1, keepdims=True)
        across = np.where(dot < 0, -b, b) - np.abs(dot) * a
        angle = t * np.arctan2(np.linalg.norm(across, axis=1, keepdims=True), np.abs(dot))
        a = np.cos(angle) * a + np.sin(angle) * unit(across)
    elif how == "LINEAR":
        a = a + t * (b - a)
    return unit(a) if is_rotation else a


def unit(rows):
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)


def compose(translation, rotation, scale):
    x, y, z, w = unit(rotation).T
    turn = np.array([[0 * x, -z, y], [z, 0 * x, -x], [-y, x, 0 * x]]).transpose(2, 0, 1)
    matrices = np.tile(np.eye(4), (len(w), 1, 1))
    matrices[:, :3, :3] += 2 * w[:, None, None] * turn + 2 * turn @ turn
    matrices[:, :3, :3] *= scale[:, None, :]
    matrices[:, :3, 3] = translation
    return matrices


def instances(glb, node):
    """The matrices at which a node draws its mesh: one, unless it has GPU instances."""
    given = node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes", {})
    arrays = {name.lower(): glb.values(index) for name, index in given.items()}
    count = max(map(len, arrays.values()), default=1)
    return compose(*(arrays.get(path, np.tile(rest, (count, 1))) for path, rest in REST.items()))


class Pose:
    """A file at some moments of one clip, or at rest."""

    def __init__(self, glb, clip=None, moments=(0,)):
        self.glb, self.moments = glb, np.asarray(moments, float)
        self.tracks = {} if clip is None else tracks(glb, clip)
        nodes = glb.json["nodes"]
        children = {child for node in nodes for child in node.get("children", ())}
        waiting = [(root, np.eye(4)) for root in range(len(nodes)) if root not in children]
        self.worlds = np.empty((len(nodes), len(self.moments), 4, 4))
        for index, parent in waiting:
            if "matrix" in nodes[index]:
                local = np.reshape(nodes[index]["matrix"], (4, 4)).T
            else:
                local = compose(*(self.value(index, path, rest) for path, rest in REST.items()))
            self.worlds[index] = parent @ local
            waiting += [(child, self.worlds[index]) for child in nodes[index].get("children", ())]

    def value(self, node, path, default):
        if track := self.tracks.get(f"/nodes/{node}/{path}"):
            return sample(track, self.moments, path == "rotation")
        rest = self.glb.json["nodes"][node].get(path, default)
        return np.tile(np.array(rest, float), (len(self.moments), 1))

    def origins(self):
        """(moments, nodes, 3)"""
        return self.worlds[:, :, :3, 3].transpose(1, 0, 2)

    def vertices(self, shapes=None):
        """(moments, vertices, 3). `shapes` is a file with the same nodes, to take meshes from."""
        glb, placed = shapes or self.glb, [np.zeros((len(self.moments), 0, 3))]
        for index, node in enumerate(glb.json["nodes"]):
            mesh = glb.json["meshes"][node["mesh"]] if "mesh" in node else {"primitives": []}
            for primitive in mesh["primitives"]:
                attributes = {name: glb.values(i) for name, i in primitive["attributes"].items()}
                points = np.tile(attributes["POSITION"], (len(self.moments), 1, 1))
                targets = primitive.get("targets", [])
                weights = self.value(index, "weights", mesh.get("weights", [0] * len(targets)))
                for weight, target in zip(weights.T, targets, strict=False):
                    if "POSITION" in target:
                        points += weight[:, None, None] * glb.values(target["POSITION"])
                points = np.pad(points, ((0, 0), (0, 0), (0, 1)), constant_values=1)
                if "skin" in node and "JOINTS_0" in attributes:
                    placed.append(self._skinned(glb, node, attributes, points))
                else:
                    for copy in instances(glb, node):
                        placed.append((points @ (self.worlds[index] @ copy).mT)[..., :3])
        return np.concatenate(placed, axis=1)

    def _skinned(self, glb, node, attributes, points):
        skin = glb.json["skins"][node["skin"]]
        palette = self.worlds[skin["joints"]]
        if "inverseBindMatrices" in skin:
            palette = palette @ glb.values(skin["inverseBindMatrices"]).reshape(-1, 1, 4, 4).mT
        shares = np.zeros((points.shape[1], len(palette)))
        for name in [name for name in attributes if name.startswith("JOINTS_")]:
            where = np.arange(len(shares))[:, None], attributes[name].astype(int)
            np.add.at(shares, where, attributes[name.replace("JOINTS", "WEIGHTS")])
        loose = ~shares.any(axis=1)  # three.js gives these to their first joint
        shares[loose, attributes["JOINTS_0"][loose, 0].astype(int)] = 1
        shares /= shares.sum(axis=1, keepdims=True)
        mixed = np.tensordot(shares, palette[:, :, :3], 1)
        return np.einsum("vmrc,mvc->mvr", mixed, points)


def size_of(glb):
    """The longest side of its bounds at rest."""
    return np.ptp(Pose(glb).vertices()[0], axis=0).max()


def stray(source, output, clip, moments):
    """The furthest that the output's clip takes a node, or a vertex of the source."""
    was, now = Pose(source, clip, moments), Pose(output, clip, moments)
    apart = [was.origins() - now.origins(), was.vertices() - now.vertices(source)]
    return np.linalg.norm(np.concatenate(apart, axis=1), axis=2).max()
