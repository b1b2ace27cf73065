"""What a protection engineer reads off a record of a fault."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gridgene.diagnosis.recordings.stages import Condition, Stage, first_fault
from gridgene.diagnosis.recordings.waveform import Waveform
from gridgene.formats.comtrade import Record

MAX_STATUS_CHANGES = 100
MOMENTARY_CYCLES = 2  # No breaker is so quick.
_TRIP = re.compile(r"TRIP|(?<![A-Z])(?:TRP?|AUS)(?![A-Z])|跳|ОТКЛ", re.IGNORECASE)
_NOT_A_COMMAND = re.compile(r"COIL|CIRCUIT|SUPERV|BLOCK|BLK|READY|LED", re.IGNORECASE)


@dataclass(frozen=True)
class StatusChange:
    channel: str
    time_s: float  # from the record's first sample
    state: bool


@dataclass(frozen=True)
class Figures:
    """Of the first fault, unless it says otherwise. What the record does not show is None."""

    duration_s: float
    duration_cycles: float
    cleared: bool  # Otherwise the fault outlasted the record, and its duration is only what was recorded.
    momentary: bool  # It went out within two cycles, or a reclose after it held.
    fault_amps: tuple[float | None, ...]  # RMS, by phase
    peak_amps: float | None
    retained_pu: float | None  # the lowest phase's RMS voltage, as a share of that before
    sag_depth_pu: float | None
    trip_s: float | None  # from its start to the trip command
    breaker_s: float | None  # from the trip command to its end
    recloses: int  # in the whole record
    i2t: float | None  # A²s of the phase that carried most, over all the record's faults


def status_changes(record: Record) -> tuple[StatusChange, ...]:
    """The first `MAX_STATUS_CHANGES`, in order of time."""
    if record.status is None:
        return ()
    changes = np.argwhere(record.status[1:] != record.status[:-1])[:MAX_STATUS_CHANGES]
    return tuple(
        StatusChange(
            record.status_names[column] or f"#{column + 1}",
            float(record.times_s[row + 1]),
            bool(record.status[row + 1, column]),
        )
        for row, column in changes.tolist()
    )


def read_figures(
    waveform: Waveform, stages: Sequence[Stage], changes: Sequence[StatusChange]
) -> Figures | None:
    """None if the record shows no fault."""
    if (fault := first_fault(stages)) is None:
        return None
    following = stages[stages.index(fault) :]
    ending = next((stage for stage in following if stage.condition is not Condition.FAULT), None)
    end_s = ending.start_s if ending else stages[-1].end_s  # A fault that changes its type is still one.
    cleared = ending is not None and ending.condition is not Condition.UNRECORDED
    cycles = (end_s - fault.start_s) * waveform.frequency_hz
    rows = _rows(waveform, fault)
    amps = waveform.amps[rows]
    has_current = bool(np.isfinite(amps).any())
    faulted = np.vstack(
        [waveform.amps[_rows(waveform, one)] for one in stages if one.condition is Condition.FAULT]
    )
    step_s = 1 / (waveform.per_cycle * waveform.frequency_hz)
    retained_pu = _retained_pu(waveform, rows)
    trip_s = next((one.time_s for one in changes if _is_trip(one) and one.time_s >= fault.start_s), None)
    return Figures(
        duration_s=end_s - fault.start_s,
        duration_cycles=cycles,
        cleared=cleared,
        momentary=cleared and (cycles <= MOMENTARY_CYCLES or _reclose_held(stages)),
        fault_amps=tuple(
            None if np.isnan(one) else one for one in _settled_rms(amps, waveform.per_cycle).tolist()
        ),
        peak_amps=float(np.nanmax(abs(amps))) if has_current else None,
        retained_pu=retained_pu,
        sag_depth_pu=None if retained_pu is None else max(1 - retained_pu, 0.0),
        trip_s=None if trip_s is None else trip_s - fault.start_s,
        breaker_s=end_s - trip_s if cleared and trip_s is not None and trip_s < end_s else None,
        recloses=sum(stage.reclose for stage in stages),
        i2t=float(np.nansum(faulted**2, axis=0).max() * step_s) if has_current else None,
    )


def _reclose_held(stages: Sequence[Stage]) -> bool:
    """Whether the supply was cut after the last fault, and was back at the record's end."""
    last = max(at for at, stage in enumerate(stages) if stage.condition is Condition.FAULT)
    after = stages[last + 1 :]
    return any(stage.reclose for stage in after) and after[-1].condition is Condition.NORMAL


def _is_trip(change: StatusChange) -> bool:
    return change.state and bool(_TRIP.search(change.channel)) and not _NOT_A_COMMAND.search(change.channel)


def _rows(waveform: Waveform, stage: Stage) -> slice:
    first = min(waveform.index(stage.start_s), len(waveform.times_s) - 1)
    return slice(first, max(waveform.index(stage.end_s), first + 1))


def _settled_rms(values: np.ndarray, per_cycle: int) -> np.ndarray:
    """Over the second cycle without its offset, or as near to that as a shorter fault allows."""
    if len(values) < per_cycle:
        return np.sqrt((values**2).mean(axis=0))
    first = int(np.clip(len(values) - 1.5 * per_cycle, 0, per_cycle))
    return values[first : first + per_cycle].std(axis=0)


def _retained_pu(waveform: Waveform, rows: slice) -> float | None:
    per_cycle = waveform.per_cycle
    if rows.start < per_cycle or not waveform.has_voltage:
        return None
    volts = waveform.volts[:, waveform.present]
    during = volts[rows]
    healthy = np.resize(volts[rows.start - per_cycle : rows.start], during.shape)
    lowest = (_settled_rms(during, per_cycle) / np.maximum(_settled_rms(healthy, per_cycle), 1e-9)).min()
    return None if np.isnan(lowest) else float(lowest)
