import threading

import numpy as np
import pytest

from assetkiln.parallel import parallel_map, set_threads, thread_count


@pytest.fixture(autouse=True)
def three_threads():
    set_threads(3)
    yield
    set_threads(0)


def test_items_run_at_once_and_come_back_in_order():
    meeting = threading.Barrier(3, timeout=30)

    def meet(item):
        meeting.wait()
        return item, thread_count(), np.geterr()["invalid"]

    with np.errstate(invalid="ignore"):
        assert parallel_map(meet, range(6)) == [(item, 1, "ignore") for item in range(6)]
    assert thread_count() == 3


def test_the_first_error_in_order_is_raised_even_if_it_comes_last():
    later_failed = threading.Event()

    def fail(item):
        if item == 0:
            later_failed.wait(30)
        later_failed.set()
        raise IndexError(item)

    with pytest.raises(IndexError, match="0"):
        parallel_map(fail, range(9))
