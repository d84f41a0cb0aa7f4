"""What a shader tells the models that are drawn with it.

A model is rebuilt when a fact that it asked for changes, so there are three, from the briefest:
the vertex inputs; what each permutation reads and writes; and that with pixel state, for bundles.
Each is told on its topic, followed by the shader's folded path.
"""

from msgspec import Struct

BRIEF, LINKS, STAGES = "shader:", "shader-links:", "shader-stages:"


class Brief(Struct):
    """Both are empty if a vertex stage has no reflection."""

    reads: dict[str, list[tuple[str, ...]]] = {}  # by vertex entry: each distinct set of semantics
    feeds: dict[str, list[str]] = {}  # by pixel entry: the vertex entries that write all it reads


class Interface(Struct, eq=False, omit_defaults=True):
    """What some permutations of one entry point have in common.

    An array or a matrix is listed location by location. System values are left out.
    """

    permutations: list[dict[str, bool | int | float | str]]  # the default one first
    # Semantics and their locations, which are 0 for vertex inputs. DXIL and DXBC have registers,
    # and one that is shared reads as "1.z".
    reads: dict[str, int | str] = {}
    writes: dict[str, int | str] = {}
    # The rest is told on STAGES alone, and of pixel stages alone.
    signature: str = ""
    preserved_signature: str = ""
    preserves_inputs: bool = False
    textures: dict[str, int] = {}  # the variables that it samples, with their t registers
    discards: bool = False


class EntryFact(Struct):
    stage: str
    interfaces: list[Interface]


Entries = dict[str, EntryFact]  # by name; the fact on LINKS and on STAGES
