"""The numbers in a bundle's records. docs/bundles.md specifies them, and kmesh.h names them too."""

# A command sets the state of that name, or else binds textures or draws.
STATES = ("alpha_mode", "program", "layout", "topology", "material", "raster", "pose")
OPS = (*STATES, "textures", "draw")
TEXTURES, DRAW = OPS.index("textures"), OPS.index("draw")
TEXTURE_BATCH = 8

BLEND = 2  # an alpha mode
MIRRORED, DOUBLE_SIDED = 1, 2  # the bits of `raster`
MOVES, MAY_FLIP, MAY_HIDE, HIDDEN = 1, 2, 4, 8  # an instance's flags
SKINNED, MORPHS = 16, 32  # and those that say which parts of the pose block are meant for it

BLOCKS = ("view", "material", "pose")  # the kinds of constant block
CONSTANT_ALIGNMENT = 256
JOINT_BYTES, WEIGHT_BYTES = 48, 4
FRAMES_IN_FLIGHT = 3
PAGE = 65536  # what Direct3D aligns a placed buffer or texture to


def aligned(size: int, alignment: int = PAGE) -> int:
    return size + -size % alignment
