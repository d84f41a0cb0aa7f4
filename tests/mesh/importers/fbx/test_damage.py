"""Whole files: damaged, saved oddly, and read many times in one process."""

import gc
import subprocess
import sys

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from assetkiln.errors import AssetError
from assetkiln.mesh.importers.fbx import binding
from mesh.importers.fbx import posing
from mesh.importers.fbx.samples import puppet
from mesh.importers.fbx.writing import File
from support.needs import REPOSITORY

ENCODED = {"binary": puppet().encode(), "ascii": puppet().encode(binary=False)}


@pytest.fixture(scope="module")
def read_bytes(tmp_path_factory):
    path = tmp_path_factory.mktemp("damage") / "model.fbx"

    def read(data):
        path.write_bytes(data)
        return posing.read(path)

    return read


@pytest.mark.parametrize("encoding", ENCODED)
@settings(max_examples=100)
@given(data=st.data())
def test_a_truncated_file_is_refused_or_whole(read_bytes, encoding, data):
    whole = ENCODED[encoding]
    try:
        scene, _ = read_bytes(whole[: len(whole) - data.draw(st.integers(1, len(whole)))])
    except AssetError as error:
        assert "again" in str(error)
    else:
        assert scene.document == read_bytes(whole)[0].document


@pytest.mark.parametrize("encoding", ENCODED)
@settings(max_examples=150)
@given(seed=st.integers(0, 2**32))
def test_a_corrupt_file_is_refused_or_can_be_posed(read_bytes, encoding, seed):
    rng, data = np.random.default_rng(seed), np.frombuffer(ENCODED[encoding], np.uint8).copy()
    noise = list(b"0123456789-e,.*") if encoding == "ascii" else 256
    data[rng.integers(len(data), size=2)] = rng.choice(noise, size=2)
    try:
        scene, _ = read_bytes(data.tobytes())
    except AssetError as error:
        assert str(error).endswith(".")
    else:
        assert not np.isnan(posing.corners(scene)).any()


def test_an_array_that_claims_billions_of_numbers_is_refused(read_bytes):
    data = bytearray(ENCODED["binary"])
    count = data.index(b"Verticesd") + len(b"Verticesd")
    data[count : count + 4] = b"\xff\xff\xff\x7f"
    with pytest.raises(AssetError, match="damaged"):
        read_bytes(data)


def test_a_key_at_an_infinite_time_is_refused(read_bytes):
    # Only FBX 6 can spell one: its keys are doubles, in a section of their own.
    text = """; FBX 6.1.0 project file
FBXHeaderExtension: { FBXVersion: 6100 }
Objects: { Model: "Model::hip", "Null" { } }
Connections: { Connect: "OO", "Model::hip", "Model::Scene" }
Takes: { Take: "turn" { Model: "Model::hip" { Channel: "Transform" { Channel: "R" {
Channel: "X" { KeyVer: 4005 KeyCount: 2 Key: 0,0,L,inf,90,L } } } } } }
"""
    assert read_bytes(text.replace("inf", "46186158000").encode())[0].document["animations"]
    with pytest.raises(AssetError, match="impossible time"):
        read_bytes(text.encode())


@pytest.mark.parametrize(
    "resave",
    [lambda text: text.replace(b"\n", b"\r\n"), lambda text: b"\xef\xbb\xbf" + text],
    ids=["crlf", "bom"],
)
def test_text_that_an_editor_saved_reads_the_same(read_bytes, resave):
    clean, resaved = (read_bytes(text)[0] for text in (ENCODED["ascii"], resave(ENCODED["ascii"])))
    assert resaved.document == clean.document
    assert_array_equal(posing.corners(resaved, 0.5), posing.corners(clean, 0.5))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (ENCODED["ascii"].decode().encode("utf-16"), "UTF-16"),
        (ENCODED["ascii"].partition(b"Connections")[0], "cut short"),
        (b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n", "not an FBX file"),
        (b"", "not an FBX file"),
    ],
    ids=["utf-16", "no connections", "obj", "empty"],
)
def test_other_files_get_a_cause(read_bytes, data, words):
    with pytest.raises(AssetError, match=words):
        read_bytes(data)


def test_reading_again_and_again_keeps_no_memory(read_bytes):
    file = puppet()
    file.model("cloud", np.zeros((200_000, 3)))  # 5 MB inside ufbx
    data, process = file.encode(), psutil.Process()

    def after(reads):
        for _ in range(reads):
            read_bytes(data)
        gc.collect()
        return np.array([process.memory_info().rss, sys.getallocatedblocks()])

    before = after(5)
    grown_bytes, grown_objects = after(30) - before
    assert grown_bytes < 40e6
    assert grown_objects < 300


def test_a_closed_file_raises_rather_than_read_freed_memory():
    file = File()
    file.model()
    with binding.load(file.encode(), {}) as fbx:
        mesh = fbx.meshes[0]
        points = mesh.vertices
    assert points[2].tolist() == [1, 1, 0]
    with pytest.raises(AttributeError, match="closed"):
        _ = mesh.vertices


def test_a_users_process_exits_cleanly_under_the_debug_allocator(tmp_path):
    script = (
        "import gc, sys; sys.path.append(sys.argv[2]); from mesh.importers.fbx.posing import read\n"
        "gc.set_threshold(20); kept = [read(sys.argv[1]) for _ in range(3)]; gc.collect()"
    )
    arguments = puppet().save(tmp_path / "puppet.fbx"), REPOSITORY / "tests"
    done = subprocess.run([sys.executable, "-Xdev", "-c", script, *arguments], capture_output=True)
    assert done.returncode == 0, done.stderr


def test_text_that_is_no_utf_8_is_mentioned_only_in_a_name(tmp_path):
    file = File(creator="Andr?")
    file.model("caf?")
    for old, warned in ((b"Andr?", False), (b"caf?", True)):
        (tmp_path / "a.fbx").write_bytes(file.encode().replace(old, old[:-1] + b"\xe9"))
        warnings = posing.read(tmp_path / "a.fbx")[1]
        assert ["not UTF-8" in warning for warning in warnings] == [True] * warned
