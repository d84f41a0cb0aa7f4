"""Which top-level declarations bear on an entry point's code.

A resource without a register takes the next free one, and a loose constant the next offset, so
either makes its neighbours matter. Whatever is not recognised here is taken to be of that sort.
"""

import re
from functools import lru_cache
from typing import NamedTuple

_RESOURCE = (
    r"\b(?:(?:RW|Append|Consume|RasterizerOrdered)?"
    r"(?:Texture(?:\dD|Cube)\w*|(?:Structured|ByteAddress|Constant|Texture)?Buffer)"
    r"|Sampler(?:Comparison)?State|sampler|RaytracingAccelerationStructure)\b"
)
_SLOT = re.compile(r": register \( [btsu]\d", re.I)
_BY_ORDER = re.compile(r"push_constant|constant_id")
# These match a declaration's outermost tokens, where a bracket stands for all that it holds.
_STRUCT = re.compile(r"struct (\w+)(?: : \w+)? \{ ;")
_CONSTANTS = re.compile(r"(?:\[ )*cbuffer \w+ : register \( \{")
_REGISTERED = re.compile(rf"(?:\[ |\w+ )*{_RESOURCE} (?:< [^:]* > )?(\w+) (?:\[ )*: register \( ;")
_UNBOUND = re.compile(r";|(?:const )?(?:static|groupshared|typedef|enum) .*|[\w ]+ \( ;")


class Declaration(NamedTuple):
    names: frozenset[str] = frozenset()  # it matters only where one is used; if none, everywhere
    is_resource: bool = False
    is_independent: bool = True  # no other declaration decides where it is bound


@lru_cache(maxsize=4096)
def classify(text: str, outermost: str) -> Declaration:
    holds_resource = re.search(_RESOURCE, text) is not None
    if _SLOT.search(text) and not _BY_ORDER.search(text):
        if match := _REGISTERED.fullmatch(outermost):
            return Declaration(frozenset({match[1]}), is_resource=True)
        if _CONSTANTS.fullmatch(outermost) and not holds_resource:
            members = re.findall(r"\b([^\W\d]\w*) [^\w ]", text.partition("{")[2])
            return Declaration(frozenset(members), is_resource=True)
    if match := _STRUCT.fullmatch(outermost):
        return Declaration(frozenset({match[1]}), is_independent=not holds_resource)
    return Declaration(is_independent=bool(_UNBOUND.fullmatch(outermost)))
