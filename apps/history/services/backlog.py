"""A grid's readings from an instant on, a bounded stretch at a time, for matching."""

from dataclasses import dataclass
from datetime import datetime

from apps.grids.models import Grid
from apps.history import blocks
from apps.history.services.readings import between, blocks_between
from gridgene.readings import Readings, Sampling

STRETCH_READINGS = 100_000  # One grid's backlog holds up the others for a fraction of a second at most.


@dataclass(frozen=True)
class Arrival:
    readings: Readings
    received_at: datetime


@dataclass(frozen=True)
class Stretch:
    arrivals: list[Arrival]  # in order of arrival
    until: datetime  # the `until` asked for, or earlier if readings were left for the next stretch


def stretch(grid: Grid, sampling: Sampling, *, after: datetime, until: datetime) -> Stretch:
    """Every reading of some of the first instants that follow `after`, up to and with `until`."""
    start, end = sampling.boundary_after(after), sampling.boundary_after(until)
    heads = blocks_between(grid, start, end).order_by("first_at").values_list("first_at", "count")
    total = 0
    for first_at, count in heads:
        if total >= STRETCH_READINGS and first_at > start:
            until = min(until, sampling.instant_until(first_at) + sampling.interval)
            end = sampling.boundary_after(until)
            break
        total += count
    rows = blocks_between(grid, start, end).order_by("pk").values_list("data", "received_at") if total else ()
    arrivals = [Arrival(between(blocks.decode(data), start, end), received_at) for data, received_at in rows]
    return Stretch([arrival for arrival in arrivals if len(arrival.readings)], until)
