import smtplib
from datetime import timedelta
from uuid import uuid4

import pytest
from django.core.mail.backends.locmem import EmailBackend
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from apps.cases.serializers import CaseSerializer
from apps.cases.services import life, review
from apps.cases.services.record import announce
from apps.events import services as events
from apps.grids.services import periods
from apps.history.services.readings import store
from apps.integrations.models import Notification, Topic
from apps.integrations.services.audience import subscribe
from apps.monitoring.services import notices

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def inbox(operator, admin, run_jobs, mailoutbox, monkeypatch):
    """What the operator, who wants everything, has got since the last look, after so many minutes more."""
    subscribe(operator.membership, actor=operator.actor, topics=list(Topic))
    now, ahead = timezone.now, []
    monkeypatch.setattr(timezone, "now", lambda: now() + timedelta(minutes=sum(ahead)))

    def inbox(minutes=0, person=operator):
        ahead.append(minutes)
        run_jobs()
        letters = [letter for letter in mailoutbox if letter.to == [person.user.email]]
        mailoutbox[:] = [letter for letter in mailoutbox if letter not in letters]
        return letters

    return inbox


@transaction.atomic
def clear(case, **more):
    life.clear(case, timezone.now())
    announce(case.grid, "warning.cleared", {**CaseSerializer(case).data, **more})


def subjects(letters):
    return [letter.subject for letter in letters]


def test_a_warning_and_its_all_clear_reach_the_subscriber_alone(inbox, warn, operator, admin):
    operator.user.time_zone = "Asia/Tokyo"
    operator.user.save()
    case = warn()
    (letter,) = inbox()
    assert letter.subject == "[Feeder 33] Warning: line L9"
    assert case.get_absolute_url() in letter.body and " JST" in letter.body
    clear(case)
    assert subjects(inbox()) == ["[Feeder 33] All clear: line L9"]
    assert inbox(person=admin) == []


def test_without_choosing_those_who_can_act_get_escalations_and_silence(
    inbox, warn, curator, viewer, other_team, grid
):
    case = warn()
    life.escalate(case)
    assert subjects(inbox(person=curator)) == ["[Feeder 33] Nobody has acknowledged: warning for line L9"]
    clear(case)
    notices.start(grid, "telemetry_silent", timezone.now())
    (letter,) = inbox(person=curator)
    assert "Notice: Telemetry is silent" in letter.body and "All clear: line L9" in letter.body
    assert inbox(person=viewer) == inbox(person=other_team) == []


def test_a_warning_that_ends_in_an_outage_is_no_all_clear(inbox, warn):
    clear(warn(), ended_in_outage=True)
    assert subjects(inbox()) == ["[Feeder 33] Probably failed: line L9"]


def test_a_diagnosis_is_told_in_its_own_words(inbox, diagnosis):
    (letter,) = inbox()
    assert f"Diagnosis: {diagnosis.summary}" in letter.body and diagnosis.get_absolute_url() in letter.body


def test_an_assignment_reaches_the_team_but_not_whoever_made_it(inbox, warn, team, operator, curator):
    case = warn()
    inbox()
    review.assign(case, actor=operator.actor, team=team, comment="Take the thermal camera")
    assert inbox() == []
    assert "Take the thermal camera" in inbox(person=curator)[0].body


def test_a_warning_a_minute_gives_a_few_mails_that_name_them_all(inbox, warn):
    letters = []
    for minute in range(40):
        warn(f"L{minute}x")
        letters += inbox(1)
    letters += inbox(15)
    assert len(letters) == 4 + 3
    assert all(sum(f"L{minute}x" in letter.body for letter in letters) == 1 for minute in range(40))


def test_a_storm_sends_digests_and_the_last_as_it_ends(inbox, warn, grid, admin):
    storm = periods.add_period(grid, actor=admin.actor, kind="storm")
    warn("L1"), warn("L2")
    for meter in "12345":
        notices.start(grid, "meter_silent", timezone.now(), meter)
    assert inbox() == inbox(29) == []
    (digest,) = inbox(2)
    assert digest.subject == "Storm digest. [Feeder 33] Warning: line L1 (and 2 more)"
    assert "Meter silent, at 5 meters\n  1, 2, 3, 4, 5" in digest.body
    warn("L3")
    assert inbox() == []
    periods.end_period(storm, actor=admin.actor)
    assert subjects(inbox()) == ["Storm digest. [Feeder 33] Warning: line L3"]


def test_a_digest_puts_dark_meters_under_their_outage(inbox, version, admin, feeder):
    grid = version.grid
    store(grid, feeder.live[:4].to_readings())
    inbox()
    periods.add_period(grid, actor=admin.actor, kind="storm")
    for meter in "16", "17", "18":
        notices.start(grid, "meter_silent", timezone.now(), meter)
    (digest,) = inbox() + inbox(31)
    assert "Outage beyond line L15" in digest.body and "Dark meters: 16, 17, 18" in digest.body
    assert "Meter 17" not in digest.body


def test_planned_work_sends_nothing(inbox, warn, grid, admin):
    periods.add_period(grid, actor=admin.actor, kind="planned")
    clear(warn())
    notices.start(grid, "meter_silent", timezone.now(), "3")
    assert inbox() == inbox(60) == []


@pytest.mark.parametrize("change", ["loses the grid", "unsubscribes", "shelves it", "is deactivated"])
def test_what_waits_is_dropped_if_the_member_meanwhile(inbox, warn, grid, admin, operator, team, change):
    periods.add_period(grid, actor=admin.actor, kind="storm")
    case = warn()
    assert inbox() == [] and Notification.objects.count() == 1
    if change == "loses the grid":
        team.members.clear()
    elif change == "unsubscribes":
        operator.client.post(reverse("integrations:subscriptions"), {"topics": ["notices"]})
    elif change == "shelves it":
        life.shelve(case, actor=operator.actor, until=timezone.now() + timedelta(days=1))
    else:
        operator.user.is_active = False
        operator.user.save()
    assert inbox(31) == []


def test_mail_that_the_server_refuses_is_not_marked_sent_and_goes_later(inbox, warn, monkeypatch, operator):
    def refuse(self, letters):
        raise smtplib.SMTPDataError(451, b"Try later")

    with monkeypatch.context() as outage:
        outage.setattr(EmailBackend, "send_messages", refuse)
        warn()
        assert inbox() == inbox(120) == []
    assert list(Notification.objects.values_list("state", "sent_at", "failures")) == [("pending", None, 2)]
    assert "has not gone" in operator.client.get(reverse("integrations:subscriptions")).text
    assert len(inbox(1)) == 1
    assert inbox(120) == []


def test_a_name_cannot_add_a_header(inbox, warn, grid):
    grid.name = "Feeder\r\nBcc: someone@example.com"
    grid.save()
    warn()
    assert inbox()[0].message()["Bcc"] is None


def test_an_admin_sets_a_members_subscription_through_the_api(inbox, warn, admin, viewer, grid):
    path = f"/api/v1/subscriptions/{viewer.membership.pk}/"
    assert admin.api.get(path).json()["topics"] == []
    answer = admin.api.patch(path, {"topics": ["warnings"], "grids": [grid.pk]}).json()
    assert (answer["grids"], answer["every_grid"]) == ([str(grid.pk)], False)
    warn()
    assert len(inbox(person=viewer)) == 1


def test_a_warning_is_told_by_its_finding_and_priority(inbox, warn):
    warn(headline="Line L9: likely a bad contact on phase B, 42 customers", priority="medium")
    (letter,) = inbox()
    assert letter.subject == "[Feeder 33] Warning: Line L9: likely a bad contact on phase B, 42 customers"
    assert "Medium priority" in letter.body


def test_an_assignment_reaches_a_namesake(inbox, warn, operator, curator):
    for person in operator, curator:
        person.user.name = "Shift lead"
        person.user.save()
    review.assign(warn(), actor=operator.actor, assignee=curator.membership)
    assert subjects(inbox(person=curator)) == ["[Feeder 33] Assigned to you: warning for line L9"]


def test_a_shelved_warning_that_ends_in_an_outage_is_told(inbox, warn, operator):
    case = warn()
    life.shelve(case, actor=operator.actor, until=timezone.now() + timedelta(days=1))
    assert inbox() == []
    with transaction.atomic():
        life.clear(case, timezone.now(), in_outage=True)
        announce(case.grid, "warning.cleared", {**CaseSerializer(case).data, "ended_in_outage": True})
    assert subjects(inbox()) == ["[Feeder 33] Probably failed: line L9"]


def test_with_no_mail_server_nothing_counts_as_sent_and_admins_see_it(
    inbox, warn, admin, operator, settings, tmp_path
):
    assert "Nobody" not in admin.client.get("/admin/").text
    settings.EMAIL_BACKEND = "django.core.mail.backends.filebased.EmailBackend"
    settings.EMAIL_FILE_PATH = tmp_path
    warn()
    inbox()
    assert list(Notification.objects.values_list("state", "sent_at")) == [("failed", None)]
    page = operator.client.get("/e-mail/").text
    assert "no mail server" in page and "The last went" not in page
    assert "Nobody can be notified" in admin.client.get("/").text
    assert "no e-mail will come" in admin.client.get("/accounts/password/reset/done/").text


def test_admins_see_a_grid_that_nobody_hears_of(admin, grid):
    subscribe(admin.membership, actor=admin.actor, topics=[])
    assert "escalations on Feeder 33." in admin.client.get("/admin/").text


def test_a_subscription_that_has_lost_its_grid_says_so_and_does_not_widen_by_itself(operator, grid, team):
    subscribe(operator.membership, actor=operator.actor, grids=[grid])
    team.grids.clear()
    operator.client.post("/e-mail/", {"topics": ["warnings"]})
    page = operator.client.get("/e-mail/").text
    assert "You get no e-mail" in page and "With none ticked, every grid" not in page
    operator.client.post("/e-mail/", {"topics": ["warnings"], "every_grid": "on"})
    assert "You get no e-mail" not in operator.client.get("/e-mail/").text


def test_a_silent_source_of_the_whole_utility_is_told_to_those_who_see_every_grid(inbox, admin, utility):
    source = {
        "id": str(uuid4()),
        "url": "/sources/",
        "reason": "No file",
        "since": timezone.now().isoformat(),
    }
    for kind, title, subject in ("silent", "AMI is silent", "Notice"), ("resumed", "AMI is back", "Over"):
        with transaction.atomic():
            events.record(f"source.{kind}", source | {"title": title}, utility_id=utility.pk, grid_id=None)
        assert subjects(inbox(person=admin)) == [f"[Riverside Power] {subject}: {title}"]
    assert inbox() == []


def test_a_warning_of_low_priority_that_outlasts_planned_work_is_told_once(inbox, warn, grid, admin):
    work = periods.add_period(grid, actor=admin.actor, kind="planned")
    case = warn(priority="low")
    periods.end_period(work, actor=admin.actor)
    for expected in ["[Feeder 33] Reopened: warning for line L9"], []:
        life.outlast_planned_work(case)
        assert subjects(inbox()) == expected
    assert case.escalated_at is None
