"""Which of a grid's records, arriving one by one from clocks that disagree, are of one event."""

from collections import deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import combinations

from gridgene.phasors import PHASES, FaultType

CLOCK_TOLERANCE = timedelta(seconds=15)  # Recorders without a time source drift seconds apart.
SAME_INSTANT = timedelta(milliseconds=50)


@dataclass(frozen=True)
class Arrival:
    """`time` and `fault_type` are those of the record's `Description`, with the time given its zone.

    `phases` are those that it measured. Records with the same `batch` were sent as one event.
    """

    meter: str
    time: datetime
    fault_type: FaultType | None = None
    phases: str = PHASES
    batch: Hashable = None


def group_arrivals(arrivals: Sequence[Arrival]) -> list[list[int]]:
    """Events in order of time, each as indices into `arrivals`, whatever order those came in.

    A batch stays together, whatever its clocks say. It joins the earliest event that began within
    `CLOCK_TOLERANCE` and whose faulted phases it shares. A meter's later record is of a later event, so
    repeated faults pair off in turn; one sent twice is not.
    """
    batches: dict[Hashable, list[int]] = {}
    for index, arrival in sorted(enumerate(arrivals), key=lambda entry: (entry[1].time, entry[1].meter)):
        batches.setdefault((arrival.batch, index if arrival.batch is None else None), []).append(index)
    events: list[list[int]] = []
    recent: deque[list[int]] = deque()
    for batch in batches.values():
        while recent and arrivals[batch[0]].time - arrivals[recent[0][0]].time > CLOCK_TOLERANCE:
            recent.popleft()
        for event in recent:
            if all(
                _may_share_event(arrivals[member], arrivals[index]) for member in event for index in batch
            ):
                event += batch
                break
        else:
            events.append(batch)
            recent.append(batch)
    return events


def could_be_one_event(arrivals: Sequence[Arrival]) -> bool:
    """Whatever their clocks say: each is of another meter, and their faulted phases overlap."""
    is_distinct = len({arrival.meter for arrival in arrivals}) == len(arrivals)
    return is_distinct and all(_may_share_event(*pair) for pair in combinations(arrivals, 2))


def event_time(times: Sequence[datetime]) -> datetime:
    """The earliest of its records' times, passing over clocks that are far from the others."""
    middle = sorted(times)[len(times) // 2]
    return min(time for time in times if middle - time <= CLOCK_TOLERANCE)


def _may_share_event(earlier: Arrival, later: Arrival) -> bool:
    if earlier.meter == later.meter:
        return abs(later.time - earlier.time) <= SAME_INSTANT
    first, second = map(_faulted_phases, (earlier, later))
    return not first or not second or bool(first & second)


def _faulted_phases(arrival: Arrival) -> set[int]:
    """A fault on one phase moves the others too, so only a record of all three can say which it was."""
    return set(arrival.fault_type.phases) if arrival.fault_type and arrival.phases == PHASES else set()
