"""Caches that are bounded in bytes, since one feeder may be a hundred times the size of another."""

import gc
import sys
from collections.abc import Callable
from threading import Lock
from types import FunctionType, ModuleType
from typing import ParamSpec, TypeVar

import numpy as np
from cachetools import LRUCache, cached
from django.conf import settings

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

_SHARED = (type, ModuleType, FunctionType)  # These lead to the whole program.


def cached_in_bytes(share: float) -> Callable[[Callable[Arguments, Value]], Callable[Arguments, Value]]:
    """As `lru_cache`, with room for this share of `CACHE_BYTES`. A result is weighed when it is stored."""
    return cached(LRUCache(share * settings.CACHE_BYTES, getsizeof=bytes_held), lock=Lock())


def bytes_held(value: object) -> int:
    """Of the value and all that it refers to, with each object counted once."""
    seen: set[int] = set()
    level = [value]
    total = 0
    while level:
        fresh = {id(one): one for one in level if not isinstance(one, _SHARED)}
        level = [one for key, one in fresh.items() if key not in seen]
        seen.update(fresh)
        total += sum(map(sys.getsizeof, level))  # An array's size includes its data only if it owns them.
        level = [*gc.get_referents(*level), *(one.base for one in level if isinstance(one, np.ndarray))]
    return total
