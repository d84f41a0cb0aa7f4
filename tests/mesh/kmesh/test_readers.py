"""The C reader, under sanitizers, and ours: what they accept and what they refuse."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assetkiln.errors import AssetError
from assetkiln.mesh.arrays import meshopt
from assetkiln.mesh.kmesh import dxgi
from assetkiln.mesh.kmesh.format import TABLES
from assetkiln.mesh.kmesh.read import Kmesh
from assetkiln.mesh.kmesh.summary import summarize
from assetkiln.mesh.verify.bundle import check_bundle
from support import kmesh, needs
from support.gltf_cook import SMALL

HERE = Path(__file__).parent
# Written by the first release, from `kmesh.full_model` with a bundle. Never write these again.
STORED = [HERE / "version1.kmesh", HERE / "version1-compressed.kmesh"]


@pytest.fixture(scope="session")
def c_reader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("c")
    reader = kmesh.c_program(HERE / "reader.c", folder, "-ldl", "-rdynamic")

    def run(data, action="show"):
        (folder / "file").write_bytes(data)
        command = [reader, meshopt._library._name, action, folder / "file"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return run


def listing(data):
    """What reader.c should show: its structs are as long as our records, and as many."""
    tables = Kmesh(memoryview(data)).tables | {"blocks": []}
    return [f"{t.tag.decode()} {len(tables[n])} {t.dtype.itemsize}" for n, t in TABLES.items()]


def test_c_reads_all_that_we_write(c_reader, full):
    result, *lines = c_reader(full.data)
    assert result == "ok"
    assert lines[: len(TABLES)] == listing(full.data)
    assert lines[len(TABLES) :][:3] == ["node 'foot' at y 0", "node '' at y 1", "node 'rig' at y 0"]


def test_c_reads_a_model_with_no_mesh(c_reader, built, model):
    model.accessor([(0, 0, 0)])
    model.node(name="socket")
    assert c_reader(built(model).data)[-1] == "node 'socket' at y 0"


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_c_refuses_truncated_and_corrupted_files(c_reader, path):
    truncated, flipped, forged, tries = map(int, c_reader(path.read_bytes(), "damage")[0].split())
    assert (truncated, flipped) == (0, 0)
    assert 0 < forged < tries  # a changed coordinate is harmless; the sanitizers judge the rest


def test_c_reads_a_bundle_and_survives_forged_ones(c_reader, built):
    model = kmesh.full_model()
    model.place(model.primitive(np.eye(3), material=model.add("materials", alphaMode="BLEND")))
    result = built(model, bundle=True, bundle_lists=2)
    assert c_reader(result.data)[: len(TABLES) + 1] == ["ok", *listing(result.data)]
    truncated, flipped, forged, tries = map(int, c_reader(result.data, "damage")[0].split())
    assert (truncated, flipped) == (0, 0) and 0 < forged < tries


def test_c_survives_forged_clips(c_reader, built):
    data = built(kmesh.moving_model()).data
    truncated, flipped, forged, tries = map(int, c_reader(data, "damage")[0].split())
    assert (truncated, flipped) == (0, 0) and 0 < forged < tries


@pytest.mark.parametrize(
    ("table", "field", "value"),
    [
        ("tracks", "node", 99),
        ("tracks", "property", 5),
        ("tracks", "flags", 3),
        ("tracks", "key_count", 0),
        ("tracks", "key_count", 10**6),
        ("tracks", "bits", 33),
        ("tracks", "first_time", 8),
        ("clips", "duration", np.nan),
        ("channels", ..., 999),
        ("times", ..., np.nan),
        ("order", ..., 0),
        ("lights", "node", 99),
    ],
)
def test_c_refuses_a_damaged_clip_whose_checksum_is_right(c_reader, built, table, field, value):
    def change(tables):
        tables[table][field][-1] = value

    assert c_reader(built(kmesh.moving_model()).edited(change)) == ["corrupt"]


def test_the_header_compiles_as_cpp():
    command = [needs.program("c++"), "-fsyntax-only", "-DKMESH_IMPLEMENTATION", "-x", "c++"]
    subprocess.run([*command, *kmesh.STRICT, kmesh.INCLUDE / "kmesh_pose.h"], check=True)


def test_the_header_agrees_with_us_on_fields_and_formats():
    text = (kmesh.INCLUDE / "kmesh.h").read_text()
    for name, struct in re.findall(r"X\((\w+), \w+, (kmesh_\w+),", text):
        body = re.search(rf"struct {struct} {{(.*?)}}", text, re.S)[1]
        fields = re.findall(r"(\w+)(?:\[\d\])*[,;]", re.sub(r"/\*.*?\*/", "", body))
        assert tuple(fields) == TABLES[name].dtype.names
    cases = re.findall(r"((?:case \d+:\s*)+)return (\d+);", text)
    sizes = {int(code): int(size) for codes, size in cases for code in re.findall(r"\d+", codes)}
    assert sizes == {code: format.size for code, format in dxgi.FORMATS.items()}


def test_the_specification_lists_every_field_in_order():
    pages = (needs.REPOSITORY / "docs" / name for name in ("kmesh.md", "bundles.md", "clips.md"))
    lines = [line for page in pages for line in page.read_text(encoding="utf-8").splitlines()]
    for table in TABLES.values():
        (row,) = (line for line in lines if line.startswith(f"| `{table.tag.decode()}`"))
        if table.dtype.names:
            assert re.search(".*".join([f", {table.dtype.itemsize} ", *table.dtype.names]), row)


def test_c_accepts_raster_bits_of_a_later_version(c_reader):
    data = bytearray(STORED[0].read_bytes())
    commands = Kmesh(memoryview(data)).tables["commands"]
    commands["value"][commands["op"] == 5] |= 64
    assert c_reader(kmesh.sealed(data))[0] == "ok"


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_version_1_files_still_open_and_mean_the_same(c_reader, built, path):
    data = path.read_bytes()
    assert c_reader(data)[: len(TABLES) + 1] == ["ok", *listing(data)]
    built(kmesh.full_model(), max_vertices=30, **kmesh.EVERYTHING, **SMALL).verify(data)
    file = Kmesh(memoryview(data))
    check_bundle(file.scene(), file)


def test_a_later_minor_version_opens(c_reader, full):
    """It has a section that we do not know, and longer records."""
    parts = [(b"NEW!", 0, 4, b"12345678")]
    for tag, flags, stride, content in kmesh.sections(full.data):
        if tag in (b"MESH", b"NODE", b"PART", b"MATL"):
            rows = np.frombuffer(content, np.uint8).reshape(-1, stride)
            stride, content = (
                stride + 8,
                np.pad(rows, ((0, 0), (0, 8)), constant_values=7).tobytes(),
            )
        parts.append((tag, flags, stride, content))
    later = kmesh.assembled(parts, minor=3)
    assert c_reader(later) == c_reader(full.data)
    full.verify(later)


def test_a_file_that_needs_a_later_reader_says_so(c_reader, full):
    required = kmesh.assembled([(b"NEW!", 1, 4, b"1234"), *kmesh.sections(full.data)])
    for data in (required, kmesh.sealed(full.data[:12] + b"\2\0" + full.data[14:])):
        assert c_reader(data) == ["too new for this kmesh.h"]
        with pytest.raises(AssetError, match="later release"):
            Kmesh(memoryview(data))


def test_a_copy_in_text_mode_is_named(c_reader, full):
    data = full.data.replace(b"\r\n", b"\n")
    assert c_reader(data) == ["not a .kmesh"]
    with pytest.raises(AssetError, match="copied as text"):
        Kmesh(memoryview(data))


@given(st.sampled_from(STORED), st.data())
@settings(max_examples=100, derandomize=True, deadline=None)
def test_we_refuse_truncated_and_corrupted_files(path, choices):
    data = bytearray(path.read_bytes())
    at = choices.draw(st.integers(0, len(data) - 1))
    data[at] ^= choices.draw(st.integers(1, 255))
    for damaged in (data, path.read_bytes()[:at]):
        with pytest.raises(AssetError):
            Kmesh(memoryview(damaged))


def test_forged_records_are_refused_or_harmless_to_inspect(full):
    refused = 0
    for at in range(3, int(full.tables["header"]["gpu_offset"]) // 4):
        words = np.frombuffer(full.data, np.uint32).copy()
        words[at] ^= 0x10000
        try:
            summarize(Kmesh(memoryview(kmesh.sealed(words.tobytes()))))
        except AssetError:
            refused += 1
    assert refused > 100
