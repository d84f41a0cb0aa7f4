"""FBX skins as joints and weights.

FBX leaves a point that no bone holds with the mesh's own node, and lets one bone have several bind
poses. glTF allows neither, so those cases get a joint of their own.
"""

from collections.abc import Callable

import numpy as np
import ufbx
from msgspec import Struct

from assetkiln.errors import AssetError
from assetkiln.mesh.importers.fbx.geometry import name_of
from assetkiln.mesh.scene import Accessor, Array

MOST_INFLUENCES = 16
MOST_JOINTS = 65535


class Skin(Struct):
    bones: list[ufbx.Node | None]  # None is the node that shows the mesh
    inverse_binds: Array  # (bones, columns, rows)
    joints: Array  # (points, a multiple of 4), the heaviest first
    weights: Array

    def attributes(self, points: Array) -> dict[str, Accessor]:
        return {
            f"{name}_{start // 4}": Accessor(table[:, start : start + 4].take(points, axis=0))
            for start in range(0, self.joints.shape[1], 4)
            for name, table in (("JOINTS", self.joints), ("WEIGHTS", self.weights))
        }


def read_skin(mesh: ufbx.Mesh, origin: Array, warn: Callable[[str], None]) -> Skin | None:
    """`origin` is the point that the mesh's positions are measured from."""
    deformers = [deformer for deformer in mesh.skin_deformers if len(deformer.weights)]
    if not deformers:
        return None
    skin, name = deformers[0], name_of(mesh)
    if len(skin.clusters) >= MOST_JOINTS:
        raise AssetError(f"'{name}' has more than {MOST_JOINTS - 1:,} bones. Split the mesh.")
    if len(deformers) > 1:
        warn(f"'{name}' has {len(deformers)} skins, and only the first is kept. Merge them.")
    if np.asarray(skin.vertices)["dq_weight"].any():
        warn(f"'{name}' is skinned with dual quaternions, which become linear. Check its joints.")
    if skin.max_weights_per_vertex > MOST_INFLUENCES:
        warn(
            f"'{name}' has up to {skin.max_weights_per_vertex} bones on a vertex, and only the "
            f"heaviest {MOST_INFLUENCES} are kept. Limit the influences before exporting."
        )

    joints, weights = _tabulate(skin, mesh.num_vertices)
    bones: list[ufbx.Node | None] = [cluster.bone_node for cluster in skin.clusters]
    binds = [cluster.geometry_to_bone for cluster in skin.clusters]
    loose = weights[:, 0] == 0
    if loose.any():
        joints[loose, 0], weights[loose, 0] = len(bones), 1
        bones.append(None)
        binds.append(ufbx.identity_matrix)
    weights /= weights.sum(axis=1, keepdims=True)  # FBX weights are shares, and need not sum to one

    matrices = np.zeros((len(binds), 4, 4))
    matrices[:, :, :3], matrices[:, 3, 3] = binds, 1
    matrices[:, 3] += origin @ matrices[:, :3]
    return Skin(bones, matrices.astype(np.float32), joints, weights)


def _tabulate(skin: ufbx.SkinDeformer, count: int) -> tuple[Array, Array]:
    """ufbx lists each point's influences, the heaviest first. Lay them out in columns."""
    runs, influences = np.asarray(skin.vertices)[:count], np.asarray(skin.weights)
    most = min(skin.max_weights_per_vertex, MOST_INFLUENCES)
    shape = (count, max(-(-most // 4) * 4, 4))
    joints, weights = np.zeros(shape, np.uint16), np.zeros(shape, np.float32)
    for column in range(most):
        points = np.flatnonzero(runs["num_weights"] > column)
        found = influences[runs["weight_begin"][points] + column]
        joints[points, column], weights[points, column] = found["cluster_index"], found["weight"]
        for earlier in range(column):  # a bone may list a point twice, which glTF forbids
            again = points[joints[points, earlier] == found["cluster_index"]]
            weights[again, earlier] += weights[again, column]
            weights[again, column] = 0
    return joints, weights
