"""What a benchmark reports, and how it times."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    target: str
    met: bool  # the target holds, and the answers agree
    figures: Mapping[str, float | int | str | bool]  # each name ends in its unit
    ratio: float | None = None  # the peer's time over ours; the least, where there are several


def best_seconds(work: Callable[[], object], *, repeats: int = 5, calls: int = 1) -> float:
    """Wall time of one call, from the fastest of `repeats` rounds: the others only add noise."""
    rounds = []
    for _ in range(repeats):
        start = time.perf_counter()
        for _ in range(calls):
            work()
        rounds.append((time.perf_counter() - start) / calls)
    return min(rounds)
