"""The assetkiln library: algorithms, file formats and the build engine."""

__version__ = "0.2.0"
