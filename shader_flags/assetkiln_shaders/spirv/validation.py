"""Khronos's validator, which every module passes before it is published."""

import re
import subprocess
import sys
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

    def objection(self, code: bytes) -> str:
        """Empty if the module is valid."""
        if self._program:
            command = [self._program, "--target-env", "vulkan1.2", "--scalar-block-layout", "-"]
        elif libslang.is_valid_spirv(code):
            return ""
        else:  # The library only prints its reason, so another process must hear it.
            command = [sys.executable, "-m", __name__]
        done = subprocess.run(command, input=code, capture_output=True)
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        return (
            (re.sub(r"^error: line \d+: ", "", said) or "no reason given")
            if done.returncode
            else ""
        )


if __name__ == "__main__":
    sys.exit(not libslang.is_valid_spirv(sys.stdin.buffer.read()))
