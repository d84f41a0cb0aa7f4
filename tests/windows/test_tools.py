"""What other tests ask of the Windows machine is really there."""

import subprocess

from support import needs, windows


def test_python_is_windows_python_with_compiled_kernels():
    script = "import sys, assetkiln.kernels.vertex_cache as k; print(sys.platform, k.__file__[-4:])"
    assert windows.python("-c", script).stdout == "win32 .pyd\n"


def test_dxc_compiles_from_linux_and_refuses_a_mistake(tmp_path):
    command = [
        windows.dxc(),
        "-T",
        "ps_6_0",
        "-Fo",
        tmp_path / "out",
        needs.SAMPLES / "shaders/lit.hlsl",
    ]
    assert subprocess.run([*command, "-E", "Missing"], capture_output=True).returncode == 1
    subprocess.run([*command, "-E", "PSMain"], capture_output=True, check=True)
    assert "albedoMap" in windows.execute(windows.dxc_exe(), "-dumpbin", tmp_path / "out").stdout
