"""Fills the tables that describe meshes: vertices, indices, draws, bounds, morphs and meshlets.

All the vertices of one layout form one pool, so that binding it once serves every draw of that
layout. A mesh's chunks are consecutive, and so are its draws at each level. Data that several
meshes share is stored once.
"""

from collections.abc import Sequence

import msgspec
import numpy as np

from assetkiln.mesh.detail.lods import Level
from assetkiln.mesh.detail.meshlets import Meshlets
from assetkiln.mesh.kmesh import format as fmt
from assetkiln.mesh.kmesh.bake import Baked, BakedChunk, IndexList
from assetkiln.mesh.kmesh.layout import Layout
from assetkiln.mesh.kmesh.repack import SCALED_UVS, Attribute
from assetkiln.mesh.kmesh.tables import Tables
from assetkiln.mesh.quantize.grid import union
from assetkiln.mesh.scene import Array, Json, Primitive
from assetkiln.mesh.settings import MeshSettings


class MeshWriter:
    def __init__(self, tables: Tables, baked: Sequence[Baked], settings: MeshSettings) -> None:
        self._tables = tables
        self._settings = settings
        self._base_vertices: dict[BakedChunk, int] = {}
        self._first_indices: dict[int, int] = {}  # by the array's id
        self._meshlet_sets: dict[IndexList, int] = {}
        self._decodes: dict[tuple[object, ...], int] = {}
        self._parts: dict[Baked, dict[str, int]] = {}  # the fields that all its parts share

        pools: dict[Layout, list[Baked]] = {}
        for each in baked:
            pools.setdefault(each.layout, []).append(each)
        for layout, members in pools.items():
            self._add_pool(layout, members)
        for each in baked:
            self._parts[each] |= self._add_morphs(each)

    def add_mesh(
        self, mesh: Json, parts: Sequence[tuple[Primitive, Baked]], lods: Sequence[Level]
    ) -> None:
        tables = self._tables
        chunks = [chunk for _, baked in parts for chunk in baked.chunks]
        low, high = union([(c.low, c.high) for c in chunks] or [((0, 0, 0), (0, 0, 0))])
        shared = [self._parts[baked] for _, baked in parts if baked.chunks]
        states = {(part["layout"], part["decode"], part["topology"]) for part in shared}
        target_count = max((len(primitive.targets) for primitive, _ in parts), default=0)
        tables.add(
            "meshes",
            name=tables.string(mesh.get("name")),
            extras=tables.extras(mesh),
            flags=fmt.ONE_DRAW if len(states) == 1 else 0,
            first_part=tables.count("parts"),
            part_count=len(parts),
            first_chunk=tables.count("chunks"),
            chunk_count=len(chunks),
            first_level=tables.count("levels"),
            level_count=1 + len(lods),
            first_target=tables.count("targets"),
            target_count=target_count,
            low=low,
            high=high,
        )
        for primitive, baked in parts:
            self._add_part(primitive, baked)
        for level in (Level(0, {}), *lods):
            self._add_level(level, chunks)
        self._add_targets(mesh, target_count)

    def _add_pool(self, layout: Layout, members: list[Baked]) -> None:
        tables, count = self._tables, 0
        for baked in members:
            first = count
            for chunk in baked.chunks:
                self._base_vertices[chunk] = count
                count += len(chunk.chunk.vertices)
            self._parts[baked] = {
                "layout": tables.count("layouts"),
                "decode": self._decode(baked.attributes, baked.geometry.member),
                "topology": fmt.TOPOLOGIES[baked.geometry.source.corners],
                "first_vertex": first,
                "vertex_count": count - first,
            }
        offsets = [
            self._add_vertices([chunk.streams[stream] for b in members for chunk in b.chunks])
            for stream in range(len(layout.strides))
        ]
        tables.add(
            "layouts",
            first_element=tables.count("elements"),
            element_count=len(layout.elements),
            vertex_count=count,
            stream_count=len(layout.strides),
            offsets=(*offsets, 0)[:2],
            strides=(*layout.strides, 0)[:2],
        )
        for element in layout.elements:
            names = {key: tables.string(getattr(element, key)) for key in ("name", "semantic")}
            fields = msgspec.structs.asdict(element) | names | {"format": element.format.code}
            tables.add("elements", **fields)

    def _add_vertices(self, arrays: Sequence[Array]) -> int:
        """Returns their offset in the vertex region."""
        if gap := -self._tables.count("vertices") % fmt.ALIGNMENT:
            self._tables.extend("vertices", np.zeros(gap, np.uint8))
        offset = self._tables.count("vertices")
        for array in arrays:
            self._tables.extend("vertices", array)
        return offset

    def _decode(self, attributes: Sequence[Attribute], member: int) -> int:
        grids = {a.name: tuple(a.grids[member]) for a in attributes if a.grids}
        position, *uv = (grids.get(name) or (0, 0, 0, 0) for name in ("POSITION", *SCALED_UVS))
        normals = max(attribute.encoding for attribute in attributes)
        key = (position, *uv, normals)
        if key not in self._decodes:
            fields = {"position": position, "uv": uv, "normals": normals, "reserved": 0}
            self._decodes[key] = self._tables.add("decodes", **fields)
        return self._decodes[key]

    def _add_morphs(self, baked: Baked) -> dict[str, int]:
        first = self._tables.count("morphs")
        if baked.morphs and baked.chunks:
            rows = np.concatenate([chunk.chunk.vertices for chunk in baked.chunks], dtype=np.intp)
            for morph in baked.morphs:
                scale = baked.decode.step if baked.decode and morph.name == "POSITION" else 1
                self._add_morph(morph, morph.data.take(rows, axis=0), scale)
        return {"first_morph": first, "morph_count": self._tables.count("morphs") - first}

    def _add_morph(self, morph: Attribute, values: Array, scale: float) -> None:
        """Most targets move few vertices, and then only those are stored, with their numbers."""
        moves = np.zeros(len(values), bool)
        for component in values.T:
            moves |= component != 0
        moved, numbers = np.flatnonzero(moves), fmt.NONE
        if len(moved) * (morph.size + 4) < values.nbytes:
            values = values.take(moved, axis=0)
            numbers = self._add_vertices([moved.astype(np.uint32)])
        self._tables.add(
            "morphs",
            target=morph.target,
            name=self._tables.string(morph.name),
            format=morph.format.code,
            components=morph.shape[0],
            stride=morph.size,
            scale=scale,
            count=len(values),
            values=self._add_vertices([values]),
            vertices=numbers,
        )

    def _add_part(self, primitive: Primitive, baked: Baked) -> None:
        part = self._tables.add(
            "parts",
            material=primitive.properties.get("material", fmt.NONE),
            first_chunk=self._tables.count("chunks"),
            chunk_count=len(baked.chunks),
            **self._parts[baked],
        )
        for chunk in baked.chunks:
            bounds = {key: getattr(chunk, key) for key in ("center", "radius", "low", "high")}
            self._tables.add("chunks", part=part, vertex_count=len(chunk.chunk.vertices), **bounds)

    def _add_level(self, level: Level, chunks: Sequence[BakedChunk]) -> None:
        lists = [(chunk, chunk.lists[id(level.indices_of(chunk.chunk))]) for chunk in chunks]
        first = first_depth = self._tables.count("draws")
        for chunk, each in lists:
            self._add_draw(chunk, each.indices, each)
        if any(each.depth is not None for _, each in lists):
            first_depth = self._tables.count("draws")
            for chunk, each in lists:
                self._add_draw(chunk, each.indices if each.depth is None else each.depth, each)
        self._tables.add(
            "levels",
            first_draw=first,
            first_depth_draw=first_depth,
            triangle_count=sum(len(e.indices) for _, e in lists if e.indices.shape[1] == 3),
            error=level.error,
        )

    def _add_draw(self, chunk: BakedChunk, indices: Array, source: IndexList) -> None:
        tables, base_vertex = self._tables, self._base_vertices[chunk]
        if id(indices) not in self._first_indices:
            self._first_indices[id(indices)] = tables.extend("indices", indices)
        tables.add(
            "draws",
            index_count=indices.size,
            instance_count=1,
            first_index=self._first_indices[id(indices)],
            base_vertex=base_vertex,
            first_instance=0,
        )
        if self._settings.meshlets:
            if source.meshlets and source not in self._meshlet_sets:
                self._meshlet_sets[source] = self._add_meshlets(source.meshlets, base_vertex)
            count = len(source.meshlets.spheres) if source.meshlets else 0
            first = self._meshlet_sets.get(source, 0)
            tables.add("meshlet_sets", first_meshlet=first, meshlet_count=count)

    def _add_meshlets(self, meshlets: Meshlets, base_vertex: int) -> int:
        words = np.zeros((len(meshlets.triangles), 4), np.uint8)
        words[:, :3] = meshlets.triangles
        records = np.empty(len(meshlets.spheres), fmt.TABLES["meshlets"].dtype)
        records["center"], records["radius"] = meshlets.spheres[:, :3], meshlets.spheres[:, 3]
        records["cone_axis"], records["cone_cutoff"] = meshlets.cones[:, :3], meshlets.cones[:, 3]
        for field, table, counts, data in (
            ("vertex", "vertices", meshlets.vertex_counts, meshlets.vertices + base_vertex),
            ("triangle", "triangles", meshlets.triangle_counts, words),
        ):
            first = self._tables.extend(f"meshlet_{table}", data)
            records[f"first_{field}"] = first + counts.cumsum() - counts
            records[f"{field}_count"] = counts
        return self._tables.extend("meshlets", records)

    def _add_targets(self, mesh: Json, count: int) -> None:
        extras = mesh.get("extras")
        names = extras.get("targetNames") if isinstance(extras, dict) else None
        named = dict(enumerate(names if isinstance(names, list) else ()))
        weights = dict(enumerate(mesh.get("weights", ())))
        for target in range(count):
            name = self._tables.string(named.get(target))
            self._tables.add("targets", name=name, weight=weights.get(target, 0))
