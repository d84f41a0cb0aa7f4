"""Loads an SDKMESH by the rules of DirectXTK's loader, with none of the package's code."""

import struct
from types import SimpleNamespace

import numpy as np

NONE = 0xFFFFFFFF
SEMANTICS = {
    0: "position",
    1: "weights",
    2: "joints",
    3: "normal",
    5: "uv",
    6: "tangent",
    10: "color",
}
TYPES = {1: "2f4", 2: "3f4", 3: "4f4", 5: "4u1", 8: "4u1", 10: "4i2"}
# The types that the loader takes for each, of those above.
ALLOWED = {0: {2}, 1: {8}, 2: {5}, 3: {2, 8, 10}, 5: {1, 2, 3}, 6: {2, 8, 10}, 10: {3, 8}}


def load(data):
    version, big, header, tables, buffers, *rest = struct.unpack_from("<IB3x3Q6I6Q", data)
    counts, offsets = rest[:6], rest[6:]
    assert (version, big, header) == (200, 0, 104 + 288 * counts[0] + 32 * counts[1])
    assert header + tables + buffers == len(data) and all(counts[:4]) and counts[5]
    layouts = (
        "3Q256sQ",
        "2QI4xQ",
        "100sB3x16I3I6f4x2Q",
        "100s2I4x4Q",
        "100s4I16fI",
        "100s260s260s260s260sf112x",
    )
    vertex, index, meshes, subsets, frames, materials = (
        list(
            struct.iter_unpack("<" + layout, data[at : at + count * struct.calcsize("<" + layout)])
        )
        for layout, count, at in zip(layouts, counts, offsets, strict=True)
    )
    model = SimpleNamespace(meshes=[], bones=[], materials=[])
    for *texts, alpha in materials:
        fields = zip(
            ("name", "rma", "albedo", "normal", "emissive"), map(_text, texts), strict=True
        )
        model.materials.append(SimpleNamespace(**dict(fields), alpha=alpha))
    for name, _, stream, *more in meshes:
        buffer, subset_count, bone_count, *box, subsets_at, bones_at = more[15:]
        count, size, is_wide, at = index[buffer]
        assert subset_count and not is_wide and size == 2 * count > 0 and bone_count <= 72
        indices, parts = np.frombuffer(data, "<u2", count, at).astype(int), []
        for number in struct.unpack_from(f"<{subset_count}I", data, subsets_at):
            _, material, topology, first, used, base, _ = subsets[number]
            corners = (indices[first : first + used] + base).reshape(
                -1, {0: 3, 2: 2, 4: 1}[topology]
            )
            parts.append(SimpleNamespace(material=model.materials[material], corners=corners))
        influences = list(struct.unpack_from(f"<{bone_count}I", data, bones_at))
        vertices = _vertices(data, *vertex[stream])
        model.meshes.append(
            SimpleNamespace(
                name=_text(name),
                vertices=vertices,
                parts=parts,
                influences=influences,
                bone=None,
                box=box,
            )
        )
    for number, (name, mesh, _, child, sibling, *matrix, _) in enumerate(frames):
        model.bones.append(
            SimpleNamespace(
                name=_text(name), child=child, sibling=sibling, local=np.reshape(matrix, (4, 4))
            )
        )
        if mesh != NONE and model.meshes[mesh].bone is None:
            model.meshes[mesh].bone = number
    return model


def _text(field):
    return field[: field.index(0)].decode()


def _vertices(data, count, size, stride, elements, at):
    fields = []
    for _, offset, kind, _, usage, index in struct.iter_unpack("<2H4B", elements):
        if kind == 17:
            break
        assert offset == np.dtype(fields).itemsize and kind in ALLOWED[usage]
        fields.append((SEMANTICS[usage] + (str(index) if index else ""), TYPES[kind]))
    assert np.dtype(fields).itemsize == stride and size == count * stride > 0
    assert {"position", "normal", "uv"} <= dict(fields).keys()  # or no effect takes the layout
    return np.frombuffer(data, fields, count, at)


def absolute(model, locals=None):
    """Each bone's matrix, for row vectors. `locals` replaces those of some, by name."""
    found, waiting = np.zeros((len(model.bones), 4, 4)), [(0, np.eye(4))]
    for number, parent in waiting:
        if number < len(found):
            bone = model.bones[number]
            found[number] = (locals or {}).get(bone.name, bone.local) @ parent
            waiting += [(bone.sibling, parent), (bone.child, found[number])]
    return found


def triangles(model, bones=None):
    """(count, 3, 3), as `Draw` places them, or `DrawSkinned` if it is given the bones."""
    found = []
    for mesh in model.meshes:
        points = np.c_[mesh.vertices["position"], np.ones(len(mesh.vertices))]
        if bones is not None and mesh.influences:
            palette = np.linalg.inv(absolute(model)[mesh.influences]) @ bones[mesh.influences]
            weights, joints = mesh.vertices["weights"] / 255, mesh.vertices["joints"]
            points = np.einsum("vi,vk,vkij->vj", points, weights, palette[joints])
        elif bones is not None:
            points = points @ bones[mesh.bone]
        found += [points[part.corners, :3] for part in mesh.parts if part.corners.shape[1] == 3]
    return np.concatenate(found)
