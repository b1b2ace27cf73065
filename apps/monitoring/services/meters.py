"""Each meter's health and bus goal at the last instant matched from its source."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from apps.genes.services.storage import load_model
from apps.grids.services.equipment import equipment
from apps.history.services.readings import read
from apps.monitoring.services.sources import by_source
from apps.monitoring.services.status import Status
from gridgene.readings import to_instant
from gridgene.resampling import reading_span, resample
from gridgene.samples import Catalogue, Samples
from gridgene.warning.matcher import NoticeKind

LOW_GOAL = 0.5  # A healthy reading is seldom further from its mean than half its historical range.
BAD_GOAL = 0.25
UNUSED = "unused"
STATES = ["reporting", "missing", "silent", "frozen", "dead", "step", "stale", UNUSED]


@dataclass(frozen=True)
class MeterHealth:
    name: str
    bus: str
    state: str  # one of `STATES`
    voltage_pu: float | None = None
    goal: float | None = None

    @property
    def tone(self) -> str:
        if self.state == UNUSED:
            return ""
        if self.state in ("dead", "step"):
            return "alarm" if self.state == "dead" else "caution"
        if self.state != "reporting":
            return "unknown"
        goal = 1 if self.goal is None else self.goal
        return "alarm" if goal < BAD_GOAL else "caution" if goal < LOW_GOAL else ""


def meter_health(status: Status) -> list[MeterHealth]:
    """One that the live model was not trained on is unused. While its source is overdue, a meter is stale."""
    if status.live is None:
        return []
    meters = equipment(status.grid).meters
    if not (status.is_current and status.monitor):
        return [MeterHealth(meter.name, meter.bus, "stale") for meter in meters]
    model = load_model(status.live.model_id)
    catalogue = model.basis.catalogue
    troubles = dict.fromkeys(status.dark_meters, "dead") | {
        name: notice.kind.removeprefix("meter_")
        for notice in status.notices
        if notice.kind.startswith("meter_")
        for name in notice.meters
    }
    stored = {(source.name, source.interval): source for source in status.sources}
    found = {}
    for key, indices in by_source(catalogue, status.monitor.late_meters).items():
        source = stored.get(key)
        instant = source.matched_until if source and not status.is_overdue(source) else None
        samples = _sample_at(status, catalogue, instant) if instant else None
        goals = model.goals(samples)[0] if samples else None
        for index in indices:
            if samples and goals is not None and not np.isnan(samples.totals[0, index]).all():
                state = "reporting", _number(samples.totals[0, index, 0]), _number(goals[index])
            else:
                state = "missing" if instant else "stale", None, None
            found[catalogue.names[index]] = troubles.get(catalogue.names[index], state[0]), *state[1:]
    return [MeterHealth(meter.name, meter.bus, *found.get(meter.name, (UNUSED,))) for meter in meters]


def unheard_meters(status: Status, names: Sequence[str]) -> list[str]:
    """Those of these meters that are silent, or whose source is overdue."""
    if not (names and status.live and status.monitor and status.is_current):
        return []
    unheard = {name for one in status.notices if one.kind == NoticeKind.METER_SILENT for name in one.meters}
    catalogue = load_model(status.live.model_id).basis.catalogue
    members = by_source(catalogue, status.monitor.late_meters)
    for source in status.overdue_sources:
        unheard.update(catalogue.names[index] for index in members.get((source.name, source.interval), ()))
    return [name for name in names if name in unheard]


def _sample_at(status: Status, catalogue: Catalogue, instant: datetime) -> Samples:
    samples = resample(read(status.grid, *reading_span(catalogue, instant, instant)), catalogue)
    return samples[samples.times == to_instant(instant)]


def _number(value: float) -> float | None:
    return round(float(value), 6) if np.isfinite(value) else None
