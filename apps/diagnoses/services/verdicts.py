"""What follows from a diagnosis's verdict, whoever gave it: its label, the fault log and its warnings."""

from django.db.models import Q

from apps.cases.models import Verdict
from apps.diagnoses.models import Diagnosis, Finding
from apps.diagnoses.models.events import FAULTS, VOID
from apps.diagnoses.services import queue, sites
from apps.grids.services.equipment import FOREVER
from apps.grids.services.grids import lock
from apps.history.models import Fault
from apps.history.services import faults
from apps.monitoring.models import EarlyWarning
from apps.monitoring.services.recorded import SAME_OUTAGE
from gridgene import faults as engine
from gridgene.phasors import PHASES, FaultType
from gridgene.readings import EPOCH
from gridgene.warning.scoring import Raised, score_warnings

WARNINGS_WEIGHED = 50  # the last before the fault
Link = Diagnosis.Link


def follow_verdict(diagnosis: Diagnosis) -> None:
    """Bring its label, the fault log and its warnings in line with it. The caller holds the case's lock."""
    lock(diagnosis.grid)
    was_fault = _was_fault(diagnosis)
    diagnosis.actual_fault_type = _label(diagnosis, was_fault)
    actual = diagnosis.actual_component
    logged = engine.Fault(diagnosis.raised_at, actual.plain if actual else None, phase=_phases(diagnosis))
    if was_fault:
        _enter(diagnosis, logged)
    else:
        _take_back(diagnosis)
    diagnosis.headline = diagnosis.outcome
    diagnosis.save(update_fields=["actual_fault_type", "fault", "fault_link", "headline"])
    diagnosis.warnings.set(_warnings_of(diagnosis, logged) if was_fault else ())
    if diagnosis.signature:  # This links it again to the warning of its site, if it ended one.
        sites.regroup(diagnosis.grid, diagnosis)
    if not diagnosis.verdict:  # Records may have come while it stood.
        queue.enqueue(diagnosis.grid, queue.of_grid(diagnosis.grid).filter(pk=diagnosis.pk))


def _phases(diagnosis: Diagnosis) -> str:
    return "".join(PHASES[phase] for phase in sorted(FaultType(diagnosis.actual_fault_type or "NONE").phases))


def _was_fault(diagnosis: Diagnosis) -> bool:
    """An outage on this feeder."""
    if diagnosis.verdict in ("", Verdict.FALSE) or diagnosis.finding in (*VOID, Finding.SELF_CLEARING):
        return False
    if diagnosis.actual_component or diagnosis.verdict == Verdict.WRONG_COMPONENT:
        return True
    return diagnosis.finding in (*FAULTS, Finding.UNDIAGNOSED)


def _label(diagnosis: Diagnosis, was_fault: bool) -> str:
    """The type to learn, if the verdict shows one. A sag from upstream is neither fault nor health."""
    if was_fault:
        types = diagnosis.actual_fault_type, diagnosis.fault_type
        return next((kind for kind in types if kind not in ("", FaultType.NONE)), "")
    if diagnosis.finding == Finding.NO_FAULT:
        return FaultType.NONE if diagnosis.verdict == Verdict.CONFIRMED else ""
    # A crew that finds nothing does not show that there was no fault: most faults leave no trace.
    is_said = diagnosis.verdict == Verdict.FALSE and diagnosis.actual_fault_type == FaultType.NONE
    return FaultType.NONE if is_said else ""


def _enter(diagnosis: Diagnosis, logged: engine.Fault) -> None:
    """An outage that the log has already is not entered twice."""
    entry = diagnosis.fault
    is_own = entry and diagnosis.fault_link != Link.FOUND and not _sharers(diagnosis)
    is_same = entry and entry.plain.component == logged.component
    other = None if is_same else _logged_near(diagnosis, logged.phase)
    if entry and is_own and not other:
        phase = logged.phase if diagnosis.fault_link == Link.MADE else entry.phase
        faults.correct_fault(entry, actor=None, component=logged.component, phase=phase)
        return
    if is_same:
        return
    _take_back(diagnosis)
    if other is None:
        diagnosis.fault = faults.log_fault(diagnosis.grid, logged, actor=None)
        diagnosis.fault_link = Link.MADE
    elif logged.component and not other.component:
        diagnosis.fault = faults.correct_fault(other, actor=None, component=logged.component)
        diagnosis.fault_link = Link.NAMED
    else:
        diagnosis.fault = other
        diagnosis.fault_link = Link.FOUND


def _logged_near(diagnosis: Diagnosis, phases: str) -> Fault | None:
    """The nearest entry that names the same component or, failing that, none.

    With no component to go by, an entry of other phases is another fault.
    """
    time = diagnosis.raised_at
    actual = diagnosis.actual_component
    near = diagnosis.grid.faults.filter(time__range=(time - SAME_OUTAGE, time + SAME_OUTAGE))
    near = near.filter(Q(component=actual) | Q(component=None, diagnoses=None))
    rows = [
        row
        for row in near
        if row != diagnosis.fault and (row.component_id or row.onset != engine.Onset.PLANNED)
    ]
    rows = [row for row in rows if actual or not (phases and row.phase) or set(phases) & set(row.phase)]
    # In a storm, several outages that name nothing share these minutes, and any of them may be this one.
    if sum(not row.component_id for row in rows) > 1:
        rows = [row for row in rows if row.component_id]
    return min(rows, key=lambda row: (not row.component_id, abs(row.time - time)), default=None)


def _sharers(diagnosis: Diagnosis) -> list[Diagnosis]:
    return list(Diagnosis.objects.filter(fault=diagnosis.fault).exclude(pk=diagnosis.pk).only("fault_link"))


def _take_back(diagnosis: Diagnosis) -> None:
    entry = diagnosis.fault
    link = diagnosis.fault_link
    if entry and link != Link.FOUND:
        if heirs := _sharers(diagnosis):
            Diagnosis.objects.filter(pk=heirs[0].pk).update(fault_link=link)
        elif link == Link.NAMED:
            faults.correct_fault(entry, actor=None, component=None)
        elif not entry.entries.exists():  # An imported log that tells of it too keeps it.
            faults.remove_fault(entry, actor=None)
    diagnosis.fault = None
    diagnosis.fault_link = ""


def _warnings_of(diagnosis: Diagnosis, fault: engine.Fault) -> list[EarlyWarning]:
    """By the rule that the scorecard uses."""
    earlier = (
        EarlyWarning.objects.filter(grid=diagnosis.grid, raised_at__lt=fault.time)
        .exclude(version=None)
        .defer("evidence")
    )
    latest = earlier.select_related("component", "version__model").order_by("-raised_at")
    return [row for row in latest[:WARNINGS_WEIGHED] if _foretold(row, fault)]


def _foretold(warning: EarlyWarning, fault: engine.Fault) -> bool:
    named = warning.component
    raised = Raised(warning.raised_at, warning.cleared_at, (named.plain,) if named else ())
    card = score_warnings([raised], [fault], [(EPOCH, FOREVER)], warning.window)
    return card.outcomes[0].warning is not None
