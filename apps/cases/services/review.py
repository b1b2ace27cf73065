"""Who has a case, what is said of it, and how it turned out. None of these needs a certain state."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import F, Q, QuerySet

from apps.cases.models import OPEN, Case, Entry, Verdict
from apps.cases.services import life
from apps.cases.services.record import change, lock, report
from apps.core.access import OPERATING_ROLES, Actor, Role
from apps.core.errors import Conflict
from apps.grids.models import Component, Grid
from apps.grids.services.equipment import component_rows, equipment
from apps.tenants.models import Membership, Team
from gridgene.errors import InputError
from gridgene.network import model as network


def possible_owners(case: Case) -> dict[str, QuerySet[Membership] | QuerySet[Team]]:
    """Its `members` and `teams`."""
    return {"members": assignable_members(case.grid.utility_id, case.grid), "teams": case.grid.teams.all()}


def assignable_members(utility_id: UUID, grid: Grid | None = None) -> QuerySet[Membership]:
    """Those who may act on a case, of this grid if one is given."""
    members = Membership.objects.filter(utility=utility_id, role__in=OPERATING_ROLES)
    if grid:
        members = members.filter(Q(role=Role.ADMIN) | Q(teams__grids=grid)).distinct()
    return members.select_related("user").order_by("user__name", "user__email")


@transaction.atomic
def assign(
    case: Case,
    *,
    actor: Actor,
    assignee: Membership | None = None,
    team: Team | None = None,
    comment: str = "",
) -> None:
    """To a member, to a team or, with neither, to nobody."""
    if assignee and team:
        raise InputError("give a member or a team, not both", field="team")
    if assignee and not assignable_members(case.grid.utility_id, case.grid).filter(pk=assignee.pk).exists():
        raise InputError(f"{assignee} cannot act on {case.grid}", field="assignee")
    if team and not case.grid.teams.filter(pk=team.pk).exists():
        raise InputError(f"{team} cannot act on {case.grid}", field="team")
    lock(case)
    if (case.assignee, case.team) != (assignee, team):
        change(case, assignee=assignee, team=team)
        report(case, "assigned", f"Assigned to {case.owner or 'nobody'}", actor=actor, comment=comment)


def release_unseen(utility_id: UUID) -> None:
    """Take open cases from those who have lost their grid or their role, or they would seem to be in hand."""
    owned = Case.objects.filter(grid__utility=utility_id, state__in=OPEN).exclude(assignee=None, team=None)
    sees = Q(assignee__role=Role.ADMIN) | Q(assignee__teams__grids=F("grid"))
    can_act = (sees & Q(assignee__role__in=OPERATING_ROLES)) | Q(team__grids=F("grid"))
    lost = owned.exclude(pk__in=owned.filter(can_act).values("pk"))
    for case in lost:
        with transaction.atomic():
            lock(case)
            if lost.filter(pk=case.pk).exists():
                summary = f"Assigned to nobody, since {case.owner} can no longer act on this grid"
                change(case, assignee=None, team=None)
                report(case, "assigned", summary)


@transaction.atomic
def add_comment(case: Case, *, actor: Actor, comment: str) -> Entry:
    if not comment.strip():
        raise InputError("must not be empty", field="comment")
    return report(case, "commented", "Commented", actor=actor, comment=comment)


@transaction.atomic
def judge(
    case: Case, *, actor: Actor, verdict: str, component: network.Component | None = None, comment: str = ""
) -> None:
    """`component` is the one really at fault. If the case names another, the verdict is "wrong component".

    A later verdict replaces an earlier one, and an empty one withdraws it. With no `component`, one that was
    named before stays, if the verdict agrees with it.
    """
    lock(case)
    actual = _component_row(case.grid, component) if component else None
    if actual and verdict in ("", Verdict.FALSE):
        raise InputError("only a verdict that found a fault can name a component", field="component")
    if actual and verdict == Verdict.WRONG_COMPONENT and actual == case.component:
        raise InputError(f"{actual} is the component that was named", field="component")
    if actual and case.component and actual != case.component:
        verdict = Verdict.WRONG_COMPONENT
    actual = actual or _implied_component(case, verdict)
    previous = case.verdict
    if (previous, case.actual_component) == (verdict, actual) and not comment:
        return
    change(case, verdict=verdict, actual_component=actual)
    summary = f"Verdict: {case.get_verdict_display().lower() or 'withdrawn'}"
    summary += f"; it was {actual}" if actual and actual != case.component else ""
    report(case, "verdict", summary, actor=actor, comment=comment, previous_verdict=previous or None)
    life.close_if_done(case)


@transaction.atomic
def attach_work_order(
    case: Case,
    *,
    actor: Actor,
    id: str,
    url: str | None = None,
    finding: str = "",
    component: network.Component | None = None,
    comment: str = "",
) -> None:
    """The outside system's order and, once the crew has reported, its finding, which becomes the verdict.

    With no `url`, the same order keeps its link.
    """
    if component and not finding:
        raise InputError("is needed to name a component", field="finding")
    if url and not id:
        raise InputError("is needed with a link", field="id")
    lock(case)
    if url is None:
        url = case.work_order_url if id == case.work_order_id else ""
    if (case.work_order_id, case.work_order_url) != (id, url):
        change(case, work_order_id=id, work_order_url=url)
        summary = f"Work order {id}" if id else "Work order removed"
        report(case, "work_order", summary, actor=actor, comment="" if finding else comment)
    elif comment and not finding:
        add_comment(case, actor=actor, comment=comment)
    if finding:
        judge(case, actor=actor, verdict=finding, component=component, comment=comment)


ACTIONS: dict[str, Callable[..., object]] = {  # by the names that pages and endpoints give them
    "acknowledge": life.acknowledge,
    "shelve": life.shelve,
    "unshelve": life.unshelve,
    "close": life.close,
    "reopen": life.reopen,
    "assign": assign,
    "comment": add_comment,
    "verdict": judge,
    "work_order": attach_work_order,
}


@dataclass(frozen=True)
class Outcome:
    changed: list[Case]
    skipped: list[tuple[Case, str]]  # with the reason


@transaction.atomic
def in_bulk(service: Callable[..., object], cases: Iterable[Case], *, actor: Actor, **values: Any) -> Outcome:
    """Cases whose state does not suit are skipped. Bad input changes none."""
    outcome = Outcome([], [])
    for case in sorted(cases, key=lambda case: case.pk):  # One order of locking, so no deadlock.
        try:
            if service is judge:
                _keep_finding(case, values["verdict"])
            service(case, actor=actor, **values)
        except Conflict as conflict:
            outcome.skipped.append((case, str(conflict)))
        else:
            outcome.changed.append(case)
    return outcome


def _implied_component(case: Case, verdict: str) -> Component | None:
    """The component really at fault, under a verdict that names none."""
    if verdict == Verdict.WRONG_COMPONENT:
        return case.actual_component if case.actual_component != case.component else None
    if verdict not in (Verdict.CONFIRMED, Verdict.PREVENTED):
        return None
    if case.verdict == Verdict.WRONG_COMPONENT:
        return case.component or case.actual_component
    return case.actual_component or case.component


def _keep_finding(case: Case, verdict: str) -> None:
    """A verdict that is given to many does not overrule what a crew found on one."""
    lock(case)
    if case.actual_component not in (None, case.component, _implied_component(case, verdict)):
        raise Conflict(f"It was found to be {case.actual_component}. Change its verdict by itself.")


def _component_row(grid: Grid, component: network.Component) -> Component:
    """Found whatever its capitals. A grid with no network learns its components as they are named."""
    alike = list(grid.components.filter(kind=component.kind, name__iexact=component.name))
    if alike:
        return min(alike, key=lambda row: row.name != component.name)
    known = equipment(grid).resolve(component)
    return component_rows(grid, [known])[known]
