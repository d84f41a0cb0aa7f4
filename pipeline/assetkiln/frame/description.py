"""A `*.frame.toml` file, checked so that the planner can trust it.

A key that the user left out stays None, because a stated need binds harder than a default.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from assetkiln.errors import AssetError, suggest
from assetkiln.tables import convert, parse_toml

MAX_FILE_BYTES = 4 << 20
MAX_TARGETS = MAX_PASSES = 1024
MAX_LADDER = 32

Use = Literal["color", "hdr-color", "normal", "velocity", "mask", "depth", "shadow-map", "buffer"]
Side = Annotated[int, Meta(ge=1, le=16384)]
Size = tuple[Side, Side]
Scale = Annotated[float, Meta(gt=0, le=16)]
# A list, because msgspec crashes on a union of a constrained float and a fixed tuple.
Scales = Annotated[list[Scale], Meta(min_length=2, max_length=2)]
Value = Annotated[float, Meta(ge=-3.5e38, le=3.5e38)]
Positive = Annotated[float, Meta(ge=1e-38, le=3.5e38)]
Bits = Annotated[int, Meta(ge=1, le=32)]
ByteCount = Annotated[float, Meta(ge=0, le=2**40)]
ByteSize = Annotated[int, Meta(ge=1, le=2**40)]


class Target(Struct, frozen=True, forbid_unknown_fields=True):
    use: Use | None = None
    format: str | None = None
    pin: bool | str = False

    # What it must hold.
    channels: Annotated[int, Meta(ge=1, le=4)] | None = None
    range: tuple[Value, Value] | None = None
    signed: bool | None = None
    integer: bool | None = None
    precision: Bits | None = None
    smallest: Positive | None = None
    step: Positive | None = None
    alpha: bool | Bits | None = None
    color_space: Literal["srgb", "linear"] | None = None
    blend: bool = False
    accumulate: bool | Annotated[int, Meta(ge=1, le=1_000_000)] | None = None
    uav: bool = False
    uav_load: bool | None = None
    stencil: bool | None = None
    step_at: Positive | None = None
    projection: Literal["perspective", "orthographic"] | None = None
    reversed: bool = False

    # Its shape.
    size: Size | None = None
    scale: Scale | Scales | None = None
    dynamic: bool = True
    mips: Annotated[int, Meta(ge=0, le=15)] = 1
    array: Annotated[int, Meta(ge=1, le=2048)] = 1
    samples: Literal[1, 2, 4, 8, 16] = 1
    fragments: Literal[1, 2, 4, 8] | None = None
    compression: bool | None = None
    bytes: ByteSize | None = None

    # Its place.
    history: bool = False
    present: bool = False
    esram: bool | None = None
    sky: Annotated[float, Meta(ge=0, le=0.9)] = 0

    @property
    def outlives_frame(self) -> bool:
        return self.history or self.present


class Measured(Struct, frozen=True, forbid_unknown_fields=True):
    read: ByteCount | None = None
    written: ByteCount | None = None


class Pass(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    reads: list[str] = []
    writes: list[str] = []
    clears: list[str] = []
    tests: list[str] = []  # depth that it tests against and leaves as it is
    overdraw: Annotated[float, Meta(gt=0, le=10_000)] = 1
    compute: bool = False
    may_overlap: bool = field(name="async", default=True)
    depth_bounds: bool = False
    other_bytes: ByteCount = 0
    measured: dict[str, Measured] = {}

    @property
    def inputs(self) -> set[str]:
        return {*self.reads, *self.tests}

    @property
    def outputs(self) -> set[str]:
        return {*self.writes, *self.clears}

    @property
    def touched(self) -> set[str]:
        return self.inputs | self.outputs


class Frame(Struct, frozen=True, forbid_unknown_fields=True):
    resolution: Size
    targets: Annotated[dict[str, Target], Meta(max_length=MAX_TARGETS)] = field(name="target")
    passes: Annotated[list[Pass], Meta(max_length=MAX_PASSES)] = field(name="pass", default=[])
    ladder: Annotated[list[Size], Meta(max_length=MAX_LADDER)] = []
    prefix: str | None = None

    @property
    def lists_clears(self) -> bool:
        """If no pass does, a target that is in no `clears` may still be cleared."""
        return any(each.clears for each in self.passes)


def read_frame(data: bytes | memoryview) -> Frame:
    if len(data) > MAX_FILE_BYTES:
        raise AssetError(f"A frame file may take {MAX_FILE_BYTES >> 20} MiB. Split it.")
    return check_frame(parse_toml(data))


def check_frame(table: dict[str, Any]) -> Frame:
    frame = convert(convert_named(table, "target", Target), Frame)
    if not frame.targets:
        raise AssetError("target: the frame has none. Add a [target.NAME] table.")
    for name, target in frame.targets.items():
        _check_target(name, target)
    _check_passes(frame)
    for width, height in frame.ladder:
        if width > frame.resolution[0] or height > frame.resolution[1]:
            raise AssetError(
                f"ladder: {width}x{height} is larger than `resolution`. "
                "Make `resolution` the largest step."
            )
    return frame


def convert_named(table: dict[str, Any], key: str, to: type) -> dict[str, Any]:
    """Convert the `[key.NAME]` tables one by one, so that an error gives the name."""
    if not isinstance(named := table.get(key), dict):
        return table
    return table | {key: {name: convert(each, to, f"{key}.{name}") for name, each in named.items()}}


def target_error(name: str, key: str, problem: str) -> AssetError:
    return AssetError(f"target.{name}.{key}: {problem}")


def pass_error(each: Pass, key: str, problem: str) -> AssetError:
    return AssetError(f"pass '{each.name}', {key}: {problem}")


def _check_target(name: str, target: Target) -> None:
    low, high = target.range or (0, 1)
    buffer = target.use == "buffer"
    if not (target.use or target.format or isinstance(target.pin, str)):
        raise target_error(name, "use", "missing. Give the target a `use` or a `format`.")
    if target.pin is True and not target.format:
        raise target_error(name, "pin", 'there is no `format` to keep. Write pin = "FORMAT".')
    if buffer and not target.bytes:
        raise target_error(name, "bytes", "missing. Give the buffer's size.")
    if buffer and (target.format or target.pin):
        raise target_error(name, "format", "a buffer has none. Remove `format` and `pin`.")
    if target.size and target.scale:
        raise target_error(name, "scale", "conflicts with `size`. Keep one of them.")
    if low >= high:
        raise target_error(name, "range", "must be [lowest, highest], lowest first.")
    if low < 0 and target.signed is False:
        raise target_error(name, "signed", "is false, but `range` goes below 0. Remove it.")
    if target.channels == 4 and target.alpha is False:
        raise target_error(name, "alpha", "is false, but the fourth channel is alpha. Remove it.")
    if (target.fragments or 1) > target.samples:
        raise target_error(name, "fragments", "exceeds `samples`. Raise `samples`.")
    if target.samples > 1 and target.mips != 1:
        raise target_error(name, "mips", "a multisampled target has none. Resolve it first.")
    if target.present:
        _check_swap_chain(name, target)


def _check_swap_chain(name: str, target: Target) -> None:
    """The rules of the flip model, which is the only one in Direct3D 12."""
    way_out = "Draw to another target, and {} that into this one."
    if target.samples > 1:
        problem = "a swap chain cannot be multisampled."
        raise target_error(name, "samples", f"{problem} {way_out.format('resolve')}")
    if target.mips != 1:
        raise target_error(name, "mips", f"a swap chain has none. {way_out.format('copy')}")
    if target.array > 2:
        raise target_error(name, "array", "a swap chain has one layer, or two for stereo.")


def _check_passes(frame: Frame) -> None:
    written = {name for name, target in frame.targets.items() if target.history}
    for each in frame.passes:
        for key in ("reads", "writes", "clears", "tests", "measured"):
            for name in getattr(each, key):
                if name not in frame.targets:
                    hint = suggest(name, frame.targets)
                    raise pass_error(each, key, f"unknown target '{name}'. {hint}")
        if strays := each.measured.keys() - each.touched:
            problem = f"it does not use '{min(strays)}'. Add that to `reads` or `writes`."
            raise pass_error(each, "measured", problem)
        written.update(each.clears)
        if early := each.inputs - written:
            name = min(early)
            raise pass_error(
                each,
                "reads" if name in each.reads else "tests",
                f"'{name}' is read before any pass writes it. Move a pass that writes it ahead, "
                f"add it to this pass's `clears`, or set target.{name}.history = true if it "
                "comes from an earlier frame.",
            )
        written.update(each.writes)
