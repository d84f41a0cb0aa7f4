"""Basis Universal, through the user's `basisu` or Khronos's `ktx` program, with our own mips."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct
from PIL import Image

from assetkiln.errors import AssetError, MachineError
from assetkiln.model import Bytes, Context, Effort
from assetkiln.parallel import thread_count
from assetkiln.texture.images import basis_file, pictures, probe
from assetkiln.texture.settings import TextureSettings
from assetkiln.texture.strips import Array

_UASTC_LEVELS = {"fast": "0", "normal": "1", "max": "3"}
_ETC1S_LEVELS = {"fast": "0", "normal": "1", "max": "4"}
_BC7 = "6"  # basisu's number for the format that a desktop GPU is given


class Basis(Struct, frozen=True):
    """One of the two programs. They get one thread wherever their bytes depend on the count."""

    program: str

    @property
    def _is_ktx(self) -> bool:
        return "basis" not in os.path.basename(self.program).lower()

    def encode(
        self, mips: Sequence[Array], *, uastc: bool, srgb: bool, alpha: bool, effort: Effort
    ) -> bytes:
        """A KTX2 file of RGBA8 mips, which come from the largest down."""
        mips = [mip if alpha else mip[..., :3] for mip in mips]
        with _scratch() as folder:
            if self._is_ktx:
                return self._with_ktx(folder, mips, uastc, srgb, effort)
            return self._with_basisu(folder, mips, uastc, srgb, effort)

    def _with_ktx(
        self, folder: Path, mips: Sequence[Array], uastc: bool, srgb: bool, effort: Effort
    ) -> bytes:
        names = [f"{number}.raw" for number in range(len(mips))]
        for name, mip in zip(names, mips, strict=True):
            (folder / name).write_bytes(mip.tobytes())
        height, width, channels = mips[0].shape
        format = "R8G8B8" + "A8" * (channels == 4) + ("_SRGB" if srgb else "_UNORM")
        words = f"create --raw --width {width} --height {height} --levels {len(mips)} --threads 1"
        words += f" --format {format} --assign-primaries {'srgb' if srgb else 'none'}"
        if uastc:
            words += f" --encode uastc --uastc-quality {_UASTC_LEVELS[effort]} --zstd 9"
        else:
            words += f" --encode basis-lz --qlevel 255 --clevel {_ETC1S_LEVELS[effort]}"
        self._run(folder, *words.split(), *names, "out.ktx2")
        return self._result(folder, "out.ktx2")[0].read_bytes()

    def _with_basisu(
        self, folder: Path, mips: Sequence[Array], uastc: bool, srgb: bool, effort: Effort
    ) -> bytes:
        """It takes no ready-made mips, but it does take images of several sizes into one file."""
        names = [f"{number}.png" for number in range(len(mips))]
        for name, mip in zip(names, mips, strict=True):
            Image.fromarray(mip).save(folder / name, compress_level=0)
        words = "-tex_array -tex_type 2d -output_file out.basis"
        # Later versions write KTX2 unless told otherwise, and earlier ones refuse to be told.
        words += " -basis" * ("-basis" in self._run(folder, "-help", check=False).split())
        words += " -linear" * (not srgb) + " -force_alpha" * (mips[0].shape[2] == 4)
        if uastc:
            words += f" -uastc -uastc_level {_UASTC_LEVELS[effort]} -max_threads {thread_count()}"
        else:
            words += f" -q 255 -comp_level {_ETC1S_LEVELS[effort]} -no_multithreading"
        self._run(folder, *words.split(), *names)
        return basis_file.as_ktx2(self._result(folder, "out.basis")[0].read_bytes(), srgb)

    def decode(self, ktx2: Bytes) -> Array:
        """The top mip, as (rows, columns, 4) uint8."""
        with _scratch() as folder:
            (folder / "in.ktx2").write_bytes(ktx2)
            if self._is_ktx:
                self._run(folder, "extract", "--transcode", "rgba8", "in.ktx2", "out.png")
                return pictures.decoded(self._result(folder, "out.png")[0].read_bytes())
            self._run(folder, "-unpack", "-no_ktx", "-format_only", _BC7, "in.ktx2")
            mips = (path.read_bytes() for path in self._result(folder, "*_rgba_BC7*.png"))
            return pictures.decoded(max(mips, key=_gpu_bytes))

    def _run(self, folder: Path, *words: str, check: bool = True) -> str:
        try:
            done = subprocess.run(
                [self.program, *words],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
            )
        except OSError as error:
            raise self._fault(f"cannot be started ({error.strerror})") from None
        if check and done.returncode:
            raise self._fault(f"failed: {' '.join(done.stdout.strip().splitlines()[-2:])}")
        return done.stdout

    def _result(self, folder: Path, pattern: str) -> list[Path]:
        if not (found := sorted(folder.glob(pattern))):
            raise self._fault("wrote no file")
        return found

    def _fault(self, what: str) -> AssetError:
        return MachineError(
            f"'{os.path.basename(self.program)}' {what}. Use basisu 1.16 or ktx 4.3, or later."
        )


def find(context: Context, settings: TextureSettings) -> Basis:
    names = [settings.basis_path] if settings.basis_path else ["basisu", "ktx"]
    if program := next(filter(None, map(context.program, names)), None):
        return Basis(os.path.abspath(program))
    raise MachineError(
        f'image_format = "ktx2" needs a program, and {" or ".join(names)} was not found. Put '
        "Basis Universal's basisu or KTX-Software's ktx on PATH, or name it in texture.basis_path."
    )


def _gpu_bytes(png: bytes) -> int:
    header = probe.as_uploaded(png)
    return header.gpu_bytes if header else 0


@contextmanager
def _scratch() -> Iterator[Path]:
    """The programs run inside it, with plain names, since they trip on some letters in paths."""
    with TemporaryDirectory(prefix="assetkiln-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)
