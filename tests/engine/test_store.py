import os
import shutil
import socket
import uuid

import pytest

from assetkiln.engine.files import digest_of
from assetkiln.engine.state import seal, unseal
from assetkiln.model import Output, Record
from support import cooking
from support.studio import Studio, logged

FILES = {"a.note": "log a\ninclude x.inc\nwarn hm\ntell a", "x.inc": "one", "all.digest": ""}


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def artist(studio, tmp_path):
    return Studio(tmp_path / "artist").write(FILES)


def stored(cache, sort):
    return sorted(path for path in (cache / "v1" / sort).rglob("*") if path.is_file())


def test_what_ci_cooked_an_artist_gets_without_cooking(
    studio, artist, cache, log, any_start_method
):
    studio.write(FILES).build(cache=cache)
    result = artist.build(cache=cache)
    assert (result.built, result.cached) == ([], ["a.note", "all.digest"])
    assert artist.outputs() == studio.outputs()
    assert len(logged(log)) == 1


def test_a_file_url_is_a_folder(studio, artist, tmp_path):
    studio.write(FILES).build(cache=(tmp_path / "a cache").as_uri())
    assert len(artist.build(cache=tmp_path / "a cache").cached) == 2


def test_switching_branches_back_costs_no_cooking(studio, cache):
    studio.write(FILES).build(cache=cache)
    assert studio.write({"x.inc": "two"}).build(cache=cache).built == ["a.note"]
    for text in ("one", "two"):
        assert studio.write({"x.inc": text}).build(cache=cache).cached == ["a.note"]
        assert text in studio.text("a.note.txt")


def test_other_settings_or_facts_miss(studio, artist, cache):
    studio.write(FILES).build(cache=cache)
    assert artist.write({"b.note": "tell b"}).build(cache=cache, profile="loud").cached == []


def test_a_read_only_cache_is_not_written(studio, artist, cache):
    studio.write(FILES).build(cache=cache)
    before = stored(cache, "")
    result = artist.write({"b.note": "new"}).build(cache=cache, cache_read_only=True)
    assert (result.built, len(result.cached)) == (["b.note"], 2)
    assert stored(cache, "") == before


@pytest.mark.parametrize("sort", ["blobs", "records"])
def test_a_damaged_cache_costs_a_warning_and_is_mended(studio, artist, cache, sort):
    studio.write(FILES).build(cache=cache)
    for path in stored(cache, sort):
        path.write_bytes(path.read_bytes()[:-1] + b"!")
    result = artist.build(cache=cache)
    assert (len(result.built), len(result.warnings)) == (2, 1)
    assert artist.outputs() == studio.outputs()
    shutil.rmtree(artist.out)
    assert len(artist.build(cache=cache).cached) == 2


@pytest.mark.parametrize("path", ["../escape", "a.note/../../escape", "manifest.json", "a.note:x"])
def test_a_record_writes_only_its_own_outputs(studio, cache, path):
    studio.write({"a.note": "x"}).build(cache=cache)
    [file] = stored(cache, "records")
    record = unseal(file.read_bytes(), Record)
    record.outputs = [Output(path, 2, digest_of(b"x\n"))]
    file.write_bytes(b"".join(seal(record)))
    shutil.rmtree(studio.out)
    assert studio.build(cache=cache).built == ["a.note"]
    assert not (studio.folder / "escape").exists()


def test_a_cache_that_cannot_be_used_costs_one_warning(studio, cache):
    cache.write_text("a file")
    result = studio.write(FILES).build(cache=cache)
    assert (len(result.built), len(result.warnings), result.exit_code) == (2, 1, 0)


def test_a_cache_that_refuses_writes_is_still_read(studio, artist, cache):
    studio.write(FILES).build(cache=cache)
    for number in range(256):  # Files stand where new folders would go.
        (cache / f"v1/blobs/{number:02x}").touch()
    result = artist.write({"b.note": "new, and cooked first " * 9}).build(cache=cache, jobs=1)
    assert (result.built, len(result.cached)) == (["b.note"], 2)
    assert ["cannot be written to" in warning for warning in result.warnings] == [True]


@pytest.mark.parametrize("url", ["kiln://me:hunter/2two@host/x", "kiln://host/x?sig=hunter2two"])
def test_secrets_in_a_url_are_never_shown(studio, url):
    [warning] = studio.write(FILES).build(cache=url).warnings
    assert "host/x" in warning
    assert "hunter" not in warning and "2two" not in warning


def test_pruning_keeps_what_was_used_last(studio, cache):
    studio.write({name: name * 2000 for name in ("a.note", "b.note", "c.note")}).build(cache=cache)
    (cache / "v1" / "blobs" / "notes.txt").write_text("not ours")
    for path in stored(cache, ""):
        os.utime(path, (1, 1))
    shutil.rmtree(studio.out)
    studio.build(cache=cache, only="b.note")
    assert cooking.run("prune", cache, "--max-size", "15 kB").returncode == 0
    assert sum(path.stat().st_size for path in stored(cache, "")) <= 15_000
    assert (cache / "v1" / "blobs" / "notes.txt").exists()
    shutil.rmtree(studio.out)
    result = studio.build(cache=cache)
    assert (result.cached, result.warnings) == (["b.note"], [])


@pytest.fixture
def point_s3_at(monkeypatch):
    def point(port):
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": "127.0.0.1",
        }.items():
            monkeypatch.setenv(name, value)

    return point


def test_an_s3_bucket_serves_as_a_cache(studio, artist, point_s3_at):
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        point_s3_at(server.get_host_and_port()[1])
        bucket = uuid.uuid4().hex
        boto3.client("s3").create_bucket(Bucket=bucket)
        cache = ("--cache", f"s3://{bucket}/kiln", "-j1")
        first = cooking.build(studio.write(FILES).art, studio.out, *cache)
        assert (len(first["built"]), first["warnings"]) == (2, [])
        assert len(cooking.build(artist.art, artist.out, *cache)["cached"]) == 2
        assert artist.outputs() == studio.outputs()
        read_only = [*cache[2:], "--cache-read-only", "--cache"]
        for place, warnings in ((cache[1], 0), (f"s3://{bucket}-missing/kiln", 1)):
            result = cooking.build(artist.art, artist.folder / str(warnings), *read_only, place)
            assert len(result["warnings"]) == warnings
        assert "to 0 B" in cooking.run("prune", cache[1], "--max-size", "0").stdout
        assert boto3.client("s3").list_objects_v2(Bucket=bucket)["KeyCount"] == 0
    finally:
        server.stop()


def test_an_s3_server_that_is_down_costs_one_warning(studio, point_s3_at):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        point_s3_at(closed.getsockname()[1])
        result = cooking.build(studio.write(FILES).art, studio.out, "--cache", "s3://kiln", "-j1")
    assert (len(result["built"]), len(result["warnings"])) == (2, 1)
