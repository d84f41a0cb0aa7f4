"""What a texture is for: by a rule, else by the material slots that use it, else by its name."""

import posixpath
import re
from collections.abc import Sequence

from msgspec import Struct

from assetkiln.texture.settings import Role


class Use(Struct, frozen=True):
    """One way in which a material uses an image."""

    slot: str  # the glTF property, such as "baseColorTexture"
    alpha: str = "opaque"  # or "mask" or "blend": the material's mode
    cutoff: float | None = None

    @property
    def role(self) -> Role | None:
        """None for a slot of an extension that we do not know, unless its name tells."""
        return _SLOTS[self.slot][0] if self.slot in _SLOTS else role_of_name(self.slot)

    @property
    def channels(self) -> str:
        """Those that the slot reads."""
        channels = _SLOTS[self.slot][1] if self.slot in _SLOTS else "rgba"
        return "rgb" if self.slot in _SURFACE_SLOTS and self.alpha == "opaque" else channels

    @property
    def is_opacity(self) -> bool:
        return self.slot in _SURFACE_SLOTS and self.alpha != "opaque"


# The use of a roughness or opacity map that an importer packed into another image.
INGREDIENT = Use("ingredient")

_SURFACE_SLOTS = ("baseColorTexture", "diffuseTexture")
_SLOTS: dict[str, tuple[Role, str]] = {
    "baseColorTexture": ("color", "rgba"),
    "diffuseTexture": ("color", "rgba"),
    "emissiveTexture": ("color", "rgb"),
    "sheenColorTexture": ("color", "rgb"),
    "specularColorTexture": ("color", "rgb"),
    "specularGlossinessTexture": ("color", "rgba"),
    "diffuseTransmissionColorTexture": ("color", "rgb"),
    "normalTexture": ("normal", "rgb"),
    "clearcoatNormalTexture": ("normal", "rgb"),
    "metallicRoughnessTexture": ("data", "gb"),
    "occlusionTexture": ("data", "r"),
    "anisotropyTexture": ("data", "rgb"),
    "clearcoatTexture": ("data", "r"),
    "clearcoatRoughnessTexture": ("data", "g"),
    "diffuseTransmissionTexture": ("data", "a"),
    "iridescenceTexture": ("data", "r"),
    "iridescenceThicknessTexture": ("data", "g"),
    "sheenRoughnessTexture": ("data", "a"),
    "specularTexture": ("data", "a"),
    "thicknessTexture": ("data", "g"),
    "transmissionTexture": ("data", "r"),
    INGREDIENT.slot: ("data", "r"),
}

_WORDS: dict[Role, str] = {
    "color": "albedo basecolor basecolour color colour col diffuse diff emissive emission",
    "normal": "normal normals normalgl normaldx nrm nrml nor norm ddn ddna",
    "data": "orm arm rma mra mrao roughness rough metallic metalness metalic gloss glossiness "
    "smoothness ao occlusion ambientocclusion height displacement disp depth bump mask opacity "
    "cavity curvature thickness flow splat lut sdf data",
}
_ROLE_OF_WORD = {word: role for role, words in _WORDS.items() for word in words.split()}
# These name a role only as the last of several words: "wall_n", but not "n_wall" or "n".
_ROLE_OF_ENDING: dict[str, Role] = {"n": "normal", "nm": "normal", "mr": "data"}
# These are as often the subject, so they do not count as the first of several: "rough_wood".
_SUBJECTS = {"rough", "metallic", "arm", "mask", "flow", "splat", "data", "depth", "gloss", "bump"}
# These are as often the subject at the end too ("floor_metal"), so they count only if it is grey.
_GREY_ENDINGS = {"metal", "met", "mtl", "rgh", "hgt", "occ"}
_PACKED = {"orm", "arm", "rma", "mra", "mrao", "mr", "flow", "splat", "lut"}
_PALETTES = {"palette", "swatch", "swatches"}
_INTERFACE = {"button", "btn", "icon", "cursor", "checkbox"}  # whose "normal" is a state
_FILLER = re.compile(r"map|tex|texture|gl|dx|ogl|opengl|directx|k|png|jpg|udim")


def role_of_name(path: str) -> Role | None:
    """The last word that names a role decides, so "rough_wood_albedo" is a colour."""
    words = _words(path)
    if len(words) > 1:
        if words[-1] in _ROLE_OF_ENDING:
            return _ROLE_OF_ENDING[words[-1]]
        words = words[words[0] in _SUBJECTS :]
    return next((_ROLE_OF_WORD[word] for word in reversed(words) if word in _ROLE_OF_WORD), None)


def is_interface(path: str) -> bool:
    """Whether its other words may name a state, as in "button_normal"."""
    return not _INTERFACE.isdisjoint(_words(path))


def is_data_if_grey(path: str) -> bool:
    words = _words(path)
    unreal = len(words) > 2 and words[0] == "t" and words[-1] in ("r", "m", "h")  # T_Rock_R
    return unreal or (len(words) > 1 and words[-1] in _GREY_ENDINGS)


def is_table(path: str, width: int, height: int) -> bool:
    """Whether it is a palette or a look-up table, whose texels have nothing to do with the next."""
    words, (short, long) = set(_words(path)), sorted((width, height))
    slices = short > 16 and short % 4 and long == short * short  # as in a 33x33x33 colour grade
    return bool(slices or "lut" in words or (words & _PALETTES and long <= 64))


def is_packed(path: str) -> bool:
    """Whether the name promises a meaning in each channel, even if they happen to be equal."""
    words = set(_words(path))
    return bool(words & _PACKED) or {"metallic", "roughness"} <= words


def _words(path: str) -> list[str]:
    stem = posixpath.splitext(posixpath.basename(path))[0]
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", stem)]
    return [word.removesuffix("map") for word in words if not _FILLER.fullmatch(word)]


# When one image has several roles, the first of these gets the main file.
PRECEDENCE: tuple[Role, ...] = ("color", "normal", "data")


def roles_of_uses(uses: Sequence[Use]) -> list[Role]:
    """The roles that the uses need, with the one that should win a conflict first.

    A slot that reads only alpha is content with any, since alpha is never gamma-converted.
    """
    wanted = {use.role for use in uses if use.channels != "a"} - {None}
    wanted = wanted or {use.role for use in uses}
    return [role for role in PRECEDENCE if role in wanted]


def by_file(uses: Sequence[Use], main: Role | None = None) -> dict[str, list[Use]]:
    """The uses that each file of one image serves, by what its name adds: "" or ".data", say.

    No one file is right as both colour and data, so each role after the first gets its own.
    `main` is the first role, if a use elsewhere outranks all of these.
    """
    files: dict[str, list[Use]] = {"": []}
    others = roles_of_uses(uses)[0 if main else 1 :]
    for use in uses:
        apart = use.role in others and use.channels != "a"
        files.setdefault(f".{use.role}" if apart else "", []).append(use)
    return files
