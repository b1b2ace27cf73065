"""An outage that was restored in steps, which a log gives as rows of one time and device."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Step:
    """These customers had their supply back at this time."""

    restored_at: datetime | None = None
    customers: int | None = None


def overall(steps: Sequence[Step]) -> Step:
    """All the customers, and when the last had supply. While a step is open, so is the outage."""
    times = [step.restored_at for step in steps if step.restored_at]
    counts = [step.customers for step in steps if step.customers is not None]
    return Step(max(times) if len(times) == len(steps) else None, sum(counts) if counts else None)


def customer_minutes(start: datetime, steps: Sequence[Step]) -> float | None:
    """None unless every step has its time and its customers."""
    total = 0.0
    for step in steps:
        if step.restored_at is None or step.customers is None:
            return None
        total += step.customers * max((step.restored_at - start).total_seconds(), 0) / 60
    return total
