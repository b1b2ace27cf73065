"""The reliability indices of IEEE 1366, from the outage log.

SAIFI = Σ Nᵢ / N_T, SAIDI = Σ rᵢ Nᵢ / N_T and CAIDI = SAIDI / SAIFI, over the sustained interruptions: Nᵢ
customers were out for rᵢ minutes, of the N_T who are served. Each step of a restoration counts by itself.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from statistics import fmean, stdev
from typing import NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

from django.db.models import Count, F, Max, Min, QuerySet
from django.utils import timezone

from apps.grids.models import Grid, Meter
from apps.history.models import Fault
from apps.history.restoration import Step
from apps.monitoring.models import Fleet
from gridgene import archive
from gridgene.faults import Onset

MINUTE = timedelta(minutes=1)
DAY = timedelta(days=1)
LONGEST_MOMENTARY = timedelta(minutes=5)
MAJOR_DAY_BETAS = 2.5
THRESHOLD_YEARS = 5
MIN_THRESHOLD_DAYS = 30  # with an interruption. Fewer give too rough a standard deviation.
FIRST_YEAR = 1900
LAST_YEAR = 2200
RANKINGS = {"saidi": "SAIDI", "saifi": "SAIFI", "customer_minutes": "Customer-minutes", "outages": "Outages"}


class Outage(NamedTuple):
    """The sustained part of a logged outage."""

    grid_id: UUID
    day: date  # on which it began, in its grid's zone
    customers: int
    customer_minutes: float
    is_incomplete: bool  # The log lacks the customers or the restoration of a step, which is left out.


@dataclass(frozen=True)
class Indices:
    customers_served: int | None
    outages: int
    customer_interruptions: int
    customer_minutes: float
    is_unknown: bool  # There were outages, and the log says of none how many customers were out for how long.

    @classmethod
    def of(cls, outages: Sequence[Outage], customers_served: int | None) -> "Indices":
        return cls(
            customers_served,
            sum(outage.customers > 0 for outage in outages),
            sum(outage.customers for outage in outages),
            sum(outage.customer_minutes for outage in outages),
            bool(outages) and all(outage.is_incomplete and not outage.customers for outage in outages),
        )

    def _per_customer(self, total: float) -> float | None:
        return total / self.customers_served if self.customers_served and not self.is_unknown else None

    @property
    def saidi(self) -> float | None:
        return self._per_customer(self.customer_minutes)

    @property
    def saifi(self) -> float | None:
        return self._per_customer(self.customer_interruptions)

    @property
    def caidi(self) -> float | None:
        return self.customer_minutes / self.customer_interruptions if self.customer_interruptions else None


@dataclass(frozen=True)
class FeederReliability:
    grid: Grid
    all_days: Indices
    ordinary_days: Indices  # without the major event days
    incomplete: int


@dataclass(frozen=True)
class Reliability:
    """The two totals are over the feeders whose customers served are known."""

    start: date
    end: date  # inclusive
    logged_from: date  # the day of the oldest outage in the log
    logged_until: date  # of the newest
    all_days: Indices
    ordinary_days: Indices
    major_days: list[date]
    years_without_threshold: list[int]  # Too little is logged before them to tell a major event day.
    feeders: list[FeederReliability]  # worst first

    @property
    def incomplete(self) -> int:
        return sum(feeder.incomplete for feeder in self.feeders)

    @property
    def feeders_left_out(self) -> int:
        return sum(feeder.all_days.customers_served is None for feeder in self.feeders)

    @property
    def feeders_counted_by_meters(self) -> int:
        """Their indices are too high if some customers have no smart meter."""
        return sum(
            bool(one.all_days.customers_served and not one.grid.customers_served) for one in self.feeders
        )


def reliability(
    utility_id: UUID,
    grids: QuerySet[Grid],
    *,
    year: int | None = None,
    without_planned: bool = False,
    ranking: str = "saidi",
) -> Reliability | None:
    """Of a calendar year, or else of the last 365 days. None if these grids have no outage log."""
    by_id = {grid.pk: grid for grid in grids.only("name", "time_zone", "customers_served")}
    faults = Fault.objects.filter(grid__in=list(by_id))
    logged = faults.aggregate(oldest=Min("time"), newest=Max("time"))
    if logged["oldest"] is None:
        return None
    today = timezone.localdate()
    start, end = (date(year, 1, 1), date(year, 12, 31)) if year else (today - 364 * DAY, today)
    faults = faults.filter(time__range=(_midnight(start - DAY), _midnight(end + 2 * DAY)))
    outages: dict[UUID, list[Outage]] = {grid_id: [] for grid_id in by_id}
    for outage in _outages(
        faults.exclude(onset=Onset.PLANNED) if without_planned else faults, by_id.values()
    ):
        if start <= outage.day <= end:
            outages[outage.grid_id].append(outage)
    served = _customers_served(by_id.values(), outages)
    fleet = Fleet.objects.filter(utility=utility_id).first() or Fleet()
    major_days = {day for day in map(date.fromisoformat, fleet.major_days) if start <= day <= end}

    def indices(own: Sequence[Outage], customers: int | None) -> tuple[Indices, Indices]:
        ordinary = [outage for outage in own if outage.day not in major_days]
        return Indices.of(own, customers), Indices.of(ordinary, customers)

    feeders = [
        FeederReliability(by_id[pk], *indices(own, served.get(pk)), sum(one.is_incomplete for one in own))
        for pk, own in outages.items()
    ]
    feeders.sort(
        key=lambda one: (-(getattr(one.ordinary_days, ranking) or 0), -one.all_days.customer_minutes)
    )
    return Reliability(
        start,
        end,
        timezone.localdate(logged["oldest"]),
        timezone.localdate(logged["newest"]),
        *indices([outage for pk in served for outage in outages[pk]], sum(served.values()) or None),
        sorted(major_days),
        sorted({start.year, end.year} - set(fleet.years_with_threshold)),
        feeders,
    )


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def _outages(faults: QuerySet[Fault], grids: Iterable[Grid]) -> Iterator[Outage]:
    """Those that have begun. A planned one may lie ahead."""
    zones = {grid.pk: ZoneInfo(grid.time_zone) for grid in grids}
    begun = faults.filter(time__lte=timezone.now())
    duration = F("restored_at") - F("time")  # It loads much faster than a second time would.
    for grid_id, start, lasted, customers, stored_steps in begun.values_list(
        "grid", "time", duration, "customers", "stored_steps"
    ):
        restored_at = None if lasted is None else start + lasted
        steps = (
            archive.from_plain(stored_steps, list[Step]) if stored_steps else [Step(restored_at, customers)]
        )
        yield Outage(grid_id, start.astimezone(zones[grid_id]).date(), *_sustained(start, steps))


def _sustained(start: datetime, steps: Iterable[Step]) -> tuple[int, float, bool]:
    """The last three fields of an `Outage`."""
    customers = 0
    customer_minutes = 0.0
    is_incomplete = False
    for step in steps:
        if step.restored_at and step.restored_at - start <= LONGEST_MOMENTARY:
            continue
        if step.restored_at is None or step.customers is None:
            is_incomplete = True
        else:
            customers += step.customers
            customer_minutes += step.customers * ((step.restored_at - start) / MINUTE)
    return customers, customer_minutes, is_incomplete


def _customers_served(grids: Iterable[Grid], outages: Mapping[UUID, Sequence[Outage]]) -> dict[UUID, int]:
    """Where it is known. A meter table that lists fewer customers than one outage hit lacks some."""
    given = {grid.pk: grid.customers_served for grid in grids if grid.customers_served}
    customers = Meter.objects.filter(grid__in=outages.keys() - given.keys()).exclude(transformer="")
    return given | {
        grid_id: count
        for grid_id, count in customers.order_by().values_list("grid").annotate(count=Count("*"))
        if all(outage.customers <= count for outage in outages[grid_id])
    }


def find_major_days(utility_id: UUID) -> None:
    """By the 2.5 beta method, over the whole utility.

    Customer-minutes stand in for SAIDI: dividing by the customers served moves days and threshold alike.
    """
    grids = list(Grid.objects.filter(utility=utility_id).only("time_zone"))
    daily: dict[date, float] = defaultdict(float)
    for outage in _outages(Fault.objects.filter(grid__in=grids), grids):
        daily[outage.day] += outage.customer_minutes
    years = range(min(daily, default=date.max).year, timezone.now().year + 2)
    thresholds = {year: threshold for year in years if (threshold := _threshold(daily, year))}
    major_days = sorted(day for day, total in daily.items() if total > thresholds.get(day.year, math.inf))
    found = {"major_days": [day.isoformat() for day in major_days], "years_with_threshold": list(thresholds)}
    Fleet.objects.update_or_create(utility_id=utility_id, defaults=found)


def _threshold(daily: Mapping[date, float], year: int) -> float | None:
    """exp(α + 2.5 β), from the logarithms of the days with an interruption in the years before."""
    logs = [
        math.log(total) for day, total in daily.items() if total and 0 < year - day.year <= THRESHOLD_YEARS
    ]
    return math.exp(fmean(logs) + MAJOR_DAY_BETAS * stdev(logs)) if len(logs) >= MIN_THRESHOLD_DAYS else None
