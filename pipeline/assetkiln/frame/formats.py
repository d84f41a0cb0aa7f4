"""Chooses each target's format, and says why.

The cheapest format that meets the needs wins. At equal size, today's format stays, unless its
sRGB twin would save shader maths. A default of a `use` never makes a target dearer than today.
"""

from msgspec import Struct
from msgspec.structs import replace

from assetkiln.errors import AssetError, suggest
from assetkiln.frame.description import Target, target_error
from assetkiln.frame.needs import (
    Shortfall,
    TargetNeeds,
    depth_step,
    encodes_in_shader,
    find_needs,
    shortfalls,
)
from assetkiln.frame.platform import Platform, TargetFormat, console_formats
from assetkiln.frame.usage import TargetUsage

_WAYS_OUT = {
    "uav": "Write it from a graphics pass and leave `uav` out, or copy it to another target.",
    "uav_load": "Read one target and write another, or say in a platform file that it loads.",
    "step": "Allow a larger `step`, or narrow `range`.",
    "range": "Narrow `range`, or scale the values in the shader.",
    "precision": "Lower `precision` or `accumulate`, or narrow `range`.",
    "present": "Convert it to a separate presented target.",
    "blend": "Do without blending, or without `integer`.",
}
_BUFFER = TargetFormat(0, "uint8", uav=True)


class Choice(Struct, frozen=True):
    name: str
    format: TargetFormat
    reason: str
    was: str | None = None
    today: TargetFormat | None = None
    rejected: dict[str, str] = {}  # why each candidate that is no dearer lost
    warnings: list[str] = []


def choose_format(name: str, target: Target, usage: TargetUsage, platform: Platform) -> Choice:
    if target.use == "buffer":
        return Choice("UNKNOWN", _BUFFER, "A buffer has no format.")
    known = console_formats() | platform.formats
    was = _spelling(name, "format", target.format, known) if target.format else None
    pin = _spelling(name, "pin", target.pin, known) if isinstance(target.pin, str) else None
    pin = was if target.pin is True else pin
    today = known[was] if was else None
    if target.use in ("depth", "shadow-map") and today and len(today.channels) > 1:
        target = replace(target, use=None)  # moments, as in a variance shadow map
    needs = find_needs(name, target, today or known.get(pin or ""), usage)
    if needs.uav and target.samples > 1:
        problem = "a compute pass cannot write a multisampled target. Set samples = 1."
        raise target_error(name, "samples", problem)
    if pin:
        warnings = _check_pin(name, pin, needs, platform)
        return Choice(pin, known[pin], "Pinned.", was, today, warnings=warnings)

    best, rejected = _cheapest(name, needs, was, platform)
    format = known[best]
    reason = _reason(needs, format)
    if was and today and best != was:
        unfit = (each.why for each in shortfalls(needs, today) if not each.assumed)
        lost = rejected.get(was) or next(unfit, f"it takes {today.bits} bits")
        lost = lost if platform.has(was) else f"{platform.name} lacks it"
        reason += f" It replaces {was}: {lost}."
    elif not target.use:
        reason = "Kept: all that it holds may be needed, and no cheaper format holds as much."
    elif today and any(shortfalls(needs, format)):
        reason = f"Kept at {format.bits} bits: no stated need asks for more."
    warnings = _losses(needs, today, format) if today else []
    return Choice(best, format, reason, was, today, rejected, warnings)


def created_as(name: str, target: Target, choice: Choice, platform: Platform) -> Choice:
    """The choice for the resource itself. Only the view of a swap chain can be sRGB."""
    if not target.present or choice.format.channels[0].kind != "srgb":
        return choice
    plain = choice.name.removesuffix("_SRGB")
    if plain == choice.name or not platform.has(plain):
        problem = f"a swap chain cannot be {choice.name}, and {platform.name} has no plain twin."
        raise target_error(name, "present", f"{problem} Pin another format.")
    reason = f"{choice.reason} A swap chain cannot be sRGB, so only its view is {choice.name}."
    return replace(choice, name=plain, format=platform.formats[plain], reason=reason)


def _spelling(name: str, key: str, written: str, known: dict[str, TargetFormat]) -> str:
    format = written.strip().upper().removeprefix("DXGI_FORMAT_")
    if format in known:
        return format
    hint = suggest(format, known)
    if "TYPELESS" in format:
        hint = "Name the format of the view that it is drawn through."
    raise target_error(name, key, f"unknown format '{written}'. {hint}")


def _check_pin(name: str, pin: str, needs: TargetNeeds, platform: Platform) -> list[str]:
    if not platform.has(pin):
        raise target_error(name, "pin", f"{platform.name} has no {pin}. Pin another, or none.")
    format = platform.formats[pin]
    failed = [each for each in shortfalls(needs, format) if not each.assumed]
    for each in failed:
        if each.key in ("use", "uav", "present"):
            raise target_error(name, "pin", f"{pin} cannot work: {each.why}. Pin another, or none.")
    problems = [each.why for each in failed[:1]] + [format.avoid] * bool(format.avoid)
    return [f"{pin} is pinned, but {why}. Remove `pin` for a better format." for why in problems]


def _cheapest(
    name: str, needs: TargetNeeds, was: str | None, platform: Platform
) -> tuple[str, dict[str, str]]:
    family = (was or "").removesuffix("_SRGB")

    def related(candidate: str) -> bool:
        return candidate.removesuffix("_SRGB") == family

    def cost(candidate: str) -> tuple[int, bool, bool]:
        format = platform.formats[candidate]
        maths = encodes_in_shader(needs, format.channels[0])
        return format.bits, not related(candidate), maths

    candidates = [
        candidate
        for candidate, format in platform.formats.items()
        if platform.has(candidate) and (format.proposed or related(candidate))
        if format.depth == needs.depth and format.channels[0].integer == needs.integer
    ]
    failures: dict[str, list[Shortfall]] = {}
    best = None
    for candidate in sorted(candidates, key=cost):
        format = platform.formats[candidate]
        if best and format.bits > platform.formats[best].bits and candidate != was:
            continue
        excused = candidate == was and needs.target.use
        failed = [each for each in shortfalls(needs, format) if not (excused and each.assumed)]
        failures[candidate] = [Shortfall("format", format.avoid)] if format.avoid else failed
        if not (best or failures[candidate]):
            best = candidate
    if not best:
        raise _impossible(name, needs, failures, platform)
    rejected = {candidate: failed[0].why for candidate, failed in failures.items() if failed}
    if was and was in failures and was not in (best, *rejected) and related(best):
        rejected[was] = "it leaves the sRGB conversion to shaders"
    return best, rejected


def _impossible(
    name: str, needs: TargetNeeds, failures: dict[str, list[Shortfall]], platform: Platform
) -> AssetError:
    usable = [each for each in reversed(failures) if not platform.formats[each].avoid]
    if not usable:
        return target_error(name, "use", f"{platform.name} has no such format. Add one to it.")
    nearest = min(usable, key=lambda each: len({failed.key for failed in failures[each]}))
    first = failures[nearest][0]
    way_out = _WAYS_OUT.get(first.key, f"Relax `{first.key}`.")
    if needs.depth and first.key == "step" and not needs.target.reversed:
        way_out += " Reversed depth (reversed = true) is far finer at a distance."
    problem = f"no format meets the target's needs. The nearest is {nearest}, but {first.why}."
    return target_error(name, first.key, f"{problem} {way_out}")


def _reason(needs: TargetNeeds, format: TargetFormat) -> str:
    target, values, first = needs.target, needs.colors[0], format.channels[0]
    if needs.depth:
        holds = ["depth and stencil" if needs.stencil else "depth"]
        if target.step:
            holds.append(f"in steps of {depth_step(needs, first):.3g} ({target.step:g} allowed)")
        else:
            holds.append(f"to {target.precision or first.bits} bits")
    else:
        count = len(needs.colors)
        sort = "integer " if needs.integer else "sRGB " if needs.srgb else ""
        holds = [f"{count} {sort}channel{'s' * (count > 1)}" + " and alpha" * bool(needs.alpha)]
        holds.append(f"from {values.low:g} to {values.high:g}")
        holds += [f"in steps of 1/{1 / values.relative:g} of the value"] if values.relative else []
        holds += [f"over {needs.layers:g} blended layers"] if needs.layers > 1 else []
        holds += ["as a UAV" + " that is read too" * needs.uav_load] if needs.uav else []
    reason = f"At {format.bits} bits, the cheapest format that holds {' '.join(holds)}."
    if encodes_in_shader(needs, first):
        reason += " Shaders must convert to and from sRGB: no sRGB format does the job as cheaply."
    return reason


def _losses(needs: TargetNeeds, today: TargetFormat, chosen: TargetFormat) -> list[str]:
    """What the engine must change, or may miss, because a `use` replaced today's format."""
    target, old, new = needs.target, today.channels, chosen.channels
    losses = []
    if today.stencil and not chosen.stencil and target.stencil is None:
        losses.append("The stencil is dropped. Set `stencil` to say whether it is used.")
    if today.depth != chosen.depth:
        losses.append(f"It becomes a {'depth' if chosen.depth else 'colour'} target. Check `use`.")
    if today.depth or chosen.depth:
        return losses
    thinner_alpha = len(old) == len(new) == 4 and new[3].bits < min(old[3].bits, 8)
    if target.channels is None and len(new) < min(len(old), 3):
        losses.append(f"{len(old)} channels become {len(new)}. Set `channels` to the number used.")
    elif (len(old) == 4 > len(new) or thinner_alpha) and target.alpha is target.channels is None:
        losses.append("Its alpha is not kept. Set `alpha` to say whether it is used.")
    if old[0].kind == "srgb" and encodes_in_shader(needs, new[0]):
        losses.append("The format no longer converts to and from sRGB, so shaders must.")
    if old[0].low < 0 <= new[0].low and target.use == "normal":
        losses.append("Shaders must now store n * 0.5 + 0.5. Set signed = true to store n.")
    if new[0].kind == "srgb" != old[0].kind == "unorm" and target.color_space is None:
        losses.append(
            "The format now converts to and from sRGB, so take that out of the shaders. "
            'Set color_space = "srgb" to agree, or "linear" if it holds no colour.'
        )
    return losses
