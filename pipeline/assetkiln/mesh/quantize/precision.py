"""Turns the settings' tolerances, which are in world space, into each primitive's own."""

import math

import numpy as np

from assetkiln.mesh.document.hierarchy import Placement, inverse_binds
from assetkiln.mesh.quantize.decode import Decode, choose_decodes
from assetkiln.mesh.quantize.grid import HALF_DIAGONAL, Box, Grid, boxes_of, choose_grids, union
from assetkiln.mesh.quantize.pack import Precision
from assetkiln.mesh.quantize.tolerances import attribute_tolerances
from assetkiln.mesh.scene import Json, Primitive, Scene, skin_sets
from assetkiln.mesh.settings import MeshSettings

# With more, neighbours could take 8 bits and 16 for one weight, and part when they are posed.
_WEIGHT_STEP = 1.05 / 65535


def choose_precisions(
    scene: Scene, placements: list[Placement], settings: MeshSettings
) -> tuple[list[list[Precision]], list[Decode | None]]:
    """A precision for each primitive of each mesh, and each mesh's decode."""
    decodes: list[Decode | None] = [None] * len(scene.meshes)
    if not settings.quantize:
        return [[Precision()] * len(primitives) for primitives in scene.meshes], decodes
    grids = choose_grids(scene, placements, settings) if settings.rounds_positions else []
    if settings.packs_positions:
        decodes = choose_decodes(scene, placements, grids)
    morph_step = _morph_step(scene, placements, grids, settings) if grids else 0
    tolerances, sizes = attribute_tolerances(scene, placements, settings), _sizes(scene, placements)

    def choose(mesh: int, number: int, primitive: Primitive) -> Precision:
        placement, grid = placements[mesh], grids[mesh][number] if grids else None
        position = settings.position_tolerance / placement.scale
        slack = position - (_worst_error(primitive, grid, placement, morph_step) if grid else 0)
        # Two errors of one sign, each between joints that pull twice the mesh's size apart.
        weight = min(max(slack, 0) / (4 * sizes[mesh]), _WEIGHT_STEP) if mesh in sizes else 0
        attributes = primitive.attributes.items()
        return Precision(
            quantize=True,
            packs_positions=settings.packs_positions,
            grid=grid,
            decode=decodes[mesh],
            morph_step=morph_step,
            position=position if grid else 0,
            weight=settings.weight_step or weight,
            others=tuple((name, tolerances[a]) for name, a in attributes if a in tolerances),
            for_codec=settings.compress,
            float_uvs=settings.uvs == "rounded",
        )

    meshes = enumerate(scene.meshes)
    return [[choose(mesh, *each) for each in enumerate(own)] for mesh, own in meshes], decodes


def _sizes(scene: Scene, placements: list[Placement]) -> dict[int, float]:
    """Of the meshes with weights. A button is swung by the whole arm, so the joints count too."""
    weighted = {mesh: own for mesh, own in enumerate(scene.meshes) if any(map(skin_sets, own))}
    boxes = boxes_of(p.attributes["POSITION"] for own in weighted.values() for p in own)
    pivots = [_pivots(scene, skin) for skin in scene.document.get("skins", ())]
    sizes, nodes = {}, scene.document.get("nodes", [])
    for mesh, primitives in weighted.items():
        skins = {nodes[node]["skin"] for node in placements[mesh].nodes if "skin" in nodes[node]}
        own = [boxes[p.attributes["POSITION"]] for p in primitives] + [pivots[s] for s in skins]
        sizes[mesh] = max(math.dist(*union(own)), 1 / placements[mesh].scale)  # a metre at least
    return sizes


def _pivots(scene: Scene, skin: Json) -> Box:
    """The bounds of the points that a skin's joints turn about, in its meshes' units."""
    binds = inverse_binds(scene, skin).astype(np.float64)
    points = (-binds[:, 3:, :3] @ np.linalg.pinv(binds[:, :3, :3]))[:, 0]
    return points.min(axis=0).tolist(), points.max(axis=0).tolist()


def _worst_error(
    primitive: Primitive, grid: Grid, placement: Placement, morph_step: float
) -> float:
    """The furthest that rounding can move a vertex, with every morph target at full weight."""
    base = grid.step if grid.seam_rows is None else grid.limit
    return HALF_DIAGONAL * (base + len(primitive.targets) * placement.morph_weight * morph_step)


def _morph_step(
    scene: Scene, placements: list[Placement], grids: list[list[Grid]], settings: MeshSettings
) -> float:
    """A file's morph targets are all rounded alike or not at all, so that seams stay shut.

    A step finer than the vertices' own saves no memory, so only compression has a use for one.
    """
    morphing = [
        (primitive, grid, placement)
        for primitives, own, placement in zip(scene.meshes, grids, placements, strict=True)
        for primitive, grid in zip(primitives, own, strict=True)
        if primitive.targets
    ]
    coarsest = min((grid.step for _, grid, _ in morphing), default=0)
    for step in (math.ldexp(coarsest, -finer) for finer in range(12 if settings.compress else 1)):
        if all(
            _worst_error(primitive, grid, placement, step) * placement.scale
            <= 0.9 * settings.position_tolerance  # the rest is for skin weights
            for primitive, grid, placement in morphing
        ):
            return step
    return 0
