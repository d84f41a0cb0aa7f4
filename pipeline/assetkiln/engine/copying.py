"""The kind "file": what the configuration's `copy` names is shipped as it is."""

from assetkiln.errors import AssetError
from assetkiln.model import FILE_BYTES, Context, Cooked, Settings, Step


def cook(context: Context, settings: Settings) -> None:
    context.emit("", context.read())


def verify(context: Context, settings: Settings, cooked: Cooked) -> None:
    if cooked.read(context.source) != context.read():
        raise AssetError("its copy differs from it. Build again.")


COPY = Step(
    name="file",
    suffixes=(),
    settings=Settings,
    cook=cook,
    verify=verify,
    metrics={"bytes": FILE_BYTES},
)
