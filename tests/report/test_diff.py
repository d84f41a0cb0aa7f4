import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from assetkiln import manifest
from assetkiln.model import Diagnostic, Figure, Output, Record
from assetkiln.report.diff import compare
from assetkiln.report.diff_text import markdown
from assetkiln_tasks.cli import main
from support.reports import MARKUP


def asset(source, size=1000, kind="mesh", hash="h", **figures):
    metrics = {name: Figure(after=value) for name, value in {"bytes": size, **figures}.items()}
    return Record(source, kind, outputs=[Output(source, size, hash)], metrics=metrics)


def broken(source, message="it broke"):
    return Record(source, "mesh", "failed", diagnostics=[Diagnostic("error", message)])


@pytest.fixture
def diff(tmp_path, capsys):
    def run(old, new, *options):
        for name, records in (("old.json", old), ("manifest.json", new)):
            parts = manifest.encode(map(manifest.encode_line, records), {})
            (tmp_path / name).write_bytes(b"".join(parts))
        code = main(["diff", str(tmp_path / "old.json"), str(tmp_path), *options])
        return code, capsys.readouterr().out

    return run


def test_each_asset_is_put_in_its_place(diff):
    old = [
        asset("same"),
        asset("grew"),
        asset("gone"),
        asset("breaks"),
        broken("mended"),
        asset("x"),
    ]
    new = [asset("same"), asset("grew", 9000), asset("new", 5), broken("breaks"), asset("mended")]
    code, text = diff(old, [*new, asset("x", hash="other")], "--json")
    result = json.loads(text)
    assert (code, result["unchanged"]) == (0, 1)
    assert [(change["source"], change["status"]) for change in result["changes"]] == [
        ("breaks", "failed"),
        ("grew", "changed"),
        ("gone", "removed"),
        ("mended", "fixed"),
        ("new", "added"),
        ("x", "changed"),
    ]
    assert [result["totals"][0][key] for key in ("metric", "old", "new")] == ["bytes", 4000, 11005]
    assert "grew changed File size 1000 B 8.8 KiB +800%" in " ".join(diff(old, new)[1].split())


@pytest.mark.parametrize(
    ("new", "options", "code"),
    [
        ([asset("a", 1200), asset("b")], "--max-growth 10", 0),
        ([asset("a", 1201), asset("b")], "--max-growth 10%", 3),
        ([asset("a", 1200), asset("b")], "--max-asset-growth 10", 3),
        ([asset("a"), asset("b"), asset("c")], "--max-growth 10", 3),
        ([asset("a"), asset("b"), asset("c")], "--max-asset-growth 10", 0),
        ([asset("a", 1500), broken("b")], "--max-growth 10", 3),
        ([asset("a", gpu_bytes=200), asset("b")], "--max-growth 10", 3),
        ([asset("a", triangles=20), asset("b")], "--max-growth 10", 0),
        ([asset("a", triangles=20), asset("b")], "--max-growth 10 --metric triangles", 3),
        ([asset("a", 5000)], "", 0),
        ([], "--max-growth 0", 0),
        ([], "--metric triangels", 2),
    ],
)
def test_growth_over_the_limit_gives_exit_code_3(diff, new, options, code):
    old = [asset("a", triangles=10, gpu_bytes=100), asset("b")]
    assert diff(old, new, *options.split())[0] == code


def test_an_asset_that_still_fails_is_still_listed(diff):
    assert "it broke" in diff([broken("a")], [broken("a")], "--markdown")[1]


def test_a_fall_in_quality_counts_as_growth(diff):
    good, poor = ([asset("a", kind="texture", psnr=psnr)] for psnr in (40, 30))
    options = "--max-growth=5", "--metric=psnr"
    assert (diff(good, poor, *options)[0], diff(poor, good, *options)[0]) == (3, 0)


def test_a_damaged_manifest_is_bad_usage(tmp_path, capsys):
    (tmp_path / "manifest.json").write_text('{"format": 1, "assets": [{"source": 1}]}')
    assert main(["diff", str(tmp_path), str(tmp_path)]) == 2
    assert "damaged" in capsys.readouterr().err


PIECES = [*"ab1 |\\`*_[]()<>&#@:!~$.", "www.a.com", "http://a.b", "&amp;", MARKUP]


@given(st.lists(st.sampled_from(PIECES), max_size=4).map(lambda parts: f"a{''.join(parts)}b"))
def test_names_stay_text_in_markdown(name):
    text = "\n".join(markdown(compare([], [asset(name), broken("z", name + "\n# more")], {}), {}))
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for cell in cells for child in cell} <= {"text", "code_inline"}
    assert {name, name + " # more"} <= {"".join(child.content for child in cell) for cell in cells}
    plain = "".join(child.content for cell in cells for child in cell if child.type == "text")
    assert not {*"@#:$"} & {*plain} and "www." not in plain


def test_markdown_of_a_huge_change_fits_a_pull_requests_comment(diff):
    new = [make(f"{n}{make.__name__}/" * 99) for n in range(500) for make in (asset, broken)]
    text = diff([], new, "--markdown")[1]
    assert len(text) < 65_536 and "460 more rows" in text
