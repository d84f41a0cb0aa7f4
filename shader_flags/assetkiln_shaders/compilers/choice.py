"""Which compiler builds a shader, and where it is.

Every place that is looked in goes through the build, so installing DXC rebuilds what Slang made,
and a shared cache never hands one compiler's code to a machine that would use another.
"""

import posixpath
import re
from collections.abc import Callable

from assetkiln import paths
from assetkiln.errors import AssetError, MachineError
from assetkiln_shaders.compilers import libdxc, libslang
from assetkiln_shaders.compilers.base import GET_DXC, Compiler, Order
from assetkiln_shaders.compilers.dxc import Dxc
from assetkiln_shaders.compilers.external import External, Tool
from assetkiln_shaders.compilers.fxc import Fxc
from assetkiln_shaders.compilers.glslc import Glslc
from assetkiln_shaders.compilers.libfxc import FxcLibrary
from assetkiln_shaders.compilers.program import ProgramTool
from assetkiln_shaders.compilers.slang import Slang
from assetkiln_shaders.compilers.slang_language import SlangLanguage
from assetkiln_shaders.settings import ShaderSettings
from assetkiln_shaders.text.source import ShaderSource

Finder = Callable[[str], str | None]  # `Context.program`

_TARGETS = {  # the first is the one for "auto"
    "auto": ("spirv", "dxil", "dxbc"),
    "slang": ("spirv", "dxil"),
    "dxc": ("dxil", "spirv"),
    "fxc": ("dxbc",),
    "glslc": ("spirv",),
}
_EXTERNALS: dict[str, type[External]] = {"dxc": Dxc, "fxc": Fxc, "glslc": Glslc}
_LIBRARIES = {"dxc": libslang.BUNDLED_DXC, "fxc": "$SYSTEMROOT/System32/d3dcompiler_47.dll"}
_REMEDIES = {
    "dxc": GET_DXC,
    "fxc": "Windows has one built in. Build there, or set `shader.compiler_path`.",
    "glslc": "Install it, or set `shader.compiler_path`.",
}


def choose(source: ShaderSource, settings: ShaderSettings, find: Finder) -> Compiler:
    offered = _TARGETS[settings.compiler]
    target = offered[0] if settings.target == "auto" else settings.target
    if target not in offered:
        raise AssetError(f"{settings.compiler} makes {' or '.join(offered)}, not {target}.")
    order, name = Order(source, settings, target), settings.compiler
    if source.path.lower().endswith(".slang"):
        return SlangLanguage(order)
    if name == "slang":
        return Slang(order)
    may_fall_back = name == "auto" and target == "spirv"
    if name == "auto":
        name = "fxc" if target == "dxbc" else "dxc"
    if path := _locate(name, settings, find):
        return _EXTERNALS[name](order, _tool(name, path, source))
    if may_fall_back and not settings.compiler_path:
        return Slang(order)
    where = f" at '{posixpath.basename(settings.compiler_path)}'" if settings.compiler_path else ""
    raise MachineError(f"the compiler {name} was not found{where}. {_REMEDIES[name]}")


def _locate(name: str, settings: ShaderSettings, find: Finder) -> str | None:
    if path := settings.compiler_path:
        return find(path if paths.is_absolute(path) else f"./{path}")
    own, library = (
        [name, f"$VULKAN_SDK/bin/{name}"],
        [_LIBRARIES[name]] if name in _LIBRARIES else [],
    )
    # Whoever names a compiler may mean a console's, which is on PATH.
    places = library + own if settings.compiler == "auto" else own + library
    return next(filter(None, map(find, places)), None)


def _tool(name: str, path: str, source: ShaderSource) -> Tool:
    if name == "dxc":
        # dxc.exe only hands its command line to the library beside it.
        library = re.sub(r"(?i)/dxc\.exe$", "/dxcompiler.dll", path)
        if library.lower().endswith(".dll") and (library == path or libdxc.load(library)):
            return libdxc.DxcLibrary(library, source)
    return (FxcLibrary if path.lower().endswith(".dll") else ProgramTool)(path, source)
