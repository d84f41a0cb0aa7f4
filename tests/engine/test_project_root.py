"""A build that is pointed at a whole project: what is not art, and what is only copied."""

import json
import sys

import pytest
from PIL import Image

from assetkiln.errors import UsageError
from assetkiln_tasks.build import build
from support import cooking


@pytest.mark.parametrize(
    ("folder", "sign"),
    [
        ("web/node_modules", "web/package.json"),
        ("tools/env", "tools/env/pyvenv.cfg"),
        ("raw", "raw/.gdignore"),
        ("target", "target/CACHEDIR.TAG"),
        ("game/Library", "game/ProjectSettings/ProjectVersion.txt"),
        ("game/Intermediate", "game/Game.uproject"),
    ],
)
def test_folders_of_other_tools_are_not_art(studio, folder, sign):
    art = {"game/Assets/a.note": "", "Library/b.note": "", "Intermediate/c.note": ""}
    result = studio.write(art | {f"{folder}/deep/x.note": "", sign: ""}).build()
    assert (result.records.keys(), result.skipped_folders) == (art.keys(), [folder])


def test_a_folder_that_godot_ignores_can_itself_be_built(studio):
    assert studio.write({".gdignore": "", "a.note": ""}).build().built == ["a.note"]


def test_lock_files_are_neither_cooked_nor_copied(studio):
    litter = ["~$a.note", ".#a.note", "#a.note#", "a.note~", ".~lock.a.note#", "Thumbs.db"]
    studio.write(dict.fromkeys([*litter, "a.note", "b.wav"], "")).configure('copy = "*"')
    result = studio.build()
    assert {s: r.kind for s, r in result.records.items()} == {"a.note": "note", "b.wav": "file"}
    assert result.passed_over == {}


def test_copies_follow_their_files(studio):
    files = {"sfx/Hit.WAV": b"\0\r\n", "fonts/a.ttf": b"", "fonts/b.note": b"fail no"}
    studio.write(files | {"wip/c.wav": ""})
    studio.configure('copy = ["*.wav", "fonts/"]\nexclude = "wip"\nbudget.bytes = 7')
    assert studio.build().built == sorted(files)
    assert {name: studio.outputs()[name] for name in files} == files
    assert cooking.run("verify", studio.art, "-o", studio.out).stdout.startswith("3 verified")

    (studio.art / "fonts/a.ttf").unlink()
    result = studio.write({"sfx/Hit.WAV": "too long now"}).build()
    assert (result.built, result.removed) == (["sfx/Hit.WAV"], ["fonts/a.ttf"])
    assert result.exit_code == 3
    assert studio.configure("").build().failed == ["fonts/b.note"]
    assert studio.outputs() == studio.clean_outputs()


@pytest.mark.parametrize("name", ["Manifest.json", "report/index.html", "a.note.txt"])
def test_a_copy_never_takes_the_place_of_an_output(studio, name):
    studio.write({name: "theirs", "a.note": "ours"}).configure('copy = "*"')
    assert studio.build().failed == [name]
    assert studio.text("a.note.txt") == "ours\n"


def test_a_model_cooks_an_image_that_is_only_copied(studio):
    Image.new("RGB", (4, 4)).save(studio.art / "a.png")
    shape = "mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nusemtl m\nf 1/1 2/1 3/1\n"
    studio.write({"a.obj": shape, "a.mtl": "newmtl m\nmap_Kd a.png"}).configure('copy = "*.png"')
    [slots] = studio.build().records["a.obj"].details["material_textures"]
    assert (studio.out / slots["baseColorTexture"]).exists()


def test_the_closing_table_counts_what_nothing_read(studio):
    others = ["x.inc", "y.inc", "a.wav", "b.WAV", "LICENSE", "wip/z.wav", "c.psd"]
    studio.write(dict.fromkeys(others, "") | {"a.note": "include X.inc"})
    studio.configure('exclude = ["wip", "*.psd"]')
    for _ in range(2):
        assert "Passed over: 2 .wav, 1 with no suffix, 1 .inc." in studio.run().stdout
    assert json.loads(studio.run("--json").stdout)["passed_over"] == {".wav": 2, "": 1, ".inc": 1}


def test_a_rule_can_say_what_kind_a_file_is(studio):
    studio.write({"a.memo": "hello"}).configure('[[rule]]\nmatch = "*.memo"\nkind = "note"')
    assert studio.build().records["a.memo"].kind == "note"
    assert build(studio.art / "a.memo", studio.folder / "lone").built == ["a.memo"]
    with pytest.raises(UsageError, match="Did you mean 'note'"):
        studio.configure('[[rule]]\nmatch = "*.memo"\nkind = "notes"').build()


def test_a_configuration_in_a_subfolder_gets_a_message(studio):
    studio.write({"kit/a.note": "", "kit/assetkiln.toml": "note.upper = true"})
    [warning] = studio.build().warnings
    assert "kit/assetkiln.toml is not read" in warning


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
def test_folders_that_all_link_to_each_other_are_refused(studio):
    studio.write({f"{n}/a.note": "" for n in range(11)})
    for one in range(11):
        for other in set(range(11)) - {one}:
            (studio.art / f"{one}/to{other}").symlink_to(f"../{other}")
    with pytest.raises(UsageError, match="links between folders"):
        studio.build()


def test_copies_stay_out_of_the_cache_and_show_in_the_report(studio):
    studio.write({"a.wav": "RIFF"}).configure('copy = "*.wav"')
    assert studio.run("--cache", studio.folder / "cache", "--report").returncode == 0
    assert not (studio.folder / "cache").exists()
    assert "a.wav" in (studio.out / "report/index.html").read_text("utf-8")
