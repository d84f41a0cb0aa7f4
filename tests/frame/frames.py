"""Small frames for tests, written as the tables that a frame file would hold."""

from functools import cache

from hypothesis import strategies as st

from assetkiln.frame.description import check_frame
from assetkiln.frame.planner import plan_frame
from assetkiln.frame.platform import load_platform

platform = cache(load_platform)


def frame(targets, passes=(), **keys):
    passes = [{"name": f"p{index}", **each} for index, each in enumerate(passes)]
    return check_frame({"resolution": [1920, 1080], "target": targets, "pass": passes, **keys})


def plan(targets, passes=(), on=None, **keys):
    return plan_frame(frame(targets, passes, **keys), on or platform())


def chosen(on=None, **target):
    return plan({"t": target}, on=on).targets["t"]


@st.composite
def frames(draw, most_targets, shapes):
    """Targets and passes in which nothing is read before it is written."""
    targets = {
        f"t{index}": draw(shapes)
        | draw(st.sampled_from([{}, {}, {}, {}, {"history": True}, {"esram": False}]))
        for index in range(draw(st.integers(2, most_targets)))
    }
    passes, written = [], []
    for name in targets:
        for writes in [name], *draw(st.lists(st.just(written[-2:-1]), max_size=1)):
            reads = draw(st.lists(st.sampled_from(written), max_size=2)) if written else []
            compute = draw(st.booleans()) and all(targets[n]["use"] != "depth" for n in writes)
            overdraw = draw(st.sampled_from([0.5, 1, 2, 5]))
            passes.append(
                {"reads": reads, "writes": writes, "compute": compute, "overdraw": overdraw}
            )
        written.append(name)
    return targets, passes
