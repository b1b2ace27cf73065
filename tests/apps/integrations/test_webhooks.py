import threading
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.db.backends.signals import connection_created
from django.utils import timezone
from django.utils.http import http_date
from standardwebhooks import Webhook as Verifier

from apps.grids.services.grids import create_grid, delete_grid
from apps.integrations.models import Delivery, Webhook
from apps.integrations.services.dispatch import wake_dispatch
from apps.operations.metrics import Metrics
from apps.tenants.models import AuditEntry
from apps.tenants.services.people import remove_member, update_member
from harness.waiting import wait_for
from tests.support.people import Person

WEBHOOKS = "/api/v1/webhooks/"

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def add(admin):
    def add(receiver, person=admin, **values):
        answer = person.api.post(WEBHOOKS, {"url": receiver.url, **values})
        assert answer.status_code == 201, answer.json()
        return answer.json()

    return add


@pytest.fixture
def later(monkeypatch, deliver, utility):
    def later(time):
        monkeypatch.setattr(timezone, "now", lambda: time)
        wake_dispatch(utility.pk)
        deliver()

    return later


def names(receiver):
    return [event["data"]["component"]["name"] for event in receiver.events]


def gauge(name):
    family = next(one for one in Metrics().collect() if one.name == f"gridgene_{name}")
    return {sample.labels["channel"]: sample.value for sample in family.samples}


def test_the_standard_verifier_accepts_deliveries_and_they_equal_the_feed(
    admin, add, receiver, warn, deliver
):
    warn("before")
    secret = add(receiver)["secret"]
    warn("Überlandleitung"), warn("L2")
    deliver()
    verified = [Verifier(secret).verify(body, headers) for _, headers, body in receiver.requests]
    assert verified == admin.api.get("/api/v1/events/").json()["results"][1:]
    assert [headers["webhook-id"] for _, headers, _ in receiver.requests] == [one["id"] for one in verified]
    assert secret not in admin.api.get(WEBHOOKS).text


def test_a_webhook_gets_only_its_types_grids_and_utility(
    admin, outsider, add, receivers, warn, deliver, grid
):
    north = create_grid(actor=admin.actor, name="North")
    by_type, by_grid, foreign = receivers(), receivers(), receivers()
    add(by_type, types=["notice.*", "warning.cleared"])
    add(by_grid, grids=[north.pk], types=["warning.*"])
    add(foreign, outsider)
    warn("L1"), warn("L2", north)
    deliver()
    delete_grid(north, actor=admin.actor)
    warn("L3")
    deliver()
    assert (names(by_type), names(by_grid), names(foreign)) == ([], ["L2"], [])


def test_a_receiver_that_was_down_for_a_day_then_gets_every_event(add, receiver, warn, deliver, later):
    add(receiver)
    receiver.status = 503
    warn("L1"), warn("L2")
    deliver()
    start, waits = timezone.now(), []
    while timezone.now() - start < timedelta(days=1):
        due = Delivery.objects.latest("due_at").due_at
        waits.append(round((due - timezone.now()).total_seconds()))
        later(due)
    assert waits[1:4] == [10, 20, 40] and waits[-1] == 3600
    assert gauge("retrying_deliveries")["webhook"] == 2
    receiver.status, receiver.requests = 200, []
    warn("L3")
    deliver()
    assert names(receiver) == ["L3", "L1", "L2"]
    assert Webhook.objects.get().failing_since is None


def test_what_was_given_up_is_counted_and_can_be_resent(admin, add, receiver, warn, deliver, later):
    path = f"{WEBHOOKS}{add(receiver)['id']}/"
    receiver.status = 500
    warn()
    deliver()
    later(timezone.now() + timedelta(days=4))
    assert gauge("failed_deliveries") == {"webhook": 1, "email": 0}
    receiver.status = 200
    assert admin.api.post(f"{path}resend/").json() == {"deliveries": 1}
    deliver()
    (logged,) = admin.api.get(f"{path}deliveries/?state=sent").json()["results"]
    assert [attempt["status"] for attempt in logged["attempts"]] == [500, 500, 200]
    assert len({headers["webhook-id"] for _, headers, _ in receiver.requests}) == 1


def test_a_slow_receiver_holds_up_no_job_and_no_other_receiver(add, receivers, warn, run_jobs, deliver):
    slow, quick, release = receivers(), receivers(), threading.Event()
    answer = slow.answer
    slow.answer = lambda handler: release.wait() and answer(handler)
    add(slow), add(quick)
    try:
        for line in "L1", "L2":
            warn(line)
            wait_for(lambda line=line: run_jobs() or line in names(quick))
        wait_for(lambda: slow.requests)
        assert names(slow) == ["L1"]
    finally:
        release.set()
    deliver()
    assert names(slow) == ["L1", "L2"]


def test_a_dead_senders_lease_runs_out(add, receiver, warn, deliver, later):
    add(receiver)
    Webhook.objects.update(busy_until=timezone.now() + timedelta(seconds=45))
    warn()
    deliver()
    assert names(receiver) == []
    later(timezone.now() + timedelta(seconds=46))
    assert names(receiver) == ["L9"]


def test_events_wait_while_a_webhook_is_paused(admin, add, receiver, warn, deliver):
    path = f"{WEBHOOKS}{add(receiver, is_paused=True)['id']}/"
    warn()
    deliver()
    assert (names(receiver), admin.api.get(path).json()["pending"]) == ([], 1)
    admin.api.patch(path, {"is_paused": False})
    deliver()
    assert names(receiver) == ["L9"]


def test_after_a_new_secret_either_verifies_a_test(admin, add, receiver, deliver):
    webhook = add(receiver)
    new = admin.api.post(f"{WEBHOOKS}{webhook['id']}/secret/").json()["secret"]
    admin.api.post(f"{WEBHOOKS}{webhook['id']}/test/")
    deliver()
    ((_, headers, body),) = receiver.requests
    assert new != webhook["secret"]
    for secret in new, webhook["secret"]:
        assert Verifier(secret).verify(body, headers)["type"] == "webhook.test"


@pytest.mark.parametrize(
    "url", ["ftp://localhost/", "http://127.0.0.1/", "http://a:b@localhost/", "http://localhost:99999/"]
)
def test_a_url_that_cannot_work_is_refused(admin, url):
    assert admin.api.post(WEBHOOKS, {"url": url}).json()["errors"][0]["field"] == "url"
    assert not Webhook.objects.exists()


def test_an_https_receiver_gets_what_waited_once_its_certificate_is_trusted(
    admin, add, secure_receiver, trust, warn, deliver
):
    webhook = add(secure_receiver)
    warn()
    deliver()
    assert "certificate verify failed" in Delivery.objects.get().error
    trust()
    admin.api.post(f"{WEBHOOKS}{webhook['id']}/resend/")
    deliver()
    ((_, headers, body),) = secure_receiver.requests
    assert Verifier(webhook["secret"]).verify(body, headers)["type"] == "warning.raised"


def test_a_storm_arrives_in_order_without_a_database_connection_for_each_event(add, receiver, warn, deliver):
    add(receiver)
    lines = [f"L{number}" for number in range(60)]
    for line in lines:
        warn(line)
    opened = []

    def count(**details):
        opened.append(1)

    connection_created.connect(count)
    deliver()
    assert names(receiver) == lines
    assert len(opened) < len(lines) / 3


def test_410_pauses_a_webhook_and_loses_nothing(admin, add, receiver, warn, deliver, later):
    path = f"{WEBHOOKS}{add(receiver)['id']}/"
    receiver.status = 410
    warn("L1"), warn("L2")
    deliver()
    later(timezone.now() + timedelta(hours=2))
    assert names(receiver) == ["L1"]
    assert "was paused: its receiver answered 410 Gone" in admin.client.get("/webhooks/").text
    receiver.status = 204
    assert admin.api.patch(path, {"is_paused": False}).json()["pause_reason"] == ""
    deliver()
    assert names(receiver) == ["L1", "L1", "L2"]


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_holds_back_every_event(add, receiver, warn, deliver, later, as_date):
    add(receiver)
    start = timezone.now()
    receiver.status = 429
    receiver.headers = {"Retry-After": http_date(start.timestamp() + 600) if as_date else "600"}
    warn("L1"), warn("L2")
    deliver()
    receiver.status = 204
    later(start + timedelta(seconds=590))
    assert names(receiver) == ["L1"]
    later(start + timedelta(seconds=660))
    assert names(receiver) == ["L1", "L1", "L2"]


def test_what_was_queued_while_the_clock_ran_ahead_goes_once_it_is_set_back(
    add, receiver, warn, deliver, later
):
    add(receiver)
    start = timezone.now()
    receiver.status = 500
    warn()
    later(start + timedelta(hours=1))
    Webhook.objects.update(busy_until=start + timedelta(hours=1))
    receiver.status = 204
    later(start)
    assert Delivery.objects.get().state == "sent"


def test_a_webhook_whose_only_grid_was_deleted_widens_only_when_asked_to(admin, add, receiver):
    north = create_grid(actor=admin.actor, name="North")
    webhook = add(receiver, grids=[north.pk])
    delete_grid(north, actor=admin.actor)
    page = f"/webhooks/{webhook['id']}/edit/"
    admin.client.post(page, {"url": receiver.url, "name": "Renamed"})
    answer = admin.api.patch(f"{WEBHOOKS}{webhook['id']}/", {"grids": []}).json()
    assert (answer["name"], answer["every_grid"]) == ("Renamed", False)
    admin.client.post(page, {"url": receiver.url, "every_grid": "on"})
    assert Webhook.objects.get().every_grid
    logged = AuditEntry.objects.filter(action__startswith="webhook.").order_by("created_at")
    assert [entry.details["grids"] for entry in logged] == [["North"], [], [], "all"]


@pytest.mark.parametrize(("change", "arrived"), [("removed", []), ("demoted", []), ("kept", ["L9"])])
def test_a_former_admins_webhook_is_paused(admin, add, receivers, warn, deliver, change, arrived):
    leaver = Person(admin.actor.utility, "admin", name="leaver")
    theirs, ours = receivers(), receivers()
    add(theirs, leaver), add(ours)
    if change == "demoted":
        update_member(leaver.membership, actor=admin.actor, role="viewer")
    else:
        remove_member(leaver.membership, actor=admin.actor, keep_keys=change == "kept")
    warn()
    deliver()
    assert (names(theirs), names(ours)) == (arrived, ["L9"])


def test_an_upgrade_learns_from_the_audit_log_who_set_each_webhook_up(admin, add, receiver):
    colleague = Person(admin.actor.utility, "admin", name="colleague")
    add(receiver, colleague, name="by key")
    admin.client.post("/webhooks/new/", {"url": receiver.url, "name": "by page"})
    Webhook.objects.update(set_up_by="")
    import_module("apps.integrations.migrations.0002_pausing_webhooks").name_who_set_them_up(apps, None)
    owners = dict(Webhook.objects.values_list("name", "set_up_by"))
    assert owners == {"by key": "colleague@example.com", "by page": "admin@example.com"}
