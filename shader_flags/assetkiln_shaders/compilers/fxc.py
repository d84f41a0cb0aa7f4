"""DXBC, from fxc or from the library behind it."""

import re
from collections.abc import Mapping

from assetkiln.errors import AssetError
from assetkiln_shaders.compilers.base import Compiled, Unit
from assetkiln_shaders.compilers.external import External, Reply, direct3d_words
from assetkiln_shaders.direct3d import dxbc
from assetkiln_shaders.hlsl.stages import PREFIXES
from assetkiln_shaders.settings import Stage

_STAGES = ("vertex", "hull", "domain", "geometry", "pixel", "compute")


class Fxc(External):
    name = title = "fxc"
    _creator = ""

    def version(self) -> str:
        return "".join(re.findall(r"\d+(?:\.\d+)+", self._creator)[-1:])

    def _words(self, defines: Mapping[str, str]) -> list[str]:
        return [
            "/nologo",
            *direct3d_words(self.order, defines, "/"),
            *self.order.settings.arguments,
        ]

    def preprocessing(self, defines: Mapping[str, str], stage: Stage | None) -> Reply:
        return self.tool.run(self._words(defines), ["/P"])

    def compile(self, unit: Unit) -> Compiled:
        if unit.stage not in _STAGES:
            raise AssetError(
                f"DXBC has no {unit.stage} shaders. Give this file a rule with "
                '`shader.target = "dxil"`, or exclude it.'
            )
        model = self.order.settings.shader_model.replace("auto", "5_0")
        words = [
            *self._words(unit.defines),
            "/T",
            f"{PREFIXES[unit.stage]}_{model}",
            "/E",
            unit.entry,
        ]
        reply = self.tool.run(words, ["/Fo"])
        compiled = self.compiled(reply)
        whole = reply.outputs.get("whole", compiled.code)
        unstripped = [word for word in words if word[1:] != "Qstrip_reflect"]
        if unstripped != words and "whole" not in reply.outputs:
            whole = self.output(self.tool.run(unstripped, ["/Fo"]))
        self._creator = dxbc.creator(whole)
        compiled.reflection = dxbc.reflect(whole, unit.stage)
        return compiled
