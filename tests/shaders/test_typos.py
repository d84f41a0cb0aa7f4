"""A build never reports success for a source that it could not understand."""

import random
import re
import shutil

import pytest

from assetkiln.errors import AssetError
from assetkiln_shaders.text.tokens import without_comments
from support import cooking, needs
from support.shaders import cook

SHADERS = needs.SAMPLES / "shaders"


def user_of(name):
    """The file itself, or a shader that includes it."""
    if name.endswith(".hlsl"):
        return name
    users = (path.name for path in sorted(SHADERS.iterdir()) if f'"{name}"' in path.read_text())
    return user_of(next(users))


def builds(folder, name, defines):
    try:
        cook(folder, (folder / name).read_text(), name, compiler="slang", defines=defines)
    except AssetError:
        return False
    return True


@pytest.mark.parametrize("name", sorted(path.name for path in SHADERS.iterdir()))
def test_no_sample_builds_without_any_one_bracket_or_semicolon(tmp_path, name):
    folder, user = shutil.copytree(SHADERS, tmp_path / "shaders"), user_of(name)
    text = (folder / name).read_text()
    code = re.sub(r"#define(\\\n|.)*", lambda macro: " " * len(macro[0]), without_comments(text))
    assert len(code) == len(text)
    optional = {match.end() - 1 for match in re.finditer(r"cbuffer[^}]*\};", code)}
    places = [match.start() for match in re.finditer(r"[][(){};]", code)]
    switches = re.findall(r"#if (\w+)", text)
    permutations = [dict.fromkeys(switches, 2), {}]
    random.Random(name).shuffle(permutations)
    assert all(builds(folder, user, defines) for defines in permutations)
    for at in sorted(set(places) - optional):
        (folder / name).write_text(text[:at] + text[at + 1 :])
        line = text.count("\n", 0, at) + 1
        assert not all(builds(folder, user, each) for each in permutations), (line, text[at])


@pytest.mark.parametrize("suffix", [".hlsl", ".slang"])
@pytest.mark.parametrize(
    "text",
    [
        "To do: write the water shader.",
        "<html><body>404 Not Found</body></html>",
        "# Notes\n",
        "float F() {\n<<<<<<< HEAD\nreturn 1;\n=======\nreturn 2;\n>>>>>>> theirs\n}",
        "#if A\nfloat F() { return 1; }",
        "float F() { return 1; } /* float4 main() : SV_Target { return 1; }",
    ],
)
def test_text_that_is_no_shader_is_no_include_either(tmp_path, text, suffix):
    with pytest.raises(AssetError, match=rf"^notes\{suffix}:\d"):
        cook(tmp_path, text, "notes" + suffix, compiler="slang")


def test_an_include_may_use_its_includers_macros(tmp_path):
    text = "TEXTURE2D(albedo); CBUFFER_START(Material) float4 tint; CBUFFER_END"
    assert cook(tmp_path, text, "material.hlsl", compiler="slang").record.outputs == []


def test_a_typo_fails_the_command(tmp_path):
    text = (SHADERS / "blur.cs.hlsl").read_text().replace(")", "", 1)
    cooking.write(tmp_path, {"art/blur.hlsl": text})
    assert cooking.build(tmp_path / "art", tmp_path / "out", code=1)["failed"] == ["blur.hlsl"]
