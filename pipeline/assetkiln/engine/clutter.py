"""What lies in a project's folders and is not art: other tools' caches, packages and lock files."""

import re
from collections.abc import Collection

# A folder that holds one of these is Godot's to ignore, a Python environment, or a cache.
_MARKERS = frozenset({".gdignore", "pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"})
_ANYWHERE = frozenset(
    {"node_modules", "__pycache__", "__macosx", "$recycle.bin", "system volume information"}
)
_OF_UNITY = frozenset({"library", "temp", "logs", "obj", "usersettings"})
_OF_UNREAL = frozenset({"binaries", "deriveddatacache", "intermediate", "saved"})

# Lock files and backups of editors, and Explorer's own files. Hidden ones never get this far.
is_litter = re.compile(r"(?is)~\$.*|.*~|#.*#|thumbs\.db|desktop\.ini").fullmatch


def is_marked(names: Collection[str]) -> bool:
    """Whether a folder that holds these names says that it holds no art."""
    return not _MARKERS.isdisjoint(names)


def folders_of_tools(names: Collection[str]) -> frozenset[str]:
    """The folders, in lower case, that hold no art when they stand among these names."""
    if "ProjectSettings" in names and "Assets" in names:
        return _ANYWHERE | _OF_UNITY
    if any(name.endswith((".uproject", ".uplugin")) for name in names):
        return _ANYWHERE | _OF_UNREAL
    return _ANYWHERE
