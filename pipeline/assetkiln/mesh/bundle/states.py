"""The state that a draw needs, and the programs, images and constant blocks that it refers to."""

from collections.abc import Callable, Hashable, Iterator
from typing import Generic, TypeVar

from msgspec import Struct

from assetkiln.mesh.bundle import codes
from assetkiln.mesh.bundle.programs import Needs, Program, named_program, unnamed_program
from assetkiln.mesh.kmesh import format as fmt
from assetkiln.mesh.kmesh.tables import text_at
from assetkiln.mesh.scene import Array
from assetkiln.mesh.settings import MeshSettings
from assetkiln.mesh.shading.techniques import Technique

T = TypeVar("T", bound=Hashable)
Binds = tuple[tuple[int, int], ...]  # registers, and images
TechniqueOf = Callable[[int | None], Technique]  # given a material


class State(Struct, frozen=True, gc=False):
    """The fields are `codes.STATES`, and the textures."""

    alpha_mode: int
    program: int
    layout: int
    topology: int
    material: int  # a constant block
    raster: int
    pose: int  # a constant block, or NONE if the draw reads none
    textures: Binds


class Image(Struct, frozen=True, order=True):
    """A texture with its sampler. One with no path is the engine's stand-in for a slot."""

    path: str
    stands_for: str = ""
    address_u: int = 1
    address_v: int = 1
    filter: int = 0


class Block(Struct, frozen=True):
    kind: int
    index: int = fmt.NONE  # the material or the skin
    node: int = fmt.NONE  # whose morph weights it holds
    part: int = fmt.NONE  # whose morphs those weigh


class Numbering(dict[T, int], Generic[T]):
    """Gives each distinct key the next number."""

    def __missing__(self, key: T) -> int:
        self[key] = len(self)
        return self[key]


class Catalog:
    def __init__(
        self, tables: dict[str, Array], technique_of: TechniqueOf, settings: MeshSettings
    ) -> None:
        self._tables, self._technique_of, self._settings = tables, technique_of, settings
        self._text = tables["strings"].tobytes()
        self._chosen: dict[tuple[Technique, Needs], Program] = {}
        self._attributes = [
            tuple(text_at(self._text, name) for name in tables["elements"]["name"][at:][:count])
            for at, count in tables["layouts"][["first_element", "element_count"]].tolist()
        ]
        self.programs, self.images = Numbering[Program](), Numbering[Image]()
        self.blocks = Numbering[Block]({Block(codes.BLOCKS.index("view")): 0})
        self.advice: dict[str, None] = {}

    def state(self, material: int, layout: int, topology: int, is_skinned: bool) -> State:
        """Of a part that is neither mirrored nor posed."""
        alpha_mode, raster, images = 0, 0, {}
        if material != fmt.NONE:
            record = self._tables["materials"][material]
            alpha_mode, images = int(record["alpha_mode"]), dict(sorted(self._images(record)))
            raster = codes.DOUBLE_SIDED if record["flags"] & fmt.DOUBLE_SIDED else 0
        firsts = {image: slot for slot, image in reversed(images.items())}
        slots = tuple((slot, firsts[image]) for slot, image in images.items())
        is_masked = fmt.ALPHA_MODES[alpha_mode] == "MASK"
        program = self._program(
            material, Needs(self._attributes[layout], slots, is_masked, is_skinned)
        )

        bound = {at: images.get(slot, Image("", slot)) for at, slot in program.textures}
        self._review(program, images, bound)
        textures = tuple((at, self.images[image]) for at, image in bound.items())
        block = self.blocks[Block(codes.BLOCKS.index("material"), material)]
        number = self.programs[program]
        return State(alpha_mode, number, layout, topology, block, raster, fmt.NONE, textures)

    def pose(self, skin: int, node: int, part: int) -> int:
        """`node` and `part` are NONE unless the part morphs."""
        if skin == part == fmt.NONE:
            return fmt.NONE
        return self.blocks[Block(codes.BLOCKS.index("pose"), skin, node, part)]

    def _images(self, material: Array) -> Iterator[tuple[str, Image]]:
        records = self._tables["textures"][material["first_texture"] :][: material["texture_count"]]
        fields = ["slot", "path", "address_u", "address_v", "filter"]
        for slot, path, *sampler in records[fields].tolist():
            if path:
                yield text_at(self._text, slot), Image(text_at(self._text, path), "", *sampler)

    def _program(self, material: int, needs: Needs) -> Program:
        technique = self._technique_of(None if material == fmt.NONE else material)
        if (key := (technique, needs)) not in self._chosen:
            self._chosen[key] = (
                named_program(technique, needs, self._settings)
                if technique.vertex
                else unnamed_program(needs)
            )
        return self._chosen[key]

    def _review(self, program: Program, held: dict[str, Image], bound: dict[int, Image]) -> None:
        if not program.pixel:
            return
        if len(set(bound.values())) < len(bound):
            self.advice[
                f"'{program.pixel}' reads one texture through two registers, so it must be bound "
                "twice. Sample all its channels through one variable."
            ] = None
        if idle := [slot for slot, image in held.items() if image not in bound.values()]:
            self.advice[
                f"The bundle binds no {' or '.join(idle)} for '{program.pixel}'. If the shader has "
                "a variable for that, name it in mesh.texture_slots."
            ] = None
