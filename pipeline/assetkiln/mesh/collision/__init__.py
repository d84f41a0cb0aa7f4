"""Collision shapes: boxes and convex hulls around each mesh, in a GLB of their own."""
