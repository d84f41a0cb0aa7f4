"""Makes an FBX file's first colour set what glTF shows: linear, and from 0 to 1.

FBX does not say how colours are coded, so it goes by the program. Other sets may be data, and keep
their numbers.
"""

from functools import cache

import numpy as np
import ufbx
from msgspec.structs import replace

from assetkiln.mesh.importers.colors import SRGB_GAIN, data_name
from assetkiln.mesh.scene import Accessor, Scene
from assetkiln.mesh.settings import MeshSettings
from assetkiln.srgb import fractions_to_linear

# These write the colours that they display. Maya, 3ds Max and Houdini write those that they render.
_WRITE_SRGB = ("blender", "zbrush", "agisoft", "metashape", "realitycapture", "realityscan")


def decode_colors(fbx: ufbx.Scene, scene: Scene, settings: MeshSettings) -> None:
    metadata = fbx.metadata
    writer = metadata.latest_application.name or metadata.original_application.name
    signature = f"{metadata.creator} {writer}".lower()
    is_srgb = settings.source_colors == "srgb" and any(name in signature for name in _WRITE_SRGB)

    @cache
    def shown(colors: Accessor) -> Accessor:
        values = colors.values.clip(0, 1)
        if is_srgb:
            scene.color_gain = SRGB_GAIN
            values[:, :3] = fractions_to_linear(np.nan_to_num(values[:, :3]))
        return replace(colors, values=values)

    for primitive in scene.primitives():
        if colors := primitive.attributes.get("COLOR_0"):
            changed = {"COLOR_0": shown(colors)}
            if colors.values.min() < 0 or colors.values.max() > 1:
                changed[data_name("COLOR_0")] = colors
            primitive.attributes = primitive.attributes | changed
