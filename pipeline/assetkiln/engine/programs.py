"""Finding the programs and libraries that steps run, and telling one version from another."""

import os

_PACKAGE = "package:"


def find_program(name: str, root: str) -> str | None:
    """See `Context.program` for the forms that a name takes."""
    import shutil
    from importlib.util import find_spec

    first, slash, rest = name.partition("/")
    if first.startswith(_PACKAGE):
        spec = find_spec(first.removeprefix(_PACKAGE))
        folder = spec and spec.origin and os.path.dirname(spec.origin)
    elif first.startswith("$"):
        folder = os.environ.get(first[1:])
    else:
        folder, rest = root, name
    if slash and not folder:
        return None
    place = os.path.join(folder or "", rest) if slash else name
    is_library = place.lower().endswith(".dll") and os.path.isfile(place)
    found = place if is_library else shutil.which(place)
    return found and os.path.abspath(found).replace(os.sep, "/")


def files_behind(name: str, program: str) -> list[str]:
    """Those whose content tells its version.

    dxc and fxc are small launchers: their compilers are libraries that are updated alone. A file
    of a package needs none, as a step lists its packages' versions itself.
    """
    from glob import escape, glob

    if name.startswith(_PACKAGE):
        return []
    folder = escape(os.path.dirname(os.path.realpath(program)))
    patterns = ["dxil.dll", "../lib/libdxcompiler.*", "../lib/libdxil.*"]
    patterns += [] if program.lower().endswith(".dll") else ["*[cC]ompiler*.dll"]
    found = [path for pattern in patterns for path in sorted(glob(f"{folder}/{pattern}"))]
    return [program, *(path.replace(os.sep, "/") for path in found)]
