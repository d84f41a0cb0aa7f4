import shutil

import pytest

from support import browsers, cooking
from support.needs import SAMPLES


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """The output folder of sample_assets, with its report. Tests must not change it."""
    folder = tmp_path_factory.mktemp("samples")
    shutil.copytree(SAMPLES, folder / "art")
    done = cooking.run("build", folder / "art", "-o", folder / "out", "--report", "--effort=fast")
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    return folder / "out"


@pytest.fixture(scope="session", params=browsers.NAMES)
def browser(request):
    with browsers.opened(request.param) as tab:
        yield tab


@pytest.fixture
def tab(browser):
    browser.errors.clear()
    browser.resize(1000)
    yield browser
    assert not browser.errors
