"""Shaders: permutations, flags, compilers and SPIR-V analysis."""
