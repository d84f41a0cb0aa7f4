"""Weld, split and order: from packed vertices to chunks that take 16-bit indices."""
