"""Pixel shaders grouped by input signature across a project. A change of group rolls the context.

The parent process runs this on every build, so it imports no compiler.
"""

from collections.abc import Mapping

from assetkiln.shader_facts import Entries
from assetkiln_shaders.details import ShaderSummary, SignatureGroup, SignatureMerge


def signature_groups(facts: Mapping[str, Entries]) -> ShaderSummary:
    """Pixel shaders by input signature, and what preserve-inputs would do to those groups.

    `facts` has what each source told on `shader_facts.STAGES`.
    """
    shaders = [
        (f"{source}:{name}", interface)
        for source, fact in sorted(facts.items())
        for name, entry in fact.items()
        if entry.stage == "pixel"
        for interface in entry.interfaces
    ]
    groups: dict[str, set[str]] = {}
    declaring: dict[str, dict[str, set[str]]] = {}  # by declared inputs, then by signature now
    for name, interface in shaders:
        declared = interface.preserved_signature
        now = declared if interface.preserves_inputs else interface.signature
        groups.setdefault(now, set()).add(name)
        declaring.setdefault(declared, {}).setdefault(now, set()).add(name)
    merges = [
        SignatureMerge(declared, len(parts), sorted(set().union(*parts.values())))
        for declared, parts in sorted(declaring.items())
        if len(parts) > 1
    ]

    def effect(signature: str) -> str:
        homes = [parts for parts in declaring.values() if signature in parts]
        if len(homes) > 1:
            return "splits it: its shaders read the same inputs but declare different ones"
        if len(homes[0]) > 1:
            return "merges it with a group that declares the same inputs"
        return "changes nothing: no other group declares the same inputs"

    listed = [SignatureGroup(key, sorted(groups[key]), effect(key)) for key in sorted(groups)]
    return ShaderSummary(listed, len(declaring), merges)
