"""Whatever happened before, an incremental build ends exactly as a clean one does."""

import multiprocessing
import os
import shutil
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from assetkiln.errors import UsageError
from support.studio import Studio

NAMES = st.sampled_from(["a.note", "b.note", "sub/c.note", "x.inc", "all.digest", "sub/d.digest"])
LINES = st.sampled_from(
    ["one", "two", "include x.inc", "maybe b.note", "tell p", "tell q", "emit .more", "fail no"]
)
CONFIGS = st.sampled_from(
    ["", "note.upper = true", 'exclude = ["sub"]', '[[rule]]\nmatch = "a.*"\nnote.footer = "x.inc"']
)


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.studio = Studio(Path(tempfile.mkdtemp()))
        self.studio.write(
            {"a.note": "tell p", "sub/c.note": "emit .more", "all.digest": ""}
        ).build()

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
        self.studio.build(kinds=kind)

    @rule(name=NAMES)
    def build_one(self, name):
        with suppress(UsageError):  # It is not a source just now.
            self.studio.build(only="/" + name)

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
def test_an_incremental_build_equals_a_clean_one(studio):
    # Shrinking would take hundreds of builds.
    brief = settings(max_examples=25, stateful_step_count=20, phases=[Phase.generate])
    run_state_machine_as_test(History, settings=brief)
