"""A shader and its includes, read through the build so that each one is a dependency.

So is each place that was looked in first, so a new file that shadows an include rebuilds too.
"""

import posixpath
import re
from collections.abc import Sequence
from typing import Protocol

from assetkiln import paths
from assetkiln.errors import AssetError
from assetkiln_shaders.text.tokens import COMMENT, CompileError, without_comments

# In Shift-JIS, GBK and Big5, the second byte of a character can be that of a backslash.
_SPLIT_CHARACTER = re.compile(r"//.*[^\0-\x7f]\\[ \t]*\n(?![ \t]*(//|$))")


class FileReader(Protocol):
    """The part of a step's `Context` that reads."""

    def exists(self, path: str) -> bool: ...
    def read(self, path: str) -> memoryview: ...


class ShaderSource:
    def __init__(self, files: FileReader, path: str, include_dirs: Sequence[str] = ()):
        self.path = path
        # After the folders of the files that are open.
        self.folders = [posixpath.dirname(path) or ".", *include_dirs, "."]
        self._files = files
        self._texts: dict[str, str] = {}  # by folded path

    def text(self, path: str) -> str | None:
        """A file as it was written, or None if it is missing."""
        key = paths.fold(path)
        if key not in self._texts:
            if not self._files.exists(path):
                return None
            self._texts[key] = _decode(bytes(self._files.read(path)), path)
        return self._texts[key]

    def code(self, path: str) -> str:
        """A file with its comments blanked."""
        return without_comments(self.text(path) or "")

    def mentions(self, pattern: re.Pattern[str]) -> bool:
        """Whether any file that was read so far has this outside its comments."""
        texts = (text for text in list(self._texts.values()) if pattern.search(text))
        return any(pattern.search(without_comments(text)) for text in texts)

    def find(self, name: str, includers: Sequence[str]) -> str | None:
        """The file that an include names. `includers` are the open files, the outermost first."""
        for folder in (*map(posixpath.dirname, reversed(includers)), *self.folders):
            path = paths.join(posixpath.join(folder, "_"), name)
            if self.text(path) is not None:
                return path
        return None


def _decode(data: bytes, path: str) -> str:
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    text = re.sub(r"\r\n?", "\n", data.decode(encoding, errors="replace"))
    if "\0" in text:
        raise AssetError(f"'{path}' is not text. Save it as UTF-8.")
    if ">>>>>>> " in text and (conflict := re.search(r"^<{7} ", text, re.M)):
        line = text.count("\n", 0, conflict.start()) + 1
        raise CompileError(f"{path}:{line}: this is an unresolved merge conflict. Resolve it.")
    for comment in COMMENT.finditer(text) if "\ufffd" in text else ():
        if _SPLIT_CHARACTER.match(text, comment.start()):
            line = text.count("\n", 0, comment.start()) + 1
            raise CompileError(
                f"{path}:{line}: the file is not UTF-8, and this comment ends in a byte that reads "
                "as a backslash, which would hide the next line. Save the file as UTF-8."
            )
    return text
