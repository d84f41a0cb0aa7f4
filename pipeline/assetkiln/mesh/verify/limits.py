"""What the manual promises of each attribute, as limits for the judge.

The figures are restated here, not imported, so that a change to the build cannot move them.
"""

import math
from collections import defaultdict

import numpy as np

from assetkiln.mesh.document.looks import Look, Sampling, looks_of
from assetkiln.mesh.document.materials import materials_of
from assetkiln.mesh.quantize.atlas import on_texel_grid
from assetkiln.mesh.scene import Array, Primitive, Scene, kind_of
from assetkiln.mesh.settings import MeshSettings
from assetkiln.mesh.verify.batches import Batch
from assetkiln.mesh.verify.judge import Limits
from assetkiln.mesh.verify.poses import Usage
from assetkiln.mesh.verify.sizes import SizeLimits

_TEXELS = 4096
_WEIGHT_STEP = 1 / 255
_NOISE = 3e-7  # of a float32 near one


class Promises:
    def __init__(self, source: Scene, settings: MeshSettings) -> None:
        self._settings, self._looks = settings, looks_of(source)
        by_size = settings.rounds_positions and not settings.position_grid
        self._sizes = SizeLimits(source, settings) if by_size else None
        sampled: dict[Sampling, list[Primitive]] = defaultdict(list)
        for primitive in source.primitives():
            for sampling in self._samplings(primitive):
                sampled[sampling].append(primitive)
        self._atlases = {
            s: set(on_texel_grid(own, s.uv_set, s.texels)) for s, own in sampled.items()
        }

    def limits(self, mesh: int, usage: Usage, primitives: list[Primitive], batch: Batch) -> Limits:
        """For primitives that are drawn alike, and that `batch` joins."""
        settings, reach = self._settings, np.zeros(len(batch.positions))
        if not settings.quantize:
            return Limits(settings.position_tolerance, reach, 0, 0, {}, True)
        if settings.rounds_positions:
            reach += settings.position_tolerance / max(usage.scale, 1e-30)
        if self._sizes:
            np.minimum(reach, self._sizes.reach(mesh, batch.positions), out=reach)
        sets: dict[str, float | Array] = {}
        for name in batch.attributes:
            if kind_of(name) == "COLOR":
                sets[name] = self._color(name)
            elif kind_of(name) == "TEXCOORD":
                each = [self._uv(name, primitive) for primitive in primitives]
                sets[name] = np.repeat(each, batch.counts) if len(set(each)) > 1 else each[0]
        return Limits(
            settings.position_tolerance,
            reach,
            self._degrees(primitives[0]),
            settings.weight_step or _WEIGHT_STEP,
            sets,
            pose_weights=not settings.weight_step,
        )

    def _own_looks(self, primitive: Primitive) -> list[Look]:
        return [self._looks[material] for material in materials_of(primitive)]

    def _samplings(self, primitive: Primitive) -> set[Sampling]:
        """Game code may put a texture on the first UV set, if no material does."""
        found = {each for look in self._own_looks(primitive) for each in look.samplings}
        if not any(each.uv_set == "TEXCOORD_0" for each in found):
            found.add(Sampling("TEXCOORD_0"))
        return {each for each in found if each.uv_set in primitive.attributes}

    def _degrees(self, primitive: Primitive) -> float:
        if self._settings.normal_tolerance is not None:
            return self._settings.normal_tolerance
        roughness = min((look.roughness for look in self._own_looks(primitive)), default=0)
        return roughness**2 if roughness >= 0.5 else 0.05

    def _color(self, name: str) -> float:
        if self._settings.color_tolerance is not None:
            return self._settings.color_tolerance + _NOISE
        return 0.5 / 65535 + _NOISE if name == "COLOR_0" else 0

    def _uv(self, name: str, primitive: Primitive) -> float:
        samplings = [each for each in self._samplings(primitive) if each.uv_set == name]
        if self._settings.uv_tolerance is not None:
            scale = max([1, *(max(each.scale) for each in samplings)])
            return self._settings.uv_tolerance / _TEXELS / scale + _NOISE
        limit = math.inf if samplings else 0
        for each in samplings:
            texels = 1 / 256 if each.is_nearest or primitive in self._atlases[each] else 1 / 4
            limit = min(
                limit,
                texels / max(*each.size, self._settings.uv_texels) / max(*each.scale, 1) + _NOISE,
            )
        return limit
