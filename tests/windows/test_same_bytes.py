"""Windows writes what Linux writes, so the two can share a cache."""

import json
import shutil

import pytest

from support import cooking, needs, windows

# Where there is a DXC it compiles the shaders, and here only Windows has one.
SLANG = '[shader]\ncompiler = "slang"\n'


def contents(out):
    files = (path for path in out.rglob("*") if path.is_file() and ".assetkiln" not in path.parts)
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in files}


def differences(first, second):
    first, second = contents(first), contents(second)
    assert len(first) > 10
    return sorted(name for name in first | second if first.get(name) != second.get(name))


def test_the_samples_are_the_same_and_each_system_reads_the_others_cache(tmp_path):
    art = shutil.copytree(needs.SAMPLES, tmp_path / "art and é")
    with open(art / "assetkiln.toml", "a") as config:
        config.write(SLANG)
    on_linux, on_windows = tmp_path / "linux", tmp_path / "windows"
    built = cooking.build(art, on_linux, "--cache", tmp_path / "from-linux")["built"]
    windows.build(art, on_windows, "--cache", tmp_path / "from-windows", "--report")
    assert (on_windows / "report/index.html").exists()
    shutil.rmtree(on_windows / "report")
    assert differences(on_linux, on_windows) == []
    assert windows.run("verify", art, "-o", on_windows).returncode == 0
    assert windows.build(art, on_windows)["built"] == []

    for system, cache in ((windows, "from-linux"), (cooking, "from-windows")):
        out = tmp_path / f"{cache}-again"
        result = system.build(art, out, "--cache", tmp_path / cache, "--cache-read-only")
        assert (result["built"], sorted(result["cached"])) == ([], sorted(built))
        assert differences(on_linux, out) == []


@pytest.mark.timeout(600)
def test_the_corpus_is_the_same_and_verifies(tmp_path):
    for system, out in ((cooking, "linux"), (windows, "windows")):
        system.run("build", needs.corpus(), "-o", tmp_path / out)
    assert differences(tmp_path / "linux", tmp_path / "windows") == []
    verdict = windows.run("verify", needs.corpus(), "-o", tmp_path / "windows", "--json")
    assert json.loads(verdict.stdout)["failed"] == {}
