"""The forms that a model takes on its way through the recipe.

What only some settings need is imported only where they ask for it.
"""

from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from assetkiln.mesh.load import load
from assetkiln.mesh.optimize import Optimized, optimize
from assetkiln.mesh.scene import Scene
from assetkiln.mesh.settings import MeshSettings
from assetkiln.model import Context

if TYPE_CHECKING:
    from assetkiln.mesh.detail.lods import Lods
    from assetkiln.mesh.sdkmesh.flatten import Flat
    from assetkiln_tasks.steps.mesh.shaders import Shaded


class Model(Struct):
    scene: Scene
    lean: Scene  # for a .kmesh: the same object, unless a GLB must keep what no shader reads
    shaded: "Shaded | None" = None
    flat: "Flat | None" = None  # for an SDKMESH


class Shape(Struct):
    """The geometry of a scene, ready to be written."""

    optimized: Optimized
    lods: "Lods"

    @property
    def lod_bytes(self) -> int:
        levels = (level for chain in self.lods.values() for level in chain)
        return sum({id(i): i.nbytes for level in levels for i in level.indices.values()}.values())


def load_source(context: Context, settings: MeshSettings) -> "tuple[Scene, Shaded | None]":
    """The scene as the artist made it, and its shaders if the settings name any."""
    if context.facts_only or not (settings.bundle or settings.shader_files):
        return load(context, settings), None
    from assetkiln_tasks.steps.mesh.shaders import Shaded

    shaded = Shaded(context, settings)
    return shaded.source, shaded


def fit_to_shaders(scene: Scene, shaded: "Shaded | None") -> Model:
    """Drops the attributes that no shader reads."""
    if not shaded:
        return Model(scene, scene)
    fitted = shaded.fit(scene)
    return Model(fitted.valid, fitted.lean, shaded)


def flatten_for_sdkmesh(model: Model, scene: Scene, settings: MeshSettings) -> Model:
    """`scene` still has every attribute: DirectXTK's effects draw it, not the model's shaders."""
    is_only_format = set(settings.formats) == {"sdkmesh"}
    if "sdkmesh" not in settings.formats or not (is_only_format or scene.primitives()):
        return model
    from assetkiln.mesh.sdkmesh.flatten import flatten

    return replace(model, flat=flatten(scene))


def pack_weld_split_order(model: Model, scene: Scene, settings: MeshSettings) -> Optimized:
    """`scene` is one of the model's. A model that is only an SDKMESH needs only its flat one."""
    if model.flat and (scene is model.flat.scene or set(settings.formats) == {"sdkmesh"}):
        return optimize(model.flat.scene, replace(settings, quantize=False))
    if "kmesh" not in settings.formats or scene is not model.lean:
        return optimize(scene, settings)
    from assetkiln.mesh.kmesh.repack import repack

    return optimize(scene, settings, repack)


def add_lods(optimized: Optimized, settings: MeshSettings) -> Shape:
    if not (settings.lods or settings.lod_errors) or set(settings.formats) == {"sdkmesh"}:
        return Shape(optimized, {})
    from assetkiln.mesh.detail.lods import make_lods

    return Shape(optimized, make_lods(optimized, settings))
