import re
from pathlib import PurePosixPath

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from assetkiln.errors import UsageError
from assetkiln.paths import fold
from assetkiln.patterns import Haystack, literal, matcher
from assetkiln_tasks.build import build
from support import cooking


@pytest.mark.parametrize(
    ("pattern", "hits", "misses"),
    [
        ("*.png", ["a.png", "x/y/A.PNG"], ["a.png.bak", "apng"]),
        ("props/*.obj", ["props/a.obj"], ["props/x/a.obj", "x/props/a.obj"]),
        ("props/**", ["props/a", "props/x/a"], ["props2/a"]),
        ("a/**/b.*", ["a/b.c", "a/x/y/b.c"], ["a/xb.c"]),
        ("wip/", ["wip/a", "x/wip/a"], ["swip/a"]),
        ("./a\\b", ["a/b/c"], ["x/a/b"]),
        ("*_{n,normal}.*", ["a_n.png", "a_normal.tga"], ["a_no.png"]),
        ("lod[0-2x].?bj", ["lod1.obj", "lodx.obj"], ["lod3.obj", "lod-.obj"]),
        ("[!a]", ["b"], ["a"]),
        ("door [old].fbx", ["door [old].fbx"], ["door.fbx"]),
        ("caf\u00e9", ["cafe\u0301/a"], ["cafe/a"]),
    ],
)
def test_patterns_read_as_in_gitignore(pattern, hits, misses):
    matches = matcher([pattern])
    assert [path for path in hits + misses if matches(fold(path))] == hits


@given(st.text("ab*?[]{},!^-/.\\", max_size=12), st.text("ab/", max_size=6))
def test_any_pattern_compiles(pattern, path):
    assert matcher([pattern, "**"])(path)


@given(st.lists(st.text("ab*?[]{},!", min_size=1, max_size=5), min_size=1, max_size=3), st.data())
def test_a_literal_pattern_matches_its_path_and_no_sibling(names, data):
    path = PurePosixPath(*names)
    sibling = path.with_name(data.draw(st.text("ab", min_size=1, max_size=5)))
    matches = matcher([literal(str(path))])
    assert matches(str(path))
    assert sibling == path or not matches(str(sibling))


PIECES = {"a": "a", "b": "b", "/": "/", "*": "[^/]*", "?": "[^/]", "{a,b/}": "(?:a|b/)"}
PIECES |= {"a**b": "a.*b", "/**/": "/(?:.*/)?", "b**/": "b(?:.*/)?"}


@given(st.lists(st.sampled_from(sorted(PIECES)), max_size=7), st.data())
@settings(max_examples=400)
def test_a_pattern_matches_what_trying_every_way_does(pieces, data):
    pattern = "".join(pieces)
    assume(pattern.count("**") == sum("**" in piece for piece in pieces) and "***" not in pattern)
    slow = re.compile("x" + "".join(map(PIECES.get, pieces)) + "y(?:/|$)")
    fillers = st.lists(st.text("ab/", max_size=3), min_size=len(pieces), max_size=len(pieces))
    for filler in data.draw(st.lists(fillers, min_size=10, max_size=10)):
        path = "x" + "".join(p if p in "ab/" else f for p, f in zip(pieces, filler, strict=True))
        assert bool(matcher([f"/x{pattern}y"])(path + "y")) == bool(slow.match(path + "y"))


@pytest.mark.parametrize("piece", ["*a", "**a", "*{a,aa}", "**/a/"])
def test_many_stars_do_not_multiply(piece):
    matches = matcher([piece * 9 + "b"])
    assert not matches("a" * 250) and not matches("a/" * 120)


def test_too_many_choices_are_refused():
    with pytest.raises(UsageError, match="spellings"):
        matcher(["{a,b}" * 30])


def test_later_layers_win(studio):
    studio.write({"a.note": "", "b.note": "", "c.note": ""}).configure(
        """
        note.effort = "fast"
        [[rule]]
        match = ["b.note", "c.note"]
        note.effort = "max"
        [[rule]]
        match = "c.note"
        note.effort = "normal"
        [[profile.ship.rule]]
        match = "a.note"
        note.effort = "max"
        """
    )

    def efforts(**options):
        return [record.details["effort"] for record in studio.build(**options).records.values()]

    assert efforts() == ["fast", "max", "normal"]
    assert efforts(profile="ship") == ["max", "max", "normal"]
    assert efforts(profile="ship", effort="fast") == ["fast"] * 3


def test_paths_and_patterns_start_beside_a_configuration_further_up(studio):
    studio.write({"sub/a.note": "", "sub/wip/b.note": "", "shared/f.inc": "foot"})
    studio.configure(
        "\ufeffexclude = ['sub/wip']\r\n[[rule]]\r\nmatch = 'sub'\r\nnote.footer = 'shared\\f.inc'"
    )
    assert build(studio.art / "sub", studio.out).built == ["a.note"]
    assert studio.text("a.note.txt") == "foot"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[note]\nuper = true", "note: unknown key 'uper'. Did you mean 'upper'?"),
        ("[notes]", "unknown key 'notes'. Did you mean 'note'?"),
        ("note.effort = 'fats'", "note.effort: unknown value 'fats'. Did you mean 'fast'?"),
        ("note.upper = 'yes'", "note.upper: expected `bool`, got `str`"),
        ("note.footer = 3", "note.footer: expected a path"),
        ("[[rule]]\nnote.upper = true", "rule 1: add the sources"),
        ("[rule]\nmatch = 'a'", "double brackets"),
        ("[profile.unused]\nnote.x = 1", "profile.unused.note: unknown key 'x'"),
        ("budget.leters = 1", "Did you mean 'letters'?"),
        ("budget.total.bytes = 'lots'", "'lots' is not a size"),
        ("exclude = '!a'", "does not negate"),
        ('exclude = "c:\\wip"', "forward slashes"),
        ("[note", "not valid TOML"),
    ],
)
def test_a_slip_names_the_file_the_key_and_the_way_out(studio, text, message):
    with pytest.raises(UsageError) as error:
        studio.configure(text).build()
    assert "assetkiln.toml: " in str(error.value)
    assert message in str(error.value)


def test_a_rule_that_matches_nothing_is_pointed_out(studio):
    studio.write({"a.note": ""}).configure("[[rule]]\nmatch = 'charcters/**'")
    assert "charcters/**" in studio.build().warnings[0]


def test_init_shows_defaults_that_change_nothing_when_switched_on(studio):
    studio.write({"a.note": ""}).build()
    assert cooking.run("init", studio.art).returncode == 0
    assert cooking.run("init", studio.art).returncode == 2
    text = (studio.art / "assetkiln.toml").read_text("utf-8")
    assert "# max_vertices = 65535" in text
    assert studio.configure(text.replace("\n# ", "\n")).build().unchanged == 1


@given(
    st.lists(st.text("aBΣé/[].", min_size=1, max_size=5), max_size=12),
    st.lists(st.sampled_from([*"abσ/\\*?.[]", "**/", "[ab]", "{a,É}"]), max_size=4).map("".join),
)
@settings(max_examples=500)
def test_searching_many_paths_finds_what_trying_each_does(paths, pattern):
    expected = {at for at, path in enumerate(paths) if matcher([pattern])(fold(path))}
    assert Haystack(paths).find([pattern]) == expected
