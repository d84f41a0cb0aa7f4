"""Names what a file holds that the output will not, and the flaws that ufbx passed over."""

from collections.abc import Iterator
from typing import Any

import ufbx

from assetkiln.mesh.importers.fbx import binding
from assetkiln.mesh.importers.fbx.geometry import name_of
from assetkiln.units import first_few

# What ufbx finds and glTF has no place for, by the name of the scene's list of them.
_LEFT_OUT = {
    "nurbs_surfaces": "NURBS surfaces ({}) are left out. Convert them to polygons.",
    "nurbs_trim_surfaces": "Trimmed surfaces ({}) are left out. Convert them to polygons.",
    "nurbs_curves": "NURBS curves ({}) are left out. Convert them to polygons, or delete them.",
    "procedural_geometries": "Procedural shapes ({}) are left out. Convert them to polygons.",
    "cache_deformers": "Vertex caches ({}) are left out. Use a skin or blend shapes.",
    "constraints": "Constraints ({}) are left out. Bake their effect into the animation.",
    "stereo_cameras": "Stereo rigs ({}) are left out. Use plain cameras.",
    "audio_clips": "Sounds ({}) are left out. Ship them as files of their own.",
}


def losses(fbx: ufbx.Scene) -> Iterator[str]:
    # An index out of range is reported with its mesh. Text that is no UTF-8 matters only in names,
    # and is mostly the path of the artist's own file.
    quiet = ufbx.WarningType.INDEX_CLAMPED, ufbx.WarningType.BAD_UNICODE
    flaws = [flaw for flaw in fbx.metadata.warnings if flaw.type not in quiet]
    if flaws:
        kinds = "; ".join({flaw.type: flaw.description for flaw in flaws}.values())
        yield f"The file has flaws ({kinds}). Check the result, or export it again."

    found: dict[str, list[Any]] = {
        message: getattr(fbx, collection) for collection, message in _LEFT_OUT.items()
    } | {
        "Meshes ({}) belong to no object, and are left out. Export the model again.": [
            mesh for mesh in fbx.meshes if mesh.num_faces and not len(mesh.instances)
        ],
        "Meshes ({}) have vertices but no polygons, and are left out. Save points as PLY.": [
            mesh for mesh in fbx.meshes if mesh.num_vertices and not mesh.num_faces
        ],
        "Names ({}) are not UTF-8, and lost their accents. Rename them in plain letters.": [
            named
            for kind in (fbx.nodes, fbx.materials, fbx.anim_stacks, fbx.blend_channels)
            for named in kind
            if "\N{REPLACEMENT CHARACTER}" in named.name
        ],
        "Smooth previews ({}) are not applied. Subdivide before exporting.": [
            *filter(_is_subdivided, fbx.meshes)
        ],
        "Objects ({}) have several meshes, and only the first is kept. Separate them.": [
            *filter(_has_several_meshes, fbx.nodes)
        ],
        "Objects ({}) turn in an order that the file switches off. Set their order to XYZ.": [
            *filter(_has_unused_order, fbx.nodes)
        ],
        "Curves that cycle or run on past their last key stop there. Bake the animation.": [
            *filter(_extrapolates, fbx.anim_curves)
        ],
    }
    for message, items in found.items():
        if items:
            yield message.format(first_few([f"'{name_of(item)}'" for item in items], 3))


def _is_subdivided(mesh: ufbx.Mesh) -> bool:
    modes = ufbx.SubdivisionDisplayMode
    shown = mesh.subdivision_display_mode in (modes.HULL_AND_SMOOTH, modes.SMOOTH)
    return shown and mesh.subdivision_preview_levels > 0


def _has_several_meshes(node: ufbx.Node) -> bool:
    return sum(attribute.type == ufbx.ElementType.MESH for attribute in node.all_attribs) > 1


def _has_unused_order(node: ufbx.Node) -> bool:
    """Autodesk's programs then turn the node in XYZ order, but this version of ufbx does not."""
    return node.rotation_order != ufbx.RotationOrder.XYZ and bool(
        not binding.find_int(node.props, "RotationActive", 1)
        or binding.find_int(node.props, "RotationSpaceForLimitOnly", 0)
    )


def _extrapolates(curve: ufbx.AnimCurve) -> bool:
    ends = curve.pre_extrapolation, curve.post_extrapolation
    return any(end.mode != ufbx.ExtrapolationMode.CONSTANT for end in ends)
