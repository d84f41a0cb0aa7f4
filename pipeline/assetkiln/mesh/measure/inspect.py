"""The figures of a scene as its file has it: nothing is generated, welded or reordered first.

Data that several primitives share counts once, as in the manifest, so that an output's figures
are the manifest's "after". Only `drawn_triangles` counts every node and instance. The LODs that a
build added count in `gpu_bytes` and `lod_triangles` alone.
"""

from collections import Counter

from assetkiln.mesh.document.hierarchy import instances
from assetkiln.mesh.measure.figures import format_name
from assetkiln.mesh.measure.tally import as_read, tally
from assetkiln.mesh.scene import Json, Primitive, Scene, Tally

_COUNTED = ("meshes", "nodes", "materials", "images", "skins", "animations", "cameras")


def inspect_scene(scene: Scene) -> Json:
    """`scene` has been through `repair`."""
    lods = {i for i, mesh in enumerate(scene.document.get("meshes", ())) if _is_lod(mesh)}
    every = [p for index, mesh in enumerate(scene.meshes) if index not in lods for p in mesh]
    whole = as_read(scene)
    full = tally(every) if lods else whole
    distinct = list({(id(p.indices), p.attributes["POSITION"]): p for p in every}.values())
    counts: Counter[int] = Counter()
    for primitive in distinct:
        counts[primitive.corners] += len(primitive.indices)
    figures = {
        "triangles": counts[3],
        "drawn_triangles": _drawn_triangles(scene, lods),
        "lod_triangles": whole.triangles - full.triangles,
        "lines": counts[2],
        "points": counts[1],
        **_costs(full, whole),
        "primitives": len(every),
        "most_vertices_in_a_primitive": max((p.vertex_count for p in every), default=0),
        "morph_targets": sum(len(mesh[0].targets) for mesh in scene.meshes if mesh),
        **{name: len(scene.document.get(name, ())) for name in _COUNTED},
        "attributes": _formats(distinct),
        "extensions": sorted(scene.document.get("extensionsUsed", ())),
    }
    return {name: value for name, value in figures.items() if value or name == "triangles"}


def _is_lod(mesh: Json) -> bool:
    match mesh:
        case {"extras": {"lod": {"mesh": int(), "level": int(), "error": _}}}:
            return True
    return False


def _drawn_triangles(scene: Scene, lods: set[int]) -> int:
    sizes = [sum(len(p.indices) for p in mesh if p.corners == 3) for mesh in scene.meshes]
    return sum(
        sizes[node["mesh"]] * max(map(len, instances(scene, node).values()), default=1)
        for node in scene.document.get("nodes", ())
        if "mesh" in node and node["mesh"] not in lods
    )


def _costs(counts: Tally, whole: Tally) -> Json:
    return {
        "vertices": counts.vertices,
        "gpu_bytes": whole.vertex_bytes + whole.index_bytes,
        "bytes_per_vertex": round(counts.vertex_bytes / (counts.vertices or 1), 2),
        "acmr": round(counts.transformed / (counts.triangles or 1), 3),
        "atvr": round(counts.transformed / (counts.triangle_vertices or 1), 3),
    }


def _formats(primitives: list[Primitive]) -> dict[str, list[str]]:
    formats: dict[str, set[str]] = {}
    for primitive in primitives:
        for name, a in primitive.attributes.items():
            found = format_name(a.values, a.values.shape[1:], a.normalized)
            formats.setdefault(name, set()).add(found)
    return {name: sorted(found) for name, found in sorted(formats.items())}
