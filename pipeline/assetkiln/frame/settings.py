"""The `[frame]` table. Every build imports this file, so it stays light."""

from typing import Annotated, Literal

from msgspec import Meta

from assetkiln.model import Effort, Settings, SourcePath


class FrameSettings(Settings, frozen=True):
    platform: Annotated[
        Literal["xbox-one", "pc"], Meta(description="The hardware that frames are planned for.")
    ] = "xbox-one"
    platform_file: Annotated[
        SourcePath | None,
        Meta(description="Your own platform description, whose keys replace those of `platform`."),
    ] = None
    effort: Annotated[
        Effort, Meta(description="Placement stops within 1%, 0.25% or 0% of the solver's bound.")
    ] = "normal"
