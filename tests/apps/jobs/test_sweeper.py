"""Lost messages, and a clock that is set back."""

from datetime import timedelta

import pytest
from django.utils import timezone

from apps.jobs import broker, presence, services, sweeper
from apps.jobs.models import Job
from apps.jobs.runner import run_job

HOUR = timedelta(hours=1)


@pytest.fixture
def set_clock(monkeypatch):
    """Puts this process's clock so far ahead of the true time."""
    true_time = timezone.now
    return lambda ahead: monkeypatch.setattr(timezone, "now", lambda: true_time() + ahead)


def test_a_queue_holds_one_message_for_each_waiting_job(declare, admin, set_clock, transactional_db):
    declare(print)
    broker.purge("heavy")
    for _ in range(20):
        services.request("trial", actor=admin.actor)
    for minute in range(1, 4):
        set_clock(timedelta(minutes=minute))
        sweeper.sweep()
        assert broker.length("heavy") == 20
    broker.purge("heavy")
    sweeper.sweep()
    assert broker.length("heavy") == 20


def test_recurring_work_goes_on_after_the_clock_is_set_back(declare, utility, set_clock, run_jobs):
    runs = []
    declare(runs.append, every=timedelta(minutes=10))
    set_clock(HOUR)
    services.wake("trial", utility_id=utility.pk)
    run_jobs()
    for minutes, count in (0, 1), (9, 1), (11, 2):
        set_clock(timedelta(minutes=minutes))
        sweeper.sweep()
        run_jobs()
        assert len(runs) == count


def test_requests_retries_and_leases_follow_a_clock_that_is_set_back(declare, admin, set_clock):
    declare(lambda run: 1 / 0)
    set_clock(HOUR)
    _, retried, orphaned = (services.request("trial", actor=admin.actor) for _ in range(3))
    run_job(retried.pk)
    Job.objects.filter(pk=orphaned.pk).update(state="running", lease_until=timezone.now(), run_at=None)
    for minutes in 0, 1:
        set_clock(timedelta(minutes=minutes))
        sweeper.sweep()
    assert Job.objects.filter(state="queued", run_at__lte=timezone.now()).count() == 3


def test_a_worker_last_heard_in_the_future_is_not_present(db, set_clock):
    set_clock(HOUR)
    presence.mark_present("live")
    assert presence.present_roles() == {"live"}
    set_clock(timedelta())
    assert presence.present_roles() == set()


def test_readiness_fails_while_recurring_work_does_not_succeed(declare, utility, set_clock, client):
    declare(lambda run: 1 / 0, every=timedelta(seconds=15))
    services.wake("trial", utility_id=utility.pk)
    assert client.get("/readyz").json()["recurring_work"]
    set_clock(timedelta(minutes=2))
    run_job(Job.objects.get().pk)
    assert not client.get("/readyz").json()["recurring_work"]
    declare(print, every=timedelta(seconds=15))
    set_clock(timedelta(minutes=3))
    run_job(Job.objects.get().pk)
    assert client.get("/readyz").json()["recurring_work"]
