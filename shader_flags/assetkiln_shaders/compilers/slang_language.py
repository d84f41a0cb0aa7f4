"""Files in Slang's own language. They are given to Slang as they were written."""

from collections.abc import Hashable, Mapping

from assetkiln import paths
from assetkiln_shaders.compilers import libslang
from assetkiln_shaders.compilers.base import MOST_ERRORS, Compiled, Unit
from assetkiln_shaders.compilers.slang import SlangCompiler
from assetkiln_shaders.hlsl.vulkan import explicit_bindings
from assetkiln_shaders.settings import Stage
from assetkiln_shaders.text.preprocessor import preprocess
from assetkiln_shaders.text.tokens import CompileError, Place, Preprocessed


class SlangLanguage(SlangCompiler):
    def preprocess(self, defines: Mapping[str, str], stage: Stage | None) -> Preprocessed:
        """Only to find the entry points."""
        return preprocess(self.order.source, {"__SLANG__": "1", **defines})

    def key(self, unit: Unit) -> Hashable:
        """What it imports hears the defines too, and is not in its text."""
        return unit.entry, unit.stage, *unit.defines.items()

    def compile(self, unit: Unit) -> Compiled:
        order, source = self.order, self.order.source
        self.check_stage(unit)

        def load(path: str) -> bytes | None:
            text = source.text(paths.join("", path))
            return None if text is None else text.encode()

        arguments = [
            *(f"-D{name}={value}" for name, value in unit.defines.items()),
            *(word for folder in source.folders for word in ("-I", folder)),
            *self.arguments(order.settings.matrices),
            *["-g1"] * order.debug,
        ]
        request = libslang.Request(arguments, order.target, self.profile(unit), source.path, load)
        result = libslang.compile_text(
            source.text(source.path) or "", {unit.entry: unit.stage}, request
        )
        said = {"error": list[str](), "warning": list[str]()}
        for message in result.messages:
            place = Place(paths.join("", message.path), message.line, message.column)
            for level in (level for level in said if level in message.severity):
                said[level].append(f"{place}: {message.text}" if message.line else message.text)
        if not result.ok:
            report = "\n".join(said["error"][:MOST_ERRORS])
            raise CompileError(report or "Slang failed, and gave no reason.")
        compiled = self.compiled(result.output, result.entry_points()[0], unit)
        compiled.bindings = explicit_bindings(unit.outline, unit.outline.tokens)
        compiled.advice += said["warning"]
        return compiled
