"""What the manifest says about the attributes that shaders kept, dropped and asked for."""

from collections import defaultdict
from collections.abc import Iterator

from assetkiln.mesh.details import Shading
from assetkiln.mesh.document.needs import needed_by_skin
from assetkiln.mesh.scene import mesh_label
from assetkiln.mesh.shading.fit import Fit, Fitted

Places = list[tuple[int, int]]  # the numbers of meshes, and of primitives in them


def describe(fitted: Fitted) -> list[Shading]:
    """One row for each distinct outcome, with the primitives that have it."""
    rows = [_outcome(fitted, fit, places) for fit, places in _places(fitted).items()]
    return [row for row in rows if row.shaders or row.depth_shaders]


def findings(fitted: Fitted, *, is_bundled: bool) -> Iterator[str]:
    """Advice, each piece once, with the first mesh that it is about."""
    found: dict[str, set[int]] = defaultdict(set)
    for fit, places in _places(fitted).items():
        unfed = () if is_bundled else _unfed(fit)  # a bundle avoids those permutations
        for message in (*_findings(fit, _outcome(fitted, fit, places)), *unfed):
            found[message].update(mesh for mesh, _ in places)
    for message, meshes in found.items():
        others = f" and {len(meshes) - 1} more" if len(meshes) > 1 else ""
        yield f"In {mesh_label(fitted.source, min(meshes))}{others}, {message}"


def _places(fitted: Fitted) -> dict[Fit, Places]:
    places: dict[Fit, Places] = defaultdict(list)
    for mesh, primitives in enumerate(fitted.source.meshes):
        for number, primitive in enumerate(primitives):
            places[fitted.fits[primitive]].append((mesh, number))
    return places


def _outcome(fitted: Fitted, fit: Fit, places: Places) -> Shading:
    mesh, number = places[0]
    widest, leanest = (scene.meshes[mesh][number] for scene in (fitted.valid, fitted.lean))
    is_named = all(technique.vertex for technique in fit.drawn)
    return Shading(
        shaders=[str(stage) for t in fit.drawn for stage in (*t.vertex, *t.pixel)],
        depth_shaders=[str(stage) for t in fit.drawn for stage in t.depth],
        inputs=dict(fit.inputs),
        dropped=sorted(fit.had - leanest.attributes.keys()),
        kept_in_glb=sorted(widest.attributes.keys() - fit.lean),
        kept_for_skin=sorted(needed_by_skin(leanest) & fit.lean - fit.read) * is_named,
        generated=sorted(widest.attributes.keys() - fit.had),
        depth_stream=sorted(fit.depth or ()),
        unfed=sorted({semantic for _, semantic in fit.unfed}),
        primitives=places,
    )


def _findings(fit: Fit, outcome: Shading) -> Iterator[str]:
    shaders = " or ".join(f"'{stage}'" for t in fit.drawn for stage in t.vertex)
    if dropped := outcome.dropped:
        where = " where glTF allows" if set(dropped) & set(outcome.kept_in_glb) else ""
        yield (
            f"no permutation of {shaders} reads {', '.join(dropped)}, so that is dropped{where}. "
            "To keep an attribute, read it in the shader."
        )
    if outcome.kept_for_skin:
        yield (
            f"{shaders} does not read all the joints and weights of the skin. They are kept. "
            "Unless the engine skins in an earlier pass, name a shader that does."
        )


def _unfed(fit: Fit) -> Iterator[str]:
    for stage in dict.fromkeys(stage for stage, _ in fit.unfed):
        names = ", ".join(semantic for other, semantic in fit.unfed if other == stage)
        yield (
            f"nothing feeds {names}, so the permutations of '{stage}' that read that cannot draw "
            "it. If that is meant, rule them out with mesh.shader_defines."
        )
