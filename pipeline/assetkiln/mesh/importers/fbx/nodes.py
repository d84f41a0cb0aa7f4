"""The FBX hierarchy as glTF nodes.

FBX has an implicit root. It is written only when something needs it: a skin whose joints have no
other ancestor in common, which glTF requires, or a file that binds or moves the root itself.
"""

from typing import Any

import numpy as np
import ufbx

from assetkiln.errors import AssetError
from assetkiln.mesh.importers.fbx.skins import Skin
from assetkiln.mesh.scene import Accessor, Json, Scene

_KIND = ufbx.PropType


class Nodes:
    def __init__(self, fbx: ufbx.Scene, scene: Scene) -> None:
        self._scene = scene
        self._root = fbx.root_node
        self._indices: dict[int, int] = {}
        self._tops: dict[int, int] = {}  # the ancestor of each node that is just under the root
        self._skins: dict[tuple[int, ...], int] = {}
        for node in fbx.nodes:  # parents come first
            if node.parent:
                self._indices[node.typed_id] = scene.add("nodes", _describe(node, scene))
                self._tops[node.typed_id] = self._tops.get(node.parent.typed_id, node.typed_id)
        for node in fbx.nodes:
            if node.parent and len(node.children):
                self.json(node)["children"] = [self.index(child) for child in node.children]

        tops = [self.index(child) for child in self._root.children]
        scene.document["scene"] = scene.add("scenes", {"nodes": tops} if tops else {})
        if _describe_transform(self._root):
            self._add_root()

    def index(self, node: ufbx.Node) -> int:
        if node.is_root:
            self._add_root()
        return self._indices[node.typed_id]

    def json(self, node: ufbx.Node) -> Json:
        index = self.index(node)
        found: Json = self._scene.document["nodes"][index]
        return found

    def bind(self, node: ufbx.Node, skin: Skin) -> None:
        """Deform the node's mesh by a skin."""
        bones = [bone or node for bone in skin.bones]
        key = (id(skin), *(bone.typed_id for bone in bones))
        if key not in self._skins:
            if len({self._tops.get(bone.typed_id) for bone in bones}) > 1:
                self._add_root()
            joints: dict[int, None] = {}
            for bone in bones:
                index = self.index(bone)
                joints[self._add_twin(bone) if index in joints else index] = None
            binds = self._scene.add_accessor(Accessor(skin.inverse_binds))
            described = {"joints": list(joints), "inverseBindMatrices": binds}
            self._skins[key] = self._scene.add("skins", described)
        self.json(node)["skin"] = self._skins[key]

    def _add_twin(self, bone: ufbx.Node) -> int:
        """A child that moves with `bone`, because a skin may name a node only once."""
        index = self._scene.add("nodes", {})
        self.json(bone).setdefault("children", []).append(index)
        return index

    def _add_root(self) -> None:
        if self._root.typed_id not in self._indices:
            stage = self._scene.document["scenes"][0]
            root = {"name": "RootNode", **_describe_transform(self._root)}
            root |= {"children": stage["nodes"]} if stage else {}
            self._indices[self._root.typed_id] = index = self._scene.add("nodes", root)
            stage["nodes"] = [index]


def _describe(node: ufbx.Node, scene: Scene) -> Json:
    described: Json = {"name": node.name} if node.name else {}
    described |= _describe_transform(node)
    if extras := user_properties(node.props):
        described["extras"] = extras
    if not node.visible:
        scene.extend(described, "KHR_node_visibility", visible=False)
    return described


def _describe_transform(node: ufbx.Node) -> Json:
    transform = node.local_transform
    if not np.isfinite(np.concatenate(transform).astype(np.float32)).all():
        raise AssetError(f"The transform of '{node.name}' is not a number. Reset it and export.")
    # Conversion leaves noise in the last digit, and glTF refuses a rotation of 1.0000000000000002.
    rounded = [[round(number, 13) + 0.0 for number in part] for part in transform]
    parts = zip(transform._fields, rounded, ufbx.identity_transform, strict=True)
    return {name: value for name, value, identity in parts if value != list(identity)}


def user_properties(props: ufbx.Props) -> Json:
    """The attributes that an artist added, for glTF's `extras`."""
    found = {p.name: _value(p) for p in props.props if p.flags & ufbx.PropFlags.USER_DEFINED}
    return {name: value for name, value in found.items() if value is not None}


def _value(prop: ufbx.Prop) -> Any:
    if prop.type == _KIND.BOOLEAN:
        return bool(prop.value_int)
    if prop.type == _KIND.INTEGER:
        return prop.value_int
    if prop.type in (_KIND.STRING, _KIND.DATE_TIME):
        return prop.value_str
    sizes = ufbx.PropFlags.VALUE_REAL, ufbx.PropFlags.VALUE_VEC2, ufbx.PropFlags.VALUE_VEC3
    for size, flag in enumerate((*sizes, ufbx.PropFlags.VALUE_VEC4), 1):
        numbers = list(prop.value_vec4[:size])
        if prop.flags & flag and np.isfinite(numbers).all():
            return numbers if size > 1 else numbers[0]
    return prop.value_str or None
