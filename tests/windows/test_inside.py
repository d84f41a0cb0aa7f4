"""The tests that touch files, processes and native libraries, run on Windows Python."""

import pytest

from support import windows

GROUPS = {
    "windows": "windows/on_windows.py",
}


@pytest.mark.timeout(900)
@pytest.mark.parametrize("group", GROUPS)
def test_they_pass_on_windows(group):
    windows.run_tests(*(f"tests/{name}" for name in GROUPS[group].split()))
