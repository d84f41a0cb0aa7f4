"""Reads an FBX file, binary or ASCII, into a `Scene`.

ufbx parses it, and converts its units, axes, pivots and scale inheritance to glTF's. It opens no
other file: textures come through the `Context`.
"""

from codecs import BOM_UTF8
from contextlib import suppress

import ufbx

from assetkiln.errors import AssetError
from assetkiln.mesh.importers.colors import set_aside_masks
from assetkiln.mesh.importers.fbx import binding
from assetkiln.mesh.importers.fbx.animation import add_animations
from assetkiln.mesh.importers.fbx.colors import decode_colors
from assetkiln.mesh.importers.fbx.geometry import has_smoothing
from assetkiln.mesh.importers.fbx.levels import chain_levels
from assetkiln.mesh.importers.fbx.losses import losses
from assetkiln.mesh.importers.fbx.meshes import Meshes, link_old_instances
from assetkiln.mesh.importers.fbx.moved import follow_moved_meshes
from assetkiln.mesh.importers.fbx.nodes import Nodes
from assetkiln.mesh.importers.fbx.optics import describe_camera, describe_light
from assetkiln.mesh.importers.fbx.origins import move_to_origins
from assetkiln.mesh.scene import Json, Scene
from assetkiln.mesh.settings import MeshSettings
from assetkiln.model import Context

MOST_DEPTH = 1000
MEMORY_FACTOR = 10  # bytes that reading takes for each byte of a compressed file


def read_fbx(context: Context, settings: MeshSettings) -> Scene:
    data = context.read()
    if bytes(data[:3]) == BOM_UTF8:
        data = data[3:]
    context.reserve(MEMORY_FACTOR * len(data))
    context.doing("reading the FBX file with ufbx")
    options = _options(data)
    try:
        with binding.load(bytes(data), options) as fbx:
            _check_whole(fbx, data)
            if not any(has_smoothing(m) for m in fbx.meshes if not m.vertex_normal.exists):
                return _convert(fbx, context, settings)
        # Rare. ufbx makes normals from hard edges only while it loads, and slowly.
        with binding.load(bytes(data), {**options, "generate_missing_normals": True}) as fbx:
            return _convert(fbx, context, settings)
    except ufbx.UfbxError as error:
        raise AssetError(_explain(error, data)) from None


def _options(data: memoryview) -> ufbx.LoadOpts:
    # Blender saves metres under a scale of 100, which adjusting the transforms cancels. Elsewhere
    # the geometry is scaled. The model is the same either way, and its nodes have no stray scale.
    from_blender = b"Blender" in bytes(data[:2048])
    spaces = ufbx.SpaceConversion
    return ufbx.LoadOpts(
        target_axes=ufbx.axes_right_handed_y_up,
        target_camera_axes=ufbx.axes_right_handed_y_up,
        target_light_axes=ufbx.axes_right_handed_y_up,
        target_unit_meters=1.0,
        space_conversion=spaces.ADJUST_TRANSFORMS if from_blender else spaces.MODIFY_GEOMETRY,
        handedness_conversion_axis=ufbx.MirrorAxis.X,
        pivot_handling=ufbx.PivotHandling.ADJUST_TO_PIVOT,
        # If ufbx applies these to vertices, it misses blend shapes and inverts mirrored meshes.
        geometry_transform_handling=ufbx.GeometryTransformHandling.HELPER_NODES,
        inherit_mode_handling=ufbx.InheritModeHandling.COMPENSATE,
        use_blender_pbr_material=True,
        clean_skin_weights=True,
        skip_mesh_parts=True,
        index_error_handling=ufbx.IndexErrorHandling.NO_INDEX,
        node_depth_limit=MOST_DEPTH,
        path_separator=ord("/"),
        file_format=ufbx.FileFormat.FBX,
    )


def _explain(error: Exception, data: memoryview) -> str:
    if isinstance(error, ufbx.NodeDepthLimitError):
        return f"Its nodes are nested more than {MOST_DEPTH} deep. Flatten the hierarchy."
    if bytes(data[:2]) in (b"\xff\xfe", b"\xfe\xff"):
        return "It was saved as UTF-16 text. Save it as UTF-8, or export it again."
    # ufbx seldom says more than "Failed to load", so see how far it gets without the geometry.
    with (
        suppress(ufbx.UfbxError),
        binding.load(bytes(data), {**_options(data), "ignore_geometry": True}),
    ):
        return "A mesh has an index that is out of range, or a damaged array. Export it again."
    return f"It is damaged, cut short or not an FBX file ({error}). Export it again."


def _check_whole(fbx: ufbx.Scene, data: memoryview) -> None:
    """ufbx takes the end of a text file for the end of whatever section it is in."""
    if fbx.metadata.ascii and not bytes(data[-256:]).rstrip().endswith(b"\n}"):
        text = bytes(data)
        if text.count(b"{") > text.count(b"}"):
            raise AssetError("It is cut short in the middle of a section. Export it again.")
    if len(fbx.nodes) == 1 or (fbx.meshes and not any(mesh.instances for mesh in fbx.meshes)):
        raise AssetError("It is cut short, or places no objects. Select them, and export again.")


def _convert(fbx: ufbx.Scene, context: Context, settings: MeshSettings) -> Scene:
    for loss in losses(fbx):
        context.warn(loss)
    link_old_instances(fbx)
    scene = Scene({"asset": {"version": "2.0"}})
    nodes = Nodes(fbx, scene)
    meshes = Meshes(context, scene, nodes, settings.position_tolerance)
    for node in fbx.nodes:
        if node.mesh and node.mesh.num_faces:
            meshes.place(node, node.mesh)
        if node.camera and (camera := describe_camera(node, fbx, context.warn)):
            nodes.json(node)["camera"] = scene.add("cameras", camera)
        if node.light and (light := describe_light(node.light, context.warn)):
            _add_light(scene, nodes.json(node), light)
    for curve in fbx.line_curves:
        if curve.instances and len(curve.control_points):
            meshes.place_curve(curve)
    if not settings.tint_textures:
        set_aside_masks(scene, context.advise)
    decode_colors(fbx, scene, settings)
    add_animations(fbx, scene, nodes, context.warn)
    follow_moved_meshes(fbx, scene, nodes, context.warn)
    move_to_origins(scene, nodes, meshes.origins)
    chain_levels(fbx, scene, nodes, context.warn)
    return scene


def _add_light(scene: Scene, node: Json, light: Json) -> None:
    name = "KHR_lights_punctual"
    lights = scene.extend(scene.document, name).setdefault("lights", [])
    scene.extend(node, name, light=len(lights))
    lights.append(light)
