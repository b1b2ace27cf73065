"""One record, analysed: its waveforms, its stages, and the disturbance to measure."""

from dataclasses import dataclass, replace

import numpy as np

from gridgene.diagnosis.channels import VoltageChoice, current_sets, voltage_sets
from gridgene.diagnosis.recordings import flashovers
from gridgene.diagnosis.recordings.edges import sharpened
from gridgene.diagnosis.recordings.overcurrent import interruptions, is_inrush, overcurrent_faults
from gridgene.diagnosis.recordings.stages import (
    Condition,
    Stage,
    find_stages,
    first_fault,
    overlaid,
    with_recloses,
)
from gridgene.diagnosis.recordings.tracking import track_voltages
from gridgene.diagnosis.recordings.waveform import NoWaveform, Waveform, phase_waveform
from gridgene.diagnosis.recordings.windows import Disturbance, find_disturbance
from gridgene.formats.comtrade import Record
from gridgene.phasors import Flashover, Transient

SMEAR_CYCLES = 1.25  # For this long after a flashover, its ringing can pass for a fault.


@dataclass(frozen=True, eq=False)
class Recording:
    """`disturbance` is its first fault or, if it has none, its first change.

    `choice` is None for a record of currents alone. `currents` are the channels read as such; unless
    `currents_are_certain`, they are only the largest of several sets, and may be another feeder's.
    """

    record: Record
    choice: VoltageChoice | None
    currents: tuple[str, ...]
    currents_are_certain: bool
    waveform: Waveform
    stages: tuple[Stage, ...]
    disturbance: Disturbance | None
    reversed_rotation: bool
    inrush: bool
    transient: Transient | None  # of its first flashover, if no lasting fault came with that
    notes: tuple[str, ...]

    @property
    def line_to_line(self) -> bool:
        return bool(self.choice and self.choice.line_to_line)

    @property
    def flashover(self) -> Flashover | None:
        """Its first, if all of its faults cleared themselves."""
        fault = first_fault(self.stages)
        if not (fault and fault.self_clearing):
            return None
        if self.transient:
            return self.transient.flashover
        return Flashover(fault.fault_type, fault.start_s, fault.end_s - fault.start_s)


def analyse_recording(record: Record, choice: VoltageChoice | None = None) -> Recording:
    """`choice` overrides the channels that their names suggest. Raises `NoWaveform` if there is none."""
    choice = choice or next(iter(voltage_sets(record)), None)
    sets = [choice.currents] if choice and choice.currents else current_sets(record)
    currents = sets[0] if sets else ()
    if not (choice or currents):
        raise NoWaveform(
            "no voltage channels were recognised; choose them if there are any", file=record.name
        )
    waveform = phase_waveform(record, choice, currents)
    notes = _waveform_notes(record, choice, waveform, len(sets))
    end_s = float(waveform.times_s[-1])
    track = track_voltages(waveform) if choice else None
    stages = find_stages(track, end_s) if track else (Stage(0.0, end_s, Condition.NORMAL),)
    stages = _with_overcurrents(stages, waveform)
    transients = list(flashovers.find_flashovers(waveform))
    stages = _with_interruptions(
        _with_flashovers(stages, waveform, [one.flashover for one in transients]), waveform
    )
    if (unsampled_s := record.times_s[-1] - end_s) > 1 / waveform.frequency_hz:
        stages += (Stage(end_s, float(end_s + unsampled_s), Condition.UNRECORDED),)
    fault = first_fault(stages)
    disturbance = None if fault is stages[0] else find_disturbance(waveform, fault.start_s if fault else None)
    if fault and fault.self_clearing and fault is not stages[0]:
        step = disturbance.step if disturbance else 0.0
        disturbance = Disturbance(fault.start_s, fault.end_s - fault.start_s, step)
    inrush = bool(not fault and disturbance and is_inrush(waveform, disturbance.onset_s))
    if inrush:
        notes.append("The current is rich in the second harmonic, as when a transformer is energised.")
    return Recording(
        record=record,
        choice=choice,
        currents=currents,
        currents_are_certain=len(sets) == 1,
        waveform=waveform,
        stages=with_recloses(stages),
        disturbance=disturbance,
        reversed_rotation=bool(track and track.reversed_rotation),
        inrush=inrush,
        transient=transients[0] if transients and fault and fault.self_clearing else None,
        notes=(*notes, *(track.notes if track else ())),
    )


def _with_overcurrents(stages: tuple[Stage, ...], waveform: Waveform) -> tuple[Stage, ...]:
    """The currents add the faults that hardly moved the voltage, and take away what was inrush."""
    for stage in stages:
        if (
            stage.condition is Condition.FAULT
            and not stage.neutral_shift
            and is_inrush(waveform, stage.start_s)
        ):
            stages = overlaid(stages, Stage(stage.start_s, stage.end_s, Condition.NORMAL))
    for fault in overcurrent_faults(waveform):
        if not _faults_between(stages, fault.start_s, fault.end_s):
            stages = overlaid(stages, fault)
    return sharpened(stages, waveform)


def _with_flashovers(
    stages: tuple[Stage, ...], waveform: Waveform, found: list[Flashover]
) -> tuple[Stage, ...]:
    cycle_s = 1 / waveform.frequency_hz
    is_calm = not found and all(stage.condition is Condition.NORMAL for stage in stages)
    if is_calm and (notch := flashovers.find_notch(waveform)):
        stages = overlaid(stages, notch)
    stages = tuple(replace(stage, self_clearing=_is_one_loop(stage, stages, cycle_s)) for stage in stages)
    for flashover in found:
        end_s = flashover.start_s + flashover.duration_s
        for smear in _faults_between(stages, flashover.start_s - cycle_s, end_s + SMEAR_CYCLES * cycle_s):
            if smear.end_s - smear.start_s < (1 + SMEAR_CYCLES) * cycle_s:
                stages = overlaid(stages, Stage(smear.start_s, smear.end_s, Condition.NORMAL))
        stage = Stage(flashover.start_s, end_s, Condition.FAULT, flashover.fault_type, self_clearing=True)
        stages = overlaid(stages, stage)
    return stages


def _with_interruptions(stages: tuple[Stage, ...], waveform: Waveform) -> tuple[Stage, ...]:
    """Where the VTs are on the busbar, only the currents show the breaker open and close again."""
    fault = first_fault(stages)
    cycle_s = 1 / waveform.frequency_hz
    for opened in interruptions(waveform, fault.start_s) if fault else ():
        for normal in [stage for stage in stages if stage.condition is Condition.NORMAL]:
            # What is left of a normal stage beside it is only the smear of the phasors.
            start_s = normal.start_s if opened.start_s - normal.start_s < 2 * cycle_s else opened.start_s
            end_s = normal.end_s if normal.end_s - opened.end_s < 2 * cycle_s else opened.end_s
            if opened.start_s < normal.end_s and opened.end_s > normal.start_s:
                stages = overlaid(stages, Stage(start_s, end_s, Condition.OPEN))
    return stages


def _is_one_loop(stage: Stage, stages: tuple[Stage, ...], cycle_s: float) -> bool:
    at = stages.index(stage)
    sides = [one.condition for one in (*stages[max(at - 1, 0) : at], *stages[at + 1 : at + 2])]
    is_brief = stage.end_s - stage.start_s < flashovers.LONGEST * cycle_s
    return is_brief and len(stage.fault_type.phases) == 1 and sides == [Condition.NORMAL] * 2


def _faults_between(stages: tuple[Stage, ...], start_s: float, end_s: float) -> list[Stage]:
    return [
        one
        for one in stages
        if one.condition is Condition.FAULT and one.start_s < end_s and one.end_s > start_s
    ]


def _waveform_notes(record: Record, choice: VoltageChoice | None, waveform: Waveform, sets: int) -> list[str]:
    notes = []
    if not np.isclose(record.nominal_hz, waveform.frequency_hz, rtol=0.05):
        declared = f"{record.nominal_hz:g} Hz" if record.nominal_hz else "no frequency"
        notes.append(f"The file declares {declared}; the waveform has {waveform.frequency_hz:.1f} Hz.")
    if choice is None:
        notes.append("No voltage channels were recognised, so it is judged by its currents alone.")
    elif not waveform.has_zero_sequence:
        notes.append("Line-to-line voltages do not show whether a fault of two phases touched earth.")
    elif choice.line_to_line:
        notes.append("The phase voltages are rebuilt from line-to-line and residual voltages.")
    if sets > 1:
        notes.append(
            f"Of its {sets} sets of currents, the largest is shown. Choose this feeder's to locate by."
        )
    return notes
