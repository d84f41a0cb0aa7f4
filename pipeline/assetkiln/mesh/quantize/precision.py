"""Turns the settings' tolerances, which are in world space, into each primitive's own."""

import math
from functools import cache

import numpy as np

from assetkiln.mesh.document.hierarchy import Placement, channels, inverse_binds
from assetkiln.mesh.document.materials import materials_of, uv_magnification
from assetkiln.mesh.quantize.decode import Decode
from assetkiln.mesh.quantize.grid import HALF_DIAGONAL, Box, Grid, union
from assetkiln.mesh.quantize.pack import Precision
from assetkiln.mesh.scene import Json, Primitive, Scene
from assetkiln.mesh.settings import MeshSettings

TEXELS = 4096  # the texture size that `uv_tolerance` is stated at


def choose_precisions(
    scene: Scene,
    placements: list[Placement],
    grids: list[list[Grid]],
    decodes: list[Decode | None],
    settings: MeshSettings,
) -> list[list[Precision]]:
    magnifications = _uv_magnifications(scene)
    round_morphs = _may_round_morphs(scene, placements, grids, settings)

    @cache
    def magnification(*materials: int) -> tuple[tuple[str, float], ...]:
        scales = [pair for material in materials for pair in magnifications[material].items()]
        return tuple(dict(sorted(scales)).items())

    def choose(mesh: int, primitive: Primitive, grid: Grid, size: float) -> Precision:
        placement = placements[mesh]
        position = settings.position_tolerance / placement.scale
        slack = position - _worst_error(primitive, grid, placement, round_morphs)
        return Precision(
            grid,
            decodes[mesh],
            round_morphs,
            position,
            degrees=settings.normal_tolerance / placement.stretch,
            color=settings.color_tolerance / scene.color_gain,
            # Two errors of one sign, each between joints that pull twice the mesh's size apart.
            weight=settings.weight_tolerance or max(slack, 0) / (4 * size),
            uv=settings.uv_tolerance / TEXELS,
            uv_magnification=magnification(*materials_of(primitive)),
        )

    precisions, nodes = [], scene.document.get("nodes", [])
    pivots = [_pivots(scene, skin) for skin in scene.document.get("skins", ())]
    for mesh, (primitives, own) in enumerate(zip(scene.meshes, grids, strict=True)):
        # A button is swung by the whole arm, so its size counts the joints, and a metre at least.
        skins = {nodes[node]["skin"] for node in placements[mesh].nodes if "skin" in nodes[node]}
        boxes = [grid.box for grid in own] + [pivots[skin] for skin in skins]
        size = max(math.dist(*union(boxes)) if boxes else 0, 1 / placements[mesh].scale)
        precisions.append([choose(mesh, *pair, size) for pair in zip(primitives, own, strict=True)])
    return precisions


def _pivots(scene: Scene, skin: Json) -> Box:
    """The bounds of the points that a skin's joints turn about, in its meshes' units."""
    binds = inverse_binds(scene, skin).astype(np.float64)
    points = (-binds[:, 3:, :3] @ np.linalg.pinv(binds[:, :3, :3]))[:, 0]
    return points.min(axis=0).tolist(), points.max(axis=0).tolist()


def _worst_error(primitive: Primitive, grid: Grid, placement: Placement, morphs: bool) -> float:
    """The furthest that rounding can move a vertex, with every morph target at full weight."""
    base = grid.step if grid.seam_rows is None else grid.limit
    targets = len(primitive.targets) * placement.morph_weight if morphs else 0
    return HALF_DIAGONAL * (base + targets * grid.step)


def _may_round_morphs(
    scene: Scene, placements: list[Placement], grids: list[list[Grid]], settings: MeshSettings
) -> bool:
    """A file's morph targets are all rounded alike or not at all, so that seams stay shut."""
    morphing = [
        (primitive, grid, placement)
        for primitives, own, placement in zip(scene.meshes, grids, placements, strict=True)
        for primitive, grid in zip(primitives, own, strict=True)
        if primitive.targets
    ]
    return len({grid.step for _, grid, _ in morphing}) == 1 and all(
        _worst_error(primitive, grid, placement, True) * placement.scale
        <= 0.9 * settings.position_tolerance  # the rest is for skin weights
        and not grid.has_wires
        for primitive, grid, placement in morphing
    )


def _uv_magnifications(scene: Scene) -> list[dict[str, float]]:
    peaks: dict[str, float] = {}  # of the animated texture scales, by material
    for pointer, _, sampler in channels(scene):
        if pointer.startswith("/materials/") and pointer.endswith("KHR_texture_transform/scale"):
            material, values = pointer.split("/")[2], scene.accessors[sampler["output"]].floats()
            peaks[material] = max(peaks.get(material, 0), float(abs(values).max()))
    return [
        {name: max(scale, peaks.get(str(index), 0)) for name, scale in uv_magnification(m).items()}
        for index, m in enumerate(scene.document.get("materials", ()))
    ]
