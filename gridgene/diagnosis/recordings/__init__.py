"""What one record shows, with no grid: its channels, its stages and its faults."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from gridgene.diagnosis.channels import (
    VoltageChoice,
    channel_labels,
    current_sets,
    voltage_count,
    voltage_sets,
)
from gridgene.diagnosis.recordings.analysis import Recording, analyse_recording
from gridgene.diagnosis.recordings.figures import Figures, StatusChange, read_figures, status_changes
from gridgene.diagnosis.recordings.stages import Condition, Stage, first_fault
from gridgene.diagnosis.recordings.waveform import DeadVoltage, NoWaveform
from gridgene.formats.comtrade import Record
from gridgene.phasors import PHASES, FaultType, Flashover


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
    channels: tuple[str, ...]
    frequency_hz: float | None = None
    voltage_channels: tuple[str, ...] = ()
    voltage_sets: tuple[VoltageChoice, ...] = ()
    line_to_line: bool = False
    fault_type: FaultType | None = None
    onset_s: float | None = None
    stages: tuple[Stage, ...] = ()
    notes: tuple[str, ...] = ()
    phases: str = PHASES  # those that it measured
    current_channels: tuple[str, ...] = ()
    current_sets: tuple[tuple[str, ...], ...] = ()
    figures: Figures | None = None
    status_changes: tuple[StatusChange, ...] = ()
    self_clearing: Flashover | None = None  # if all of its faults cleared themselves

    @property
    def time(self) -> datetime | None:
        """When the event happened, by the recorder's clock."""
        if self.start and self.onset_s is not None:
            return self.start + timedelta(seconds=self.onset_s)
        triggered = self.start and self.trigger and self.trigger >= self.start
        return self.trigger if triggered else self.start


def describe_header(record: Record) -> Description:
    """What its configuration says, for a record whose samples have not been read."""
    return Description(
        file=record.name,
        station=record.station,
        device=record.device,
        revision=record.revision,
        data_format=record.data_format,
        start=record.start,
        trigger=record.trigger,
        samples=len(record.times_s),
        duration_s=float(record.times_s.max(initial=0)),
        nominal_hz=record.nominal_hz,
        channels=tuple(channel_labels(record)),
        notes=record.notes,
    )


def describe_recording(record: Record, choice: VoltageChoice | None = None) -> Description:
    """`choice` overrides the channels that their names suggest."""
    return examine(record, choice)[0]


def examine(record: Record, choice: VoltageChoice | None) -> tuple[Description, Recording | None]:
    """Its description, and the analysis that this rests on unless it has no waveform."""
    sets = voltage_sets(record)
    choice = choice or next(iter(sets), None)
    header = replace(
        describe_header(record),
        voltage_channels=choice.channels if choice else (),
        voltage_sets=tuple(sets),
        line_to_line=bool(choice and choice.line_to_line),
        current_sets=tuple(current_sets(record)),
        status_changes=status_changes(record),
    )
    try:
        recording = analyse_recording(record, choice)
    except NoWaveform as error:
        header = replace(header, notes=(*record.notes, error.sentence))
        if isinstance(error, DeadVoltage):
            dead = Stage(0.0, header.duration_s, Condition.DEAD)
            header = replace(header, stages=(dead,), fault_type=FaultType.NONE)
        return header, None
    fault = first_fault(recording.stages)
    measured = recording.waveform.present | recording.waveform.current_phases
    is_recorded = any(stage.condition is not Condition.UNRECORDED for stage in recording.stages)
    # The fault may be on a voltage whose phase was not recognised.
    is_judged = is_recorded and (measured.all() or voltage_count(record) < 3)
    description = replace(
        header,
        frequency_hz=recording.waveform.frequency_hz,
        fault_type=fault.fault_type if fault else FaultType.NONE if is_judged else None,
        onset_s=recording.disturbance.onset_s if recording.disturbance else None,
        stages=recording.stages,
        notes=(*record.notes, *recording.notes),
        phases="".join(phase for phase, is_measured in zip(PHASES, measured, strict=True) if is_measured),
        current_channels=recording.currents,
        figures=read_figures(recording.waveform, recording.stages, header.status_changes),
        self_clearing=recording.flashover,
    )
    return description, recording
