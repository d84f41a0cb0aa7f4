"""Print, as constraints for pip, the versions of the libraries that a shared cache depends on."""

from argparse import ArgumentParser, Namespace

from assetkiln.engine.steps import library_versions


def add_arguments(parser: ArgumentParser) -> None:
    pass


def run(arguments: Namespace) -> int:
    for name, version in library_versions().items():
        print(f"{name}=={version}")
    return 0
