"""The shaders that once came out wrong, and what must hold of them under any compiler."""

import re
import shutil

import pytest

from support import compute, cooking, needs

FOLDER = needs.REPOSITORY / "tests/shaders/faults"
MISCOMPILED = sorted(f"miscompile/{path.name}" for path in (FOLDER / "miscompile").iterdir())
ENTRIES = {
    "entries/CAS.hlsl": {"main": "compute"},
    "entries/ResolveMS.hlsl": {"main": "compute"},
    "entries/ToneMapPS.hlsl": {"main": "pixel", "PSDebug": "pixel"},
    "entries/water.hlsl": {"VSMain": "vertex", "ShadeWater": "pixel"},
    "entries/geometry_pass.hlsl": {"main": "vertex"},
    "entries/b.slang": {"main": "compute"},
    "claimed.vert": {"main": "vertex"},
}
RULES = """
[[rule]]
match = "claimed.vert"
kind = "shader"
[[rule]]
match = "modern/half16.hlsl"
shader.arguments = ["-enable-16bit-types"]
"""
MORE = {
    "claimed.vert": "float4 main(float4 p : POSITION) : SV_Position { return p; }",
    "doubling_ps.hlsl": "#define A0 1 +\n"
    + "".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(35))
    + "float4 main() : SV_Target { return A35 1; }",
}


class Faults:
    """One build of them all, by the command. `system` is `cooking` or `windows`."""

    def __init__(self, system, folder, *arguments, config="", more=()):
        art, self.out = shutil.copytree(FOLDER, folder / "art"), folder / "out"
        cooking.write(art, {"assetkiln.toml": config + RULES, **MORE, **dict(more)})
        done = system.run("build", art, "-o", self.out, *arguments)
        assert done.returncode == 1
        self.printed = done.stdout + done.stderr
        self.assets = cooking.manifest(self.out)

    def said(self, source):
        return "\n".join(each["message"] for each in self.assets[source].get("diagnostics", ()))

    def is_built(self, source):
        return self.assets[source]["status"] == "ok" and bool(self.assets[source]["outputs"])

    def row(self, source, entry):
        assert self.is_built(source), self.said(source)
        return next(row for row in self.assets[source]["permutations"] if row["entry"] == entry)

    def code(self, source, entry="main"):
        return (self.out / self.row(source, entry)["file"]).read_bytes()

    def reflection(self, source, entry="main"):
        return self.assets[source]["reflections"][self.row(source, entry)["reflection"]]

    def entries(self, source):
        assert self.is_built(source), self.said(source)
        return {row["entry"]: row["stage"] for row in self.assets[source]["permutations"]}

    def check_answer(self, source):
        """The file's first line has it."""
        right = list(map(float, (FOLDER / source).read_text().splitlines()[0].split()[2:]))
        assert list(compute.dispatch(self.code(source))[0][: len(right)]) == pytest.approx(right)

    def check_refusal(self, source, reason):
        assert self.assets[source]["status"] == "failed"
        assert re.match(rf"(?s){re.escape(source)}:\d+:.*{reason}", self.said(source))

    def check_bad_text(self):
        self.check_refusal("typo/sprite.hlsl", r"lacks its '\)'")
        self.check_refusal("encoding/fade.ps.hlsl", "Save the file as UTF-8")
        self.check_refusal("doubling_ps.hlsl", "grows past")
