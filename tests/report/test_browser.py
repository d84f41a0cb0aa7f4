"""The report in headless Chromium, opened from a file as it is from a downloaded artifact."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from assetkiln.model import Figure, Record
from assetkiln.report.index import index_page
from assetkiln.report.overview import Listing, Project
from assetkiln_tasks.report import write_report
from support import cooking, needs
from support.gltf import Builder
from support.reports import MARKUP


@pytest.fixture(scope="module")
def browser():
    program = needs.program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def tab(browser):
    """Fails the test on any console message, script error, dialog or request beyond the disk."""
    tab, trouble = browser.new_page(), []
    for event in ("console", "pageerror", "dialog"):
        tab.on(event, trouble.append)
    tab.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r.url))
    tab.set_default_timeout(20_000)
    yield tab
    tab.close()
    assert not list(map(str, trouble))


def visit(tab, out):
    tab.goto((out / "report" / "index.html").as_uri())


def listed(tab):
    return tab.locator("#assets a.asset > span:last-child").all_text_contents()


def test_the_table_sorts_filters_and_leads_to_a_page_and_back(tab, samples, tmp_path):
    shutil.copytree(samples / "report", tmp_path / "report")  # with no outputs beside it
    assets = cooking.manifest(samples)
    visit(tab, tmp_path)
    assert sorted(listed(tab)) == sorted(assets)

    tab.get_by_role("button", name="File size").click()
    sizes = [assets[source]["metrics"]["bytes"]["after"] for source in listed(tab)]
    assert sizes == sorted(sizes, reverse=True)
    tab.get_by_role("button", name="File size").click()
    assert [assets[source]["metrics"]["bytes"]["after"] for source in listed(tab)] == sizes[::-1]

    tab.select_option("#kind", "mesh")
    tab.get_by_role("button", name="Triangles").click()
    meshes = [source for source in assets if assets[source]["kind"] == "mesh"]
    meshes.sort(key=lambda source: -assets[source]["metrics"]["triangles"]["after"])
    assert listed(tab) == meshes

    tab.fill("#search", "KILN.gltf models\\")
    assert listed(tab) == ["models/kiln.gltf"]
    tab.locator("#assets a.asset").click()
    expect(tab.locator("h1")).to_have_text("models/kiln.gltf")
    tab.go_back()
    expect(tab.locator("#search")).to_have_value("KILN.gltf models\\")
    assert listed(tab) == ["models/kiln.gltf"]


def test_a_folder_in_the_memory_chart_filters_the_table(tab, samples):
    visit(tab, samples)
    tab.locator(".bars").get_by_text("frames/", exact=True).click()
    expect(tab.locator("#assets a.asset")).to_have_count(1)
    tab.locator("#folder").click()
    assert len(listed(tab)) == len(cooking.manifest(samples))


def test_every_page_loads_its_pictures_and_fits_the_window(tab, samples):
    visit(tab, samples)
    links = tab.locator("#assets a.asset").evaluate_all("links => links.map(a => a.href)")
    pictures = 0
    for address in [tab.url, *links]:
        tab.goto(address)
        pictures += tab.evaluate(
            """async () => (await Promise.all([...document.images].map(image => {
                image.loading = "eager"; return image.decode(); }))).length"""
        )
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth"), address
        assert not tab.locator("li.missing").count(), address
    assert pictures > 10


def test_it_follows_the_systems_theme(tab, samples):
    visit(tab, samples)
    for scheme, is_light in (("light", True), ("dark", False)):
        tab.emulate_media(color_scheme=scheme)
        color = tab.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (json.loads(f"[{color[4:-1]}]")[0] > 128) == is_light


def test_names_that_hold_markup_stay_text(tab, tmp_path):
    art, out, name = tmp_path / "art", tmp_path / "out", "a&lt;b #1 %20 'é'.glb"
    art.mkdir()
    model, quoted = Builder(), json.dumps(MARKUP)
    for _ in range(2):
        model.place(model.primitive([[0, 0, 0], [1, 0, 0], [0, 1, 0]]))
    model.json["meshes"][0]["name"] = MARKUP
    model.add("images", uri=MARKUP)
    model.save(art / name)
    (art / "x.frame.toml").write_text(
        f'resolution = [64, 64]\n[target.{quoted}]\nuse = "color"\n'
        f"[[pass]]\nname = {quoted}\nwrites = [{quoted}]\n"
    )
    cooking.build(art, out)
    write_report(out)

    for source in (name, "x.frame.toml"):
        visit(tab, out)
        assert "<img src=x onerror" in tab.locator(".findings").inner_text()
        tab.locator("#assets a.asset", has_text=source).click()
        expect(tab.locator("h1")).to_have_text(source)
        assert tab.get_by_role("cell", name=MARKUP, exact=True).count()
        assert not tab.locator("[onerror]").count()
    tab.goto(tab.locator("figure img").get_attribute("src"))
    assert any(MARKUP[:12] in text for text in tab.locator("text").all_text_contents())
    assert not tab.locator("[onerror], script").count()


def test_ten_thousand_assets_are_drawn_only_as_they_come_into_view(tab, samples, tmp_path):
    records = [
        Record(f"set/{number}.png", "texture", metrics={"bytes": Figure(after=number)})
        for number in range(10_000)
    ]
    shutil.copytree(samples / "report", tmp_path / "report", ignore=lambda *_: ["assets"])
    assets = [Listing(record) for record in records]
    (tmp_path / "report" / "index.html").write_bytes(index_page(assets, {}, Project()))
    visit(tab, tmp_path)
    tab.get_by_role("button", name="File size").click()
    assert listed(tab) == [f"set/{number}.png" for number in range(9999, 9899, -1)]
    tab.evaluate("scrollTo(0, document.body.scrollHeight)")
    expect(tab.locator("#assets a.asset")).to_have_count(200)
    tab.fill("#search", "/4321")
    expect(tab.locator("#count")).to_have_text("1 of 10,000")
