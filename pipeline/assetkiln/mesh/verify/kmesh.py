"""Proves that a .kmesh is its source, and that what it adds for the GPU agrees with it.

The geometry is decoded to a scene and compared as a GLB's is. Bounds, depth indices, meshlets and
LODs have no counterpart in the source, so they are checked against that geometry.
"""

from typing import Any

import numpy as np
from msgspec.structs import replace

from assetkiln.mesh.arrays.blocks import hash_rows
from assetkiln.mesh.document.hierarchy import instances, parents_first
from assetkiln.mesh.document.materials import base_color, texture_slots
from assetkiln.mesh.kmesh.format import DOUBLE_SIDED
from assetkiln.mesh.kmesh.read import Kmesh, Record
from assetkiln.mesh.scene import Accessor, Array, Json, Primitive, Scene, copied, mesh_label
from assetkiln.mesh.settings import MeshSettings
from assetkiln.mesh.verify.compare import compare_meshes
from assetkiln.mesh.verify.documents import Mismatch
from assetkiln.mesh.verify.kmesh_motion import compare_motion
from assetkiln.mesh.verify.lods import check_levels
from assetkiln.mesh.verify.poses import bind_matrices, instance_matrices, world_matrices

_FLOAT32 = 2.0**-20  # a few roundings


def compare_kmesh(source: Scene, file: Kmesh, settings: MeshSettings) -> None:
    output = file.scene(animated=False)
    held = [_held(mesh) for mesh in source.meshes]
    compare_meshes(replace(source, meshes=held), output.meshes, settings)
    expected, found = _outline(source), _outline(output)
    for what in expected:
        if expected[what] != found[what]:
            raise Mismatch(f"its {what} differ")
    _compare_materials(source, file)
    _compare_transforms(source, output, file.tables["nodes"])
    compare_motion(source, file)
    for index, (mesh, chunks) in enumerate(zip(file.tables["meshes"], output.meshes, strict=True)):
        _check_mesh(file, mesh, chunks, mesh_label(source, index), settings)


def _held(mesh: list[Primitive]) -> list[Primitive]:
    """What a .kmesh keeps of a mesh. There, every part has all of the mesh's morph targets."""

    def vectors(accessors: dict[str, Accessor]) -> dict[str, Accessor]:
        return {name: each for name, each in accessors.items() if each.values.ndim == 2}

    count = max((len(primitive.targets) for primitive in mesh), default=0)
    return [
        replace(
            primitive,
            attributes=vectors(primitive.attributes),
            targets=[*map(vectors, primitive.targets), *[{}] * (count - len(primitive.targets))],
            properties={k: v for k, v in primitive.properties.items() if k == "material"},
        )
        for primitive in mesh
    ]


def _outline(scene: Scene) -> dict[str, list[Any]]:
    """What must be equal, with a missing value the same as an empty one."""
    document = copied(scene.document)

    def essence(item: Json, *keys: str) -> list[Any]:
        name = item.get("name") if isinstance(item.get("name"), str) else None
        return [(name or "").replace("\0", "\ufffd"), *map(item.get, keys)]

    def weights(item: Json) -> list[float]:
        return list(np.trim_zeros(np.array(item.get("weights", ()), np.float32), "b"))

    nodes, meshes = document.get("nodes", []), document.get("meshes", [])
    return {
        "nodes": [(essence(node, "extras", "mesh", "skin"), weights(node)) for node in nodes],
        "nodes' parents": sorted(parents_first(document)),
        "meshes' names and extras": [essence(mesh, "extras") for mesh in meshes],
        "morph weights": [
            weights(mesh)[: max((len(p.targets) for p in primitives), default=0)]
            for mesh, primitives in zip(meshes, scene.meshes, strict=True)
        ],
        "skins": [essence(skin, "joints") for skin in document.get("skins", ())],
        "scenes": [
            (essence(each), each.get("nodes", []), index == document.get("scene", 0))
            for index, each in enumerate(document.get("scenes", ()))
        ],
        "materials": document.get("materials", []),
    }


def _compare_materials(source: Scene, file: Kmesh) -> None:
    """Their JSON is already known to be equal. The fields beside it must agree with it."""
    pairs = zip(source.document.get("materials", ()), file.tables["materials"], strict=True)
    for index, (material, record) in enumerate(pairs):
        textures = file.run(record, "texture", "textures")
        found = (
            record["alpha_mode"],
            record["alpha_cutoff"],
            bool(record["flags"] & DOUBLE_SIDED),
            tuple(record["base_color"]),
            {file.string(texture["slot"]): texture["uv_set"] for texture in textures},
        )
        expected = (
            {"MASK": 1, "BLEND": 2}.get(material.get("alphaMode"), 0),
            np.float32(material.get("alphaCutoff", 0.5)),
            bool(material.get("doubleSided")),
            tuple(map(np.float32, base_color(material))),
            {slot: uv_set for slot, (_, uv_set) in texture_slots(material).items()},
        )
        if found != expected:
            raise Mismatch(f"the record of material {index} differs")


def _compare_transforms(source: Scene, output: Scene, records: Array) -> None:
    nodes = source.document.get("nodes", [])
    alone = [{key: value for key, value in node.items() if key != "children"} for node in nodes]
    for field, posed in (("local", alone), ("world", nodes)):
        if nodes and not _close(world_matrices(Scene({"nodes": posed}))[0, :, :3], records[field]):
            raise Mismatch(f"a node's {field} transform differs")
    for index, pair in enumerate(zip(nodes, output.document.get("nodes", ()), strict=True)):
        was, now = (
            instance_matrices(scene, node) if instances(scene, node) else np.zeros((0, 4, 4))
            for scene, node in zip((source, output), pair, strict=True)
        )
        if not _close(was, now):
            raise Mismatch(f"the instances of node {index} differ")
    for index, skin in enumerate(source.document.get("skins", ())):
        written = bind_matrices(output, output.document["skins"][index])
        if not _close(bind_matrices(source, skin)[:, :3], written[:, :3]):
            raise Mismatch(f"the inverse bind matrices of skin {index} differ")


def _close(expected: Array, found: Array) -> bool:
    noise = np.abs(expected).max(axis=1, keepdims=True) * _FLOAT32 + 1e-30
    return expected.shape == found.shape and bool((np.abs(expected - found) <= noise).all())


def _check_mesh(
    file: Kmesh, mesh: Record, chunks: list[Primitive], label: str, settings: MeshSettings
) -> None:
    records = file.run(mesh, "chunk", "chunks")
    parts = file.tables["parts"][records["part"]]
    for chunk, record in zip(chunks, records, strict=True):
        if chunk.vertex_count > settings.max_vertices:
            raise Mismatch(f"a chunk of {label} is over max_vertices")
        if not _is_bounded(chunk, record, mesh):
            raise Mismatch(f"a chunk of {label} leaves its bounds")

    levels = []
    for level in range(mesh["level_count"]):
        draws, depth_draws = file.draws(mesh, level), file.draws(mesh, level, depth=True)
        levels.append([file.indices(draw, part) for draw, part in zip(draws, parts, strict=True)])
        for numbers in (draws, depth_draws):
            _check_arguments(file.tables["draws"], numbers, file.draws(mesh), label)
    check_levels(label, chunks, levels[1:])

    for level, lists in enumerate(levels):
        pairs = zip(file.draws(mesh, level), file.draws(mesh, level, depth=True), strict=True)
        for chunk, part, indices, (draw, depth) in zip(chunks, parts, lists, pairs, strict=True):
            if depth != draw and not _same_in_depth(chunk, indices, file.indices(depth, part)):
                raise Mismatch(f"the depth indices of {label} draw other triangles")
            if settings.meshlets and chunk.corners == 3:
                _check_meshlets(file, draw, chunk, indices, label)


def _is_bounded(chunk: Primitive, record: Record, mesh: Record) -> bool:
    """At rest, and with all its morph targets on."""
    rest = chunk.attributes["POSITION"].floats().T.astype(np.float64, order="C")
    moves = [target["POSITION"].floats().T for target in chunk.targets if "POSITION" in target]
    points = np.hstack([rest, rest + sum(moves)]) if moves else rest
    noise = np.abs(points).max() * _FLOAT32
    low, high = points.min(axis=1) + noise, points.max(axis=1) - noise
    furthest = np.linalg.norm(points - record["center"][:, None], axis=0).max()
    boxed = all((box["low"] <= low).all() and (high <= box["high"]).all() for box in (record, mesh))
    return boxed and bool(furthest <= record["radius"] + noise)


def _check_arguments(draws: Array, numbers: range, full: range, label: str) -> None:
    own, finest = draws[numbers.start : numbers.stop], draws[full.start : full.stop]
    same_vertices = np.array_equal(own["base_vertex"], finest["base_vertex"])
    if not same_vertices or (own["instance_count"] != 1).any() or own["first_instance"].any():
        raise Mismatch(f"a draw of {label} has the wrong arguments")


def _same_in_depth(chunk: Primitive, indices: Array, depth: Array) -> bool:
    """Whether two index lists give the same triangles in every pose."""
    if depth.max(initial=0) >= chunk.vertex_count:
        return False
    shaping = [
        np.add(accessor.floats(), 0, order="C")
        for each in (chunk.attributes, *chunk.targets)
        for name, accessor in each.items()
        if name.startswith(("POSITION", "JOINTS_", "WEIGHTS_"))
    ]
    places = hash_rows(shaping)
    return np.array_equal(_as_set(places[indices]), _as_set(places[depth]))


def _as_set(triangles: Array) -> Array:
    """Sorted hashes that keep each triangle's winding, whichever corner comes first."""
    corners = triangles.astype(np.uint64)
    edges = np.column_stack([corners.ravel(), np.roll(corners, 1, axis=1).ravel()])
    hashes = hash_rows([edges, edges])
    return np.sort(hashes.reshape(triangles.shape).sum(axis=1))


def _check_meshlets(file: Kmesh, draw: int, chunk: Primitive, indices: Array, label: str) -> None:
    tables = file.tables
    meshlets = file.run(tables["meshlet_sets"][draw], "meshlet", "meshlets")
    counts = meshlets["triangle_count"].astype(np.intp)
    each = meshlets.repeat(counts)
    turns = np.arange(len(each)) - (counts.cumsum() - counts).repeat(counts)
    local = (
        tables["meshlet_triangles"][each["first_triangle"] + turns].view("u1").reshape(-1, 4)[:, :3]
    )
    if (local >= each["vertex_count"][:, None]).any():
        raise Mismatch(f"a meshlet of {label} has an index that is out of range")
    triangles = tables["meshlet_vertices"][each["first_vertex"][:, None] + local]
    triangles = triangles - tables["draws"][draw]["base_vertex"]
    if not np.array_equal(_as_set(triangles), _as_set(indices)):
        raise Mismatch(f"the meshlets of {label} are not its triangles")

    corners = chunk.attributes["POSITION"].floats()[triangles.T].astype(np.float64)
    noise = np.abs(corners).max(initial=0) * _FLOAT32
    if (np.linalg.norm(corners - each["center"], axis=2) > each["radius"] + noise).any():
        raise Mismatch(f"a meshlet of {label} leaves its sphere")
    # The cutoff is the sine of the widest angle between the axis and a triangle's normal.
    edges = corners[1:] - corners[0]
    normals = np.cross(*edges)
    least = np.sqrt(np.maximum(1 - each["cone_cutoff"] ** 2, 0)) - 1e-3
    slack = np.linalg.norm(edges, axis=2).prod(axis=0) * _FLOAT32  # a sliver's normal is noise
    along = (normals * each["cone_axis"]).sum(axis=1) + slack
    if ((each["cone_cutoff"] < 1) & (along < least * np.linalg.norm(normals, axis=1))).any():
        raise Mismatch(f"a meshlet of {label} has a triangle outside its cone")
