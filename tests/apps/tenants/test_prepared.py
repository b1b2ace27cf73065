"""A query that is built once does what it would if it were built each time."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from django.db import connection

from apps.jobs.models import Job
from apps.tenants.prepared import prepared, prepared_update

NOON = datetime(2025, 1, 1, 12, 0, 0, 5, ZoneInfo("Asia/Tokyo"))


@prepared
def due(utility_id, *, by):
    return Job.objects.filter(utility=utility_id, run_at__lte=by).select_related("utility").order_by("run_at")


@prepared_update
def change(job_id, **values):
    return Job.objects.filter(pk=job_id), values


def test_each_call_has_its_own_values(utility, django_assert_num_queries):
    jobs = [
        Job.objects.create(utility=utility, kind="match", run_at=NOON + timedelta(hours=n)) for n in (0, 1)
    ]
    assert [due(utility.pk, by=job.run_at) for job in jobs] == [jobs[:1], jobs]
    with django_assert_num_queries(1):
        [found] = due(utility.pk, by=NOON)
        assert (found.run_at, found.utility.name) == (NOON, utility.name)
    assert due(jobs[0].pk, by=NOON) == []


def test_an_update_stores_values_of_every_kind_as_they_are(utility):
    job = Job.objects.create(utility=utility, kind="match")
    for values in (
        {"run_at": NOON, "claim": job.pk, "result": {"a": ["%s"]}, "step": "'; %s --", "progress": 0.5},
        {"run_at": None, "claim": None, "result": [], "step": "", "progress": 1},
    ):
        assert change(job.pk, **values) == 1
        assert Job.objects.values(*values).get() == values
    assert change(utility.pk, step="elsewhere") == 0


def test_threads_use_their_own_connections(transactional_db, utility):
    job = Job.objects.create(utility=utility, kind="match", run_at=NOON)
    assert due(utility.pk, by=NOON) == [job]

    def ask(hours):
        try:
            return due(utility.pk, by=NOON + timedelta(hours=hours))
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, [1, -1] * 10)) == [[job], []] * 10
