"""Makes of any scene the plain one that an SDKMESH can hold, before it is welded and split.

Each placed mesh becomes meshes of its own, in the model's space. Each of those has one vertex
format and at most 72 bones, and its attributes are already as the file stores them.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from assetkiln.errors import AssetError
from assetkiln.mesh.arrays.batch import Batch, formats_of
from assetkiln.mesh.arrays.indices import used_vertices
from assetkiln.mesh.document.hierarchy import default_scene
from assetkiln.mesh.document.materials import texture_slots
from assetkiln.mesh.document.transforms import instance_matrices, product
from assetkiln.mesh.generate.complete import with_normals
from assetkiln.mesh.scene import Accessor, Array, Json, Primitive, Scene, kind_of, skin_sets
from assetkiln.mesh.sdkmesh.format import MAX_BONES
from assetkiln.mesh.sdkmesh.frames import Frame, Frames
from assetkiln.mesh.sdkmesh.materials import uv_mapping

MAX_VERTICES = 50_000_000  # counting every copy, since each is stored
_UV_SETS = 8
_SLOPE = 1 / 2048  # of a UV across a mesh, which moves it by at most a texel at 4096
_ASKEW = np.array([[[0.83, 0.29, 0.47], [-0.37, 0.71, 0.59], [0, 0, 0]]])  # that no face lies along


class Flat(Struct):
    scene: Scene  # its meshes are the file's, and it has no nodes
    frames: list[Frame]
    bones: list[tuple[int, ...]]  # for each mesh, the frame that each of its joint numbers means


def flatten(source: Scene) -> Flat:
    frames, document = Frames(source), source.document
    looks = {key: document.get(key, []) for key in ("materials", "textures", "samplers", "images")}
    flat = Flat(Scene(looks, images=source.images), frames.list, [])
    for index, node, copies in _placements(source):
        mesh = document["meshes"][node["mesh"]]
        weights = node.get("weights") or mesh.get("weights", ())
        shaped = [_at_rest(document, each, weights) for each in source.meshes[node["mesh"]]]
        world = np.eye(4) if index is None else frames.list[frames.of_node[index]].world
        groups: dict[tuple[tuple[int, ...], object], list[Primitive]] = {}
        for primitive in shaped:
            if "skin" in node and skin_sets(primitive):
                parts = _skinned(
                    primitive, frames.palette(node["skin"]), frames.joints(node["skin"])
                )
            else:
                parts = (((), _moved(primitive, product(world, copy)[None])) for copy in copies)
            for bones, part in parts:
                groups.setdefault((bones, formats_of(part)), []).append(part)
        name = node.get("name") or mesh.get("name")
        for (bones, _), primitives in groups.items():
            frames.attach(
                flat.scene.add_mesh(primitives, name=name), name, None if bones else index
            )
            flat.bones.append(bones)
    if not flat.bones:
        raise AssetError("DirectXTK refuses an SDKMESH with no mesh. Give it other mesh.formats.")
    flat.scene.as_read = source.as_read
    return flat


def _placements(scene: Scene) -> list[tuple[int | None, Json, Array]]:
    """Each node that shows a mesh, with its GPU instances. With none, each mesh is shown once."""
    nodes, once = scene.document.get("nodes", []), np.eye(4)[None]
    found: list[tuple[int | None, Json, Array]] = [
        (index, nodes[index], instance_matrices(scene, nodes[index]))
        for index in default_scene(scene.document)
        if "mesh" in nodes[index]
    ]
    sizes = [sum(min(p.vertex_count, p.indices.size) for p in mesh) for mesh in scene.meshes]
    if sum(sizes[node["mesh"]] * len(copies) for _, node, copies in found) > MAX_VERTICES:
        raise AssetError(
            f"an SDKMESH stores every copy of a mesh, and these have over {MAX_VERTICES:,} "
            "vertices. Export the parts as models of their own, or use kmesh in mesh.formats."
        )
    return found or [(None, {"mesh": index}, once) for index in range(len(scene.meshes))]


def _at_rest(document: Json, primitive: Primitive, weights: list[float]) -> Primitive:
    """With its morphs applied, and the normals and UVs that all DirectXTK's effects read."""
    primitive = primitive.taking(*used_vertices(primitive.indices))
    has, count = primitive.attributes, primitive.vertex_count
    for weight, target in zip(weights, primitive.targets, strict=False):
        for name in target.keys() & has.keys() if weight else ():
            values, moves = has[name].floats().copy(), target[name].floats()
            values[:, : moves.shape[1]] += np.float32(weight) * moves
            has[name] = Accessor(values)

    material = primitive.properties.get("material")
    given = {} if material is None else document["materials"][material]
    name, transform = uv_mapping(given)
    uvs = has[name].floats() if name in has else np.zeros((count, 2), np.float32)
    uvs = uvs if transform is None else _apply(transform[None], uvs, 1)
    has["TEXCOORD_0"] = Accessor(_varying(uvs, primitive, is_sampled=bool(texture_slots(given))))
    properties = {} if material is None else {"material": material}
    primitive = replace(primitive, targets=[], properties=properties)
    if "NORMAL" not in has and primitive.corners == 3:
        return with_normals(Batch([primitive]), 0)[0]  # flat, as glTF shades it
    has.setdefault("NORMAL", Accessor(np.tile(np.array([0, 1, 0], np.float32), (count, 1))))
    return primitive


def _varying(uvs: Array, primitive: Primitive, *, is_sampled: bool) -> Array:
    """DirectXTK finds its tangents from how U and V change, and draws black where either does not.

    Such triangles get a slope: a steep one if that is all of them and no image is sampled.
    """
    corners = uvs.take(primitive.indices.T, axis=0)
    is_level = (corners == corners[0]).all(axis=0).any(axis=1)
    if primitive.corners != 3 or not is_level.any():
        return uvs
    rows = np.unique(primitive.indices[is_level])
    slopes = _apply(_ASKEW, primitive.attributes["POSITION"].floats()[rows], 0)[:, :2]
    slopes = (slopes - slopes.min(axis=0)) / np.ptp(slopes, axis=0).clip(1e-30) - 0.5
    uvs = uvs.copy()
    uvs[rows] += slopes * (1 if is_level.all() and not is_sampled else _SLOPE)
    return uvs


def _apply(matrices: Array, vectors: Array, last: int) -> Array:
    """One matrix, or one for each vector. BLAS would round differently on another processor."""
    size = vectors.shape[1]
    total = sum(matrices[:, :size, axis] * vectors[:, axis, None] for axis in range(size))
    return np.asarray(total + matrices[:, :size, -1] if last else total, np.float32)


def _moved(primitive: Primitive, matrices: Array) -> Primitive:
    """In the model's space, and in the file's formats."""
    has = primitive.attributes
    x, y, z = (matrices[:, :3, axis] for axis in range(3))
    cofactors = np.stack([np.cross(y, z), np.cross(z, x), np.cross(x, y)], axis=2)
    sides = np.where((x * cofactors[:, :, 0]).sum(axis=1) < 0, -1, 1)
    cofactors *= (sides / np.abs(cofactors).max(axis=(1, 2)).clip(1e-300))[:, None, None]

    stored = {"POSITION": Accessor(_apply(matrices, has["POSITION"].floats(), 1))}
    stored["NORMAL"] = _direction(_apply(cofactors, has["NORMAL"].floats(), 0), 0)
    if "TANGENT" in has:
        tangents = has["TANGENT"].floats()
        signs = np.where(tangents[:, 3] < 0, -sides, sides)
        stored["TANGENT"] = _direction(_apply(matrices, tangents[:, :3], 0), signs)
    for name, accessor in has.items():
        if kind_of(name) == "TEXCOORD" and int(name.partition("_")[2]) < _UV_SETS:
            stored[name] = Accessor(accessor.floats())
        elif name == "COLOR_0":
            is_bytes = accessor.values.dtype == np.uint8
            values = accessor.values if is_bytes else accessor.floats()
            alpha = np.full(
                (len(values), 4 - values.shape[1]), 255 if is_bytes else 1, values.dtype
            )
            stored[name] = Accessor(np.hstack([values, alpha]), is_bytes)
    is_mirrored = primitive.corners == 3 and sides.sum() < 0
    indices = np.ascontiguousarray(primitive.indices[:, ::-1]) if is_mirrored else primitive.indices
    return replace(primitive, attributes=stored, indices=indices)


def _direction(vectors: Array, fourth: Array | int) -> Accessor:
    vectors[~vectors.any(axis=1), 1] = 1  # under a scale of zero
    lengths = np.sqrt((vectors * vectors).sum(axis=1, keepdims=True)).clip(1e-30)
    values = np.empty((len(vectors), 4), np.int16)
    values[:, :3], values[:, 3] = np.rint(vectors / lengths * 32767), fourth * 32767
    return Accessor(values[:, : 3 + np.ndim(fourth)], normalized=True)


def _skinned(
    primitive: Primitive, palette: Array, frames: list[int]
) -> Iterator[tuple[tuple[int, ...], Primitive]]:
    """In parts that each fit the palette of a draw, with the frames of each."""
    joints, weights = _four_joints(primitive)
    blends = sum(palette[joints[:, i], :3] * weights[:, i, None, None] for i in range(4)) / 255
    whole = _moved(primitive, np.asarray(blends))
    whole.attributes["WEIGHTS_0"] = Accessor(weights, normalized=True)
    for own, indices in _by_bones(whole.indices, joints, len(frames)):
        rows, indices = used_vertices(indices)
        part = whole.taking(rows, indices)
        part.attributes["JOINTS_0"] = Accessor(own.searchsorted(joints[rows]).astype(np.uint8))
        yield tuple(frames[joint] for joint in own), part


def _four_joints(primitive: Primitive) -> tuple[Array, Array]:
    """Each vertex's strongest, with weights that add up to 255."""
    sets = skin_sets(primitive)
    joints = np.hstack([primitive.attributes["JOINTS" + each].values for each in sets])
    weights = np.hstack([primitive.attributes["WEIGHTS" + each].floats() for each in sets])
    strongest = np.argsort(-weights, axis=1, kind="stable")[:, :4]
    joints, weights = (np.take_along_axis(each, strongest, axis=1) for each in (joints, weights))
    weights[weights[:, 0] <= 0, 0] = 1
    totals = weights.clip(0).cumsum(axis=1)
    steps = np.diff(np.rint(totals / totals[:, 3:] * 255), axis=1, prepend=0).astype(np.uint8)
    return np.where(steps, joints, joints[:, :1]).astype(np.intp), steps


def _by_bones(indices: Array, joints: Array, count: int) -> Iterator[tuple[Array, Array]]:
    """Sets of at most `MAX_BONES` joints, each with the triangles that need no other."""
    if count <= MAX_BONES:
        yield np.arange(count), indices
        return
    needs = joints[indices].reshape(len(indices), -1)
    left = np.argsort(needs.max(axis=1), kind="stable")  # Near numbers tend to be one limb.
    while len(left):
        firsts = np.sort(np.unique(needs[left], return_index=True)[1])
        taken = len(left) if len(firsts) <= MAX_BONES else firsts[MAX_BONES] // needs.shape[1]
        own = np.unique(needs[left[:taken]])
        fits = np.isin(needs[left], own).all(axis=1)
        yield own, indices[np.sort(left[fits])]
        left = left[~fits]
