"""What the manifest and `assetkiln inspect` say about a .kmesh."""

from collections.abc import Mapping

from assetkiln.mesh.kmesh import format as fmt
from assetkiln.mesh.kmesh.dxgi import FORMATS
from assetkiln.mesh.kmesh.read import Kmesh, Record, following_references
from assetkiln.mesh.scene import Json


def gpu_bytes(counts: Mapping[str, int]) -> int:
    """Of all that is uploaded, given each table's length. Gaps for alignment are left out."""
    uploaded = {name: table for name, table in fmt.TABLES.items() if table.flags & fmt.FOR_GPU}
    return sum(counts.get(name, 0) * table.dtype.itemsize for name, table in uploaded.items())


def gpu_span(counts: Mapping[str, int]) -> int:
    """The same, with each table padded to where the next may start."""
    sizes = (gpu_bytes({name: count}) for name, count in counts.items())
    return sum(size + -size % fmt.GPU_ALIGNMENT for size in sizes)


def clip_bytes(counts: Mapping[str, int]) -> int:
    names = ("clips", "channels", "tracks", "times", "keys")
    return sum(counts.get(name, 0) * fmt.TABLES[name].dtype.itemsize for name in names)


@following_references()
def summarize(file: Kmesh) -> Json:
    tables, header = file.tables, file.tables["header"]
    counts = {name: len(tables[name]) for name in fmt.TABLES}
    levels: dict[int, Json] = {}
    for mesh in tables["meshes"]:
        for number, level in enumerate(file.run(mesh, "level", "levels")):
            total = levels.setdefault(number, {"triangles": 0, "error": 0.0})
            total["triangles"] += int(level["triangle_count"])
            total["error"] = max(total["error"], float(f"{level['error']:.4g}"))
    listed = ("meshes", "chunks", "draws", "meshlets", "nodes", "materials", "skins", "targets")
    return {
        "format": f"kmesh {header['major']}.{header['minor']}",
        "compressed": bool(counts["blocks"]),
        "gpu_bytes": gpu_bytes(counts),
        "triangles": levels[0]["triangles"] if levels else 0,
        "vertices": int(tables["layouts"]["vertex_count"].sum()),
        **{name: counts[name] for name in listed},
        **{name: counts[name] for name in ("cameras", "lights") if counts[name]},
        **({"clips": _clips(file), "clip_bytes": clip_bytes(counts)} if counts["clips"] else {}),
        **({"levels": list(levels.values())} if len(levels) > 1 else {}),
        "layouts": [_layout(file, layout) for layout in tables["layouts"]],
        "sections": {
            tag.decode("ascii", "replace"): count * stride
            for tag, _, _, count, stride in tables["directory"].tolist()
        },
    }


def _clips(file: Kmesh) -> list[Json]:
    return [
        {
            "name": file.string(clip["name"]),
            "seconds": float(f"{clip['duration']:.4g}"),
            "tracks": int(clip["channel_count"]),
            "keys": int(
                file.tables["tracks"]["key_count"][file.run(clip, "channel", "channels")].sum()
            ),
        }
        for clip in file.tables["clips"]
    ]


def _layout(file: Kmesh, layout: Record) -> Json:
    elements = {
        f"{file.string(e['semantic'])}{e['semantic_index']}": (
            f"{FORMATS[int(e['format'])].name} at {e['offset']} of stream {e['stream']}"
        )
        for e in file.run(layout, "element", "elements")
    }
    strides = layout["strides"][: layout["stream_count"]].tolist()
    return {"vertices": int(layout["vertex_count"]), "strides": strides, **elements}
