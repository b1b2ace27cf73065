"""Several meters' records of one event, as phasors of the same stretch of it."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from statistics import median
from typing import Any

import numpy as np

from gridgene.diagnosis.channels import VoltageChoice
from gridgene.diagnosis.recordings.analysis import Recording, analyse_recording
from gridgene.diagnosis.recordings.spectrum import fit_frequency, fit_phasors, fit_spectrum
from gridgene.diagnosis.recordings.stages import first_fault
from gridgene.diagnosis.recordings.waveform import NoWaveform
from gridgene.diagnosis.recordings.windows import GUARD_CYCLES, Disturbance, Windows, place_windows
from gridgene.errors import InputError
from gridgene.formats.comtrade import Record
from gridgene.phasors import BALANCED, Measurements

CLEAR_STEP = 0.3  # A meter that sees this share of the largest step can time the event by itself.
INTERRUPTION_STEP = 0.8
SAME_CLOCK_S = 0.1
SAME_FREQUENCY_HZ = 0.02
SAME_ONSET_CYCLES = 1.0


@dataclass(frozen=True, eq=False)
class MeasuredEvent:
    """`windows` are by meter, on each record's own time axis. `left_out` says why a meter is not used."""

    measurements: Measurements
    windows: dict[str, Windows]
    left_out: dict[str, str]
    frequency_hz: float


@dataclass(frozen=True, eq=False)
class _Measured:
    """One meter's row of each array in `Measurements`."""

    before: np.ndarray
    during: np.ndarray
    harmonics: np.ndarray
    base_volts: float
    currents: np.ndarray
    distortion: np.ndarray


def measure_event(
    records: Mapping[str, Record], choices: Mapping[str, VoltageChoice] | None = None, name: str = ""
) -> MeasuredEvent:
    """`records` and the users' `choices` of channels are by meter."""
    analysed = {}
    left_out = {}
    for meter, record in records.items():
        try:
            analysed[meter] = analyse_recording(record, (choices or {}).get(meter))
        except NoWaveform as error:
            left_out[meter] = error.cause
    return _measure_analysed(records, analysed, left_out, name)


def measure_alone(meter: str, recording: Recording) -> MeasuredEvent:
    """As `measure_event`, for an event's only record, which has been analysed already."""
    return _measure_analysed({meter: recording.record}, {meter: recording}, {}, "")


def _measure_analysed(
    records: Mapping[str, Record], analysed: dict[str, Recording], unanalysed: dict[str, str], name: str
) -> MeasuredEvent:
    """`unanalysed` says why each of the other records has no analysis."""
    recordings, unusable = _usable(analysed)
    left_out = unanalysed | unusable
    windows = _common_windows(recordings)
    frequencies_hz = {
        meter: fit_frequency(recordings[meter].waveform, windows[meter].before) for meter in windows
    }
    system_hz = median(frequencies_hz.values()) if windows else 0.0
    decay = _offset_decay(recordings, windows, system_hz)
    spectra = {}
    for meter, hz in frequencies_hz.items():
        # The median is less noisy than a meter's own estimate, unless its sampling clock is off.
        hz = system_hz if abs(hz - system_hz) < SAME_FREQUENCY_HZ else hz
        if (measured := _measure(recordings[meter], windows[meter], hz, decay)) is None:
            left_out[meter] = "the record does not hold a voltage both before and during the event"
        else:
            spectra[meter] = measured
    if not spectra:
        causes = "; ".join(f"{records[meter].name or meter}: {cause}" for meter, cause in left_out.items())
        raise InputError(f"no record can be measured ({causes or 'none was given'})", file=name)
    arrays: dict[str, Any] = {
        field.name: np.array([getattr(row, field.name) for row in spectra.values()])
        for field in fields(_Measured)
    }
    used = {meter: recordings[meter] for meter in spectra}
    measurements = Measurements(
        meters=tuple(used),
        line_to_line=tuple(meter for meter in used if used[meter].line_to_line),
        name=name,
        inrush=any(recording.inrush for recording in used.values()),
        **arrays,
    )
    measurements = _with_flashover(measurements, used)
    return MeasuredEvent(measurements, {meter: windows[meter] for meter in spectra}, left_out, system_hz)


def _offset_decay(recordings: dict[str, Recording], windows: dict[str, Windows], hz: float) -> float | None:
    """That of the largest current, which every meter's voltage shares. None if no current was recorded."""
    fits = [
        fit_phasors(recording.waveform, windows[meter].during, hz)
        for meter, recording in recordings.items()
        if recording.currents_are_certain
    ]
    return max(fits, key=lambda fit: np.nansum(abs(fit.amps))).decay if fits else None


def _with_flashover(measurements: Measurements, recordings: dict[str, Recording]) -> Measurements:
    """The currents decide that an event cleared itself. The voltages do only where none were recorded."""
    faulted = {meter: recording for meter, recording in recordings.items() if first_fault(recording.stages)}
    with_currents = {meter: one for meter, one in faulted.items() if one.currents_are_certain}
    transients = [
        replace(one.transient, meter=meter) for meter, one in with_currents.items() if one.transient
    ]
    if transients:
        transients.sort(key=lambda one: one.flashover.reactance_ohm or np.inf)
        measured = [one for one in transients if one.flashover.reactance_ohm] or transients
        return replace(measurements, flashover=measured[-1].flashover, transients=tuple(transients))
    flashovers = [recording.flashover for recording in faulted.values()]
    shifts = any(stage.neutral_shift for recording in faulted.values() for stage in recording.stages)
    if flashovers and all(flashovers) and (shifts or not with_currents):
        return replace(measurements, flashover=flashovers[0])
    return measurements


def _usable(analysed: dict[str, Recording]) -> tuple[dict[str, Recording], dict[str, str]]:
    """Those that can be measured, and why the others cannot."""
    recordings = {}
    left_out = {}
    fault_left_out = False
    for meter, recording in analysed.items():
        if cause := _unusable(recording):
            left_out[meter] = cause
            fault_left_out |= first_fault(recording.stages) is not None
        else:
            recordings[meter] = recording
    if fault_left_out and not any(recording.disturbance for recording in recordings.values()):
        return {}, left_out  # The calm meters alone would pass the fault as no fault.
    return recordings, left_out


def _unusable(recording: Recording) -> str:
    if recording.reversed_rotation:
        return "its phases rotate A-C-B; choose its voltage channels in the order of the model's phases"
    if first_fault(recording.stages) and not recording.disturbance:
        return "the record does not show the fault beginning"
    return ""


def _common_windows(recordings: dict[str, Recording]) -> dict[str, Windows]:
    """The same cycles after the onset at every meter, ending before the first of them sees a change."""
    seen = {meter: recording.disturbance for meter, recording in recordings.items() if recording.disturbance}
    if not seen:
        return {meter: _calm_windows(recording) for meter, recording in recordings.items()}
    leader = max(
        seen, key=lambda meter: (_likeness_to_fault(recordings[meter], seen[meter]), seen[meter].step)
    )
    onsets_s = {}
    clear = []
    for meter, recording in recordings.items():
        onsets_s[meter] = seen[leader].onset_s + _offset_s(recordings[leader].record, recording.record)
        if meter in seen and _times_itself(recording, seen[meter], seen[leader], onsets_s[meter]):
            onsets_s[meter] = seen[meter].onset_s
            clear += [seen[meter]] if seen[meter].step >= CLEAR_STEP * seen[leader].step else []
    steady_s = min(disturbance.steady_s for disturbance in clear)
    return {
        meter: Windows(*place_windows(recordings[meter].waveform, onset_s, steady_s), onset_s)
        for meter, onset_s in onsets_s.items()
    }


def _likeness_to_fault(recording: Recording, disturbance: Disturbance) -> int:
    """1 for a fault; −1 for voltage lost or restored, which may be all that a distant meter sees of one."""
    return 1 if first_fault(recording.stages) else -(disturbance.step > INTERRUPTION_STEP)


def _times_itself(recording: Recording, own: Disturbance, leading: Disturbance, expected_s: float) -> bool:
    """Far from where the event is expected, a faint change or an interruption is something else."""
    near = abs(own.onset_s - expected_s) * recording.waveform.frequency_hz < SAME_ONSET_CYCLES
    likeness = _likeness_to_fault(recording, own)
    return near or likeness > 0 or (likeness == 0 and own.step >= CLEAR_STEP * leading.step)


def _offset_s(leader: Record, other: Record) -> float:
    """What to add to a time in `leader` to find that instant in `other`: by the clocks if they agree."""
    by_triggers_s = _trigger_s(other) - _trigger_s(leader)
    if not (leader.start and other.start):
        return by_triggers_s
    by_clocks_s = seconds_between(other.start, leader.start)
    return by_clocks_s if abs(by_clocks_s - by_triggers_s) < SAME_CLOCK_S else by_triggers_s


def seconds_between(earlier: datetime, later: datetime) -> float:
    """Where only one of them states a zone, both are taken as read off clocks in the same one."""
    if not (earlier.tzinfo and later.tzinfo):
        earlier = earlier.replace(tzinfo=UTC)
        later = later.replace(tzinfo=UTC)
    return (later - earlier).total_seconds()


def _trigger_s(record: Record) -> float:
    """The middle of the record stands in for a trigger that lies outside it."""
    duration_s = float(record.times_s[-1])
    trigger_s = seconds_between(record.start, record.trigger) if record.start and record.trigger else 0
    return trigger_s if 0 < trigger_s < duration_s else duration_s / 2


def _calm_windows(recording: Recording) -> Windows:
    waveform = recording.waveform
    end_s = float(waveform.times_s[-1])
    earliest_s = min((1 + GUARD_CYCLES) / waveform.frequency_hz, end_s / 2)
    middle_s = max(min(_trigger_s(recording.record), end_s / 2), earliest_s)
    return Windows(*place_windows(waveform, middle_s, end_s - middle_s), None)


def _measure(recording: Recording, windows: Windows, hz: float, decay: float | None) -> _Measured | None:
    """Per unit of the meter's voltage before the event, with that voltage's phase A near angle zero."""
    waveform = recording.waveform
    if windows.during.end_s > waveform.times_s[-1] + GUARD_CYCLES / hz:
        return None
    if (windows.before.end_s - windows.before.start_s) * hz < 0.5:
        return None
    spectrum = fit_spectrum(waveform, windows.during, hz)
    currents = np.full((2, 3), np.nan, complex)
    distortion = np.full(3, np.nan)
    if decay is None:
        volts = np.array([fit_spectrum(waveform, windows.before, hz).fundamental, spectrum.fundamental])
    else:
        earlier, later = (fit_phasors(waveform, one, hz, decay) for one in (windows.before, windows.during))
        volts = np.array([earlier.volts, later.volts])
        if recording.currents_are_certain:
            currents = np.array([earlier.amps, later.amps])
            distortion = later.distortion
    if not waveform.has_voltage:
        is_measured = np.isfinite(currents).all(axis=0).any()
        return (
            _Measured(volts[0], volts[1], spectrum.harmonics, np.nan, currents, distortion)
            if is_measured
            else None
        )
    if recording.line_to_line:  # A residual channel's ratio is too uncertain to locate by.
        volts -= volts.mean(axis=1, keepdims=True)
    before, during = volts
    size = np.abs(before[waveform.present]).mean()
    if not size > 0.1 * np.abs(during[waveform.present]).max():
        return None
    turn = np.exp(-1j * np.angle(np.nansum(before / BALANCED)))
    return _Measured(
        before * turn / size,
        during * turn / size,
        spectrum.harmonics / size,
        float(size),
        currents * turn,
        distortion,
    )
