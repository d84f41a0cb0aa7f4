"""Two tiny asset kinds whose sources are scripts, to make the engine meet whatever a test wants."""

import ctypes
import os
import subprocess
import sys
import time
from pathlib import Path

from msgspec import Struct

from assetkiln import paths
from assetkiln.errors import AssetError, MachineError
from assetkiln.model import Effort, Metric, Settings, SourcePath, Step


class NoteSettings(Settings, frozen=True):
    upper: bool = False
    effort: Effort = "normal"
    footer: SourcePath | None = None
    tags: tuple[str, ...] = ()


def cook_note(context, settings):
    text = ""
    for line in str(context.read(), "utf-8").splitlines():
        verb, _, rest = line.partition(" ")
        text += (_obey(context, verb, rest) or line) + "\n"
    if settings.footer:
        text += str(context.read(settings.footer), "utf-8")
    context.emit(".txt", (text.upper() if settings.upper else text).encode())
    context.measure("letters", len(text))
    context.describe(effort=settings.effort)


class Common(Struct):
    text: str


def _slowly(context, word):
    _obey(context, "log", word)
    time.sleep(0.05)
    return Common(word * 2)


def _obey(context, verb, rest):
    match verb:
        case "include":
            return str(context.read(paths.join(context.source, rest)), "utf-8")
        case "maybe":
            return str(context.exists(rest))
        case "program":
            return str(bool(context.program(rest)))
        case "emit":
            context.emit(rest, b"extra")
        case "share":
            return context.emit_shared(".txt", rest.encode())
        case "once":
            return context.once(rest, Common, lambda: _slowly(context, rest)).text
        case "tell":
            context.tell("words", rest)
        case "hear":
            return f"[{' '.join(context.ask('words'))}]"
        case "warn":
            context.warn(rest)
        case "fail":
            raise AssetError(rest)
        case "refuse":  # as a machine does that lacks a compiler
            if not Path(os.environ["NOTES_LOG"] + ".go").exists():
                raise MachineError(rest)
        case "eat":
            hoard = []
            for _ in range(int(rest)):
                hoard.append(b"x" * (1 << 20))
                time.sleep(0.002)
        case "bug":
            raise KeyError(rest)
        case "print":
            print(rest, flush=True)
        case "crash":
            context.doing("reading address zero")
            ctypes.string_at(0)
        case "freeze":  # In native code that keeps the interpreter's lock.
            ctypes.PyDLL(None).sleep(int(rest))
        case "exit":
            os._exit(0)
        case "reserve":
            context.reserve(int(rest))
        case "sleep":
            time.sleep(float(rest))
        case "log":  # Outside the tree, so tests can see what really ran, and where.
            with open(os.environ["NOTES_LOG"], "a") as log:
                log.write(f"{rest} {os.getpid()}\n")
        case "wait":
            while not Path(os.environ["NOTES_LOG"] + ".go").exists():
                time.sleep(0.01)
        case "compile":
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
            Path(os.environ["NOTES_LOG"] + ".child").write_text(str(child.pid))
            child.wait()
        case "reread":
            bytes(context.read())
        case "scribble":
            path = Path(os.environ["NOTES_LOG"]).parent / "art" / context.source
            path.write_text(rest)
    return None


def verify_note(context, settings, cooked):
    first = bytes(context.read()).partition(b"\n")[0]
    if not bytes(cooked.read(context.source + ".txt")).lower().startswith(first.lower()):
        raise AssetError("the first line differs.")


def cook_digest(context, settings):
    context.emit(".txt", " ".join(context.ask("words")).encode())
    context.measure("words", len(context.ask("words")))


NOTE = Step(
    name="note",
    suffixes=(".note",),
    settings=NoteSettings,
    cook=cook_note,
    verify=verify_note,
    confers=True,
    metrics={"letters": Metric("Letters", headline=True)},
    profiles={"loud": {"upper": True}},
    summarize=lambda records: {"count": len(records)},
)
DIGEST = Step(
    name="digest", suffixes=(".digest",), settings=Settings, cook=cook_digest, after=("note",)
)
