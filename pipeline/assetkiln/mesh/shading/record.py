"""What the manifest says about the attributes that shaders kept, dropped and asked for."""

from collections.abc import Iterator

from assetkiln.mesh.repair import mesh_label
from assetkiln.mesh.scene import Json
from assetkiln.mesh.shading.fit import Fit, Fitted
from assetkiln.mesh.shading.needs import needed_by_skin


def describe(fitted: Fitted) -> list[Json]:
    """One row for each distinct outcome, with the (mesh, primitive) pairs that have it."""
    rows: dict[tuple[Fit, bool], Json] = {}
    for mesh, primitives in enumerate(fitted.source.meshes):
        for number, primitive in enumerate(primitives):
            fit, stored = fitted.fits[primitive], fitted.valid.meshes[mesh][number].attributes
            key = fit, len(stored) > len(fit.lean)
            if key not in rows:
                rows[key] = _row(fit, set(stored))
            rows[key]["primitives"].append((mesh, number))
    return [row for row in rows.values() if "shaders" in row or "depth_shaders" in row]


def _row(fit: Fit, stored: set[str]) -> Json:
    row = {
        "shaders": [str(stage) for t in fit.drawn for stage in (*t.vertex, *t.pixel)],
        "depth_shaders": [str(stage) for t in fit.drawn for stage in t.depth],
        "inputs": dict(fit.inputs),
        "dropped": sorted(fit.had - fit.lean),
        "kept_in_glb": sorted(stored - fit.lean),
        "generated": sorted(stored - fit.had),
        "depth_stream": sorted(fit.depth or ()),
        "unfed": sorted({semantic for _, semantic in fit.unfed}),
    }
    return {key: value for key, value in row.items() if value} | {"primitives": []}


def findings(fitted: Fitted, *, is_bundled: bool) -> Iterator[str]:
    """Advice, each piece once, with the first mesh that it is about."""
    found: dict[str, dict[int, None]] = {}
    said: dict[Fit, list[str]] = {}
    for mesh, primitives in enumerate(fitted.source.meshes):
        for primitive in primitives:
            fit = fitted.fits[primitive]
            if fit not in said:
                said[fit] = list(_findings(fit, needed_by_skin(primitive)))
                said[fit] += () if is_bundled else _unfed(fit)  # a bundle avoids those
            for message in said[fit]:
                found.setdefault(message, {})[mesh] = None
    for message, meshes in found.items():
        others = f" and {len(meshes) - 1} more" if len(meshes) > 1 else ""
        yield f"In {mesh_label(fitted.source, next(iter(meshes)))}{others}, {message}"


def _findings(fit: Fit, skin: frozenset[str]) -> Iterator[str]:
    shaders = " or ".join(f"'{stage}'" for t in fit.drawn for stage in t.vertex)
    if dropped := sorted(fit.had - fit.lean):
        yield (
            f"no permutation of {shaders} reads {', '.join(dropped)}, so that is dropped"
            f"{' where glTF allows' if fit.valid.intersection(dropped) else ''}. "
            "To keep an attribute, read it in the shader."
        )
    if all(t.vertex for t in fit.drawn) and (skin & fit.lean) - fit.read:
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
