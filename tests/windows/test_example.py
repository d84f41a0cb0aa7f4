"""examples/d3d11, built with mingw and run on Direct3D 11, beside three.js drawing the sources."""

import io
import subprocess
from itertools import permutations
from urllib.request import urlopen

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from scipy.ndimage import uniform_filter

from support import needs, windows

pytestmark = pytest.mark.xdist_group("example")  # to build it once

TIMES = (0.3, 2.9, 5.5)
VIEWS = {  # where the eye is, and what it looks at
    "yard": ((0.5, 3.9, 11.5), (-0.2, 1.6, 0)),
    "clay": ((-0.6, 1.3, 4.2), (-0.9, 0.85, 2.7)),  # which morphs on its wheel
}


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    """Runs the example on the samples, as Windows cooked them."""
    cooked, folder = tmp_path_factory.mktemp("cooked"), tmp_path_factory.mktemp("example")
    windows.build(needs.SAMPLES, cooked, "--profile", "d3d11")
    compiler = needs.program("x86_64-w64-mingw32-g++-posix")
    options = {"CMAKE_SYSTEM_NAME": "Windows", "CMAKE_CXX_COMPILER": compiler, "COOKED": cooked}
    options["CMAKE_CXX_FLAGS"] = "-Wall -Wextra -Werror"
    defines = [f"-D{name}={value}" for name, value in options.items()]
    source = needs.REPOSITORY / "examples/d3d11"
    for arguments in (["-S", source, "-B", folder, *defines], ["--build", folder]):
        subprocess.run([needs.program("cmake"), *arguments], check=True)

    def run(*arguments):
        done = screen.execute(folder / "yard.exe", cooked, *arguments)
        assert done.returncode == 0, done.stderr

    with windows.Screen() as screen:
        yield run


def drawn_by_three(eye, at):
    models = [p.name for p in needs.SAMPLES.glob("models/*") if p.suffix not in (".bin", ".mtl")]
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=needs.program("chromium")).new_page()
        site = "http://samples.test/"
        tab.route(
            "**",
            lambda route: route.fulfill(
                path=needs.REPOSITORY / route.request.url.removeprefix(site)
            ),
        )
        tab.goto(f"{site}tests/windows/sources.html")
        wish = {"models": models, "size": (960, 540), "eye": eye, "at": at, "times": TIMES}
        return [
            pixels(io.BytesIO(urlopen(url).read())) for url in tab.evaluate("w => draw(w)", wish)
        ]


def pixels(file):
    return np.asarray(Image.open(file).convert("RGB"), float)


def unlike(first, second):
    """The pixels that differ by more than edges, filtering and block compression account for."""
    return np.abs(uniform_filter(first - second, (5, 5, 1))).max(axis=2) > 24


@pytest.mark.parametrize("view", VIEWS)
def test_its_pictures_match_the_sources_at_three_moments(yard, tmp_path, view):
    eye, at = VIEWS[view]
    found, expected = [], drawn_by_three(eye, at)
    for time in TIMES:
        place = ("--eye", ",".join(map(str, eye)), "--at", ",".join(map(str, at)))
        yard(*place, "--time", time, "--picture", tmp_path / f"{time}.bmp")
        found.append(pixels(tmp_path / f"{time}.bmp"))

    for ours, theirs in zip(found, expected, strict=True):
        assert np.abs(ours - theirs).mean() < 1.5 and unlike(ours, theirs).mean() < 0.002
    for now, other in permutations(range(len(TIMES)), 2):
        moved = unlike(expected[now], expected[other])
        assert moved.sum() > 500
        assert (unlike(found[now], expected[now]) & moved).sum() < moved.sum() / 50


def test_it_plays_in_a_window(yard):
    yard("--time", 0.5)
