"""Cameras and lights. ufbx has already turned their nodes to look along -Z, as glTF's do."""

import math
from collections.abc import Callable

import ufbx

from assetkiln.mesh.importers.fbx.geometry import name_of
from assetkiln.mesh.scene import Json

_LIGHTS = {
    ufbx.LightType.POINT: "point",
    ufbx.LightType.DIRECTIONAL: "directional",
    ufbx.LightType.SPOT: "spot",
}


def describe_camera(node: ufbx.Node, fbx: ufbx.Scene, warn: Callable[[str], None]) -> Json | None:
    camera = node.camera
    assert camera
    # Clipping planes are in the file's units, whatever the node's scale.
    metres = fbx.settings.unit_meters / fbx.metadata.geometry_scale
    near, far = camera.near_plane * metres, camera.far_plane * metres
    if camera.projection_mode == ufbx.ProjectionMode.ORTHOGRAPHIC:
        scale = math.hypot(*node.node_to_world.c0)  # glTF ignores a camera's scale
        width, height = (size * scale / 2 for size in camera.orthographic_size)
        kind, lens = "orthographic", {"xmag": width, "ymag": height}
        near = max(near, 0)
    else:
        angle = math.radians(camera.field_of_view_deg.y)
        kind, lens = "perspective", {"yfov": angle, "aspectRatio": camera.aspect_ratio}
        near = near if near > 0 else 0.01
    if not (all(0 < value < math.inf for value in lens.values()) and near < far < math.inf):
        warn(
            f"Camera '{name_of(camera)}' is left out. Give it a field of view and clipping planes."
        )
        return None
    return {"name": name_of(camera), "type": kind, kind: {**lens, "znear": near, "zfar": far}}


def describe_light(light: ufbx.Light, warn: Callable[[str], None]) -> Json | None:
    if light.type not in _LIGHTS:
        kind = light.type.name.lower()
        warn(f"The {kind} light '{name_of(light)}' is left out. Make it a spot light.")
        return None
    numbers = (*light.color, light.intensity, light.inner_angle, light.outer_angle)
    if not all(0 <= number < math.inf for number in numbers):
        warn(
            f"Light '{name_of(light)}' is left out. Give it a positive colour, intensity and cone."
        )
        return None
    brightest = max(1, *light.color)
    described: Json = {
        "name": name_of(light),
        "type": _LIGHTS[light.type],
        "color": [channel / brightest for channel in light.color],
        "intensity": light.intensity * brightest * light.cast_light,
    }
    if light.type == ufbx.LightType.SPOT:
        # FBX measures a cone from side to side, and glTF from its axis.
        outer = min(math.radians(light.outer_angle or 45) / 2, math.pi / 2)
        inner = min(math.radians(light.inner_angle) / 2, outer * 0.999)
        described["spot"] = {"innerConeAngle": inner, "outerConeAngle": outer}
    return described
