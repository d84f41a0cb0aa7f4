"""Khronos's validator, which every module passes before it is published."""

import subprocess
from collections.abc import Callable

from assetkiln.errors import MachineError
from assetkiln_shaders.compilers import libslang


class Validator:
    """The one in Slang's package or, on a machine that cannot have that, the user's spirv-val."""

    def __init__(self, find_program: Callable[[str], str | None]):
        self._program = None
        if not libslang.is_installed():
            self._program = find_program("spirv-val") or find_program("$VULKAN_SDK/bin/spirv-val")
            if self._program is None:
                raise MachineError(
                    "SPIR-V is validated before it is published, and this machine has no "
                    "validator. Install the Vulkan SDK, or put `spirv-val` on PATH."
                )

    def accepts(self, code: bytes) -> bool:
        """It gives its reasons on standard error."""
        if self._program is None:
            return libslang.is_valid_spirv(code)
        command = [self._program, "--scalar-block-layout", "-"]
        return not subprocess.run(command, input=code).returncode
