"""The parts of a model's page that its record gives."""

from collections import Counter

from assetkiln.mesh.details import WorstError
from assetkiln.report.sections import (
    Block,
    Cell,
    Field,
    Section,
    Strips,
    Subject,
    Table,
    bar,
    code,
    number,
)
from assetkiln.units import count, show
from assetkiln_tasks.pages.mesh.scenes import details_of
from assetkiln_tasks.steps.mesh.details import MeshDetails

Row = list[Cell | str]

_MOST_LAYOUTS = 6
_SETTINGS = {
    "POSITION": "position",
    "NORMAL": "normal",
    "TANGENT": "normal",
    "TEXCOORD": "uv",
    "COLOR": "color",
    "WEIGHTS": "weight",
}


def layouts(subject: Subject) -> Section | None:
    details = subject.once(details_of)
    uses = Counter(p.layout for mesh in details.meshes for p in mesh.primitives)
    groups = {}
    for index, primitives in sorted(uses.most_common(_MOST_LAYOUTS)):
        title = f"Layout {index}, in {count(primitives, 'primitive')}" if len(uses) > 1 else ""
        layout = details.layouts[index]
        given = [attribute for attribute in layout if attribute.source_bytes]
        before = [Field(a.name, a.source_format, a.source_bytes) for a in given]
        after = [Field(a.name, a.format, a.bytes) for a in layout]
        groups[title] = {"Before": before, "After": after}
    note = "One vertex, with a tick for each byte. To save more, export fewer attributes."
    if len(uses) > _MOST_LAYOUTS:
        note += f" The manifest has {len(uses) - _MOST_LAYOUTS:,} more layouts."
    return Section("Vertex layout", [Strips(groups)], note, wide=True) if groups else None


def errors(subject: Subject) -> Section | None:
    rows = list(map(_error_row, subject.once(details_of).attributes))
    head = ["Attribute", "Was", "Is", "Worst error", "Tolerance", "Share of it", "Setting"]
    note = "Lower a tolerance for more precision, or raise it for a smaller format."
    if any(
        a.name == "POSITION" and a.format == "float32x3"
        for a in subject.once(details_of).attributes
    ):
        most = show(4 * subject.record.metrics["vertices"].after, "bytes")
        note += f' `mesh.positions = "packed"` would save up to {most} of the GPU\'s memory.'
    return Section("Precision", [Table(head, rows)], note, wide=True) if rows else None


def _error_row(attribute: WorstError) -> Row:
    error, tolerance, unit = attribute.error, attribute.tolerance, attribute.unit
    setting = _SETTINGS.get(attribute.name.partition("_")[0]) if tolerance else None
    share = error / tolerance if tolerance else 0
    return [
        attribute.name + " (morph)" * attribute.morph,
        code(attribute.source_format, "faint"),
        code(attribute.format),
        _amount(error, unit) if error else Cell("exact", "number"),
        _amount(tolerance, unit) if tolerance else "",
        bar(share, f"{share:.0%}", "good" if share <= 1 else "warning") if tolerance else "",
        code(f"mesh.{setting}_tolerance" if setting else "", "faint"),
    ]


def _amount(value: float, unit: str) -> Cell:
    return (
        number(value * 1000, "mm") if unit == "m" else number(value, unit.replace("degrees", "°"))
    )


def dropped(subject: Subject) -> Section:
    metrics, rows = subject.record.metrics, list[Row]()
    vertices, repeated = metrics["vertices"], metrics["duplicated_vertices"].after
    if degenerate := metrics["degenerate_triangles"].before:
        why = "They have no area. Merge close vertices in the source."
        rows.append([count(int(degenerate), "triangle"), why])
    if (merged := (vertices.before or 0) - (vertices.after - repeated)) > 0:
        why = "Unused, or the same as another once packed. Nothing is lost."
        rows.append([f"{merged:,.0f} of the vertices", why])
    shading = subject.once(details_of).shading
    if unread := sorted({name for row in shading for name in row.dropped}):
        rows.append([", ".join(unread), "The shaders that mesh.shader names do not read them."])
    blocks: list[Block] = [Table(["What", "Why"], rows) if rows else "No geometry was dropped."]
    if any(diagnostic.level == "warning" for diagnostic in subject.record.diagnostics):
        blocks.append("The warnings above name whatever else was left out.")
    return Section("What was dropped", blocks, wide=True)


def meshes(subject: Subject) -> Section | None:
    details = subject.once(details_of)
    uses = [primitive for mesh in details.meshes for primitive in mesh.primitives]
    rows: list[Row] = [
        [
            _mesh_name(details, index),
            number(len(mesh.primitives)),
            number(sum(primitive.chunks for primitive in mesh.primitives)),
        ]
        for index, mesh in enumerate(details.meshes)
    ]
    note = "Each material is a primitive, and costs a draw. To save draws, share materials."
    table = Table(["Mesh", "Primitives", "Chunks"], rows)
    return Section("Meshes", [table], note, wide=True) if len(uses) > 1 else None


def _mesh_name(details: MeshDetails, index: int) -> str:
    return details.meshes[index].name or f"mesh {index}"


def uploads(subject: Subject) -> Section | None:
    details = subject.once(details_of)
    rows: list[Row] = [
        [
            code(each.path.rpartition("/")[2]),
            *(
                number(n, "bytes")
                for n in (each.geometry_bytes, each.texture_bytes, each.gpu_bytes)
            ),
        ]
        for each in details.uploads
    ]
    blocks: list[Block] = [Table(["Output", "Geometry", "Images", "In all"], rows)]
    if details.extensions_required:
        blocks.append({"A loader of the GLB needs": ", ".join(details.extensions_required)})
    note = "A game loads one output, so the model's GPU bytes are those of the largest. A texture "
    note += "file that is an asset of its own counts on its own page."
    return Section("What a loader uploads", blocks, note) if rows else None


def collision(subject: Subject) -> Section | None:
    if not (entry := subject.once(details_of).collision):
        return None
    rows: list[Row] = [
        [
            body.name or f"mesh {body.mesh}",
            ", ".join(f"{n} × {kind}" for kind, n in Counter(s.kind for s in body.shapes).items()),
            "the artist" if body.given else "the build",
            number(sum(shape.vertices for shape in body.shapes)),
            number(100 * body.added_volume / body.mesh_volume if body.mesh_volume else None, "%"),
        ]
        for body in entry.bodies
    ]
    table = Table(["Mesh", "Shapes", "Made by", "Vertices", "Volume added"], rows)
    note = "Tick “Collision” in the viewer to see them."
    return Section(
        "Collision", [table], note, explains=("collision_shapes", "collision_added_volume")
    )


def lods(subject: Subject) -> Section | None:
    details = subject.once(details_of)
    rows: list[Row] = [
        [
            "" if level else _mesh_name(details, chain.mesh),
            f"LOD {level}" if level else "Full",
            bar(triangles / (chain.triangles[0] or 1), show(triangles)),
            number(error if level else None),
        ]
        for chain in details.lods
        for level, (triangles, error) in enumerate(zip(chain.triangles, chain.errors, strict=True))
    ]
    note = "Errors are the simplifier's estimates, in the mesh's own units. "
    note += "Set the levels in `mesh.lods` or `mesh.lod_errors`."
    table = Table(["Mesh", "Level", "Triangles", "Estimated error"], rows)
    return Section("Levels of detail", [table], note) if rows else None
