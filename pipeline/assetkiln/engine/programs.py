"""Finding the programs and libraries that steps run, and telling one version from another."""

import os

_PACKAGE = "package:"


def find_program(name: str, root: str) -> str | None:
    """See `Context.program` for the forms that a name takes."""
    first, slash, rest = name.partition("/")
    if first.startswith(_PACKAGE):
        from importlib.util import find_spec

        spec = find_spec(first.removeprefix(_PACKAGE))
        folder = spec and spec.origin and os.path.dirname(spec.origin)
    elif first.startswith("$"):
        folder = os.environ.get(first[1:])
    else:
        folder, rest = root, name
    if slash and not folder:
        return None
    place = os.path.join(folder or "", rest) if slash else name
    # Every build of a shader asks for dxc, and importing shutil would slow one with nothing to do.
    folders = [""] if slash else os.get_exec_path()
    if os.name != "nt" and not any(os.path.exists(os.path.join(f, place)) for f in folders):
        return None
    import shutil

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
