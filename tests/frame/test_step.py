import json
import subprocess
from xml.etree import ElementTree

import pytest

from assetkiln.errors import AssetError, KilnError
from assetkiln.model import Cooked
from assetkiln_tasks.steps.frame import STEP
from support import cooking, needs

SAMPLE = needs.SAMPLES / "frames" / "deferred.frame.toml"
MINIMAL = """\
resolution = [1920, 1080]

[target.depth]
use = "depth"
format = "D24_UNORM_S8_UINT"
stencil = false

[target.sun]
use = "shadow-map"
size = [2048, 2048]

[[pass]]
name = "shadows"
reads = []
writes = ["sun"]
"""
AWKWARD = ["a-b", "a_b", "A B", "a_b_2", "", "日本", '*/ "??/\\', "<script>&", "new\nline\0", "int"]
PRINT_PLAN = r"""
#include <stdio.h>
#include "plan.h"
#include "plan.h"
int main(void) {
    for (int t = 0; t < A_NUM_TARGETS; t++) {
        const a_surface *s = &a_surfaces[A_NUM_STEPS - 1][t];
        for (const char *c = a_targets[t].name; *c; c++) printf("%02x", (unsigned char)*c);
        printf(" %u %u", (unsigned)a_targets[t].dxgi_format, (unsigned)s->bytes);
        for (unsigned r = s->first_run; r < s->first_run + s->run_count; r++)
            printf(" %u+%u", (unsigned)a_runs[r].esram_page, (unsigned)a_runs[r].count);
        puts("");
    }
    const a_step *step = &a_steps[A_NUM_STEPS - 1];
    for (unsigned f = 0; f < step->alias_flush_count; f++)
        printf("alias %u\n", (unsigned)a_alias_flushes[step->first_alias_flush + f]);
    for (int p = 0; p != A_NUM_PASSES; p++)
        if (a_passes[p].flush_before) printf("dispatch %d\n", p);
    return 0;
}
"""


def awkward_frame():
    names = [json.dumps(name) for name in AWKWARD]
    targets = [f'[target.{name}]\nuse = "color"\n' for name in names]
    passes = [f"[[pass]]\nname = {name}\nwrites = [{name}]\n" for name in names * 2]
    return "resolution = [640, 480]\n" + "".join(targets + passes)


def cook(folder, text, **settings):
    (folder / "a.frame.toml").write_bytes(text.encode())
    return cooking.cook(STEP, folder / "a.frame.toml", **settings)


def output(cooked, suffix):
    return bytes(cooked.read(cooked.record.source + suffix))


def test_the_smallest_frame_builds(tmp_path):
    cooked = cook(tmp_path, MINIMAL)
    depth, sun = json.loads(output(cooked, ".json"))["targets"].values()
    assert (depth["format"], sun["format"]) == ("D32_FLOAT", "D16_UNORM")
    assert "D24_UNORM_S8_UINT" in depth["reason"]
    assert sun["bytes"] == 2048 * 2048 * 2 + 256 * 256 * 4
    assert sun["esram_pages"] == list(range(len(sun["esram_pages"]))) != []
    memory = cooked.record.metrics["frame_memory"]
    assert memory.before - memory.after == 1920 * 1080
    assert all(b"estimates" in output(cooked, suffix) for suffix in (".json", ".h", ".svg"))


def test_a_file_saved_on_windows_gives_the_same_plan(tmp_path):
    saved = cook(tmp_path, "\ufeff" + MINIMAL.replace("\n", "\r\n"))
    assert saved.record.outputs == cook(tmp_path, MINIMAL).record.outputs


def test_the_sample_plans_near_the_bound_in_few_runs():
    cooked = cooking.cook(STEP, SAMPLE)
    plan = json.loads(output(cooked, ".json"))
    assert len(plan["targets"]) == 25 and len(plan["ladder"]) == 4
    assert all(step["gap"] <= 0.0025 for step in plan["ladder"])
    assert max(len(target["runs"]) for target in plan["targets"].values()) <= 3
    assert plan["after"]["modelled_ms"] < plan["before"]["modelled_ms"] / 2
    assert plan["warnings"] == []
    cooking.verify(STEP, SAMPLE, cooked)


@pytest.mark.parametrize("compiler", [["cc", "-std=c99"], ["c++", "-xc++", "-std=c++11"]])
@pytest.mark.parametrize(
    "text",
    [SAMPLE.read_text(), awkward_frame(), MINIMAL.partition("[[pass]]")[0]],
    ids=["sample", "awkward names", "no passes"],
)
def test_the_header_compiles_and_agrees_with_the_json(tmp_path, compiler, text):
    cooked = cook(tmp_path, text)
    (tmp_path / "plan.h").write_bytes(output(cooked, ".h"))
    (tmp_path / "main.c").write_text(PRINT_PLAN)
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
    command = [needs.program(compiler[0]), *compiler[1:], *strict, "main.c", "-o", "main"]
    subprocess.run(command, cwd=tmp_path, check=True)

    plan = json.loads(output(cooked, ".json"))
    step = plan["ladder"][-1]
    expected = [
        name.partition("\0")[0].encode().hex()
        + f" {plan['targets'][name]['dxgi']} {target['bytes']}"
        + "".join(f" {run['esram_page']}+{run['count']}" for run in target["runs"])
        for name, target in step["targets"].items()
    ]
    expected += [f"alias {flush['before_pass']}" for flush in step["alias_flushes"]]
    expected += [f"dispatch {flush['before_pass']}" for flush in plan["dispatch_flushes"]]
    assert subprocess.check_output([tmp_path / "main"], text=True).splitlines() == expected


def test_names_stay_text_and_clean_ones_keep_their_identifiers(tmp_path):
    cooked = cook(tmp_path, awkward_frame())
    picture = ElementTree.fromstring(output(cooked, ".svg"))
    tags = {element.tag.rpartition("}")[2] for element in picture.iter()}
    assert tags <= {"svg", "style", "rect", "title", "text", "path"}
    assert "<script>&" in picture.itertext()
    words = ("A_B_3", "A_B", "A_B_4", "A_B_2")
    assert ",\n    ".join(f"A_TARGET_{word}" for word in words) in output(cooked, ".h").decode()
    assert list(json.loads(output(cooked, ".json"))["targets"]) == AWKWARD


def test_a_user_can_describe_another_platform(tmp_path):
    (tmp_path / "ours.toml").write_text(
        'name = "ours"\nesram_pages = 16\nwithout_formats = ["D16_UNORM"]\n'
        '[format.D20_UNORM]\ndxgi = 200\nchannels = "unorm20"\ndepth = true\n'
    )
    plan = json.loads(output(cook(tmp_path, MINIMAL, platform_file="ours.toml"), ".json"))
    assert plan["targets"]["sun"]["format"] == "D20_UNORM"
    assert plan["targets"]["sun"]["esram_pages"] == list(range(16))

    (tmp_path / "ours.toml").write_text("esram_page = 16")
    with pytest.raises(AssetError, match=r"ours\.toml.*Did you mean 'esram_pages'"):
        cook(tmp_path, MINIMAL, platform_file="ours.toml")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('["sun"]', '["snu"]', "pass 'shadows', writes: unknown target 'snu'. Did you mean 'sun'"),
        ("reads = []", 'reads = ["depth"]', "reads: 'depth' is read before any.*history = true"),
        ("reads = []", "raeds = []", "unknown key 'raeds'. Did you mean 'reads'"),
        ("stencil", "stensil", "target.depth: unknown key 'stensil'. Did you mean 'stencil'"),
        ('"shadow-map"', '"shadowmap"', "target.sun.use: .*Did you mean 'shadow-map'"),
        ("S8_UINT", "S8", "target.depth.format: .*Did you mean 'D24_UNORM_S8_UINT'"),
        ("D24_UNORM_S8_UINT", "R32_TYPELESS", "target.depth.format: .*the view"),
        ("stencil = false", "range = [0.1, 1e4]\nstep = 1e-3", "depth.step: no format.*reversed"),
        ("stencil = false", "step = 0.1", r"target.depth.step: needs range = \[near, far\]"),
        ("stencil = false", "range = [nan, 1]", "target.depth.range"),
        ("stencil = false", "alpha = true", "target.depth.alpha: is not for depth"),
        ("stencil = false", "mips = 14", "target.depth.mips: its size allows 11"),
        ("stencil = false", 'pin = "R8_UNORM"', "target.depth.pin: .*no depth format"),
        ("reads = []", "compute = true", "target.sun.uav: no format.*graphics pass"),
        ('"shadow-map"', '"mask"\ninteger = true\nblend = true', "target.sun.blend: no format"),
        ('use = "shadow-map"', "", "target.sun.use: missing"),
        ("2048]", "0]", "target.sun.size"),
        ("1080]", "1080]\nladder = [[3840, 2160]]", "ladder: 3840x2160 is larger"),
    ],
)
def test_bad_input_names_the_key_and_the_way_out(tmp_path, old, new, message):
    with pytest.raises(KilnError, match=message):
        cook(tmp_path, MINIMAL.replace(old, new))


def test_verify_finds_a_shared_page_a_lost_flush_and_a_changed_header():
    cooked = cooking.cook(STEP, SAMPLE)

    def verify_with(suffix, content):
        def read(path):
            return memoryview(content) if path.endswith(suffix) else cooked.read(path)

        cooking.verify(STEP, SAMPLE, Cooked(cooked.record, read))

    plan = json.loads(output(cooked, ".json"))
    step = plan["ladder"][1]
    step["alias_flushes"] = []
    with pytest.raises(AssetError, match="no flush between"):
        verify_with(".json", json.dumps(plan).encode())
    step["targets"]["albedo"]["runs"] = step["targets"]["depth"]["runs"]
    with pytest.raises(AssetError, match="'depth' and 'albedo' share a page while both are live"):
        verify_with(".json", json.dumps(plan).encode())
    with pytest.raises(AssetError, match=r"\.h is not the plan"):
        verify_with(".h", output(cooked, ".h").replace(b"1920", b"1921"))


def test_a_source_and_its_plan_inspect_alike(tmp_path):
    (tmp_path / "a.frame.toml.json").write_bytes(output(cook(tmp_path, MINIMAL), ".json"))
    figures = cooking.inspect(STEP, tmp_path / "a.frame.toml")
    assert figures["targets"]["sun"]["format"] == "D16_UNORM"
    assert figures == cooking.inspect(STEP, tmp_path / "a.frame.toml.json")
