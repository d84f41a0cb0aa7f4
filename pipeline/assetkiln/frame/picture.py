"""The plan as an SVG: ESRAM pages against passes, each pass's time, and a list of the targets.

It stands alone or inline in a page, in light and dark: it has no script, ids or outside files, and
its styles reach only its own elements.
"""

import re
from collections.abc import Iterator
from html import escape

from assetkiln.frame.pages import Run
from assetkiln.frame.plan import FramePlan

_LEFT, _TOP, _MARGIN = 76, 92, 24
_MAP_HEIGHT, _TIME_HEIGHT, _ROW = 512, 84, 19
_LETTER = 6.3  # a generous width for one letter at 11 px
_ENTRY_WIDTH = 520
_GUTTER, _NAME = 120, 13  # beside the map, for the names that do not fit in it
_STYLE = """
.kiln-frame{--paper:#fff;--ink:#1d2229;--faint:#626b77;--well:#f1f3f6;--line:#d5d9e0;--tone:79%;
--dram:#c9763a;--esram:#3b7fc4;font:11px system-ui,"Segoe UI",sans-serif}
@media (prefers-color-scheme:dark){.kiln-frame{--paper:#16191e;--ink:#e9ecf0;--faint:#9aa3af;
--well:#20242b;--line:#363c46;--tone:31%;--dram:#d98f57;--esram:#62a0dd}}
.kiln-frame text{fill:var(--ink);pointer-events:none}
.kiln-frame .k-faint{fill:var(--faint)}
.kiln-frame .k-title{font-size:16px;font-weight:600}
.kiln-frame .k-paper{fill:var(--paper)}
.kiln-frame .k-well{fill:var(--well)}
.kiln-frame .k-line{fill:var(--line)}
.kiln-frame .k-grid{stroke:var(--ink);opacity:.13;pointer-events:none}
.kiln-frame .k-lead{fill:none;stroke:var(--faint);stroke-width:.7;pointer-events:none}
.kiln-frame .k-target:hover{stroke:var(--ink);stroke-width:1.5}
.kiln-frame .k-dram{fill:var(--dram)}
.kiln-frame .k-esram{fill:var(--esram)}
.kiln-frame .k-flush{fill:var(--ink)}
.kiln-frame .k-target{fill:hsl(var(--hue) 52% var(--tone));stroke:var(--paper);
stroke-width:.6}
"""


def draw(plan: FramePlan) -> str:
    return _Picture(plan).svg()


class _Picture:
    """Draws sections from the top down. `y` is where the next one starts."""

    def __init__(self, plan: FramePlan) -> None:
        self.plan = plan
        count = max(len(plan.passes), 1)
        self.column = max((2 * _ENTRY_WIDTH - _GUTTER) / count, 16)
        self.width = self.column * count
        self.gutter: float = _GUTTER
        self.y: float = _TOP
        # The golden angle keeps neighbours in the list far apart in hue.
        self.hues = {name: (210 + i * 137.508) % 360 for i, name in enumerate(plan.targets)}

    def svg(self) -> str:
        parts = [*self.heading(), *self.pages(), *self.times(), *self.overlaps()]
        parts += [*self.pass_names(), *self.targets()]
        width, height = round(_LEFT + self.width + self.gutter + _MARGIN), round(self.y + _MARGIN)
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" class="kiln-frame" role="group" '
            f'aria-label="ESRAM pages against passes" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}">\n<style>{_STYLE}</style>\n'
            + "\n".join([_box(0, 0, width, height, "paper"), *parts, "</svg>\n"])
        )

    def x(self, index: float) -> float:
        return _LEFT + index * self.column

    def heading(self) -> Iterator[str]:
        plan, old, new = self.plan, self.plan.before, self.plan.after
        title = "{}, {} × {}".format(_fit(plan.platform, 400), *plan.resolution)
        yield _text(_LEFT, 30, title, "title")
        figures = (
            f"Targets {old.bytes / 2**20:.1f} → {new.bytes / 2**20:.1f} MiB  ·  "
            f"ESRAM share of traffic {old.esram_share:.0%} → {new.esram_share:.0%}  ·  "
            f"memory time {old.modelled_ms:.2f} → {new.modelled_ms:.2f} ms, "
            f"{plan.gap:.2%} from the solver's bound"
        )
        yield _text(_LEFT, 50, figures)
        yield _text(_LEFT, 66, plan.estimate, "faint")

    def pages(self) -> Iterator[str]:
        capacity, top = self.plan.esram_page_count, self.y
        if not capacity:
            yield _text(_LEFT, top, "This platform has no ESRAM, so every target is in DRAM.")
            self.y += 16
            return
        unnamed = self.unnamed(_MAP_HEIGHT / capacity)
        tall = max(_MAP_HEIGHT, _NAME * len(unnamed))
        scale = tall / capacity
        yield _box(_LEFT, top, self.width, tall, "well")
        yield _text(22, top + tall / 2, "ESRAM page", "faint", "middle", turn=-90)
        for name, target in self.plan.targets.items():
            for run in target.runs:
                yield _box(
                    *self.place(name, run, scale), "target", self.tip(name, run), self.hues[name]
                )
        ticks = sorted({capacity * eighth // 8 for eighth in range(9)})
        across = (f"M{_LEFT} {top + page * scale:.1f}h{self.width:.1f}" for page in ticks)
        down = (f"M{self.x(at):.1f} {top:.1f}v{tall}" for at in range(len(self.plan.passes) + 1))
        yield f'<path class="k-grid" d="{"".join([*across, *down])}"/>'
        for page in ticks:
            yield _text(_LEFT - 8, top + page * scale + 4, str(page), "faint", "end")
        for name, target in self.plan.targets.items():
            yield from (_label(name, *self.place(name, run, scale)) for run in target.runs)
        yield from self.names_beside(unnamed, scale, tall)
        for flush in self.plan.alias_flushes:
            tip = f"Flush: from {', '.join(flush.retired)} to {', '.join(flush.acquired)}"
            path = f"M{self.x(flush.before_pass):.1f} {top - 1:.1f}l-5 -8h10z"
            yield f'<path class="k-flush" d="{path}"><title>{_plain(tip)}</title></path>'
        if self.plan.alias_flushes:
            note = "▼ flush, as pages change owner"
            yield _text(_LEFT + self.width, 66, note, "faint", "end")
        self.y += tall + 14

    def place(self, name: str, run: Run, scale: float) -> tuple[float, float, float, float]:
        first, last = self.plan.targets[name].lifetime or (0, 0)
        x = self.x(first)
        return x, self.y + run.esram_page * scale, self.x(last + 1) - x, run.count * scale

    def tip(self, name: str, run: Run) -> str:
        target, passes = self.plan.targets[name], self.plan.passes
        during = " to ".join(passes[at].name for at in target.lifetime or ())
        pages = f"pages {run.esram_page} to {run.esram_page + run.count - 1}"
        return f"{name} ({target.format}): {pages}" + f", from {during}" * bool(during)

    def unnamed(self, scale: float) -> list[tuple[str, Run]]:
        """The residents with no room for their whole name, each with its largest run."""
        found = [
            (name, max(target.runs, key=lambda run: run.count))
            for name, target in self.plan.targets.items()
            if target.runs
        ]
        tight = [(n, run) for n, run in found if _room(n, *self.place(n, run, scale)[2:])[0] != n]
        return sorted(tight, key=lambda pair: 2 * pair[1].esram_page + pair[1].count)

    def names_beside(self, runs: list[tuple[str, Run]], scale: float, tall: int) -> Iterator[str]:
        edge, line = _LEFT + self.width, self.y - _NAME / 2
        for at, (name, run) in enumerate(runs):
            x, y, width, height = self.place(name, run, scale)
            start, middle = x + width - min(width / 2, 6), y + height / 2
            line = min(max(middle, line + _NAME), self.y + tall - _NAME * (len(runs) - at - 0.5))
            path = f"M{start:.1f} {middle - 2:.1f}v4m0 -2H{edge:.1f}L{edge + 16:.1f} {line:.1f}"
            yield f'<path class="k-lead" d="{path}"/>'
            yield _text(edge + 19, line + 4, _fit(name, 500))
            self.gutter = max(self.gutter, len(_fit(name, 500)) * _LETTER + 19)

    def times(self) -> Iterator[str]:
        passes = self.plan.passes
        longest = max((max(each.dram_ms, each.esram_ms) for each in passes), default=0) or 1
        for place, bus in enumerate(("DRAM", "ESRAM")[: 1 + bool(self.plan.esram_page_count)]):
            yield _box(_LEFT + place * 100, self.y, 9, 9, bus.lower())
            yield _text(_LEFT + place * 100 + 14, self.y + 9, f"{bus} time", "faint")
        floor = self.y + 18 + _TIME_HEIGHT
        yield _text(_LEFT - 8, floor - _TIME_HEIGHT + 4, f"{longest:.2f} ms", "faint", "end")
        yield _text(_LEFT - 8, floor + 2, "0", "faint", "end")
        yield _box(_LEFT, floor - _TIME_HEIGHT, self.width, 1, "well")
        yield _box(_LEFT, floor, self.width, 1, "line")
        bar = min(self.column * 0.36, 24)
        for index, each in enumerate(passes):
            for shift, bus, ms in ((-bar, "DRAM", each.dram_ms), (0, "ESRAM", each.esram_ms)):
                height, tip = ms / longest * _TIME_HEIGHT, f"{each.name}: {ms:.3f} ms on {bus}"
                yield _box(
                    self.x(index + 0.5) + shift, floor - height, bar, height, bus.lower(), tip
                )
        self.y = floor + 6

    def overlaps(self) -> Iterator[str]:
        """A bar for each stretch of the frame in which asynchronous passes may run."""
        windows: dict[tuple[int, int], list[str]] = {}
        for each in self.plan.passes:
            if each.async_window:
                windows.setdefault(each.async_window, []).append(each.name)
        if windows:
            yield _text(_LEFT - 8, self.y + 12, "async", "faint", "end")
        ends: list[int] = []  # of the last bar in each lane
        for (first, last), names in windows.items():
            lane = next((i for i, end in enumerate(ends) if end < first), len(ends))
            ends[lane : lane + 1] = [last]
            x, y, label = self.x(first), self.y + lane * _ROW, ", ".join(names)
            width = self.x(last + 1) - x - 1
            yield _box(x, y, width, _ROW - 3, "line", label)
            yield _label(label, x, y, width, _ROW - 3)
        self.y += len(ends) * _ROW

    def pass_names(self) -> Iterator[str]:
        names = [_fit(each.name, 150) for each in self.plan.passes]
        for index, name in enumerate(names):
            yield _text(self.x(index + 0.5) + 4, self.y + 8, name, anchor="end", turn=-62)
        self.y += max(map(len, names), default=0) * _LETTER * 0.85 + 30

    def targets(self) -> Iterator[str]:
        rows = -(-len(self.plan.targets) // int((self.width + _GUTTER) / _ENTRY_WIDTH + 1e-6))
        for index, (name, target) in enumerate(self.plan.targets.items()):
            x, y = _LEFT + index // rows * _ENTRY_WIDTH, self.y + index % rows * _ROW
            share = len(target.esram_pages) / target.pages
            yield _box(x, y - 10, 13, 13, "target", f"{name}: {target.reason}", self.hues[name])
            yield _text(x + 19, y, _fit(name, 135))
            yield _text(x + 156, y, _fit(target.format, 165), "faint")
            yield _text(x + 382, y, f"{max(target.bytes / 2**20, 0.01):.2f} MiB", anchor="end")
            if self.plan.esram_page_count:
                place = f"{max(share, 0.01):.0%} in ESRAM" if share else "DRAM"
                yield _text(x + 396, y, place, "" if share else "faint")
        self.y += (rows - 1) * _ROW


def _plain(text: str) -> str:
    """Text that stays text. XML has no way to write most control characters."""
    return escape(re.sub("[\x00-\x1f\ufffe\uffff]", "\ufffd", text))


def _fit(text: str, room: float) -> str:
    letters = int(room / _LETTER)
    return text if len(text) <= letters else text[: max(letters - 1, 0)] + "…"


def _room(text: str, width: float, height: float) -> tuple[str, bool]:
    """As much of a name as fits in a box, and whether it reads better turned."""
    turned = len(text) * _LETTER > width - 4 and height > width
    along, across = (height, width) if turned else (width, height)
    fits = across >= 11 and along >= min(len(text), 4) * _LETTER + 4
    return _fit(text, along - 4) * fits, turned


def _label(text: str, x: float, y: float, width: float, height: float) -> str:
    shown, turned = _room(text, width, height)
    x, y = x + width / 2 + 4 * turned, y + height / 2 + 4 * (not turned)
    return shown and _text(x, y, shown, anchor="middle", turn=-90 * turned)


def _text(x: float, y: float, text: str, style: str = "", anchor: str = "", turn: int = 0) -> str:
    extra = f' class="k-{style}"' * bool(style) + f' text-anchor="{anchor}"' * bool(anchor)
    extra += f' transform="rotate({turn} {x:.1f} {y:.1f})"' * bool(turn)
    return f'<text x="{x:.1f}" y="{y:.1f}"{extra}>{_plain(text)}</text>'


def _box(
    x: float, y: float, width: float, height: float, style: str, tip: str = "", hue: float = -1
) -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}"'
    tint = f' style="--hue:{hue:.0f}"' * (hue >= 0)
    title = f"<title>{_plain(tip)}</title>" * bool(tip)
    return f'<rect class="k-{style}" {place}{tint}>{title}</rect>'
