"""Copy out what an engine needs for .kmesh files: the C reader and clip player, and the HLSL."""

from argparse import ArgumentParser, Namespace
from importlib.resources import files
from pathlib import Path

from assetkiln.errors import UsageError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", nargs="?", default=".", type=Path)
    parser.add_argument("--force", action="store_true", help="replace copies that differ")


def run(arguments: Namespace) -> int:
    shipped = (files("assetkiln.mesh.kmesh") / "include").iterdir()
    contents = {arguments.folder / each.name: each.read_bytes() for each in shipped}
    try:
        for path, content in contents.items():
            if not arguments.force and path.exists() and not _is_copy(path, content):
                raise UsageError(f"{path} differs from this release's. Add --force to replace it.")
        arguments.folder.mkdir(parents=True, exist_ok=True)
        for path, content in sorted(contents.items()):
            path.write_bytes(content)
            print(f"Wrote {path}")
    except OSError as error:
        raise UsageError(f"cannot write {error.filename}: {error.strerror}.") from None
    return 0


def _is_copy(path: Path, content: bytes) -> bool:
    """Version control may have changed its line endings."""
    return path.read_bytes().splitlines() == content.splitlines()
