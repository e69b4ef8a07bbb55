"""How threads divide the steps of one fit, without Python and without relying on each other.

Every thread takes every step, on its own copy of the weights. A step's batch is cut into shares. A thread
works out its own share's gradient, and any that nobody has begun, and posts them on a board for the rest.
The sum is the same whoever did the work, so a thread that the system holds up costs only its help.
"""

from typing import Any, NamedTuple

from numba import types
from numba.extending import intrinsic

from qmlbench.backends.native.kernels.lanes import Pointer, routine, skip
from qmlbench.records.base import Array

_BEGUN, _POSTED = 1, 2


class Board(NamedTuple):
    marks: Array  # (steps, shares): how far each share has come. They start as zeros.
    posts: Array  # flat: for each step and share, its part of the loss and then of the gradient
    patience: int  # how often to look for a share that was begun, before working it out too


@intrinsic
def _read_mark(typing: Any, mark: Any) -> Any:
    return types.int64(mark), lambda _, builder, __, values: builder.load_atomic(values[0], "acquire", 8)


@intrinsic
def _set_mark(typing: Any, mark: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store_atomic(values[1], values[0], "release", 8)

    return types.void(mark, types.int64), lower


@routine
def claim(mark: Pointer) -> bool:
    """Whether nobody had begun the share. Two threads may both get it, which only wastes work."""
    if _read_mark(mark):
        return False
    _set_mark(mark, _BEGUN)
    return True


@routine
def arrives(mark: Pointer, patience: int) -> bool:
    """Whether the share is posted in time."""
    while patience and _read_mark(mark) != _POSTED:
        patience -= 1
    return patience > 0


@routine
def post(loss: float, gradient: Pointer, size: int, place: Pointer, mark: Pointer) -> None:
    place[0] = loss
    for weight in range(size):
        place[1 + weight] = gradient[weight]
    _set_mark(mark, _POSTED)


@routine
def add_up(posts: Pointer, shares: int, size: int, gradient: Pointer) -> float:
    """Set the step's gradient, and return its loss."""
    loss = 0.0
    for weight in range(size):
        gradient[weight] = 0.0
    for share in range(shares):
        place = skip(posts, share * (1 + size))
        loss += place[0]
        for weight in range(size):
            gradient[weight] += place[1 + weight]
    return loss
