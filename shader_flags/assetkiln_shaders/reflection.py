"""What is known of one compiled entry point. These structs are the manifest's `reflections`."""

from collections.abc import Sequence

from msgspec import Struct

from assetkiln_shaders.settings import Stage

NEIGHBOURHOOD = 9  # reads of one texture: a 3x3 kernel


class Varying(Struct, frozen=True, omit_defaults=True):
    """An input or output of a stage that is not a system value (render targets count)."""

    semantic: str  # upper case, with its index: "TEXCOORD0"
    type: str  # of one location: "float3"
    location: int  # in DXIL and DXBC, its register
    used: bool  # an input that the code reads, or an output that it has
    count: int = 0  # the locations of an array or a matrix; 0 for a vector or a scalar
    interpolation: tuple[str, ...] = ()  # "flat", "noperspective", "centroid", "sample"
    pinned: bool = False  # placed by [[vk::location]] in the source
    component: int = 0  # the first that it takes of its register, in DXIL and DXBC

    @property
    def name(self) -> str:
        return self.semantic.rstrip("0123456789")

    @property
    def index(self) -> int:
        return int(self.semantic[len(self.name) :])

    @property
    def semantics(self) -> list[str]:
        """The semantic of each of its locations."""
        return [f"{self.name}{self.index + step}" for step in range(self.count or 1)]

    def __str__(self) -> str:
        array = f"[{self.count}]" if self.count else ""
        return " ".join((*self.interpolation, self.type + array, self.semantic))


def spell_semantic(written: str) -> str:
    """Direct3D ignores the case of a semantic, and takes a missing index to be 0."""
    name = written.rstrip("0123456789")
    return f"{name.upper()}{int(written[len(name) :] or 0)}"


class Resource(Struct, frozen=True, omit_defaults=True):
    name: str
    kind: str  # "constants", "texture", "sampler", "buffer", "rw-texture", "rw-buffer"...
    set: int  # the register space
    binding: int  # in DXIL and DXBC, the number of its register
    register: str | None = None  # None if [[vk::binding]] put it where no register leads
    count: int = 1  # 0: unbounded
    bytes: int | None = None  # of constants
    members: dict[str, int] | None = None  # the offsets of constants


class Depth(Struct, frozen=True):
    order: str  # "early", "re-z" or "late"
    causes: tuple[str, ...]  # what the shader does that bears on the order
    forced: bool = False  # by a flag or by [earlydepthstencil]

    @classmethod
    def of(cls, causes: Sequence[str], *, forced: bool) -> "Depth":
        """The order that the hardware picks."""
        return cls("late" if causes and not forced else "early", tuple(causes), forced)


class Reflection(Struct, frozen=True, omit_defaults=True):
    stage: Stage
    inputs: tuple[Varying, ...]
    outputs: tuple[Varying, ...]
    resources: tuple[Resource, ...]
    instructions: int
    samples: int  # instructions that read a texture
    neighbourhood: str | None = None  # a texture that it reads many times over
    depth: Depth | None = None
    threads: tuple[int, ...] | None = None
    preserves_inputs: bool = False
    shader_model: str | None = None  # of DXIL and DXBC: "6_0"

    def signature(self, *, preserved: bool) -> str:
        """The inputs as one text. Pixel shaders with equal texts share their input state."""
        kept = [item for item in self.inputs if preserved or item.used]
        return ", ".join(map(str, sorted(kept, key=lambda item: (item.location, item.component))))
