"""What a file's name suggests. `identify` weighs that against the texels."""

import posixpath
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from assetkiln.texture.settings import Role, TextureSettings


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


ALBEDOS = _set("albedo basecolor basecolour diffuse diff")
HEIGHTS = _set("height heightfield displacement disp depth bump elevation dem hgt")
DISTANCES = _set("sdf msdf mtsdf psdf distancefield")
_LIGHTS = _set("sky skybox env environment light hdri probe studio ies furnace emission emissive")
PALETTES = _set("palette swatch swatches")
INTERFACE = _set("ui gui hud button buttons btn icon icons cursor checkbox font fonts menu")
# Maps of a surface, which block compression is meant for however many bits they were saved with.
SURFACES = _set(
    "orm arm rma mra mrao mr roughness rough rgh metallic metalness metalic metal met mtl gloss "
    "glossiness smoothness ao occ occlusion ambientocclusion mask opacity cavity curvature "
    "thickness"
)
_PACKED = _set("orm arm rma mra mrao mr flow splat lut")
# Whether a normal map's Y points down, by a word of its own or by one like "normaldx".
_Y_IS_DOWN = {
    start + api: api in ("dx", "directx")
    for start in ("", "normal", "normalmap", "nrm")
    for api in ("dx", "directx", "gl", "ogl", "opengl")
}
_NORMAL_JARGON = _set("nrm nrml ddn ddna") | {word for word in _Y_IS_DOWN if word[0] == "n"}
# These have no everyday meaning, so they need no second witness.
_JARGON = _set("orm rma mra mrao lut heightfield") | _NORMAL_JARGON | DISTANCES

_ROLE_WORDS: dict[Role, frozenset[str]] = {
    "color": ALBEDOS | _set("color colour col emissive emission"),
    "normal": _set("normal normals nor norm") | _NORMAL_JARGON,
    "data": HEIGHTS | DISTANCES | SURFACES | _PACKED | {"data"},
}
_ROLE_OF_WORD = {word: role for role, words in _ROLE_WORDS.items() for word in words}
# These name a role only as the last of several words: "wall_n", but not "n_wall" or "n".
_ROLE_OF_ENDING: dict[str, Role] = {
    **dict.fromkeys(("n", "nm"), "normal"),
    **dict.fromkeys(("mr", "metal", "met", "mtl", "rgh", "hgt", "occ"), "data"),
}
# These are as often the subject, so they do not count as the first of several: "rough_wood".
_SUBJECTS = _set("rough metallic arm mask flow splat data depth gloss bump")
_FILLER = _set("map tex texture gl dx ogl open opengl direct directx k png jpg udim")
_SIBLING_WORDS = ("albedo", "basecolor", "base_color", "color", "col", "diffuse", "diff", "bc")


def role_of_name(path: str) -> Role | None:
    word = _deciding_word(path)
    return (_ROLE_OF_WORD | _ROLE_OF_ENDING).get(word, "data") if word else None


def _deciding_word(path: str) -> str | None:
    """The last word that names a role, so "rough_wood_albedo" is a colour."""
    found = words(path)
    if len(found) > 2 and found[0] == "t" and found[-1] in ("r", "m", "h"):  # Unreal's T_Rock_R
        return found[-1]
    if len(found) > 1:
        if found[-1] in _ROLE_OF_ENDING:
            return found[-1]
        found = found[found[0] in _SUBJECTS :]
    named = (w for w in reversed(found) if w in _ROLE_OF_WORD and w not in _ROLE_OF_ENDING)
    return next(named, None)


def says(path: str, any_of: frozenset[str]) -> bool:
    return not any_of.isdisjoint(words(path))


def is_beyond_doubt(path: str) -> bool:
    """Whether the role that it names cannot be its subject, as it can in "gas_mask"."""
    surfaces = SURFACES.intersection(words(path))
    is_called_map = bool(re.search(r"(height|flow|splat|mask)[-_ ]?map$", _stem(path).lower()))
    is_list = len(surfaces) > 1 and not surfaces <= _SUBJECTS | {"metal"}  # not "rough_metal"
    return _deciding_word(path) in _JARGON or is_called_map or is_list


def is_surface_map(path: str) -> bool:
    """As "rock_rough" is, and "rough_terrain" is not."""
    return _deciding_word(path) in SURFACES


def is_light(path: str) -> bool:
    """As "night_sky" is, and "env_terrain" is not."""
    return not _LIGHTS.isdisjoint(words(path)[-1:])


def is_packed(path: str) -> bool:
    """Whether the name promises a meaning in each channel, even if they happen to be equal."""
    return says(path, _PACKED) or {"metallic", "roughness"} <= set(words(path))


def is_interface(path: str) -> bool:
    """Whether it, or a folder that it is in, is named for a user interface."""
    return says(path, INTERFACE) or not INTERFACE.isdisjoint(path.lower().split("/")[:-1])


def flips_green(path: str, settings: TextureSettings) -> bool:
    """Whether Y is negated, if this is a normal map. glTF's points up, and DirectX's down."""
    if settings.flip_green is not None:
        return settings.flip_green
    found = [word for word, _ in _spans(_stem(path))]
    # "OpenGL" and "DirectX" are cut at their capitals. The last counts: "dx7_normal_gl" is Y up.
    joined = (each for a, b in pairwise(["", *found]) for each in (b, a + b))
    return [False, *(_Y_IS_DOWN[each] for each in joined if each in _Y_IS_DOWN)][-1]


def siblings(path: str) -> Iterator[str]:
    """What the colour map of its set would be called: "rock_albedo.png" for "rock_mask.png"."""
    stem, suffix = _stem(path), posixpath.splitext(path)[1]
    own = _deciding_word(path) or ""
    start, stop = dict(_spans(stem)).get(own, (0, 0))
    others = _SIBLING_WORDS + ("d",) * (own != "n")  # "key_n" and "key_d" are of an alphabet
    for word in others if stop else ():
        for each in dict.fromkeys((suffix, ".png", ".jpg")):
            yield posixpath.join(posixpath.dirname(path), stem[:start] + word + stem[stop:] + each)


@lru_cache(64)
def words(path: str) -> tuple[str, ...]:
    return tuple(w.removesuffix("map") for w, _ in _spans(_stem(path)) if w not in _FILLER)


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def _spans(stem: str) -> Iterator[tuple[str, tuple[int, int]]]:
    """Each word in lower case, and its place. Letters of any script count, and so do accents."""
    cases = "".join(
        "A" if c.isupper() else "a" if unicodedata.category(c)[0] in "LM" else " " for c in stem
    )
    for match in re.finditer(r"A+(?!a)|A?a+", cases):
        yield stem[match.start() : match.end()].lower(), match.span()
