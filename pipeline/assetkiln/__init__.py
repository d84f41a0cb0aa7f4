"""The assetkiln library: algorithms, file formats and the build engine."""
