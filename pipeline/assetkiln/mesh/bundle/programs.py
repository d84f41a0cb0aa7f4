"""The shaders that draw each part: one permutation, with its inputs and its texture registers."""

from collections.abc import Mapping

import msgspec
from msgspec import Struct

from assetkiln.errors import AssetError
from assetkiln.mesh.kmesh.layout import semantics_of
from assetkiln.mesh.scene import kind_of
from assetkiln.mesh.settings import MeshSettings
from assetkiln.mesh.shading.links import Link, links
from assetkiln.mesh.shading.semantics import ENGINE, feeders, slot_of
from assetkiln.mesh.shading.shaders import EntryPoint
from assetkiln.mesh.shading.techniques import Technique

# Where no shader is named, these have the first registers, and other slots follow.
_CORE_SLOTS = (
    "baseColorTexture",
    "normalTexture",
    "metallicRoughnessTexture",
    "occlusionTexture",
    "emissiveTexture",
)


class Program(Struct, frozen=True, order=True):
    """With no `vertex`, it is for the engine to choose a shader that has these inputs."""

    vertex: str  # FILE:Entry
    pixel: str
    defines: str  # as JSON
    inputs: tuple[tuple[str, str], ...]  # semantics, and what feeds them
    textures: tuple[tuple[int, str], ...]  # registers, and material slots
    signature: str = ""
    preserved_signature: str = ""
    preserves_inputs: bool = False

    def signature_if(self, preserved: bool | None) -> str:
        """With or without preserve-inputs. None: as it is built."""
        preserved = self.preserves_inputs if preserved is None else preserved
        return self.preserved_signature if preserved else self.signature


class Needs(Struct, frozen=True):
    """All of a part that bears on its program."""

    attributes: tuple[str, ...]
    slots: tuple[tuple[str, str], ...]  # each that has a texture, and the first with the same one
    is_masked: bool
    is_skinned: bool


def unnamed_program(needs: Needs) -> Program:
    """A texture that serves two slots gets one register."""
    others = sorted({first for _, first in needs.slots} - set(_CORE_SLOTS))
    registers = {slot: at for at, slot in enumerate((*_CORE_SLOTS, *others))}
    names = sorted(needs.attributes)
    semantics = (f"{stem}{index}" for stem, index in semantics_of(names))
    inputs = sorted(zip(semantics, names, strict=True))
    textures = sorted((registers[first], slot) for slot, first in needs.slots)
    return Program("", "", "{}", tuple(inputs), tuple(textures))


def named_program(technique: Technique, needs: Needs, settings: MeshSettings) -> Program:
    """The permutation that suits the part best. Of equals, the one nearest the default."""
    vertex, pixel = _only(technique.vertex, "shader"), _only(technique.pixel, "pixel_shader")
    assert vertex
    offers = []
    for link in links(vertex, pixel, technique.defines):
        inputs = feeders(link.vertex.reads, needs.attributes, settings.semantics)
        if all(inputs.values()):
            offers.append((link, {name: str(source) for name, source in inputs.items()}))
    if not offers:
        raise AssetError(
            f"no permutation of '{vertex}' that feeds '{pixel}' can draw a mesh with only "
            f"{', '.join(needs.attributes)}. Give its material another shader."
        )
    link, fed = max(offers, key=lambda offer: _merit(offer[0], offer[1], needs, settings))
    return Program(
        str(vertex),
        str(pixel or ""),
        msgspec.json.encode(link.defines, order="sorted").decode(),
        tuple(fed.items()),
        tuple(sorted(_textures(link, settings).items())),
        link.pixel.signature,
        link.pixel.preserved_signature,
        link.pixel.preserves_inputs,
    )


def _only(stages: list[EntryPoint], setting: str) -> EntryPoint | None:
    if len(stages) > 1:
        entries = " and ".join(stage.entry for stage in stages)
        raise AssetError(
            f"a bundle draws with one entry point, and '{stages[0].file.path}' has {entries}. "
            f'Name one, as in mesh.{setting} = "{stages[0]}".'
        )
    return stages[0] if stages else None


def _textures(link: Link, settings: MeshSettings) -> dict[int, str]:
    variables = link.pixel.textures.items()
    slots = {register: slot_of(name, settings.texture_slots) for name, register in variables}
    return {register: slot for register, slot in slots.items() if slot != ENGINE}


def _merit(
    link: Link, inputs: Mapping[str, str], needs: Needs, settings: MeshSettings
) -> tuple[int, ...]:
    sampled, held = set(_textures(link, settings).values()), {slot for slot, _ in needs.slots}
    read = set(inputs.values()) - {ENGINE}
    return (
        any(kind_of(name) == "JOINTS" for name in read) == needs.is_skinned,
        link.pixel.discards == needs.is_masked,
        len(sampled & held),
        -len(sampled - held),
        len(read),
    )
