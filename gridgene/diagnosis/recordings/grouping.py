"""Which of a grid's records, arriving one by one from clocks that disagree, are of one event."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from gridgene.phasors import FaultType

CLOCK_TOLERANCE = timedelta(seconds=15)  # Recorders without a time source drift seconds apart.
SAME_INSTANT = timedelta(milliseconds=50)


@dataclass(frozen=True)
class Arrival:
    """`time` and `fault_type` are those of the record's `Description`, with the time given its zone."""

    meter: str
    time: datetime
    fault_type: FaultType | None = None


def group_arrivals(arrivals: Sequence[Arrival]) -> list[list[int]]:
    """Events in order of time, each as indices into `arrivals`, whatever order those came in.

    A record joins the earliest event that began within `CLOCK_TOLERANCE` and whose faulted phases it shares.
    A meter's later record is of a later event, so repeated faults pair off in turn; one sent twice is not.
    """
    events: list[list[int]] = []
    recent: deque[list[int]] = deque()
    for index, arrival in sorted(enumerate(arrivals), key=lambda entry: (entry[1].time, entry[1].meter)):
        while recent and arrival.time - arrivals[recent[0][0]].time > CLOCK_TOLERANCE:
            recent.popleft()
        for event in recent:
            if all(_may_share_event(arrivals[member], arrival) for member in event):
                event.append(index)
                break
        else:
            events.append([index])
            recent.append(events[-1])
    return events


def _may_share_event(earlier: Arrival, later: Arrival) -> bool:
    if earlier.meter == later.meter:
        return later.time - earlier.time <= SAME_INSTANT
    first, second = (set((arrival.fault_type or FaultType.NONE).phases) for arrival in (earlier, later))
    return not first or not second or bool(first & second)
