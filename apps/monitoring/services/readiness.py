"""When an instant may be matched: once every meter has got that far, or the grace period has passed."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from apps.history.services.backlog import Arrival
from gridgene.readings import Readings, to_datetime
from gridgene.resampling import resample
from gridgene.samples import Samples
from gridgene.warning.matcher import Basis


@dataclass(frozen=True)
class Ready:
    samples: Samples
    arrived_at: datetime  # of the first reading among them
    look_again_at: datetime | None  # when the grace of those left waiting runs out


def ready_samples(arrivals: list[Arrival], basis: Basis, *, grace: timedelta, now: datetime) -> Ready:
    readings = Readings.join([arrival.readings for arrival in arrivals])
    samples = resample([readings], basis.catalogue)
    # A meter that reports a blank has reported.
    columns, rows = readings.columns_in(basis.meters), _rows(samples, readings.times)
    reached = np.zeros(len(basis.meters), np.int64)
    np.maximum.at(reached, columns[columns >= 0], rows[columns >= 0])
    count = int(reached.min())
    waiting = []
    for arrival in arrivals if count < len(samples) else ():
        times = arrival.readings.times
        reach = int(_rows(samples, times).max())
        # One meter whose clock runs ahead must not make the others late.
        due = max(arrival.received_at, to_datetime(times.max())) + grace
        if due <= now:
            count = max(count, reach)
        else:
            waiting.append((reach, due))
    arrived_at = min((arrival.received_at for arrival in arrivals), default=now)
    return Ready(
        samples[:count], arrived_at, min((due for reach, due in waiting if reach > count), default=None)
    )


def _rows(samples: Samples, times: np.ndarray) -> np.ndarray:
    """How many of the samples lie at or before each time's instant."""
    return np.searchsorted(samples.times, samples.sampling.snap(times), side="right")
