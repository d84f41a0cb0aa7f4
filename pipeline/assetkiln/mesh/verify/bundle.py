"""Replays a bundle, to prove that it draws what walking the scene would, once, in the right state.

The rest of the .kmesh has been compared with the source, so it may be trusted here.
"""

from collections import Counter
from collections.abc import Iterator

import msgspec
import numpy as np

from assetkiln.mesh.bundle import codes
from assetkiln.mesh.document.hierarchy import channels, default_scene
from assetkiln.mesh.kmesh import format as fmt
from assetkiln.mesh.kmesh.read import Kmesh, following_references
from assetkiln.mesh.scene import Array, Scene
from assetkiln.mesh.verify.documents import Mismatch
from assetkiln.mesh.verify.poses import instance_matrices

State = dict[str, int]
_ARGUMENTS = ["index_count", "first_index", "base_vertex"]
_IMAGE = ["path", "address_u", "address_v", "filter"]


def check_bundle(source: Scene, file: Kmesh) -> None:
    tables = file.tables
    drawn: Counter[tuple[object, ...]] = Counter()
    with following_references():
        determinants = _check_matrices(source, tables)
        who = tables["placements"][["node", "copy", "decode"]].tolist()
        for state, bound, numbers in _replay(file):
            material = _check_material(file, state, bound)
            pose = tables["constants"][state["pose"]] if "pose" in state else None
            look = (material, state["layout"], state["topology"])
            draws, chunks = tables["bundle_draws"][numbers], tables["bundle_chunks"][numbers]
            parts = tables["chunks"]["part"][chunks].tolist()
            spans = draws[["first_instance", "instance_count"]].tolist()
            records = zip(spans, draws[_ARGUMENTS].tolist(), parts, strict=True)
            for (first, count), arguments, part in records:
                rows = slice(first, first + count)
                if (determinants[rows] * (-1) ** (state["raster"] & codes.MIRRORED) < 0).any():
                    raise _wrong("draws a mesh inside out")
                drawn.update((*each, *look, *arguments) for each in who[rows])
                _check_pose(tables, pose, part, tables["placements"][rows])
        if drawn != Counter(_node_by_node(source, file)):
            raise _wrong("does not draw each chunk of each node once, with its own state")


def _wrong(fault: str) -> Mismatch:
    return Mismatch(f"its bundle {fault}")


def _replay(file: Kmesh) -> Iterator[tuple[State, dict[int, int], slice]]:
    """The state, the image in each register and the argument records of each call."""
    tables, alpha_mode = file.tables, 0
    for each in tables["command_lists"]:
        state: State = {}
        bound: dict[int, int] = {}
        for op, value, count in file.run(each, "command", "commands").tolist():
            if op == codes.DRAW:
                if not alpha_mode <= (alpha_mode := state["alpha_mode"]) < codes.BLEND:
                    raise _wrong("has its alpha modes out of order")
                yield state, bound, slice(value, value + count)
            elif op == codes.TEXTURES:
                binds = tables["binds"][value : value + count].tolist()
                if count > codes.TEXTURE_BATCH or any(bound.get(at) == i for at, i in binds):
                    raise _wrong("has a batch of textures that is too long or redundant")
                bound.update(binds)
            elif state.get(codes.OPS[op], fmt.NONE) == value:
                raise _wrong("sets a state that is already set")
            else:
                state[codes.OPS[op]] = value
    for each in tables["loose"]:
        state = {name: int(each[name]) for name in codes.STATES if each[name] != fmt.NONE}
        bound = dict(file.run(each, "bind", "binds").tolist())
        yield state, bound, slice(each["first_draw"], each["first_draw"] + each["draw_count"])


def _check_material(file: Kmesh, state: State, bound: dict[int, int]) -> int:
    """Returns the material that is set, once the rest of the state is found to go with it."""
    tables = file.tables
    material = int(tables["constants"][state["material"]]["index"])
    mode, is_double_sided, held = 0, False, {}
    if material != fmt.NONE:
        record = tables["materials"][material]
        mode, is_double_sided = record["alpha_mode"], bool(record["flags"] & fmt.DOUBLE_SIDED)
        textures = file.run(record, "texture", "textures")
        held = {file.string(t["slot"]): t[_IMAGE].item() for t in textures if t["path"]}
    if (mode, is_double_sided) != (state["alpha_mode"], bool(state["raster"] & codes.DOUBLE_SIDED)):
        raise _wrong("blends or culls a material in the wrong way")

    program, layout = tables["programs"][state["program"]], tables["layouts"][state["layout"]]
    for slot, register in msgspec.json.decode(file.string(program["textures"])).items():
        image = tables["images"][bound[register]]
        if (image[_IMAGE].item() if image["path"] else None) != held.get(slot):
            raise _wrong(f"binds the wrong {slot}")
    stored = {file.string(name) for name in file.run(layout, "element", "elements")["name"]}
    if set(msgspec.json.decode(file.string(program["inputs"])).values()) - stored - {"engine"}:
        raise _wrong("has a shader that reads an attribute that is not there")
    return material


def _check_pose(tables: dict[str, Array], pose: Array | None, part: int, instances: Array) -> None:
    """The block that is set may be an earlier draw's, so flags must say who is to read it."""
    skins = tables["nodes"]["skin"][instances["node"]]
    is_skinned, morphs = skins != fmt.NONE, bool(tables["parts"]["morph_count"][part])
    flags = instances["flags"] & (codes.SKINNED | codes.MORPHS)
    is_right = flags == is_skinned * codes.SKINNED + morphs * codes.MORPHS
    is_right &= ~is_skinned | (pose is not None and skins == pose["index"])
    if morphs:
        is_right &= pose is not None and (instances["node"] == pose["node"]) & (
            part == pose["part"]
        )
    if not is_right.all():
        raise _wrong("draws a mesh in another's pose")


def _check_matrices(source: Scene, tables: dict[str, Array]) -> Array:
    """Returns each instance's determinant, or 0 where that does not settle its winding."""
    placements = tables["placements"]
    nodes = tables["nodes"][placements["node"]]
    is_skinned = nodes["skin"] != fmt.NONE
    worlds = np.where(is_skinned[:, None, None], np.eye(3, 4), nodes["world"])
    if (copied := placements["copy"] != fmt.NONE).any():
        owners = np.flatnonzero(tables["nodes"]["instance_count"])
        own = np.vstack([instance_matrices(source, source.document["nodes"][n]) for n in owners])
        worlds[copied] = worlds[copied] @ own[placements["copy"][copied]]
    slack = np.where(copied, 0.02, 2e-6)  # an 8-bit rotation is only roughly of unit length
    noise = np.abs(worlds).max(axis=1, keepdims=True) * slack[:, None, None] + 1e-30
    if (np.abs(worlds - placements["world"]) > noise).any():
        raise _wrong("puts an instance in the wrong place")
    linear = worlds[:, :, :3]
    determinants = np.linalg.det(linear)
    is_flat = np.abs(determinants) <= np.linalg.norm(linear, axis=1).prod(axis=1) * 1e-5
    return np.where(is_skinned | is_flat, 0, determinants)


def _node_by_node(source: Scene, file: Kmesh) -> Iterator[tuple[object, ...]]:
    tables, chunks = file.tables, []
    for mesh in tables["meshes"]:
        parts = tables["parts"][file.run(mesh, "chunk", "chunks")["part"]]
        draws = tables["draws"][list(file.draws(mesh))][_ARGUMENTS].tolist()
        looks = parts[["decode", "material", "layout", "topology"]].tolist()
        chunks.append([(*look, *draw) for look, draw in zip(looks, draws, strict=True)])
    nodes = tables["nodes"][["mesh", "first_instance", "instance_count"]].tolist()
    for node in _shown(source):
        mesh, first, count = nodes[node]
        if mesh != fmt.NONE:
            copies = range(first, first + count) or [fmt.NONE]
            yield from ((node, copy, *chunk) for copy in copies for chunk in chunks[mesh])


def _shown(source: Scene) -> list[int]:
    name, animated = "KHR_node_visibility", {pointer for pointer, _, _ in channels(source)}
    never_visible = {
        index
        for index, node in enumerate(source.document.get("nodes", ()))
        if not node.get("extensions", {}).get(name, {}).get("visible", True)
        and f"/nodes/{index}/extensions/{name}/visible" not in animated
    }
    return default_scene(source.document, never_visible)
