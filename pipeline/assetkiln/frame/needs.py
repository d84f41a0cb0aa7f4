"""What a target must hold, and why a given format cannot.

A need comes from the target's keys, or else from its `use`, or else from today's `format`. All
precision is expressed one way: the largest step allowed at each value.
"""

import math
from collections.abc import Iterator

from msgspec import Struct

from assetkiln.frame.channels import Channel, channel
from assetkiln.frame.description import Target, target_error
from assetkiln.frame.platform import TargetFormat
from assetkiln.frame.usage import TargetUsage

MANY_LAYERS = 16  # what `accumulate = true` stands for
DRIFTING_LAYERS = 4  # from here on, channels of unequal precision shift the hue
_SLACK = 1 + 1e-9
_DEPTH_KEYS = ("stencil", "step_at", "projection", "reversed")
_COLOR_KEYS = ("alpha", "signed", "integer", "smallest", "blend", "accumulate", "present")


class Defaults(Struct, frozen=True):
    channels: int
    low: float
    high: float
    precision: int
    smallest: float | None = None  # if set, precision is relative, down to this magnitude


USES = {
    "color": Defaults(3, 0, 1, 8),
    "hdr-color": Defaults(3, 0, 64512, 5, smallest=0.25),
    "normal": Defaults(3, 0, 1, 10),
    "velocity": Defaults(2, -2048, 2048, 10, smallest=2**-14),
    "mask": Defaults(1, 0, 1, 8),
    "depth": Defaults(1, 0, 1, 24),
    "shadow-map": Defaults(1, 0, 1, 16),
}


class Shortfall(Struct, frozen=True):
    key: str  # the one to change
    why: str
    assumed: bool = False  # only a default of the `use` asks for it


class Values(Struct, frozen=True):
    """What one channel must hold."""

    low: float
    high: float
    step: float = 0
    relative: float = 0  # the step allowed as a share of the value, where that is more
    like: Channel | None = None  # if set, its steps are the ones allowed

    def allowed(self, value: float) -> float:
        return self.like.step(value) if self.like else max(self.step, self.relative * abs(value))

    def coarsest(self, held: Channel) -> float | None:
        """A value at which the channel's step is too large, if there is one."""
        top = max(-self.low, self.high)
        bottom = max(self.low, -self.high, 0)
        # A float's step doubles at each power of two, so those and the ends are the worst places.
        worst = [math.nextafter(top, 0), bottom]
        if held.kind == "float":
            first = math.frexp(max(bottom, held.finest))[1]
            worst += [math.ldexp(1, e) for e in range(first, math.frexp(worst[0])[1])]
        elif held.kind == "srgb" and self.relative:
            worst.append(min(max(self.step / self.relative, bottom), top))
        return next((v for v in worst if held.step(v) > self.allowed(v) * _SLACK), None)


class TargetNeeds(Struct, frozen=True):
    target: Target
    colors: tuple[Values, ...]
    alpha: Values | None = None
    depth: bool = False
    stencil: bool = False
    integer: bool = False
    srgb: bool = False
    uav: bool = False
    uav_load: bool = False
    blend: bool = False
    layers: float = 0
    fed_back: bool = False

    @property
    def perspective(self) -> bool:
        default = "orthographic" if self.target.use == "shadow-map" else "perspective"
        return (self.target.projection or default) == "perspective"


def find_needs(
    name: str, target: Target, today: TargetFormat | None, usage: TargetUsage
) -> TargetNeeds:
    inherited = None if target.use else today
    if target.use in ("depth", "shadow-map") or (inherited and inherited.depth):
        return _depth_needs(name, target, today, usage)
    _refuse(name, target, _DEPTH_KEYS, 'is only for depth. Remove it, or set use = "depth".')
    if usage.tested:
        raise target_error(name, "use", "is not depth, so move it from `tests` to `reads`.")

    held = inherited.channels if inherited else ()
    integer = bool(today and today.channels[0].integer and target.use in (None, "mask"))
    integer = integer if target.integer is None else target.integer
    srgb = held[0].kind == "srgb" if held else target.use == "color"
    srgb = target.color_space == "srgb" if target.color_space else srgb
    count = target.channels or len(held) or USES[target.use or ""].channels
    held = today.channels if today and integer and today.channels[0].integer else held
    # Today's channels, with the first standing in for any that are new.
    sources = [held[i if i < len(held) else 0] if held else None for i in range(count)]
    colors = tuple(_values(target, source, integer, srgb) for source in sources[:3])
    srgb = srgb and not integer and colors[0].low >= 0 and colors[0].high <= 1
    if target.color_space == "srgb" and not srgb:
        problem = "sRGB encodes fractions from 0 to 1. Remove it, or set range = [0, 1]."
        raise target_error(name, "color_space", problem)

    alpha = None
    if target.alpha:
        bits = 8 if target.alpha is True else target.alpha
        alpha = Values(0, 2**bits - 1, 1) if integer else Values(0, 1, 1 / (2**bits - 1))
    elif count == 4 and target.alpha is None:
        alpha = _values(target, sources[3], integer, srgb=False)

    layers = max(_stated_layers(target), 0 if integer else usage.blended_layers)
    return TargetNeeds(
        target,
        colors,
        alpha,
        integer=integer,
        srgb=srgb,
        uav=usage.uav,
        uav_load=usage.uav_load,
        blend=target.blend or layers > 0,
        layers=layers,
        fed_back=usage.fed_back and bool(target.use) and target.accumulate is None,
    )


def _refuse(name: str, target: Target, keys: tuple[str, ...], problem: str) -> None:
    for key in keys:
        if getattr(target, key):
            raise target_error(name, key, problem)


def _stated_layers(target: Target) -> int:
    return MANY_LAYERS if target.accumulate is True else int(target.accumulate or 0)


def _values(target: Target, today: Channel | None, integer: bool, srgb: bool) -> Values:
    if today:
        smallest = today.finest * 2**today.mantissa if today.kind == "float" else None
        base = Defaults(1, today.low, today.high, today.mantissa or today.bits, smallest)
    else:
        base = USES[target.use or ""]
    low, high = base.low, base.high
    if integer and not (today and today.integer and target.precision is None):
        low, high = 0, 2 ** ((target.precision or 8) - bool(target.signed)) - 1
    if target.signed is not None:
        low = min(low, -high) if target.signed else 0
    if target.range:
        low, high = target.range
        low = -high if target.signed and low >= 0 else low

    # Rounding errors add up as the square root of the layers, so every fourfold costs a bit.
    extra = (max(_stated_layers(target), 1).bit_length() - 1) // 2
    bits = min((target.precision or base.precision) + extra, 32)
    smallest = target.smallest or min(base.smallest or 0, max(-low, high) / 16)
    if integer:
        return Values(low, high, 1)
    if target.step:
        return Values(low, high, target.step / 2**extra)
    if today and not (target.precision or target.smallest or target.color_space):
        return Values(low, high, like=today)
    if smallest:
        return Values(low, high, smallest / 2**bits, relative=2.0**-bits)
    if srgb and low >= 0 and high <= 1:
        return Values(low, high, like=channel(f"srgb{bits}"))
    # Signed formats give up one code so that zero is exact.
    return Values(low, high, (high - low) / max(2**bits - 1 - (low < 0), 1))


def _depth_needs(
    name: str, target: Target, today: TargetFormat | None, usage: TargetUsage
) -> TargetNeeds:
    _refuse(name, target, _COLOR_KEYS, "is not for depth. Remove it, or change `use`.")
    if today and not (target.use or target.precision):
        values = Values(0, 1, like=today.channels[0])
    else:
        # Near 1, a 32-bit float has 24 bits, and there is nothing finer to ask for.
        bits = min(target.precision or USES[target.use or ""].precision, 24)
        values = Values(0, 1, 1 / (2**bits - 1))
    stencil = target.stencil
    if stencil is None:
        stencil = bool(today and today.stencil and target.use != "shadow-map")
    needs = TargetNeeds(target, (values,), depth=True, stencil=stencil, uav=usage.uav)

    if target.step:
        if not target.range:
            raise target_error(name, "step", "needs range = [near, far], in the same unit.")
        near, far = target.range
        if needs.perspective and near <= 0:
            raise target_error(name, "range", "a perspective's near plane must be above 0.")
        if target.step_at and not near <= target.step_at <= far:
            raise target_error(name, "step_at", "must lie within `range`.")
    return needs


def depth_step(needs: TargetNeeds, held: Channel) -> float:
    """The largest step, in the scene's unit, from the near plane to `step_at`."""
    target = needs.target
    near, far = target.range or (0, 1)
    at, span = target.step_at or far, far - near
    # `left` is what reversed depth stores: 1 at the near plane and 0 at the far one.
    last = (far - at) / span * (near / at if needs.perspective else 1)

    def step(left: float) -> float:
        stored = min(left if target.reversed else 1 - left, math.nextafter(1, 0))
        distance = near * far / (near + left * span) if needs.perspective else 0
        return held.step(stored) * span * (distance**2 / (near * far) if distance else 1)

    return max(map(step, [last, *(2.0**-e for e in range(64) if 2.0**-e > last)]))


def shortfalls(needs: TargetNeeds, format: TargetFormat) -> Iterator[Shortfall]:
    """Each need that the format fails, the plainest first."""
    target, held = needs.target, format.channels
    if format.depth != needs.depth:
        yield Shortfall("use", f"it is {'a' if format.depth else 'no'} depth format")
        return
    if held[0].integer != needs.integer:
        yield Shortfall("integer", f"it holds {'no ' * needs.integer}integers")
        return
    if len(held) < len(needs.colors):
        why = f"it has {len(held)} of {len(needs.colors)} channels"
        yield Shortfall("channels", why, target.channels is None)
    if needs.alpha and len(held) < 4:
        yield Shortfall("alpha" if target.alpha else "channels", "it has no alpha")
    if needs.stencil and not format.stencil:
        yield Shortfall("stencil", "it has no stencil")
    if needs.depth and target.step:
        if (step := depth_step(needs, held[0])) > target.step * _SLACK:
            yield Shortfall("step", f"its step reaches {step:.3g}, over {target.step:g}")
    else:
        yield from _value_shortfalls(needs, held)
    yield from _feature_shortfalls(needs, format)


def encodes_in_shader(needs: TargetNeeds, held: Channel) -> bool:
    """Whether sRGB values go into a plain UNORM channel, converted by the shader."""
    wanted = needs.colors[0]
    return needs.srgb and held.kind == "unorm" and wanted.coarsest(held) is not None


def _value_shortfalls(needs: TargetNeeds, held: tuple[Channel, ...]) -> Iterator[Shortfall]:
    target = needs.target
    free_range = target.range is None and target.signed is None
    free_step = not (target.precision or target.step or target.smallest or target.accumulate)
    for values, each in dict.fromkeys(zip(needs.colors, held, strict=False)):
        if encodes_in_shader(needs, each):
            each = channel(f"srgb{each.bits}")
        if values.low < each.low:
            why = f"it stops at {each.low:g}" if each.low else "it has no sign"
            yield Shortfall("signed" if target.signed else "range", why, free_range)
        if values.high > each.high:
            why = f"it stops at {each.high:g}, short of {values.high:g}"
            yield Shortfall("range", why, free_range)
        elif (at := values.coarsest(each)) is not None:
            why = f"its step at {at:.3g} is {each.step(at):.3g}, over {values.allowed(at):.3g}"
            yield Shortfall("step" if target.step else "precision", why, free_step)
    if needs.alpha and len(held) == 4:
        fits = held[3].low <= needs.alpha.low and needs.alpha.high <= held[3].high
        if not fits or needs.alpha.coarsest(held[3]) is not None:
            key = "alpha" if target.alpha else "channels"
            assumed = not target.alpha and free_range and free_step
            yield Shortfall(key, f"its {held[3].bits}-bit alpha holds too little", assumed)


def _feature_shortfalls(needs: TargetNeeds, format: TargetFormat) -> Iterator[Shortfall]:
    target, first = needs.target, format.channels[0]
    if first.kind == "srgb" and not needs.srgb:
        yield Shortfall("color_space", "it is sRGB", target.color_space is None)
    if needs.uav and not format.uav:
        yield Shortfall("uav", "it cannot be written as a UAV")
    elif needs.uav_load and not format.uav_load:
        yield Shortfall("uav_load", "not every GPU can load from it as a UAV")
    if target.present and not format.display:
        yield Shortfall("present", "the display cannot show it")
    if needs.blend and first.integer:
        yield Shortfall("blend", "integers cannot be blended")
    if needs.blend and encodes_in_shader(needs, first):
        yield Shortfall("blend", "it would blend in gamma space", not target.color_space)
    if shifts_hue(format, len(needs.colors)):
        why = "its unequal channels shift the hue"
        if needs.layers >= DRIFTING_LAYERS:
            yield Shortfall("accumulate", f"{why} over {needs.layers:g} blended layers")
        elif needs.fed_back:
            yield Shortfall("accumulate", f"{why} as each frame builds on the last", assumed=True)


def shifts_hue(format: TargetFormat, channels: int = 3) -> bool:
    """Whether rounding errors add up faster in one colour than in another."""
    return len({each.bits for each in format.channels[:channels]}) > 1
