"""What a frame adds to its entry in the manifest. The whole plan is in its JSON output."""

from msgspec import Struct


class TargetDetails(Struct, frozen=True, omit_defaults=True):
    format: str
    was: str | None  # the format that the engine uses today
    reason: str
    bytes: int
    pages: int
    esram_page_count: int  # those of its pages that are in ESRAM
    view_format: str | None = None  # what it is drawn through, if that is not `format`


class FrameDetails(Struct, frozen=True):
    platform: str
    estimate: str  # a caution, that the figures come from a model
    resolution: tuple[int, int]
    gap: float  # from the solver's bound, as a share of the time
    targets: dict[str, TargetDetails]
