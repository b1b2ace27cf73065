"""Each meter's health and bus goal at the last instant matched."""

from dataclasses import dataclass

import numpy as np

from apps.genes.services.storage import load_model
from apps.grids.services.equipment import equipment
from apps.history.services.readings import read
from apps.monitoring.services.status import Status
from gridgene.resampling import resample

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
    """One that the live model was not trained on is unused. While the readings are old, all are stale."""
    if status.live is None:
        return []
    sampling, names = status.live.sampling, status.live.meters()
    values, goals = np.full((len(names), 3), np.nan), np.full(len(names), np.nan)
    if status.is_current and (cursor := status.matched_until):
        end = sampling.boundary_after(cursor)
        samples = resample(
            read(status.grid, end - sampling.interval, end),
            load_model(status.live.model_id).basis.catalogue,
        )
        if len(samples):
            values, goals = samples.totals[-1], load_model(status.live.model_id).goals(samples)[-1]
    troubles = dict.fromkeys(status.dark_meters if status.is_current else (), "dead") | {
        notice.meter: notice.kind.removeprefix("meter_") for notice in status.notices if notice.meter
    }
    columns = {name: column for column, name in enumerate(names)}

    def health(name: str, bus: str) -> MeterHealth:
        if name not in columns:
            return MeterHealth(name, bus, UNUSED)
        reading, goal = values[columns[name]], goals[columns[name]]
        state = "stale" if not status.is_current else "missing" if np.isnan(reading).all() else "reporting"
        return MeterHealth(name, bus, troubles.get(name, state), _number(reading[0]), _number(goal))

    return [health(meter.name, meter.bus) for meter in equipment(status.grid).meters]


def _number(value: float) -> float | None:
    return round(float(value), 6) if np.isfinite(value) else None
