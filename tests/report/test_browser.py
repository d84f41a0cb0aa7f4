"""The index and the pages in browsers, opened from files as they are from a downloaded artifact."""

import json
import shutil

import pytest
from selenium.webdriver.common.keys import Keys

from assetkiln.model import Figure, Record
from assetkiln.report.index import index_page
from assetkiln.report.overview import Listing, Project
from support import cooking
from support.gltf import Builder
from support.reports import MARKUP

FITS = "document.documentElement.scrollWidth <= document.documentElement.clientWidth"


def listed(tab):
    return tab.texts("#assets a.asset > span:last-child")


def test_the_table_sorts_filters_and_searches_from_the_keyboard(tab, samples, tmp_path):
    shutil.copytree(samples / "report", tmp_path / "report")  # with no outputs beside it
    assets = cooking.manifest(samples)
    tab.visit(tmp_path)
    assert sorted(listed(tab)) == sorted(assets)
    assert tab.run("document.activeElement.id") == "search"

    tab.click("th button", "File size")
    sizes = [assets[source]["metrics"]["bytes"]["after"] for source in listed(tab)]
    assert sizes == sorted(sizes, reverse=True)
    tab.choose("kind", "mesh")
    tab.click("th button", "Triangles")
    meshes = [source for source in assets if assets[source]["kind"] == "mesh"]
    meshes.sort(key=lambda source: -assets[source]["metrics"]["triangles"]["after"])
    assert listed(tab) == meshes

    tab.type("/", "KILN.gltf models\\")
    assert listed(tab) == ["models/kiln.gltf"]
    assert tab.run("document.querySelector('a.asset').getBoundingClientRect().bottom") < 300
    tab.type(Keys.ENTER)
    tab.wait("document.querySelector('h1').textContent == 'models/kiln.gltf'")
    tab.click("a.page", "textures/brick_albedo.png")
    tab.click("a.page", "models/kiln.gltf")
    tab.click("a.page", "shaders/yard.hlsl")
    tab.click("#home")
    assert listed(tab) == ["models/kiln.gltf"]

    tab.click("#clear")
    tab.click(".bars a[href^='#']", "frames/")
    tab.wait("document.getElementById('overview').hidden")
    assert sorted(listed(tab)) == [source for source in assets if source.startswith("frames/")]


@pytest.fixture(scope="module")
def crowd(samples, tmp_path_factory):
    """An index of 10,000 assets, of which one has a page."""
    out = tmp_path_factory.mktemp("crowd")
    shutil.copytree(samples / "report", out / "report", ignore=shutil.ignore_patterns("data-*"))
    names = [f"set/{number}.hlsl" for number in range(10_000)]
    names[9750] = "shaders/lit.hlsl"
    sizes = ({"bytes": Figure(after=number)} for number in range(10_000))
    assets = [Listing(Record(n, "shader", metrics=m)) for n, m in zip(names, sizes, strict=True)]
    (out / "report" / "index.html").write_bytes(index_page(assets, {}, Project()))
    return out


def test_filters_order_and_place_survive_back_all_assets_and_a_copied_address(tab, crowd):
    def view():
        top = tab.run("arguments[0].getBoundingClientRect().top", tab.find("a.asset", "lit.hlsl"))
        return tab.run("document.getElementById('search').value"), listed(tab)[0], top

    tab.visit(crowd)
    tab.type("hlsl")
    tab.click("th button", "File size")
    assert listed(tab) == [f"set/{number}.hlsl" for number in range(9999, 9899, -1)]
    for rows in (200, 300):  # Rows are drawn only as they come into view.
        tab.run("scrollTo(0, document.body.scrollHeight)")
        tab.wait(f"document.querySelectorAll('a.asset').length >= {rows}")
    tab.reach("a.asset", "lit.hlsl")
    before = view()
    assert before[0] == "hlsl"
    tab.wait("location.hash.includes('at=set%2F97')")
    copied = tab.run("location.href")

    for leave in (tab.back, lambda: tab.click("#home"), lambda: tab.open(copied)):
        tab.click("a.asset", "lit.hlsl")
        assert tab.texts("h1") == ["shaders/lit.hlsl"]
        leave()
        assert view() == pytest.approx(before, abs=2)
        assert len(listed(tab)) < 500


def test_pages_fit_a_narrow_window_and_the_timeline_scrolls(tab, samples):
    tab.resize(400)
    pages = "models/banner.glb", "textures/leaf_albedo.png", "shaders/lit.hlsl"
    for source in (None, *pages, "frames/deferred.frame.toml"):
        tab.visit(samples, source)
        assert tab.run(FITS), source
        assert not tab.texts("li.missing"), source
        widths = tab.run("[...document.querySelectorAll('canvas')].map(c => c.clientWidth)")
        assert all(width > 280 for width in widths) and (widths or source not in pages[:2])

    drawing = "document.querySelector('.drawing')"
    assert tab.run(f"{drawing}.scrollWidth") > 1000 > tab.run(f"{drawing}.clientWidth")
    block = tab.reach("rect.k-target", "depth (")
    under = "document.elementFromPoint(200, arguments[0].getBoundingClientRect().top + 20)"
    assert "from depth prepass" in tab.run(f"{under}.querySelector('title').textContent", block)


def test_a_report_says_when_a_build_has_left_it_behind(tab, studio):
    studio.write({"a.note": "one", "b.note": "two"})
    cooking.build(studio.art, studio.out, "--report")
    studio.write({"a.note": "fail it broke"}).build()
    for source in (None, "b.note"):
        tab.visit(studio.out, source)
        assert "older than the folder's last build (1 asset failed)" in tab.texts(".stale")[0]
        assert not tab.texts(".tag.good")

    studio.write({"a.note": "one"}).build()
    tab.visit(studio.out)
    assert not tab.texts(".stale") and tab.texts(".tag.good") == ["No problems"]
    studio.configure("budget.letters = 1").build()
    tab.visit(studio.out)
    assert "2 budgets exceeded" in tab.texts(".stale")[0]


def test_names_that_hold_markup_stay_text(tab, tmp_path):
    art, out, name = tmp_path / "art", tmp_path / "out", "a&lt;b #1 %20 'é'.glb"
    art.mkdir()
    model, quoted = Builder(), json.dumps(MARKUP)
    for x in range(2):
        model.place(model.primitive([[x, 0, 0], [2, 0, 0], [0, 1, 0]]))
    model.json["meshes"][0]["name"] = MARKUP
    model.add("images", uri=MARKUP)
    model.save(art / name)
    (art / "x.frame.toml").write_text(
        f'resolution = [640, 640]\n[target.{quoted}]\nuse = "color"\n'
        f"[[pass]]\nname = {quoted}\nwrites = [{quoted}]\n"
    )
    cooking.build(art, out, "--report")

    for source in (name, "x.frame.toml"):
        tab.visit(out)
        assert "&amp;" in tab.texts(".findings")[0]
        tab.click("a.asset", source)
        assert tab.texts("h1") == [source] and MARKUP in tab.texts("td")
        assert not tab.run("document.querySelector('[onerror]')")
    assert any(MARKUP[:12] in text for text in tab.texts("svg text"))
