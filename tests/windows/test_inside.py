"""The tests that touch files, processes and native libraries, run on Windows Python."""

import pytest

from support import windows

GROUPS = {
    "windows": "windows/on_windows.py",
    "files": "engine/test_publish.py engine/test_scan.py",
    "staleness": "engine/test_staleness.py",
    "processes": "engine/test_faults.py::test_a_crash_names_its_asset_and_the_rest_builds "
    "tasks/test_watch.py::test_watch_follows_an_artist_at_work "
    "tasks/test_watch.py::test_a_half_written_file_does_not_take_its_output_away "
    "tasks/test_watch.py::test_a_deleted_output_folder_comes_back",
    "libraries": "mesh/arrays mesh/chunking texture/test_blocks.py",
}


@pytest.mark.timeout(900)
@pytest.mark.parametrize("group", GROUPS)
def test_they_pass_on_windows(group):
    windows.run_tests(*(f"tests/{name}" for name in GROUPS[group].split()))
