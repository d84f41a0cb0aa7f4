import luigi
import pytest
from msgspec.structs import replace

from assetkiln.config import load_config
from assetkiln.engine.steps import installed_steps
from assetkiln.errors import UsageError
from assetkiln_tasks.plugin import CookTree
from support import cooking

SIGNED = '[profile.signed]\nnote.footer = "footer.inc"\n[profile.quiet]\nnote.upper = false\n'


@pytest.fixture
def studio(studio):
    return studio.write({"a.note": "a", "footer.inc": "z"}).configure(SIGNED)


@pytest.mark.parametrize("words", ["--profile loud --profile signed", "--profile loud,signed"])
def test_profiles_combine_and_verify_remembers_them(studio, words):
    assert studio.run(*words.split()).returncode == 0
    assert studio.text("a.note.txt") == "A\nZ"
    assert cooking.run("verify", studio.art, "-o", studio.out).returncode == 0


def test_python_and_luigi_take_a_list_and_the_later_profile_wins(studio):
    assert studio.build(profile=["loud", "quiet"]).profiles == ["loud", "quiet"]
    assert studio.text("a.note.txt") == "a\n"
    task = CookTree(studio.art, studio.out, profile=["quiet", "loud"])
    assert luigi.build([task], local_scheduler=True)
    assert studio.text("a.note.txt") == "A\n"


def test_a_project_names_its_default_and_the_command_replaces_it(studio):
    studio.configure('build.profiles = ["loud"]\n' + SIGNED).build()
    assert studio.text("a.note.txt") == "A\n"
    studio.build(profile="signed")
    assert studio.text("a.note.txt") == "a\nz"
    with pytest.raises(UsageError, match=r"build\.profiles: .* Did you mean 'loud'"):
        studio.configure('build.profiles = ["lod"]').build(profile="loud")


def config_with(studio, profile, **ready_made):
    steps = {"note": replace(installed_steps()["note"], profiles=ready_made)}
    return load_config(str(studio.art), steps, profile)


def test_ready_made_lists_join_and_a_users_list_replaces(studio):
    def tags(profile):
        config = config_with(studio, profile, one={"tags": ["a", "b"]}, two={"tags": ["b", "c"]})
        return config.settings("note", config.rules_for("a.note")).tags

    assert tags("one,two") == ("a", "b", "c")
    studio.configure('profile.two.note.tags = ["d"]')
    assert tags("one,two") == ("d",)


def test_a_profile_leaves_a_kind_out_unless_another_wants_it(studio):
    for profile, left_out in (("web", {"note"}), ("web,pc", set()), ("signed,web", set())):
        assert config_with(studio, profile, web=None, pc={}).left_out == left_out
