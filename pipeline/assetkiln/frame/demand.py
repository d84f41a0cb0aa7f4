"""A frame's surfaces and traffic in given formats, at any step of its resolution ladder."""

from collections.abc import Mapping

from msgspec import Struct

from assetkiln.frame.description import Frame, Size
from assetkiln.frame.platform import Platform, TargetFormat
from assetkiln.frame.schedule import Schedule
from assetkiln.frame.surfaces import Footprint, calibrate, model_surface, size_at
from assetkiln.frame.traffic import Problem, Region, Traffic, measured_traffic, sweeps


class Storage(Struct, frozen=True):
    format: TargetFormat
    compressed: bool


class Demand(Struct, frozen=True):
    frame: Frame
    platform: Platform
    schedule: Schedule
    storage: Mapping[str, Storage]
    today: Mapping[str, Storage]  # what the user's measurements are of, at full resolution

    def drawn(self, name: str, resolution: Size) -> Footprint:
        """The part of a target that passes work on."""
        target = self.frame.targets[name]
        resolution = resolution if target.dynamic else self.frame.resolution
        return self._surface(name, self.storage[name], resolution)

    def allocated(self, name: str, resolution: Size) -> Footprint:
        """What outlives the frame stays whole, because the next frame may be on another step."""
        outlives = self.frame.targets[name].outlives_frame
        return self.drawn(name, self.frame.resolution if outlives else resolution)

    def problem(self, resolution: Size) -> Problem:
        users: dict[str, list[int]] = {name: [] for name in self.schedule.lifetimes}
        for index, each in enumerate(self.frame.passes):
            for name in each.touched:
                users[name].append(index)
        regions = [r for name in users for r in self._regions(name, users[name], resolution)]
        return Problem(regions, [each.other_bytes for each in self.frame.passes], self.platform)

    def _surface(self, name: str, storage: Storage, resolution: Size) -> Footprint:
        target = self.frame.targets[name]

        def model(how: Storage, at: Size) -> Footprint:
            size = size_at(target, at)
            return model_surface(target, how.format, size, how.compressed, self.platform)

        surface = model(storage, resolution)
        if target.bytes:
            modelled = model(self.today[name], self.frame.resolution).bytes
            return calibrate(surface, target.bytes, modelled)
        return surface

    def _regions(self, name: str, users: list[int], resolution: Size) -> list[Region]:
        target, storage = self.frame.targets[name], self.storage[name]
        drawn, allocated = self.drawn(name, resolution), self.allocated(name, resolution)
        pages = allocated.pages(self.platform)
        scale = drawn.bytes / self._surface(name, self.today[name], self.frame.resolution).bytes
        # Only in a single image are the first pages the top of the screen.
        sky = target.sky * (target.array == allocated.mips == 1)
        sky_pages = int(sky * allocated.planes["pixels"] / self.platform.page_bytes)

        cold: dict[int, Traffic] = {}
        hot: dict[int, Traffic] = {}
        for index in users:
            each = self.frame.passes[index]
            how = each, name, storage.format.depth, storage.compressed
            read, written = sweeps(*how, each.overdraw)
            modelled = read * drawn.bytes, written * drawn.bytes
            total = measured_traffic(modelled, each.measured.get(name), scale)
            # The sky is drawn once at most, and the rest of the target takes its overdraw.
            calm = sum(sweeps(*how, min(each.overdraw, 1))) / (read + written or 1) / pages
            busy = (1 - calm * sky_pages) / (pages - sky_pages)
            cold[index] = total[0] * calm, total[1] * calm
            hot[index] = total[0] * busy, total[1] * busy

        forced = target.esram is True and self.platform.esram_pages > 0
        allowed = not target.present if target.esram is None else target.esram
        room = self.platform.esram_pages * (allowed and bool(users))
        span = self.schedule.lifetimes[name]
        return [
            Region(name, first, count, span, traffic, *limits)
            for first, count, traffic in ((0, sky_pages, cold), (sky_pages, pages - sky_pages, hot))
            if count
            for limits in [(count, count) if forced else (0, min(count, room))]
        ]
