"""Meshes: read a scene, split, order and pack it, and write it."""
