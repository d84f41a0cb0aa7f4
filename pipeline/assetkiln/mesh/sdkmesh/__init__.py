"""SDKMESH, version 2: the model format that DirectXTK loads. docs/sdkmesh.md describes it."""
