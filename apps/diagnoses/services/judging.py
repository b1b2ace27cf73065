"""What an event's measurements say, by the model for its time or by what stands in for that."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

from apps.diagnoses.models import Diagnosis, DiagnosisModel, Finding, Recording
from apps.diagnoses.models.events import FAULTS
from apps.diagnoses.services.arranging import clues_of
from apps.diagnoses.services.files import choice_of, read_record
from apps.diagnoses.services.phasors import measurements_of
from apps.diagnoses.services.versions import InUse, load_model
from gridgene import archive
from gridgene.diagnosis import results
from gridgene.diagnosis.model import diagnose
from gridgene.diagnosis.recordings.measuring import measure_event
from gridgene.diagnosis.recurrence import Signature, loop_reactance
from gridgene.errors import InputError
from gridgene.formats.names import quoted
from gridgene.phasors import FaultType, Measurements

NO_MODEL = "the grid has no diagnosis model; upload its OpenDSS model or labelled events, and train one"

# Threads that fit at once only take the interpreter from each other, which slows a storm by half.
_fitting = Lock()


@dataclass
class Judgement:
    finding: Finding = Finding.WAITING
    fault_type: str = ""
    result: results.Diagnosis | None = None  # It has a place only from the model for the event's time.
    model: DiagnosisModel | None = None
    measurements: Measurements | None = None
    signature: Signature | None = None
    awaits_model: bool = False
    obstacle: str = ""
    is_of_other_meters: bool = False  # The model, learnt from labelled events, has none of its meters.
    notes: list[str] = field(default_factory=list)


def judge(event: Diagnosis, recordings: Sequence[Recording], in_use: InUse) -> Judgement:
    """Sets each recording's `windows` and `left_out`."""
    judgement = Judgement(model=in_use.model_at(event.raised_at))
    try:
        is_measured = event.is_measured_from([row.pk for row in recordings])
        measurements = judgement.measurements = (
            measurements_of(event) if is_measured else _measure(recordings)
        )
        assert measurements
        if judgement.model:
            model = load_model(judgement.model.pk)
            judgement.is_of_other_meters = not (
                model.locator or any(map(model.meter_names.find, measurements.meters))
            )
            clues = clues_of(in_use.grid, event.clues)
            with _fitting:
                _by_model(judgement, diagnose(model, measurements, clues))
        else:
            _without_model(judgement, measurements, event, in_use)
    except InputError as error:
        judgement.finding = Finding.UNDIAGNOSED
        judgement.notes.append(error.sentence)
    flashover = judgement.measurements and judgement.measurements.flashover
    if flashover and not judgement.result:  # That needs no model.
        _by_model(judgement, results.self_clearing(flashover))
    if judgement.finding in (Finding.WAITING, Finding.UNDIAGNOSED, Finding.NO_FAULT):
        _by_recordings(judgement, recordings)
    judgement.signature = _signature(judgement)
    return judgement


def _signature(judgement: Judgement) -> Signature | None:
    """A lasting fault that no fit has placed is known by the reactance that its relay saw."""
    if judgement.result and (signature := Signature.of(judgement.result)):
        return signature
    if judgement.finding not in FAULTS or not judgement.measurements:
        return None
    fault_type = FaultType(judgement.fault_type)
    reactance = loop_reactance(judgement.measurements, fault_type)
    return Signature(fault_type, reactance) if reactance and reactance > 0 else None


def fullest(recordings: Sequence[Recording]) -> Recording | None:
    """The one that shows the most faults and recloses; of equals, the one that shows most switching."""

    def fullness(row: Recording) -> tuple[int, int]:
        stages: list[dict[str, Any]] = row.description["stages"]
        faults = sum(stage["reclose"] + (stage["condition"] == "fault") for stage in stages)
        return faults, sum(stage["condition"] in ("open pole", "open", "dead") for stage in stages)

    return max(recordings, key=fullness, default=None)


def figures_of(recordings: Sequence[Recording]) -> dict[str, Any] | None:
    """Those of the record with the most current or, if none has any, the deepest sag. They name its meter."""
    shown = [
        row.description["figures"] | {"meter": row.meter}
        for row in recordings
        if row.description.get("figures")
    ]
    return max(shown, key=lambda one: (one["peak_amps"] or 0, one["sag_depth_pu"] or 0), default=None)


def _measure(recordings: Sequence[Recording]) -> Measurements:
    used: dict[str, Recording] = {}
    for row in sorted(recordings, key=lambda row: (not row.shows_fault, row.created_at)):
        first = used.setdefault(row.meter, row)
        row.windows, row.left_out = None, "" if first is row else f"{quoted(first.name)} is of the same meter"
    choices = {meter: choice for meter, row in used.items() if (choice := choice_of(row))}
    try:
        measured = measure_event({meter: read_record(row) for meter, row in used.items()}, choices)
    except InputError:
        for row in used.values():
            row.left_out = "it cannot be measured"
        raise
    for meter, row in used.items():
        row.windows = archive.to_plain(measured.windows.get(meter))
        row.left_out = measured.left_out.get(meter, "")
    return measured.measurements


def _by_model(judgement: Judgement, result: results.Diagnosis) -> None:
    judgement.finding = Finding(result.verdict)
    judgement.fault_type = result.fault_type
    judgement.result = result
    judgement.notes += result.notes


def _without_model(judgement: Judgement, measurements: Measurements, event: Diagnosis, in_use: InUse) -> None:
    """Another configuration's model may say that there was a fault; never where, or that there was none."""
    can_train = in_use.can_train_for(event.raised_at)
    judgement.awaits_model = True
    judgement.obstacle = event.obstacle if can_train else NO_MODEL
    if judgement.obstacle:
        judgement.finding = Finding.UNDIAGNOSED
        judgement.notes.append(f"It cannot be located: {judgement.obstacle.rstrip('.')}.")
    else:
        judgement.notes.append(
            "A model is being trained for the network and meters at the time of this event."
        )
    if in_use.origin:
        try:
            result = diagnose(load_model(in_use.origin.pk), measurements)
        except InputError:
            return
        if result.fault_type is not FaultType.NONE:
            judgement.finding = Finding.UNLOCATED
            judgement.fault_type = result.fault_type


def _by_recordings(judgement: Judgement, recordings: Sequence[Recording]) -> None:
    """A fault that a recording shows by itself never passes as none."""
    if shown := fullest([row for row in recordings if row.shows_fault]):
        judgement.notes.append(f"The type comes from the record of meter {quoted(shown.meter)} alone.")
        judgement.finding = Finding.UNLOCATED
        judgement.fault_type = shown.fault_type or ""
    elif (
        (judgement.obstacle or judgement.is_of_other_meters)
        and recordings
        and all(row.fault_type for row in recordings)
    ):
        judgement.finding = Finding.NO_FAULT
        judgement.fault_type = FaultType.NONE
        judgement.notes = ["With no model, each record was judged by itself, which can miss a faint fault."]
