"""What is asked of a texture, and what there is to say about the outcome."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from assetkiln.model import Context, Diagnostic
from assetkiln.texture.roles import Use
from assetkiln.texture.settings import TextureSettings


class Request(Struct):
    name: str
    settings: TextureSettings
    uses: Sequence[Use] = ()
    notes: list[Diagnostic] = []
    exists: Callable[[str], bool] = lambda path: False  # of the files beside it

    def warn(self, message: str) -> None:
        self.notes.append(Diagnostic("warning", message))

    def advise(self, message: str) -> None:
        self.notes.append(Diagnostic("advice", message))

    def report(self, context: Context, prefix: str = "") -> None:
        for note in dict.fromkeys(self.notes):
            (context.warn if note.level == "warning" else context.advise)(prefix + note.message)
