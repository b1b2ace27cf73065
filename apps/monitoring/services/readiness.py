"""Which instants readings bear on, and when an instant is due to be matched.

An instant waits, for the grace period at most, for the meters that have been reporting on time. It never
waits for those that come in batches or have gone dark: their readings are matched when they come.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from apps.history.services.backlog import Arrival
from gridgene.readings import MICROSECOND, REGISTERS, TIME, Readings, to_datetime, to_instant
from gridgene.samples import Catalogue

NEVER = np.datetime64(0, "us")


@dataclass(frozen=True, eq=False)
class Bearing:
    """The instants of each reading by one of a catalogue's meters. Each array is (readings,)."""

    meters: np.ndarray  # indices into the catalogue's
    own: np.ndarray  # the first instant that it stands for
    complete: np.ndarray  # the last instant for which its meter now owes nothing
    has_value: np.ndarray


def bearing(readings: Readings, catalogue: Catalogue) -> Bearing:
    columns = readings.columns_in(catalogue.names)
    known = readings[columns >= 0]
    meters = columns[columns >= 0]
    step = catalogue.sampling.interval // MICROSECOND
    intervals = catalogue.intervals_us[meters]
    is_value = ~np.isnan(known.values)
    is_register = is_value[:, [one.quantity in REGISTERS for one in known.measurands]].any(axis=1)
    # A register closes the interval before it. A fast meter's readings are averaged from the instant on.
    stamps = known.times.view(np.int64) - is_register * intervals - (step - intervals).clip(0) // 2
    complete = catalogue.sampling.snap(stamps + intervals) - np.timedelta64(step, "us")
    return Bearing(meters, catalogue.sampling.snap(stamps), complete, is_value.any(axis=1))


def earliest_instants(
    arrivals: Sequence[Arrival], catalogue: Catalogue, since: datetime
) -> dict[str, datetime]:
    """For each meter, the first instant from `since` on for which these readings give a value."""
    none = np.iinfo(np.int64).max
    earliest = np.full(len(catalogue.meters), none)
    for arrival in arrivals:
        borne = bearing(arrival.readings, catalogue)
        rows = borne.has_value & (borne.own >= to_instant(since))
        np.minimum.at(earliest, borne.meters[rows], borne.own[rows].view(np.int64))
    found = np.flatnonzero(earliest < none)
    return {catalogue.names[meter]: to_datetime(earliest.view(TIME)[meter]) for meter in found}


@dataclass(frozen=True)
class Due:
    until: datetime  # the last instant that may be matched
    look_again_at: datetime | None  # when the grace of those left waiting runs out


def due(
    arrivals: Sequence[Arrival], catalogue: Catalogue, awaited: np.ndarray, *, grace: timedelta, now: datetime
) -> Due:
    """`awaited` is (meters,), and marks those that an instant waits for. A blank reading is a report too."""
    complete = np.full(len(catalogue.meters), NEVER)
    offers = []
    for arrival in arrivals:
        borne = bearing(arrival.readings, catalogue)
        if len(borne.meters):
            np.maximum.at(complete, borne.meters, borne.complete)
            # One meter whose clock runs ahead must not make the others late.
            overdue_at = max(arrival.received_at, to_datetime(arrival.readings.times.max())) + grace
            offers.append((np.minimum(borne.own, borne.complete).max(), overdue_at))
    newest = max((instant for instant, _ in offers), default=NEVER)
    until = max([complete[awaited].min(initial=newest), *(instant for instant, at in offers if at <= now)])
    return Due(to_datetime(until), min((at for instant, at in offers if instant > until), default=None))
