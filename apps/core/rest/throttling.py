"""The limit on each key's requests in a minute of the clock.

A process counts in memory and pools its count with the others' through the cache, once a second and on
another thread. So no request waits for Redis, and without Redis each process still keeps the limit.
"""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.core.cache import caches
from redis import RedisError
from rest_framework.throttling import BaseThrottle

from apps.core.access import Actor

WINDOW_SECONDS = 60
POOLING_SECONDS = 1

logger = logging.getLogger(__name__)


@dataclass
class Tally:
    own: int = 0
    pooled: int = 0  # of `own`
    others: int = 0


class Limiter:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pooler = ThreadPoolExecutor(1)
        self._window = 0
        self._pool_at = 0.0
        self._tallies: dict[str, Tally] = {}

    def admits(self, key: str, limit: int, now: float) -> bool:
        with self._lock:
            # A request may be overtaken as the minute turns. Any earlier, the clock has been set back.
            if (window := int(now // WINDOW_SECONDS)) not in (self._window, self._window - 1):
                self._window = window
                self._tallies = {}
                self._pool_at = now
            tally = self._tallies.setdefault(key, Tally())
            tally.own += 1
            if now >= self._pool_at:
                self._pool_at = float("inf")  # until this round has ended
                self.pooling = self._pooler.submit(self._pool, self._window, dict(self._tallies), now)
            return tally.own + tally.others <= limit

    def _pool(self, window: int, tallies: dict[str, Tally], now: float) -> None:
        cache = caches["request_counts"]
        try:
            for key, tally in tallies.items():
                if (own := tally.own) > tally.pooled:
                    cache.add(name := f"requests:{key}:{window}", 0, 2 * WINDOW_SECONDS)
                    tally.others = cache.incr(name, own - tally.pooled) - own
                    tally.pooled = own
        except RedisError as error:
            logger.info("Each process keeps the rate limit alone for now: %s", error)
        finally:
            self._pool_at = now + POOLING_SECONDS


_limiter = Limiter()


class KeyThrottle(BaseThrottle):
    def allow_request(self, request: Any, view: Any) -> bool:
        if not (isinstance(request.auth, Actor) and request.auth.key):
            return True
        self._now = time.time()
        return _limiter.admits(str(request.auth.key.pk), settings.API_REQUESTS_PER_MINUTE, self._now)

    def wait(self) -> float:
        return WINDOW_SECONDS - self._now % WINDOW_SECONDS
