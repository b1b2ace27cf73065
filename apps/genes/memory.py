"""How much memory a model or a matcher holds, so that caches can be bounded in bytes."""

import gc
import sys
from types import FunctionType, ModuleType

import numpy as np

_SHARED = (type, ModuleType, FunctionType)  # These lead to the whole program.


def bytes_held(value: object) -> int:
    """Of the value and all that it refers to, with each object counted once."""
    seen: set[int] = set()
    waiting = [value]
    total = 0
    while waiting:
        one = waiting.pop()
        if id(one) in seen or isinstance(one, _SHARED):
            continue
        seen.add(id(one))
        total += sys.getsizeof(one)  # An array's size includes its data only if it owns them.
        waiting += [one.base] if isinstance(one, np.ndarray) else gc.get_referents(one)
    return total
