"""The `assetkiln` command. Each subcommand is a module, loaded only when it is the one asked for.

A module has a docstring for its help, `add_arguments(parser)`, and `run(arguments) -> exit code`.
"""

import errno
import importlib
import io
import os
import sys
from argparse import ArgumentParser, HelpFormatter, RawDescriptionHelpFormatter
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

from assetkiln import __version__
from assetkiln.errors import KilnError, UsageError, suggest
from assetkiln_tasks.process import claim_process, leave, stoppable

COMMANDS = {
    "build": "cook what changed in a folder of sources",
    "watch": "build, then rebuild on every save",
    "verify": "decode every output and compare it with its source",
    "report": "write pages about each asset",
    "diff": "compare two builds",
    "inspect": "print the figures of one source or output",
    "init": "write a commented assetkiln.toml",
    "schema": "print the JSON Schema of assetkiln.toml or the manifest",
    "sdk": "copy out the C headers and the HLSL for .kmesh files",
    "pins": "print the library versions that a shared cache depends on",
    "prune": "shrink a shared cache",
}


class _WindowsPipe(io.FileIO):
    """Once its reader has gone, Windows calls a write an invalid argument."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            raise (
                BrokenPipeError(errno.EPIPE, "closed") if error.errno == errno.EINVAL else error
            ) from None


def run() -> NoReturn:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # It was closed, or this is pythonw.exe.
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            if sys.platform == "win32" and not stream.isatty():
                pipe = _WindowsPipe(stream.fileno(), "w", closefd=False)
                setattr(sys, name, stream := io.TextIOWrapper(io.BufferedWriter(pipe)))
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    try:
        with stoppable():
            claim_process()
            code = main(sys.argv[1:])
    except BrokenPipeError:
        for output in (1, 2):  # Python would complain of what is left in their buffers.
            os.dup2(os.open(os.devnull, os.O_WRONLY), output)
        code = 141
    leave(code)


def main(words: Sequence[str]) -> int:
    try:
        return _dispatch(words)
    except KilnError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1


def _dispatch(words: Sequence[str]) -> int:
    if not words or words[0].startswith("-"):
        _overview().parse_args(words or ["--help"])
    name, *rest = words
    if name not in COMMANDS:
        raise UsageError(f"there is no command '{name}'. {suggest(name, COMMANDS)}")
    command = importlib.import_module(f"{__name__}.{name}")
    layout = partial(HelpFormatter, width=100)  # Asking the terminal costs 3 ms of imports.
    parser = ArgumentParser(
        f"assetkiln {name}", description=command.__doc__, formatter_class=layout
    )
    command.add_arguments(parser)
    code: int = command.run(parser.parse_args(rest))
    return code


def _overview() -> ArgumentParser:
    parser = ArgumentParser(
        prog="assetkiln",
        description="Turns source art into GPU-ready assets, and redoes only what changed.",
        epilog="commands:\n" + "\n".join(f"  {name:9}{job}" for name, job in COMMANDS.items()),
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", help="see below; each has its own --help")
    parser.add_argument("--version", action="version", version=f"assetkiln {__version__}")
    return parser
