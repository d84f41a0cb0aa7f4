"""Outputs that several assets own, and work that they have in common."""

from support.studio import logged


def shared(studio):
    return sorted(path.read_text() for path in studio.out.glob("shared/*"))


def test_a_shared_output_stays_until_its_last_owner_goes(studio):
    studio.write({"a.note": "share x", "b/b.note": "share x\nshare x\nshare y"}).build()
    assert shared(studio) == ["x", "y"]
    assert studio.text(studio.text("a.note.txt").strip()) == "x"

    studio.write({"b/b.note": "share z"}).build()
    assert shared(studio) == ["x", "z"]
    (studio.art / "a.note").unlink()
    studio.build()
    assert shared(studio) == ["z"] and studio.outputs() == studio.clean_outputs()


def test_a_damaged_shared_output_is_mended_from_the_cache(studio):
    studio.write({"a.note": "share x", "b.note": "share x"}).build(cache=studio.folder / "cache")
    next(studio.out.glob("shared/*")).write_text("spoilt")
    assert studio.build(cache=studio.folder / "cache").cached == ["a.note", "b.note"]
    assert shared(studio) == ["x"]


def test_common_work_is_done_once_across_workers(studio, log, any_start_method):
    studio.write({f"{n}.note": f"once {'ab'[n // 5]}" for n in range(6)}).build()
    assert sorted(word for word, _ in logged(log)) == ["a", "b"]
    assert [studio.text(f"{n}.note.txt") for n in (0, 4, 5)] == ["aa\n", "aa\n", "bb\n"]
    assert not (studio.out / ".assetkiln" / "staging").exists()
