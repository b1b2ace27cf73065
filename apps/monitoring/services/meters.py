"""Each meter's health and bus goal at the last instant matched from its source."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from apps.genes.services.storage import load_model
from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.history.services.readings import read
from apps.monitoring.services.sources import by_source
from apps.monitoring.services.status import Status
from gridgene.readings import to_instant
from gridgene.resampling import reading_span, resample
from gridgene.warning.matcher import Model, NoticeKind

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
        reporting = _reporting(status.grid, model, instant) if instant else {}
        for meter in (catalogue.meters[index] for index in indices):
            absent = MeterHealth(meter.name, meter.bus, "missing" if instant else "stale")
            health = reporting.get(meter.name, absent)
            found[meter.name] = replace(health, state=troubles.get(meter.name, health.state))
    unused = (MeterHealth(meter.name, meter.bus, UNUSED) for meter in meters)
    return [replace(found.get(one.name, one), bus=one.bus) for one in unused]


def _reporting(grid: Grid, model: Model, instant: datetime) -> dict[str, MeterHealth]:
    catalogue = model.basis.catalogue
    samples = resample(read(grid, *reading_span(catalogue, instant, instant)), catalogue)
    samples = samples[samples.times == to_instant(instant)]
    if not len(samples):
        return {}
    voltages = samples.totals[0, :, 0]
    goals = model.goals(samples)[0]
    reporting = {}
    for index in np.unique(catalogue.meter_index[~np.isnan(samples.values[0])]):
        meter = catalogue.meters[index]
        figures = _number(voltages[index]), _number(goals[index])
        reporting[meter.name] = MeterHealth(meter.name, meter.bus, "reporting", *figures)
    return reporting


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


def _number(value: float) -> float | None:
    return round(float(value), 6) if np.isfinite(value) else None
