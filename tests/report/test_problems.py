"""Problems come worst first, with their figure and limit, and lead to their cause."""

import re

import pytest

from assetkiln.report.names import page_name
from assetkiln_tasks.build import build
from assetkiln_tasks.report import write_report
from support import cooking
from support.reports import page, textured, words
from support.textures import encoded, photo

SHADER = '#include "lib/my helpers.hlsli"\nfloat4 Main() : SV_Target { return Shade(); }\n'
HELPERS = "\ufeff// é\r\nfloat4 Shade() {\r\n    return missing<b>;\r\n}\r\n"
BUDGETS = """
budget.triangles = 100
budget.total.gpu_bytes = "30 KiB"
[[rule]]
match = "*.png"
budget.psnr = 60
"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    art, out = tmp_path_factory.mktemp("art"), tmp_path_factory.mktemp("out")
    files = {
        "lit_ps.hlsl": SHADER,
        "lib/my helpers.hlsli": HELPERS,
        "a.obj": "v 0 0 0\nv 1 0 x\n",
        "wall.png": encoded(photo(64)),
        "assetkiln.toml": BUDGETS + '[[rule]]\nmatch = "d.glb"\nmesh.shader = "lit_ps.hlsl"',
    }
    cooking.write(art, files)
    for name, segments in (("b", 12), ("c", 40), ("d", 4)):
        textured(photo(8), segments).save(art / f"{name}.glb")
    build(art, out)
    assert write_report(out).warnings == []
    return out


def problems(out):
    return re.findall(r"<li class=.*?</li>", page(out).partition('"tiles"')[0], re.S)


def test_a_cause_comes_before_what_it_broke_and_the_largest_excess_first(out):
    subjects = [re.search(r'"said"><[^>]*>([^<]*)', item)[1] for item in problems(out)]
    assert subjects == ["a.obj", "lit_ps.hlsl", "d.glb", "c.glb", "b.glb", "all assets", "wall.png"]
    assert re.search(r"triangles is [\d,]+, over the limit of 100", problems(out)[3])


def test_each_leads_to_its_cause(out):
    _, _, broken, _, _, total, *_ = problems(out)
    assert page_name("lit_ps.hlsl") in broken and page_name("lit_ps.hlsl") in page(out, "d.glb")
    assert "Most of it is c.glb" in words(total)
    for source, title in (("c.glb", "Source and result"), ("wall.png", "Source, result and")):
        place = re.search(re.escape(page_name(source)) + r"#to=([\w-]+)", page(out))[1]
        assert title in words(page(out, source).partition(f'<a id="{place}">')[2])[:30]


def test_an_error_shows_its_source_line(out):
    for source, line in (("lit_ps.hlsl", "3 return missing<b>;"), ("a.obj", "2 v 1 0 x")):
        for markup in (page(out, source), page(out)):
            assert line in map(words, re.findall("<mark>.*?</mark>", markup))
    assert "1 // é 2 float4 Shade() {" in words(page(out, "lit_ps.hlsl"))
