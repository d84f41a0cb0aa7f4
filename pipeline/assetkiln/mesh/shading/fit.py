"""Gives each primitive the attributes that its shaders read, and no others.

An attribute stays if any permutation reads it. A primitive need only be able to feed one
permutation, as a sword without joints is drawn by the same shader as the hand that holds it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from assetkiln.errors import AssetError
from assetkiln.mesh.document.needs import needed_by_gltf, needed_by_skin
from assetkiln.mesh.generate.complete import complete
from assetkiln.mesh.scene import Json, Primitive, Scene, mesh_label
from assetkiln.mesh.settings import MeshSettings
from assetkiln.mesh.shading.semantics import ENGINE, feeders
from assetkiln.mesh.shading.shaders import EntryPoint
from assetkiln.mesh.shading.techniques import Technique, Techniques

Drawn = tuple[Technique, ...]  # all that may draw one primitive
Names = frozenset[str]

_GENERATED = ("NORMAL", "TANGENT")


class Fit(Struct, frozen=True):
    """What is decided for a primitive. Those that are alike share one."""

    drawn: Drawn
    inputs: tuple[tuple[str, str], ...]  # each semantic that is read, and what feeds it
    unfed: tuple[tuple[str, str], ...]  # the stage and semantic of permutations it cannot feed
    had: Names  # in the source
    lean: Names  # for a .kmesh
    valid: Names  # for a GLB
    depth: Names | None  # None if no depth shader is named

    @property
    def read(self) -> set[str]:
        return {name for _, name in self.inputs}


class Fitted(Struct):
    source: Scene  # with what was generated, and nothing dropped
    valid: Scene  # for a GLB
    lean: Scene  # for a .kmesh; the same object if the GLB keeps no more
    fits: dict[Primitive, Fit]  # for the primitives of all three


def fit(scene: Scene, techniques: Techniques, settings: MeshSettings) -> Fitted:
    """`scene` has been through `complete_for_shaders`."""
    drawn = {p: techniques.of_primitive(p) for p in scene.primitives()}
    had = {p: frozenset(n for n, a in p.attributes.items() if not a.generated) for p in drawn}
    skinned = {node.get("mesh") for node in scene.document.get("nodes", ()) if "skin" in node}
    fits: dict[Primitive, Fit] = {}
    known: dict[tuple[object, ...], Fit] = {}
    for index, primitives in enumerate(scene.meshes):
        for primitive in primitives:
            shape = (tuple(primitive.attributes), *map(tuple, primitive.targets))
            key = (had[primitive], shape, repr(primitive.properties), index in skinned)
            if key not in known:
                label = mesh_label(scene, index)
                decided = _decide(primitive, drawn[primitive], had[primitive], label, settings)
                known[key] = _with_needs(decided, scene.document, primitive, index in skinned)
            fits[primitive] = known[key]

    valid = _keeping(scene, fits, "valid" if "glb" in settings.formats else "lean")
    differ = {"glb", "kmesh"} <= {*settings.formats} and any(
        each.lean != each.valid for each in known.values()
    )
    return Fitted(scene, valid, _keeping(scene, fits, "lean") if differ else valid, fits)


def _input_sets(drawn: Drawn) -> Iterator[tuple[EntryPoint, list[Names]]]:
    for technique in drawn:
        for stage in (*technique.vertex, *technique.depth):
            yield stage, stage.input_sets(technique.defines)


@np.errstate(all="ignore")
def complete_for_shaders(
    scene: Scene, known: Techniques, settings: MeshSettings, *, is_gltf: bool
) -> None:
    """Gives a scene that is loaded, but not completed, the normals and tangents that are read."""
    groups: dict[Drawn, list[Primitive]] = defaultdict(list)
    for primitive in scene.primitives():
        groups[known.of_primitive(primitive)].append(primitive)
    alike: dict[tuple[bool, ...], list[Primitive]] = defaultdict(list)
    for techniques, primitives in groups.items():
        semantics = {name for _, sets in _input_sets(techniques) for each in sets for name in each}
        read = set(feeders(semantics, _GENERATED, settings.semantics).values())
        is_open = not all(technique.vertex for technique in techniques)
        alike[is_open, not read.isdisjoint(_GENERATED), "TANGENT" in read] += primitives

    for (is_open, normals, tangents), primitives in alike.items():
        part = Scene(scene.document, [primitives])
        if is_open:
            complete(part, settings, is_gltf=is_gltf)
        asked = replace(
            settings,
            normals="always" if normals and settings.normals != "never" else "never",
            tangents="always" if tangents and settings.tangents != "never" else "never",
            # To glTF, no normals means flat shading.
            crease_angle=0 if is_gltf and settings.normals == "auto" else settings.crease_angle,
        )
        complete(part, asked, is_gltf=is_gltf)


def _decide(
    primitive: Primitive, drawn: Drawn, had: Names, label: str, settings: MeshSettings
) -> Fit:
    inputs: dict[str, str] = {}
    unfed: dict[tuple[str, str], None] = {}
    by_stage: dict[EntryPoint, set[str]] = defaultdict(set)
    for stage, sets in _input_sets(drawn):
        found = feeders(frozenset().union(*sets), primitive.attributes, settings.semantics)
        lacking = [sorted(name for name in each if not found[name]) for each in sets]
        if all(lacking):
            semantic = min(lacking, key=len)[0]
            raise AssetError(
                f"{label} has nothing for {semantic}, which the shader '{stage}' reads. "
                + _remedy(semantic, primitive, settings)
            )
        unfed |= {(str(stage), name): None for name, source in found.items() if not source}
        inputs |= {name: source for name, source in found.items() if source}
        by_stage[stage] |= {source for source in found.values() if source and source != ENGINE}

    def read_by(stages: Iterable[EntryPoint]) -> Names:
        return frozenset(["POSITION"]).union(*(by_stage[stage] for stage in stages))

    kept = read_by(by_stage) if all(t.vertex for t in drawn) else frozenset(primitive.attributes)
    depth = read_by(s for t in drawn for s in t.depth) if all(t.depth for t in drawn) else None
    return Fit(drawn, tuple(sorted(inputs.items())), tuple(unfed), had, kept, kept, depth)


def _remedy(semantic: str, primitive: Primitive, settings: MeshSettings) -> str:
    wanted = feeders([semantic], _GENERATED, settings.semantics)[semantic]
    if wanted and primitive.corners != 3:
        return "Only triangles can have it generated: give its material another shader."
    if wanted == "TANGENT" and "TEXCOORD_0" not in primitive.attributes:
        return "Tangents are generated from UVs, and it has none. Unwrap it."
    if wanted and "never" in (settings.normals, settings.tangents):
        return 'Export it, or let it be generated: mesh.normals or mesh.tangents is "never".'
    return (
        f"It has {', '.join(primitive.attributes)}. Export that attribute, give its material "
        'another shader, or say in mesh.semantics which attribute, or the "engine", supplies it.'
    )


def _with_needs(fit: Fit, document: Json, primitive: Primitive, is_skinned: bool) -> Fit:
    skin = needed_by_skin(primitive) if is_skinned else frozenset[str]()
    lean = fit.lean | skin
    return replace(
        fit,
        lean=lean,
        valid=needed_by_gltf(document, primitive, lean),
        depth=fit.depth and fit.depth | skin,
    )


def _keeping(scene: Scene, fits: dict[Primitive, Fit], field: str) -> Scene:
    """A scene with the attributes in that field of each fit. Its primitives join `fits`."""

    def only(names: Collection[str], primitive: Primitive) -> Primitive:
        kept = primitive.only(names)
        fits[kept] = fits[primitive]
        return kept

    meshes = [[only(getattr(fits[p], field), p) for p in mesh] for mesh in scene.meshes]
    return replace(scene, meshes=meshes)
