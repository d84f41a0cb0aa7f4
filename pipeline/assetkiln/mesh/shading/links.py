"""Which permutations of a vertex and a pixel stage go together, and that every pixel input is fed.

Stages in two files have two matrices of defines. Their permutations pair up when they agree on
the defines that both have.
"""

from collections.abc import Iterator

from msgspec import Struct

from assetkiln.errors import AssetError
from assetkiln.mesh.settings import Defines
from assetkiln.mesh.shading.shaders import EntryPoint, agree, spell
from assetkiln.shader_facts import Interface

_BETWEEN = ("geometry", "domain")  # stages that may write a pixel input in the vertex stage's place


class Link(Struct):
    vertex: Interface
    pixel: Interface
    defines: Defines  # of the first permutation that has both interfaces


def links(vertex: EntryPoint, pixel: EntryPoint | None, defines: Defines) -> Iterator[Link]:
    """Each pair of interfaces that can draw together, the default permutation's first."""
    if pixel is None:
        alone = vertex.interfaces(defines)
        yield from (Link(each, Interface([]), each.permutations[0]) for each in alone)
        return
    pairing = _Pairing(vertex, pixel, defines)
    for reader in pixel.interfaces(defines):
        for writer, firsts in pairing.writers:
            if not pairing.unfed(writer, reader):
                keyed = ((firsts.get(pairing.key(each)), each) for each in reader.permutations)
                both = next((own | each for own, each in keyed if own is not None), None)
                if both is not None:
                    yield Link(writer, reader, both)


def check_link(vertices: list[EntryPoint], pixel: EntryPoint, defines: Defines) -> None:
    """Raises `AssetError` unless one of `vertices` feeds every permutation of `pixel`."""
    feeders = pixel.file.brief.feeds[pixel.entry]
    if any(vertex.file is pixel.file and vertex.entry in feeders for vertex in vertices):
        return
    faults = [_Pairing(vertex, pixel, defines).fault() for vertex in vertices]
    if all(faults):
        raise AssetError(faults[0])


class _Pairing:
    def __init__(self, vertex: EntryPoint, pixel: EntryPoint, defines: Defines) -> None:
        self._vertex, self._pixel, self._defines = vertex, pixel, defines
        self._shared = sorted(vertex.file.default.keys() & pixel.file.default.keys())
        entries = [*vertex.file.entries.values(), *pixel.file.entries.values()]
        between = (i for entry in entries if entry.stage in _BETWEEN for i in entry.interfaces)
        self._relayed = {name: at for each in between for name, at in each.writes.items()}
        self.writers = [
            (writer, {self.key(each): each for each in reversed(writer.permutations)})
            for writer in vertex.interfaces(defines)
        ]

    def key(self, permutation: Defines) -> tuple[object, ...]:
        return tuple(permutation[name] for name in self._shared)

    def unfed(self, writer: Interface, reader: Interface) -> list[str]:
        written = writer.writes | self._relayed
        return [name for name, at in reader.reads.items() if written.get(name) != at]

    def fault(self) -> str:
        for reader in self._pixel.interfaces(self._defines):
            able = (firsts for writer, firsts in self.writers if not self.unfed(writer, reader))
            fed = set().union(*able)
            for permutation in reader.permutations:
                if self.key(permutation) not in fed:
                    return self._explain(reader, permutation)
        return ""

    def _explain(self, reader: Interface, permutation: Defines) -> str:
        vertex, when = self._vertex, f" (with {spell(permutation)})" if permutation else ""
        start = f"the pixel shader '{self._pixel}'{when}"
        mates = (w for w, _ in self.writers if any(agree(p, permutation) for p in w.permutations))
        if (writer := next(mates, None)) is None:
            return f"{start} matches no permutation of '{vertex}'. Give both the same values."
        name = self.unfed(writer, reader)[0]
        if name in writer.writes:
            return (
                f"{start} reads {name} at location {reader.reads[name]}, and '{vertex}' writes it "
                f"at {writer.writes[name]}. Give it one place in shader.locations or, for DXIL and "
                "DXBC, declare the same members in the same order in both stages."
            )
        return (
            f"{start} reads {name}, which the vertex shader '{vertex}' does not write. Add that "
            'output or, if they do not draw together, name the entry points, as in "FILE:Entry".'
        )
