"""Hot loops, written in Python and compiled by Cython's pure-Python mode. Arrays in, arrays out.

A kernel frees the GIL. It is compiled without bounds checks, so callers hand it only indices that
have been checked. It gives the same bytes on every system, so it uses integers of a stated width,
and of the C library's mathematics only what IEEE 754 fixes: sqrt, fabs, floor, rint.

A module whose name starts with an underscore holds C functions that kernels share. It is not
compiled by itself, but into each kernel that imports from it.

After editing one, run `python hatch_build.py`.
"""
