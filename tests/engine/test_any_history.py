"""Whatever happened before, an incremental build ends exactly as a clean one does."""

import multiprocessing
import os
import shutil
import tempfile
import threading
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from assetkiln.errors import UsageError
from assetkiln_tasks import watch
from assetkiln_tasks.build import build
from assetkiln_tasks.result import Listener
from assetkiln_tasks.session import Options, Session
from support.cooking import manifest
from support.studio import Studio

NAMES = st.sampled_from(["a.note", "b.note", "sub/c.note", "x.inc", "all.digest", "sub/d.digest"])
LINES = st.sampled_from(
    ["one", "include x.inc", "maybe b.note", "tell p", "tell q", "hear", "emit .more", "fail no"]
)
CONFIGS = st.sampled_from(
    ["", "note.upper = true", 'exclude = ["sub"]', '[[rule]]\nmatch = "a.*"\nnote.footer = "x.inc"']
)


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.studio = Studio(Path(tempfile.mkdtemp()))
        first = {"a.note": "tell p", "sub/c.note": "emit .more\nhear", "all.digest": ""}
        self.studio.write(first | {"always.note": "hear"}).build()

    @rule(name=NAMES, lines=st.lists(LINES, max_size=3, unique=True))
    def edit(self, name, lines):
        self.studio.write({name: "\n".join(lines)})

    @rule(name=NAMES)
    def delete(self, name):
        (self.studio.art / name).unlink(missing_ok=True)

    @rule(old=NAMES, new=NAMES)
    def rename(self, old, new):
        if (self.studio.art / old).exists():
            (self.studio.art / old).replace(self.studio.art / new)

    @rule(text=CONFIGS)
    def configure(self, text):
        self.studio.configure(text)

    @rule(name=NAMES)
    def lose_an_output(self, name):
        (self.studio.out / f"{name}.txt").unlink(missing_ok=True)

    @rule(kind=st.sampled_from(["note", "digest"]))
    def build_a_part(self, kind):
        self._expect_as_in_a_full_build(self.studio.build(kinds=kind))

    @rule(name=NAMES | st.sampled_from(["always.note", "sub"]), by_path=st.booleans())
    def build_one(self, name, by_path):
        art, out = self.studio.art, self.studio.out
        with suppress(UsageError):  # It is not a source just now.
            result = build(art / name, out) if by_path else build(art, out, only="/" + name)
            self._expect_as_in_a_full_build(result)

    def _expect_as_in_a_full_build(self, result):
        clean = self.studio.clean_outputs()
        whole, ours = manifest(self.studio.folder / "clean"), manifest(self.studio.out)
        for source, record in result.records.items():
            assert ours[source] == whole[source]
            assert all(
                (self.studio.out / o.path).read_bytes() == clean[o.path] for o in record.outputs
            )

    @rule(saves=st.lists(st.tuples(NAMES, st.lists(LINES, max_size=3, unique=True)), max_size=3))
    def save_in_place_while_watching(self, saves):
        studio, stop = self.studio, threading.Event()

        def artist():
            for name, lines in saves:
                with open(studio.art / name, "w", encoding="utf-8") as file:
                    for line in lines:
                        time.sleep(0.003)
                        print(line, file=file, flush=True)
            studio.write({"always.note": f"hear\n{os.urandom(4).hex()}"})  # So a round follows.

        def is_current():
            return studio.outputs() == studio.clean_outputs()

        saving = threading.Thread(target=artist)
        with Session(Options(source=str(studio.art), out=str(studio.out), jobs=2)) as session:
            rounds = watch.watch_builds(session, Listener(), stop)
            next(rounds)
            saving.start()
            patience = threading.Timer(20, stop.set)
            patience.start()
            assert any(not saving.is_alive() and is_current() for _ in rounds)
            patience.cancel()
            rounds.close()

    @rule(step=st.integers(0, 8))
    def build_and_die(self, step):
        process = multiprocessing.get_context("fork").Process(target=self._die_at, args=(step,))
        process.start()
        process.join()

    def _die_at(self, step):
        """Vanish just after the given change to the disk, as if killed."""
        changes, parent = count(), os.getpid()

        def fatally(change):
            def wrapped(*arguments):
                change(*arguments)
                if os.getpid() == parent and next(changes) == step:
                    os._exit(9)

            return wrapped

        os.replace, os.remove = fatally(os.replace), fatally(os.remove)
        self.studio.build()

    @rule(cached=st.booleans())
    def build(self, cached):
        self.studio.build(cache=self.studio.folder / "cache" if cached else None)
        assert self.studio.outputs() == self.studio.clean_outputs()
        assert self.studio.build().reasons == {}

    def teardown(self):
        self.build(cached=False)
        shutil.rmtree(self.studio.folder)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork to stage a kill")
def test_an_incremental_build_equals_a_clean_one(studio, monkeypatch):
    monkeypatch.setattr(watch, "_STILL", 0.03)
    monkeypatch.setattr(watch, "_TICK", 0.01)
    monkeypatch.setattr(watch, "_LEAST_REST", 0.03)
    # Shrinking would take hundreds of builds.
    brief = settings(max_examples=15, stateful_step_count=20, phases=[Phase.generate])
    run_state_machine_as_test(History, settings=brief)
