"""The plan of a frame. These structs are the JSON output, and all that its other forms draw on."""

from msgspec import Struct

from assetkiln.frame.pages import AliasFlush, Run
from assetkiln.frame.schedule import DispatchFlush, Span

ESTIMATE = "Sizes, traffic and times are estimates from a model, not measurements of hardware."


class Totals(Struct, frozen=True):
    bytes: int
    esram_share: float  # of all traffic, from 0 to 1
    modelled_ms: float


class Placed(Struct, frozen=True):
    """A target at one resolution."""

    size: tuple[int, int]
    mips: int
    bytes: int
    planes: dict[str, int]
    pages: int
    runs: list[Run]


class TargetPlan(Placed, frozen=True):
    format: str
    dxgi: int
    was: str | None
    reason: str
    rejected: dict[str, str]
    array: int
    samples: int
    fragments: int
    depth: bool
    uav: bool
    history: bool
    present: bool
    flags: list[str]
    lifetime: Span | None
    esram_pages: list[int]
    # What it is drawn through: its own format, but for an sRGB swap chain.
    view_format: str = ""
    view_dxgi: int = 0


class PassPlan(Struct, frozen=True):
    name: str
    compute: bool
    async_window: Span | None
    dram_ms: float
    esram_ms: float


class LadderStep(Struct, frozen=True):
    """The placement at one step of the resolution ladder."""

    resolution: tuple[int, int]
    totals: Totals
    bound_ms: float
    gap: float
    targets: dict[str, Placed]
    alias_flushes: list[AliasFlush]


class FramePlan(Struct, frozen=True):
    estimate: str
    platform: str
    resolution: tuple[int, int]
    page_bytes: int
    esram_page_count: int
    before: Totals
    after: Totals
    bound_ms: float
    gap: float
    targets: dict[str, TargetPlan]
    passes: list[PassPlan]
    alias_flushes: list[AliasFlush]
    dispatch_flushes: list[DispatchFlush]
    ladder: list[LadderStep]  # from the full resolution, in the order written
    warnings: list[str]
    advice: list[str]
