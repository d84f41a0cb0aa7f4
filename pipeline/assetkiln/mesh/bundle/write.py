"""Adds a bundle to the tables of its .kmesh."""

import msgspec
import numpy as np

from assetkiln.errors import AssetError
from assetkiln.mesh.bundle import codes
from assetkiln.mesh.bundle.bake import Bundle
from assetkiln.mesh.bundle.placements import spread
from assetkiln.mesh.bundle.states import Binds, Block
from assetkiln.mesh.kmesh.format import NONE, TABLES
from assetkiln.mesh.kmesh.tables import Tables
from assetkiln.mesh.scene import Array


def add_bundle(tables: Tables, known: dict[str, Array], bundle: Bundle, block_bytes: int) -> int:
    """`known` has the tables that it was baked from. Returns the size of the constant ring."""
    for program in bundle.catalog.programs:
        registers = {slot: at for at, slot in program.textures}
        details = {"inputs": dict(program.inputs), "textures": registers}
        tables.add(
            "programs",
            vertex=tables.string(program.vertex),
            pixel=tables.string(program.pixel),
            defines=tables.string(program.defines),
            signature=tables.string(program.signature_if(None)),
            **{key: tables.string(msgspec.json.encode(v).decode()) for key, v in details.items()},
        )
    for image in bundle.catalog.images:
        texts = {key: tables.string(getattr(image, key)) for key in ("path", "stands_for")}
        tables.add("images", **msgspec.structs.asdict(image) | texts)
    binds = _Binds(tables)
    _add_lists(tables, bundle, binds)
    tables.extend("loose", _loose(known, bundle, binds))
    tables.extend("bundle_draws", bundle.draws)
    tables.extend("bundle_chunks", bundle.chunks)
    tables.extend("placements", bundle.instances)
    return _add_ring(tables, known, bundle, block_bytes)


class _Binds(dict[Binds, int]):
    """Where each run of binds starts. Equal runs are stored once."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    def __missing__(self, binds: Binds) -> int:
        self[binds] = self._tables.count("binds")
        for at, image in binds:
            self._tables.add("binds", slot=at, image=image)
        return self[binds]


def _add_lists(tables: Tables, bundle: Bundle, binds: _Binds) -> None:
    for each in bundle.lists:
        rows = [
            (op, binds[value], len(value)) if isinstance(value, tuple) else (op, value, count)
            for op, value, count in each.commands
        ]
        first = tables.extend("commands", np.array(rows, TABLES["commands"].dtype))
        tables.add("command_lists", first_command=first, command_count=len(rows), cost=each.cost)


def _loose(known: dict[str, Array], bundle: Bundle, binds: _Binds) -> Array:
    used, state = np.unique(bundle.items.state[bundle.loose], return_inverse=True)
    states = [bundle.items.states[number] for number in used]
    records = np.zeros(len(states), TABLES["loose"].dtype)
    for field in codes.STATES:
        records[field] = [getattr(each, field) for each in states]
    records["first_bind"] = [binds[each.textures] for each in states]
    records["bind_count"] = [len(each.textures) for each in states]

    records, part = records[state], bundle.items.part[bundle.loose]
    records["first_draw"] = bundle.loose_draws
    records["draw_count"] = known["parts"]["chunk_count"][part]
    records["center"] = _centers(known)[part]
    return records


def _centers(known: dict[str, Array]) -> Array:
    """The middle of each part's box."""
    low, high = (np.full((len(known["parts"]), 3), end, np.float32) for end in (3e38, -3e38))
    np.minimum.at(low, known["chunks"]["part"], known["chunks"]["low"])
    np.maximum.at(high, known["chunks"]["part"], known["chunks"]["high"])
    return (low + high) / 2


def _add_ring(tables: Tables, known: dict[str, Array], bundle: Bundle, block_bytes: int) -> int:
    """One frame of the ring holds every block, then the records of the instances that move."""
    targets = known["meshes"]["target_count"][spread(known["meshes"]["part_count"])[0]]

    def size_of(block: Block) -> int:
        if codes.BLOCKS[block.kind] != "pose":
            return block_bytes
        joints = 0 if block.index == NONE else int(known["skins"]["joint_count"][block.index])
        weights = 0 if block.part == NONE else int(targets[block.part])
        size = joints * codes.JOINT_BYTES + weights * codes.WEIGHT_BYTES
        return codes.aligned(size, codes.CONSTANT_ALIGNMENT)

    offset = 0
    for block in bundle.catalog.blocks:
        size = size_of(block)
        tables.add("constants", offset=offset, size=size, **msgspec.structs.asdict(block))
        offset += size
    moving = int(np.count_nonzero(bundle.instances["flags"] & codes.MOVES))
    frame = offset + codes.aligned(moving * bundle.instances.itemsize, codes.CONSTANT_ALIGNMENT)
    ring = codes.aligned(codes.FRAMES_IN_FLIGHT * frame)
    if ring > NONE:
        raise AssetError("its bundle needs over 4 GiB of constants. Export it as several files.")
    tables.add(
        "bundles",
        first_moving=len(bundle.instances) - moving,
        moving_offset=offset,
        frame_bytes=frame,
        ring_bytes=ring,
    )
    return ring
