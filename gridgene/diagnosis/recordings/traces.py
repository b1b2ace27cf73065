"""A record's waveforms and status bits, thinned to what a chart can draw. Plain values only."""

import math
from dataclasses import dataclass

import numpy as np

from gridgene.diagnosis.channels import VoltageChoice, current_sets, voltage_sets
from gridgene.diagnosis.recordings.figures import status_changes
from gridgene.diagnosis.recordings.waveform import NoWaveform, Waveform, phase_waveform
from gridgene.formats.comtrade import Record
from gridgene.phasors import PHASES

WHOLE_SAMPLES = 6000  # around the onset; the rest of a longer record is drawn by its peaks
PEAK_STRETCHES = 2000
MAX_BITS = 12


@dataclass(frozen=True)
class Trace:
    name: str  # a phase's letter, or a status channel's name
    times_ms: list[float]
    values: list[float | None]  # None in a gap


@dataclass(frozen=True)
class Traces:
    frequency_hz: float
    duration_s: float
    volts: list[Trace]
    amps: list[Trace]
    bits: list[Trace]  # those that changed, with a point at each change


def traces_of(record: Record, choice: VoltageChoice | None, onset_s: float | None) -> Traces | None:
    """None if it has neither a voltage nor a current."""
    choice = choice or next(iter(voltage_sets(record)), None)
    currents = (choice and choice.currents) or next(iter(current_sets(record)), ())
    if not (choice or currents):
        return None
    try:
        waveform = phase_waveform(record, choice, currents)
    except NoWaveform:
        return None
    volts, amps = (
        [_trace(waveform, values[:, phase], PHASES[phase], onset_s or 0) for phase in np.flatnonzero(present)]
        for values, present in ((waveform.volts, waveform.present), (waveform.amps, waveform.current_phases))
    )
    duration_s = float(waveform.times_s[-1])
    changes = status_changes(record)
    bits = []
    for name in list(dict.fromkeys(change.channel for change in changes))[:MAX_BITS]:
        own = [change for change in changes if change.channel == name]
        times_s = [0.0, *(change.time_s for change in own), duration_s]
        states = [not own[0].state, *(change.state for change in own), own[-1].state]
        bits.append(
            Trace(name, [round(1000 * time_s, 3) for time_s in times_s], [float(one) for one in states])
        )
    return Traces(waveform.frequency_hz, duration_s, volts, amps, bits)


def _trace(waveform: Waveform, values: np.ndarray, name: str, onset_s: float) -> Trace:
    """A stretch with a gap keeps one of its missing values, which breaks the line."""
    first = max(min(waveform.index(onset_s) - WHOLE_SAMPLES // 4, len(values) - WHOLE_SAMPLES), 0)
    whole = np.arange(first, min(first + WHOLE_SAMPLES, len(values)))
    length = -(-len(values) // PEAK_STRETCHES)
    stretches = values[: len(values) // length * length].reshape(-1, length)
    starts = np.arange(len(stretches)) * length
    kept = np.unique(
        np.concatenate([whole, starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1)])
    )
    drawn = [None if math.isnan(value) else value for value in values[kept].round(2).tolist()]
    return Trace(name, (1000 * waveform.times_s[kept]).round(3).tolist(), drawn)
