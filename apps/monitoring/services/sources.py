"""A grid's sources: the meters that report alike, such as its SCADA and its smart meters."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from apps.monitoring.services.readiness import NEVER
from gridgene.readings import to_datetime, to_instant
from gridgene.samples import Catalogue

ON_TIME_INTERVALS = 3  # Readings that are further behind the grid's newest are late.
SCADA = "SCADA"
SMART_METERS = "Smart meters"
METERS = "Meters"  # where the meter table tells of no customers


@dataclass(frozen=True)
class Source:
    name: str
    interval: timedelta
    may_lag: bool  # It delivers in batches, so being hours behind is no trouble.
    meters: int
    reporting: int  # those of them that are up to date with it
    matched_until: datetime | None  # its newest instant; none if it has given nothing since training


def by_source(catalogue: Catalogue, late_meters: Collection[str]) -> dict[tuple[str, timedelta], list[int]]:
    """The indices of each source's meters, by its name and interval."""
    others = SCADA if any(meter.transformer for meter in catalogue.meters) else METERS
    late = set(late_meters)
    groups = defaultdict(list)
    for index, meter in enumerate(catalogue.meters):
        name = SMART_METERS if meter.transformer else f"{others}, late" if meter.name in late else others
        groups[name, catalogue.intervals[index]].append(index)
    return dict(sorted(groups.items()))


@dataclass(frozen=True, eq=False)
class Sources:
    """How far each of a catalogue's meters has reported."""

    catalogue: Catalogue
    reached: np.ndarray  # (meters,) each one's last instant with a value, or `NEVER`
    late_meters: Collection[str]

    def members(self) -> list[tuple[Source, list[int]]]:
        """Each source, with the indices of its meters."""
        groups = by_source(self.catalogue, self.late_meters)
        return [(self._source(*key, indices), indices) for key, indices in groups.items()]

    def _source(self, name: str, interval: timedelta, indices: list[int]) -> Source:
        may_lag = name not in (SCADA, METERS)
        newest = self.reached[indices].max()
        if newest == NEVER:
            return Source(name, interval, may_lag, len(indices), 0, None)
        reporting = int(self._are_near(to_datetime(newest))[indices].sum())
        return Source(name, interval, may_lag, len(indices), reporting, to_datetime(newest))

    def _are_near(self, instant: datetime) -> np.ndarray:
        return self.reached >= to_instant(instant - ON_TIME_INTERVALS * self.catalogue.sampling.interval)

    def awaited(self, position: datetime) -> np.ndarray:
        """(meters,) True for those that the instant after `position` waits for."""
        if (self.reached == NEVER).all():
            is_expected = np.array([not meter.transformer for meter in self.catalogue.meters])
        else:
            is_expected = self._are_near(position)
        late = set(self.late_meters)
        return is_expected & np.array([name not in late for name in self.catalogue.names])

    def lagging(self, since: datetime, trained_until: datetime) -> dict[str, datetime]:
        """The meters of each source that may lag and has reached `since`, with the instant that it has."""
        return {
            self.catalogue.names[index]: until
            for source, indices in self.members()
            if source.may_lag and (until := source.matched_until or trained_until) >= since
            for index in indices
        }
