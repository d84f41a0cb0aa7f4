"""Fewer draws: static meshes are joined where they are near, and repeats become instances."""
