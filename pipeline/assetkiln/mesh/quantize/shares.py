"""Turns `position_share` and `character_share` into metres, for one model."""

from collections import defaultdict

import numpy as np
from msgspec.structs import replace

from assetkiln.mesh.arrays.blocks import outline_rows
from assetkiln.mesh.document.hierarchy import default_scene, inverse_binds
from assetkiln.mesh.document.transforms import (
    instance_matrices,
    local_matrices,
    product,
    transformed,
    world_matrices,
)
from assetkiln.mesh.scene import Array, Json, Primitive, Scene, influences_of, skin_sets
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
    """The longest side of all that is not skinned, and of the largest skin's meshes, at rest.

    Only each primitive's outermost vertices are placed, so neither is ever too large.
    """
    document, nodes = scene.document, scene.document.get("nodes", [])
    worlds = world_matrices(document, local_matrices(nodes))
    copies: dict[Primitive, list[Array]] = defaultdict(list)
    skins: dict[int, list[Array]] = defaultdict(list)
    for index in default_scene(document):
        node = nodes[index]
        for primitive in scene.meshes[node["mesh"]] if "mesh" in node else ():
            if "skin" in node and skin_sets(primitive):
                skin = document["skins"][node["skin"]]
                skins[node["skin"]].append(_skinned_outline(scene, primitive, skin, worlds))
            else:
                copies[primitive].append(product(worlds[index], instance_matrices(scene, node)))
    rigid = [
        transformed(np.concatenate(matrices)[:, None], _outline(primitive)[1]).reshape(-1, 3)
        for primitive, matrices in copies.items()
    ]
    return _longest_side(rigid), max(map(_longest_side, skins.values()), default=0)


def _outline(primitive: Primitive) -> tuple[Array, Array]:
    """The rows and the positions of the vertices that touch its bounds."""
    points = primitive.attributes["POSITION"].floats()
    rows = outline_rows(points)
    return rows, points[rows]


def _skinned_outline(scene: Scene, primitive: Primitive, skin: Json, worlds: Array) -> Array:
    rows, points = _outline(primitive)
    joints, weights = influences_of(primitive)
    palette = product(worlds[skin["joints"]], inverse_binds(scene, skin).mT)
    by_joint = transformed(palette[joints[rows]], points[:, None])
    placed: Array = (by_joint * weights[rows, :, None]).sum(axis=1)
    return placed


def _longest_side(parts: list[Array]) -> float:
    return float(np.ptp(np.concatenate(parts), axis=0).max()) if parts else 0
