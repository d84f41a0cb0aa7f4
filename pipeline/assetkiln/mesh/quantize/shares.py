"""Turns `position_share` and `character_share` into metres, for one model."""

import numpy as np
from msgspec.structs import replace

from assetkiln.mesh.document.hierarchy import place_meshes
from assetkiln.mesh.document.transforms import (
    instance_matrices,
    local_matrices,
    placed_boxes,
    product,
    world_matrices,
)
from assetkiln.mesh.quantize.grid import boxes_of, longest_side, union
from assetkiln.mesh.scene import Scene, skin_sets
from assetkiln.mesh.settings import MeshSettings


def sized_for(scene: Scene, settings: MeshSettings) -> MeshSettings:
    """The same settings, with `position_tolerance` raised as far as those shares allow."""
    of_any, of_character = settings.position_shares
    has_skins = bool(scene.document.get("skins"))
    if not (settings.rounds_positions and (of_any or (of_character and has_skins))):
        return settings
    rigid, skinned = _sizes(scene)
    # One skin may serve all the flags of a town, so its size alone does not make a character.
    counts = np.array(
        [(p.vertex_count, bool(skin_sets(p))) for p in scene.primitives()] or [(0, False)]
    )
    is_character = skinned >= rigid / 2 and counts.prod(axis=1).sum() >= counts[:, 0].sum() / 2
    metres = max(of_any * max(rigid, skinned), of_character * skinned * is_character)
    return replace(settings, position_tolerance=max(settings.position_tolerance, min(metres, 1e3)))


@np.errstate(all="ignore")
def _sizes(scene: Scene) -> tuple[float, float]:
    """The longest side of all that is not skinned, at rest, and of the largest skin's meshes."""
    nodes, placements = scene.document.get("nodes", []), place_meshes(scene)
    own = boxes_of(primitive.attributes["POSITION"] for primitive in scene.primitives())
    boxes = {
        mesh: np.array(union([own[primitive.attributes["POSITION"]] for primitive in primitives]))
        for mesh, primitives in enumerate(scene.meshes)
        if primitives
    }
    worlds, matrices, placed = world_matrices(scene.document, local_matrices(nodes)), [], []
    skins: dict[int, list[int]] = {}
    for index, node in enumerate(nodes):
        if node.get("mesh") in boxes and "skin" in node:
            skins.setdefault(node["skin"], []).append(node["mesh"])
        elif node.get("mesh") in boxes:
            matrices.append(product(worlds[index], instance_matrices(scene, node)))
            placed += [boxes[node["mesh"]]] * len(matrices[-1])

    rigid = 0.0
    if placed:
        corners = placed_boxes(np.concatenate(matrices), np.array(placed))
        rigid = float(np.ptp(corners.reshape(-1, 3), axis=0).max())
    sides = (
        longest_side(union([boxes[mesh].tolist() for mesh in meshes])) * placements[meshes[0]].scale
        for meshes in skins.values()
    )
    return rigid, max(sides, default=0)
