"""What would make a texture smaller, and why it is larger than its source."""

from collections.abc import Iterator

from assetkiln.report.sections import Saving, Subject, Trial
from assetkiln.texture.details import TextureDetails
from assetkiln.texture.quality import FLOOR, LOSSLESS
from assetkiln.units import show

SMALLEST_TRIED = 16 << 10  # GPU bytes; ten thousand icons should not be cooked three times


def savings(subject: Subject) -> Iterator[Saving]:
    details = subject.record.details_as(TextureDetails)
    if details.copied or not details.file or details.gpu_bytes < SMALLEST_TRIED:
        return
    # Texel-exact art is ruined by filtering, and the build would warn of it.
    is_exact = details.exact not in (None, "size", "error")
    side = max(details.size[:2]) // 2
    if not is_exact and (trial := subject.trial({"texture.max_size": max(side, 4)})):
        size = " × ".join(map(str, trial.record.details_as(TextureDetails).size))
        yield trial.saving(
            f"Halve it, to {size}", "It loses its top mip, which only a close view shows."
        )

    if details.image_file:  # which has no format of the GPU's to choose
        return
    format, was = details.format, details.psnr[0]
    if not format.startswith(("BC", "ASTC")):
        why = f"It was kept exact, as {details.exact}. " * is_exact
        if trial := subject.trial({"texture.format": "compressed"}):
            yield trial.saving("Compress it in blocks", why + _quality(trial, was))
    elif format.startswith("BC7") and details.alpha == "opaque" and details.role != "normal":
        trial = subject.trial({"texture.format": "bc1"})
        if trial and trial.record.metrics["psnr"].after >= FLOOR:
            yield trial.saving("Use BC1 in place of BC7", _quality(trial, was))


def _quality(trial: Trial, was: float) -> str:
    before = "no loss" if was >= LOSSLESS else f"{was:.1f} dB"
    return f"It would measure {trial.record.metrics['psnr'].after:.1f} dB, where it has {before}."


def growth(subject: Subject) -> Iterator[str]:
    details, metrics = subject.record.details_as(TextureDetails), subject.record.metrics
    if not details.file:
        return
    file, gpu = metrics["bytes"], metrics["gpu_bytes"]
    if file.after > 1.05 * (file.before or file.after):
        yield (
            f"The file went from {show(file.before or 0, 'bytes')} to {show(file.after, 'bytes')}. "
            "An image file is compressed as a whole, which a GPU cannot read, while a texture "
            "file holds the texels as the GPU does. "
            + "Its mips add a third. " * (details.mips > 1)
            + 'For a smaller download, set `texture.container = "ktx2"`, which adds zstd.'
            * bool(details.dds)
        )
    if details.variants:
        extra = show(sum(variant.gpu_bytes for variant in details.variants), "bytes")
        yield f"Materials use it in several roles, and the other files take {extra}."
    if details.gpu_bytes > (gpu.before or details.gpu_bytes):
        yield (
            f"On the GPU it went from {show(gpu.before or 0, 'bytes')} to "
            f"{show(details.gpu_bytes, 'bytes')}, as {details.format} stores more channels or "
            "more texels than the source has."
        )
