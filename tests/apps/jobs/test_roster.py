"""A grid stays with one live worker, and is never lost with it."""

from collections import Counter
from datetime import timedelta
from uuid import UUID

import pytest
from celery import current_app
from django.utils import timezone

from apps.jobs import broker, presence, roster, services, sweeper
from apps.jobs.models import Job, Presence

JOBS = [UUID(int=number) for number in range(3000)]


@pytest.fixture(autouse=True)
def unread_roster(db):
    roster._inboxes.cache_clear()
    yield
    roster._inboxes.cache_clear()


def queues(*joining):
    for name in joining:
        presence.mark_present(roster.ROLE, name)
    roster._inboxes.cache_clear()
    return list(map(roster.queue_of, JOBS))


def test_a_lone_worker_reads_the_common_queue():
    assert set(queues()) == set(queues("a")) == {"live"}


def test_grids_are_shared_evenly_and_move_only_to_a_new_worker_or_from_a_silent_one():
    two, three = queues("a", "b"), queues("c")
    assert all(900 < count < 1100 for count in Counter(three).values())
    assert all(after in (before, "c") for before, after in zip(two, three, strict=True))
    Presence.objects.filter(name="c").update(seen_at=timezone.now() - roster.DROPPED_AFTER)
    assert queues() == two


def test_a_job_that_its_worker_leaves_waiting_is_offered_to_all(
    grid, monkeypatch, django_capture_on_commit_callbacks
):
    sent = []
    broker.purge("live")
    monkeypatch.setattr(current_app, "send_task", lambda *task, queue, **options: sent.append(queue))
    queues("a", "b")
    with django_capture_on_commit_callbacks(execute=True):
        services.wake("match", utility_id=grid.utility_id, grid_id=grid.pk)
        for seconds in 11, 61:
            past = timezone.now() - timedelta(seconds=seconds)
            Job.objects.update(run_at=past, sent_at=past)
            sweeper.sweep()
    own = roster.queue_of(Job.objects.get().pk)
    assert sent == [own, own, "live"]


def test_a_departed_worker_is_forgotten_with_its_messages():
    queues("live-gone", "live-here")
    Presence.objects.filter(name="live-gone").update(seen_at=timezone.now() - roster.FORGOTTEN_AFTER)
    current_app.send_task("jobs.run", ["none"], queue="live-gone")
    roster.forget_departed()
    assert [row.name for row in Presence.objects.all()] == ["live-here"]
    assert broker.length("live-gone") == 0
