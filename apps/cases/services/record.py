"""Changing a case under a lock, and telling the timeline, the audit log and the event log."""

from typing import Any

from django.utils import timezone

from apps.cases.models import TEXT_LENGTH, Case, Entry
from apps.cases.serializers import CaseSerializer
from apps.core.access import Actor
from apps.core.rows import as_input_error
from apps.grids.models import Grid, Period
from apps.grids.services import grids
from apps.grids.services.equipment import equipment
from apps.tenants.services.audit import audit
from gridgene.errors import InputError


def lock(case: Case) -> None:
    """Bring `case` up to date, and keep others from changing it until the transaction ends."""
    names = [field.attname for field in Case._meta.concrete_fields]
    for name, value in Case.objects.select_for_update(no_key=True).values(*names).get(pk=case.pk).items():
        setattr(case, name, value)


def change(case: Case, **values: Any) -> None:
    if values.get("state", case.state) != case.state:
        values = {"state_at": timezone.now(), "shelved_until": None} | values
    for name, value in values.items():
        setattr(case, name, value)
    with as_input_error():
        case.clean_fields(exclude={field.name for field in case._meta.fields} - values.keys())
    case.save(update_fields=values)


def note(case: Case, action: str, summary: str, *, actor: Actor | None = None, comment: str = "") -> Entry:
    """Add a line to the timeline."""
    if len(comment) > TEXT_LENGTH:
        raise InputError(f"must be at most {TEXT_LENGTH:,} characters long", field="comment")
    by = str(actor.membership or actor.name) if actor else ""
    return Entry.objects.create(case=case, by=by, action=action, summary=summary, comment=comment)


def report(
    case: Case, action: str, summary: str, *, actor: Actor | None = None, comment: str = "", **data: Any
) -> Entry:
    """Add a line to the timeline, audit what a person or key did, and record the event `case.<action>`."""
    entry = note(case, action, summary, actor=actor, comment=comment)
    if actor:
        details = {"id": str(case.pk), "grid": case.grid.name, **_audited(case, action)}
        audit(actor, f"{case.kind}.{action}", case, reason=comment, **details)
    member = str(actor.membership.pk) if actor and actor.membership else None
    said = {"by": entry.by, "by_member": member, "summary": summary, "comment": comment}
    announce(case.grid, f"case.{action}", {**CaseSerializer(case).data, **said, **data})
    return entry


def announce(grid: Grid, kind: str, data: dict[str, Any]) -> None:
    """Record an event that may notify. Its `storm` says whether to send it in a digest."""
    storm = bool(equipment(grid).periods_at(timezone.now(), Period.Kind.STORM))
    grids.announce(grid, kind, {**data, "storm": storm})


def _audited(case: Case, action: str) -> dict[str, Any]:
    """What the action set. People go by their addresses, since names may be shared."""
    match action:
        case "verdict":
            return {"verdict": case.verdict, "component": str(case.actual_component or "")}
        case "work_order":
            return {"order": case.work_order_id, "link": case.work_order_url}
        case "assigned":
            return {
                "assignee": case.assignee.user.email if case.assignee else "",
                "team": str(case.team or ""),
            }
        case "shelved" if case.shelved_until:
            return {"until": case.shelved_until.isoformat()}
    return {}
