"""What the slots of materials make of an image."""

from collections.abc import Sequence

from msgspec import Struct

from assetkiln.texture.names import role_of_name
from assetkiln.texture.settings import Role


class Use(Struct, frozen=True):
    """One way in which a material uses an image."""

    slot: str  # the glTF property, such as "baseColorTexture"
    alpha: str = "opaque"  # or "mask" or "blend": the material's mode
    cutoff: float | None = None
    nearest: bool = False  # its sampler shows each texel as a square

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
