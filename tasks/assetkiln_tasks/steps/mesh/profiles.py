"""The ready-made profiles for stock engines. docs/engines.md gives the reason for each setting."""

from collections.abc import Sequence
from typing import Any

from assetkiln.model import Record
from assetkiln.units import count

# A stock engine loads the GLB alone, and draws it with shaders of its own.
_GLB_ALONE: dict[str, Any] = {
    "formats": ["glb"],
    "texture_files": False,
    "max_vertices": 2**31,  # three.js makes a group, with no material, of a mesh in chunks
    "lods": [],
    "lod_errors": [],
    "meshlets": False,
    "depth_stream": False,
    "depth_indices": False,
    "bundle": False,
    "shader": None,
    "pixel_shader": None,
    "depth_shader": None,
    "materials": {},
}
# These engines turn vertices and images into formats of their own, so rounding would only lose.
_CORE = _GLB_ALONE | {
    "quantize": False,
    "positions": "exact",
    "compress": False,
    "image_format": "png",
    "instancing": False,
}

PROFILES = {
    "web": _GLB_ALONE
    | {
        "quantize": True,
        "positions": "rounded",
        "compress": True,
        "animation_tolerance": "0.05%",
        "tangents": "never",
        "unused_attributes": "drop",
        "position_cells": 4096,
        "character_share": "0.02%",
        "color_tolerance": 0.00013,  # under half of the darkest step of 8-bit sRGB
        "normal_tolerance": 1,
        "uvs": "rounded",
        "uv_texels": 1024,
        "weight_tolerance": "0.05%",
        "image_format": "smallest",
    },
    "godot": _CORE | {"image_format": "source"},
    "bevy": _CORE,
    "unity": _CORE | {"instancing": True},
    "unreal": _CORE,
}

# The extensions that a build may add: the setting that decides, and its values that keep it out.
_AVOIDED_BY: dict[str, tuple[str, list[Any]]] = {
    "KHR_mesh_quantization": ("quantize", [False]),
    "EXT_meshopt_compression": ("compress", [False]),
    "EXT_mesh_gpu_instancing": ("instancing", [False]),
    "EXT_texture_webp": ("image_format", ["png", "source"]),
    "KHR_texture_basisu": ("image_format", ["png", "source"]),
    "MSFT_texture_dds": ("image_format", ["png", "source"]),
}


def required_extensions(records: Sequence[Record]) -> str:
    """A line for the closing table, if a loader would refuse some GLBs for want of an extension."""
    lists = [names for record in records if (names := record.details.get("extensions_required"))]
    if not lists:
        return ""
    names = sorted({name for names in lists for name in names})
    line = f"Extensions required by {count(len(lists), 'GLB')}: {', '.join(names)}."
    ours = {name: _AVOIDED_BY[name] for name in names if name in _AVOIDED_BY}
    avoiding = [
        profile
        for profile, table in PROFILES.items()
        if all(table.get(setting) in values for setting, values in ours.values())
    ]
    which = "those" if len(ours) == len(names) else ", ".join(ours)
    return f"{line} Profiles that avoid {which}: {', '.join(avoiding)}." if ours else line
