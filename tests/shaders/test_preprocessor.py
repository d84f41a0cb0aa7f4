"""Our preprocessor, held against GCC's."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assetkiln.errors import AssetError
from assetkiln_shaders.text.preprocessor import preprocess
from assetkiln_shaders.text.source import ShaderSource
from assetkiln_shaders.text.tokens import CompileError, split
from support import needs


class Texts(dict):
    def exists(self, path):
        return path in self

    def read(self, path):
        return memoryview(self[path].encode())


def ours(text, **others):
    return preprocess(ShaderSource(Texts({"a": text, **others}), "a"), {}).tokens


def check(text):
    command = [needs.program("cpp"), "-P", "-undef", "-w"]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    if not done.returncode:
        assert ours(text) == split(done.stdout)


def phrases(words):
    calls = lambda inner: st.builds("{} ({}, {})".format, st.sampled_from("FGA"), inner, inner)  # noqa: E731
    word = st.sampled_from(words.split())
    return st.recursive(word, lambda each: calls(each) | st.lists(each, max_size=3).map(" ".join))


@settings(max_examples=60, deadline=None)
@given(st.tuples(*[phrases("A B F G a b a##b 1 +")] * 2, *[phrases("A B F G 1 x")] * 3))
def test_macros_expand_as_in_c(bodies):
    check(
        "#define F(a, b) {}\n#define G(a, b) {}\n#define A {}\n#define B {}\n{}\n".format(*bodies)
    )


NUMBERS = st.sampled_from(
    ["0", "1", "7", "1u", "0x80000001", "0xFFFFFFFFFFFFFFFF", "N", "defined N"]
)
OPERATORS = st.sampled_from(list("+-*/%<>&|^") + ["<=", "==", "!=", "&&", "||", "? 1u :", "? -1 :"])  # noqa: RUF005
CONDITIONS = st.recursive(
    NUMBERS,
    lambda each: (
        st.builds("{} {} {}".format, each, OPERATORS, each)
        | st.builds("{}({})".format, st.sampled_from("-~! "), each)
    ),
)


@settings(max_examples=60, deadline=None)
@given(CONDITIONS)
def test_conditions_have_cs_values(condition):
    branches = (
        f"#if ({condition}) < 0\nlow\n#elif {condition}\n#if 0\n#else\nhigh\n#endif\n#endif\n"
    )
    check("#define N -3\n" + branches)


@given(st.lists(st.sampled_from(["#if", "#else", "#endif", "#define", "\n", *'F(),#1\\"', "##"])))
def test_any_text_gives_tokens_or_a_message(words):
    try:
        assert isinstance(ours(" ".join(words)), list)
    except CompileError as error:
        assert str(error).startswith("a:")


def test_a_macro_may_span_comments_and_take_directives_among_its_arguments():
    check("#define F(a) a /* one\n two */ + \\\n 1\nF(\n#if 1\nx\n#else\ny\n#endif\n) z\n")


@pytest.mark.parametrize(
    "text",
    [
        "#define D(x) x x\n" + "D(" * 35 + "1" + ")" * 35,
        "#define P(x) x##x\n#define D(x) P(x)\n" + "D(" * 35 + "a" + ")" * 35,
        '#include "f0"',
    ],
    ids=["arguments", "pasting", "includes"],
)
def test_a_text_that_doubles_35_times_is_refused(text):
    files = {f"f{n}": f'#include "f{n + 1}"\n' * 2 for n in range(35)} | {"f35": ""}
    with pytest.raises(AssetError, match="grows past"):
        ours(text, **files)
