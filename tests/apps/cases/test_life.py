"""The states of ISA-18.2."""

from datetime import timedelta

import pytest
from django.utils import timezone

from apps.cases.models import Case, Priority
from apps.cases.services import life, review
from apps.cases.services.record import note
from apps.core.errors import Conflict
from apps.events.models import Event
from apps.tenants.models import AuditEntry
from gridgene.errors import InputError


def take(step, case, actor):
    if step == "clear":
        life.clear(case, timezone.now())
    elif step == "shelve":
        life.shelve(case, actor=actor, until=timezone.now() + timedelta(hours=1))
    elif step == "assign":
        review.assign(case, actor=actor, assignee=actor.membership)
    elif step == "judge":
        review.judge(case, actor=actor, verdict="confirmed")
    else:
        getattr(life, step)(case, actor=actor)


@pytest.mark.parametrize(
    ("steps", "state"),
    [
        ("acknowledge", "acknowledged"),
        ("clear", "cleared"),
        ("clear acknowledge", "closed"),
        ("acknowledge clear", "closed"),
        ("acknowledge shelve", "shelved"),
        ("acknowledge shelve unshelve", "unacknowledged"),
        ("shelve clear", "closed"),
        ("shelve close", "closed"),
        ("close clear", "closed"),
        ("close reopen", "acknowledged"),
        ("judge", "unacknowledged"),
        ("assign acknowledge clear", "acknowledged"),
        ("assign acknowledge clear judge", "closed"),
    ],
)
def test_where_each_path_ends(case, operator, steps, state):
    for step in steps.split():
        take(step, case, operator.actor)
    stored = Case.objects.get()
    assert stored.state == state
    assert (stored.shelved_until is not None) == (state == "shelved")


@pytest.mark.parametrize(
    "steps", ["acknowledge acknowledge", "clear shelve", "close shelve", "close close", "unshelve", "reopen"]
)
def test_a_step_that_does_not_suit_the_state_is_refused(case, operator, steps):
    *earlier, last = steps.split()
    for step in earlier:
        take(step, case, operator.actor)
    with pytest.raises(Conflict):
        take(last, case, operator.actor)


def test_a_stale_copy_does_not_undo_what_happened_meanwhile(case, operator):
    stale = Case.objects.get()
    life.clear(case, timezone.now())
    life.acknowledge(stale, actor=operator.actor)
    assert Case.objects.values_list("state", "cleared_at").get() == ("closed", case.cleared_at)


@pytest.mark.parametrize("hours", [-1, 31 * 24])
def test_a_shelf_ends_within_a_month(case, operator, hours):
    with pytest.raises(InputError, match="within the next 30 days"):
        life.shelve(case, actor=operator.actor, until=timezone.now() + timedelta(hours=hours))


def test_a_case_comes_back_from_the_shelf_at_its_time(new_case, operator, utility):
    due, later = new_case(), new_case()
    for case in due, later:
        take("shelve", case, operator.actor)
    Case.objects.filter(pk=due.pk).update(shelved_until=timezone.now())
    life.unshelve_due(utility.pk)
    assert dict(Case.objects.values_list("pk", "state")) == {due.pk: "unacknowledged", later.pk: "shelved"}
    assert Event.objects.get(kind="case.unshelved").data["suppressed"] is None
    assert Case.objects.get(pk=due.pk).acknowledged_at == due.acknowledged_at


def test_an_action_reaches_the_timeline_the_audit_log_and_the_events(case, operator):
    life.acknowledge(case, actor=operator.actor, comment="On it")
    assert list(case.entries.values_list("by", "action", "comment")) == [
        ("", "raised", ""),
        ("operator@example.com", "acknowledged", "On it"),
    ]
    assert AuditEntry.objects.get(action="warning.acknowledged").reason == "On it"
    data = Event.objects.get(kind="case.acknowledged", grid=case.grid).data
    assert (data["id"], data["state"], data["storm"]) == (str(case.pk), "acknowledged", False)


def test_a_shelved_warning_that_ends_in_an_outage_comes_back(case, operator):
    life.shelve(case, actor=operator.actor, until=timezone.now() + timedelta(hours=1))
    life.clear(case, timezone.now(), in_outage=True)
    assert (case.is_unseen, case.suppressed, case.shelved_until) == (True, None, None)
    assert Event.objects.get(kind="case.unshelved").data["suppressed"] is None


def test_only_what_is_urgent_escalates_and_what_becomes_urgent_comes_up_again(case, operator):
    life.prioritise(case, Priority.LOW)
    life.escalate(case)
    assert case.escalated_at is None
    life.acknowledge(case, actor=operator.actor)
    life.prioritise(case, Priority.MEDIUM)
    assert case.state == "acknowledged"
    life.prioritise(case, Priority.HIGH)
    life.escalate(case)
    assert (case.state, bool(case.escalated_at)) == ("unacknowledged", True)


def test_the_timeline_folds_a_run_of_revisions_and_drops_none(case):
    for summary in "L8", "L10", "L9":
        note(case, "revised", summary)
    lines = [(entry.summary, [one.summary for one in earlier]) for entry, earlier in case.timeline()]
    assert lines == [("Raised", []), ("L9", ["L8", "L10"])]
