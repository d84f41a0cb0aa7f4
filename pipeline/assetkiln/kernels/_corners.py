"""Corner c is of triangle c // 3."""

import cython
from cython import uint


@cython.cfunc
@cython.nogil
@cython.inline
def onward(corner: uint, steps: uint) -> uint:
    return corner - corner % 3 + (corner % 3 + steps) % 3
