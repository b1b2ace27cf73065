"""Confirming or correcting a diagnosis."""

from django.db import transaction

from apps.cases.models import Verdict
from apps.cases.services import record
from apps.cases.services.review import judge
from apps.core.access import Actor
from apps.core.errors import Conflict
from apps.diagnoses.models import Diagnosis, Finding
from apps.diagnoses.models.events import VOID
from apps.diagnoses.services.verdicts import follow_verdict
from apps.grids.services.equipment import equipment
from apps.grids.services.grids import lock
from gridgene.errors import InputError
from gridgene.formats.names import Names
from gridgene.network.model import Component, Kind
from gridgene.phasors import FaultType


@transaction.atomic
def review(
    diagnosis: Diagnosis,
    *,
    actor: Actor,
    fault_type: str | None = None,
    section: str | None = None,
    comment: str = "",
) -> None:
    """Say what it really was. What is left out is as diagnosed; an empty section is one not known."""
    record.lock(diagnosis)
    lock(diagnosis.grid)
    diagnosis.refresh_from_db()
    if diagnosis.finding in (Finding.WAITING, *VOID):
        raise Conflict("This event has no diagnosis to review.")
    if not (fault_type := fault_type or diagnosis.fault_type):
        raise InputError("is needed, since none was diagnosed", field="fault_type")
    if fault_type == FaultType.NONE:
        if section:
            raise InputError("an event that was no fault has no section", field="section")
        verdict = Verdict.CONFIRMED if diagnosis.finding == Finding.NO_FAULT else Verdict.FALSE
        line = None
    else:
        line = _line(diagnosis, diagnosis.section if section is None else section)
        is_missed = not line and (diagnosis.section or diagnosis.finding == Finding.NO_FAULT)
        verdict = Verdict.WRONG_COMPONENT if is_missed else Verdict.CONFIRMED
    was = diagnosis.actual_fault_type or diagnosis.fault_type
    Diagnosis.objects.filter(pk=diagnosis.pk).update(actual_fault_type=fault_type)
    if fault_type != was and FaultType.NONE not in (fault_type, was):
        record.report(diagnosis, "commented", f"The type was {fault_type}", actor=actor)
    judge(diagnosis, actor=actor, verdict=verdict, component=line, comment=comment)
    diagnosis.refresh_from_db()
    follow_verdict(diagnosis)


def _line(diagnosis: Diagnosis, section: str | None) -> Component | None:
    if not section:
        return None
    network = equipment(diagnosis.grid).every_part
    lines = Names((branch.name for branch in network.branches) if network else (), "line")
    name = lines.find(section) or lines.find(section.partition(" ")[2])  # "L9", or "line L9"
    if network and not name:
        raise InputError(lines.unknown(section), field="section")
    return Component(Kind.LINE, name or section)
