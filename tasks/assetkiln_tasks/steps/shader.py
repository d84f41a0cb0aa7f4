"""Shaders: HLSL in; a module for each distinct permutation out."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct, convert

from assetkiln.model import Context, Cooked, Metric, Record, Step
from assetkiln_shaders.settings import ShaderSettings
from assetkiln_tasks.steps import STOCK_ENGINES


def cook(context: Context, settings: ShaderSettings) -> None:
    from assetkiln_shaders import outputs

    outputs.cook(context, settings)


def verify(context: Context, settings: ShaderSettings, cooked: Cooked) -> None:
    from assetkiln_shaders import outputs

    outputs.verify(context, settings, cooked)


def inspect(context: Context, settings: ShaderSettings) -> Mapping[str, Any]:
    from assetkiln_shaders import outputs

    return outputs.inspect(context, settings)


def summarize(records: Sequence[Record]) -> Struct:
    from assetkiln.shader_facts import STAGES, Entries
    from assetkiln_shaders.signatures import signature_groups

    return signature_groups(
        {
            record.source: convert(facts[0], Entries)
            for record in records
            for topic, facts in record.facts.items()
            if topic.startswith(STAGES)
        }
    )


def closing_line(records: Sequence[Record]) -> str:
    from assetkiln_shaders.details import ShaderDetails

    built = (record.details_as(ShaderDetails) for record in records if record.outputs)
    ways = sorted({details.made_by for details in built})
    return f"Shaders are compiled to {', and to '.join(ways)}." if ways else ""


STEP = Step(
    name="shader",
    suffixes=(".hlsl", ".fx", ".slang"),
    unread=dict.fromkeys(
        (".glsl", ".vert", ".tesc", ".tese", ".geom", ".frag", ".comp"),
        'GLSL is not compiled. If it is HLSL, give it a rule with `kind = "shader"`',
    ),
    settings=ShaderSettings,
    cook=cook,
    code=("assetkiln_shaders",),
    libraries=("slangpy",),
    confers=True,  # on the locations of semantics
    preload=("assetkiln_shaders.outputs",),
    metrics={
        "permutations": Metric("Permutations", headline=True),
        "compiles": Metric("Compiles"),
        "modules": Metric("Modules", headline=True),
        "instructions": Metric("Instructions", total="max", headline=True),
    },
    profiles={
        **dict.fromkeys(STOCK_ENGINES),
        "d3d11": {"target": "dxbc"},
        "d3d12": {"target": "dxil"},
        "debug": {"optimize": False, "debug_info": True},
        "profile": {"optimize": True, "debug_info": True},
        "retail": {
            "optimize": True,
            "debug_info": False,
            "extra_flags": ["full-precompile", "strip-name", "strip-hash"],
        },
    },
    verify=verify,
    details="assetkiln_shaders.details:ShaderDetails",
    page="assetkiln_tasks.pages.shader",
    inspect=inspect,
    output_suffixes=(".spv",),
    summarize=summarize,
    closing_line=closing_line,
    summary="assetkiln_shaders.details:ShaderSummary",
)
