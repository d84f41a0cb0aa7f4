"""Print the JSON Schema of assetkiln.toml or of manifest.json, for editors and loaders."""

from argparse import ArgumentParser, Namespace

import msgspec

from assetkiln.engine.steps import installed_steps
from assetkiln.schemas import config_schema, manifest_schema

_SCHEMAS = {"config": config_schema, "manifest": manifest_schema}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", choices=_SCHEMAS, help="config is assetkiln.toml")


def run(arguments: Namespace) -> int:
    schema = _SCHEMAS[arguments.file](installed_steps())
    print(msgspec.json.format(msgspec.json.encode(schema, enc_hook=str)).decode())
    return 0
