"""What each flag means: its console define, the stages that take it, and when it is wrong."""

from msgspec import Struct

from assetkiln.errors import AssetError
from assetkiln_shaders.reflection import Depth
from assetkiln_shaders.settings import Flag, ShaderSettings, Stage

DEFINES: dict[Flag, str] = {
    "preserve-inputs": "__XBOX_PRESERVE_ALL_INPUTS",
    "full-precompile": "__XBOX_FULL_PRECOMPILE_PROMISE",
    "early-z": "__XBOX_FORCE_PS_ZORDER_EARLY_Z_THEN_RE_Z",
    "re-z": "__XBOX_FORCE_PS_ZORDER_RE_Z",
    "late-z": "__XBOX_FORCE_PS_ZORDER_LATE_Z",
    "strip-dxbc": "__XBOX_DISABLE_DXBC",
    "strip-dxil": "__XBOX_STRIP_DXIL",
    "strip-name": "__XBOX_DISABLE_SHADER_NAME_EMPLACEMENT",
    "strip-hash": "__XBOX_DISABLE_UNIQUE_HASH_EMPLACEMENT",
}
ORDERS: dict[Flag, str] = {"early-z": "early", "re-z": "re-z", "late-z": "late"}
PIXEL_ONLY: frozenset[Flag] = frozenset({"preserve-inputs", *ORDERS})

# Why a forced order would change the picture, by order and by what the shader does.
_CONFLICTS = {
    ("early", "discard"): "discarded pixels would still write depth. Use re-z or late-z",
    ("early", "depth write"): "the depth that it writes would be ignored. Use late-z",
    ("early", "conservative depth write"): "the depth that it writes would be ignored. Use re-z",
    ("early", "coverage write"): "masked samples would still write depth. Use re-z or late-z",
    ("early", "stencil write"): "the reference that it writes would be ignored. Use late-z",
    ("early", "UAV write"): (
        "hidden pixels would skip it. If you mean that, add [earlydepthstencil]"
    ),
    ("re-z", "depth write"): "the first test would use a depth that it replaces. Use late-z",
    ("re-z", "stencil write"): "the first test would use a reference that it replaces. Use late-z",
    ("re-z", "UAV write"): "hidden pixels would skip it. Use late-z",
}


class Flags(Struct, frozen=True):
    chosen: frozenset[Flag]

    @classmethod
    def of(cls, settings: ShaderSettings) -> "Flags":
        chosen = frozenset(settings.flags + settings.extra_flags)
        if len(orders := sorted(chosen & ORDERS.keys())) > 1:
            raise AssetError(f"the flags {' and '.join(orders)} contradict each other. Keep one.")
        return cls(chosen)

    def __contains__(self, flag: Flag) -> bool:
        return flag in self.chosen

    def defines(self, stage: Stage | None) -> dict[str, str]:
        usable = self.chosen if stage == "pixel" else self.chosen - PIXEL_ONLY
        return {DEFINES[flag]: "1" for flag in sorted(usable)}

    def force_order(self, depth: Depth) -> Depth:
        """The depth order under these flags. Refuses one that would change what is drawn."""
        flag = next(iter(self.chosen & ORDERS.keys()), None)
        if flag is None:
            return depth
        order = ORDERS[flag]
        if depth.forced:
            if order != "early":
                raise AssetError(f"the flag {flag} contradicts [earlydepthstencil]. Remove one.")
            return depth
        for cause in depth.causes:
            if reason := _CONFLICTS.get((order, cause)):
                raise AssetError(f"the flag {flag} is wrong for a shader with a {cause}: {reason}.")
        return Depth(order, depth.causes, forced=True)
