"""Readers of model formats other than glTF, and of compressed glTF."""
