"""An asset kind of a studio's own: lines of "speaker: words" become JSON."""

import json
from typing import Annotated

from msgspec import Meta

from assetkiln.errors import AssetError
from assetkiln.model import Context, Metric, Settings, Step


class CaptionSettings(Settings, frozen=True):
    width: Annotated[int, Meta(ge=1, description="The most letters that fit on screen.")] = 42


def cook(context: Context, settings: CaptionSettings) -> None:
    captions = []
    for number, line in enumerate(str(context.read(), "utf-8-sig").splitlines(), 1):
        speaker, colon, words = line.partition(": ")
        if not colon:
            raise AssetError(f'line {number} has no speaker. Write it as "speaker: words".')
        if len(words) > settings.width:
            context.warn(f"line {number} does not fit on screen. Split it.")
        captions.append({"speaker": speaker, "words": words})
    context.emit(".json", json.dumps(captions).encode())
    context.measure("captions", len(captions))


STEP = Step(
    name="captions",
    suffixes=(".captions",),
    settings=CaptionSettings,
    cook=cook,
    metrics={"captions": Metric("Captions", headline=True)},
)
