"""An FBX LOD group as MSFT_lod, so that a viewer draws its finest level and not all at once."""

from collections.abc import Callable

import ufbx

from assetkiln.mesh.document.hierarchy import subtrees
from assetkiln.mesh.importers.fbx.nodes import Nodes
from assetkiln.mesh.scene import Scene


def chain_levels(fbx: ufbx.Scene, scene: Scene, nodes: Nodes, warn: Callable[[str], None]) -> None:
    """Call it last: it takes the coarser levels out of the hierarchy."""
    joints = {joint for skin in scene.document.get("skins", ()) for joint in skin["joints"]}
    for node in (node for group in fbx.lod_groups for node in group.instances):
        levels = [nodes.index(child) for child in node.children if not _is_helper(child)]
        if len(levels) < 2:
            continue
        if not joints.isdisjoint(subtrees(scene.document, levels[1:])):
            warn(f"The LOD group '{node.name}' holds bones, so all its levels show. Move them out.")
            continue
        every, group = scene.document["nodes"], nodes.json(node)
        group["children"] = [child for child in group["children"] if child not in levels[1:]]
        scene.extend(every[levels[0]], "MSFT_lod", ids=levels[1:])
        for level in levels:  # Maya hides all but the level that its camera saw last
            if (extensions := every[level].get("extensions")) is not None:
                extensions.pop("KHR_node_visibility", None)
                if not extensions:
                    del every[level]["extensions"]


def _is_helper(node: ufbx.Node) -> bool:
    return node.is_geometry_transform_helper or node.is_scale_helper
