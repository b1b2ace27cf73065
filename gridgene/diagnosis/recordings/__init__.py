"""One recording, with no grid: its voltages, its stages, and whether it shows a fault."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from gridgene.diagnosis.channels import VoltageChoice, channel_labels, voltage_sets
from gridgene.diagnosis.recordings.stages import Condition, Stage, find_stages
from gridgene.diagnosis.recordings.tracking import track_voltages
from gridgene.diagnosis.recordings.waveform import DeadVoltage, NoWaveform, Waveform, phase_waveform
from gridgene.diagnosis.recordings.windows import Disturbance, find_disturbance
from gridgene.formats.comtrade import Record
from gridgene.phasors import FaultType


@dataclass(frozen=True, eq=False)
class Recording:
    """A record, analysed. `disturbance` is its first fault or, if it has none, its first change."""

    record: Record
    choice: VoltageChoice
    waveform: Waveform
    stages: tuple[Stage, ...]
    disturbance: Disturbance | None
    reversed_rotation: bool
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Description:
    """What `gridgene inspect` and the upload page say of a recording. Plain values only.

    `fault_type` is that of the first fault; it is None where the record cannot say, and `notes` says why.
    `onset_s` and the stages count from `start`.
    """

    file: str
    station: str
    device: str
    revision: str
    data_format: str
    start: datetime | None
    trigger: datetime | None
    samples: int
    duration_s: float
    nominal_hz: float
    frequency_hz: float | None
    channels: tuple[str, ...]
    voltage_channels: tuple[str, ...]
    voltage_sets: tuple[VoltageChoice, ...]
    line_to_line: bool
    fault_type: FaultType | None
    onset_s: float | None
    stages: tuple[Stage, ...]
    notes: tuple[str, ...]

    @property
    def time(self) -> datetime | None:
        """When the event happened, by the recorder's clock."""
        if self.start and self.onset_s is not None:
            return self.start + timedelta(seconds=self.onset_s)
        triggered = self.start and self.trigger and self.trigger >= self.start
        return self.trigger if triggered else self.start


def analyse_recording(record: Record, choice: VoltageChoice | None = None) -> Recording:
    """`choice` overrides the voltage channels that their names suggest."""
    choice = choice or next(iter(voltage_sets(record)), None)
    if choice is None:
        raise NoWaveform(
            "no voltage channels were recognised; choose them if there are any", file=record.name
        )
    waveform = phase_waveform(record, choice)
    track = track_voltages(waveform)
    stages = find_stages(track, float(waveform.times_s[-1]))
    if (unsampled_s := record.times_s[-1] - waveform.times_s[-1]) > 1 / waveform.frequency_hz:
        stages += (Stage(stages[-1].end_s, float(stages[-1].end_s + unsampled_s), Condition.UNRECORDED),)
    fault = first_fault(stages)
    starts_faulted = fault is stages[0]
    disturbance = None if starts_faulted else find_disturbance(waveform, fault.start_s if fault else None)
    notes = (*_waveform_notes(record, choice, waveform), *track.notes)
    return Recording(record, choice, waveform, stages, disturbance, track.reversed_rotation, notes)


def first_fault(stages: tuple[Stage, ...]) -> Stage | None:
    return next((stage for stage in stages if stage.condition is Condition.FAULT), None)


def _waveform_notes(record: Record, choice: VoltageChoice, waveform: Waveform) -> list[str]:
    notes = []
    if not np.isclose(record.nominal_hz, waveform.frequency_hz, rtol=0.05):
        notes.append(
            f"The file declares {record.nominal_hz:g} Hz; the voltage has {waveform.frequency_hz:.1f} Hz."
        )
    if not waveform.has_zero_sequence:
        notes.append("Line-to-line voltages do not show whether a fault of two phases touched earth.")
    elif choice.line_to_line:
        notes.append("The phase voltages are rebuilt from line-to-line and residual voltages.")
    return notes


def describe_recording(record: Record, choice: VoltageChoice | None = None) -> Description:
    sets = voltage_sets(record)
    choice = choice or next(iter(sets), None)
    duration_s = float(record.times_s[-1])
    recording = None
    try:
        recording = analyse_recording(record, choice)
        stages, notes = recording.stages, recording.notes
    except NoWaveform as error:
        stages = (Stage(0.0, duration_s, Condition.DEAD),) if isinstance(error, DeadVoltage) else ()
        notes = (f"{error.cause.capitalize()}.",)
    fault = first_fault(stages)
    judged = any(stage.condition is not Condition.UNRECORDED for stage in stages)
    return Description(
        file=record.name,
        station=record.station,
        device=record.device,
        revision=record.revision,
        data_format=record.data_format,
        start=record.start,
        trigger=record.trigger,
        samples=len(record.times_s),
        duration_s=duration_s,
        nominal_hz=record.nominal_hz,
        frequency_hz=recording.waveform.frequency_hz if recording else None,
        channels=tuple(channel_labels(record)),
        voltage_channels=choice.channels if choice else (),
        voltage_sets=tuple(sets),
        line_to_line=bool(choice and choice.line_to_line),
        fault_type=fault.fault_type if fault else FaultType.NONE if judged else None,
        onset_s=recording.disturbance.onset_s if recording and recording.disturbance else None,
        stages=stages,
        notes=(*record.notes, *notes),
    )
