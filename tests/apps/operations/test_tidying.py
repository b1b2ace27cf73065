from datetime import timedelta

from django.contrib.sessions.models import Session
from django.core.files.base import ContentFile
from django.utils import timezone

from apps.genes.models import ModelData, Version
from apps.genes.services import storage, versions
from apps.history.services import imports
from apps.jobs import services as jobs
from apps.jobs.models import Job
from tests.support.grids import draft


def days_ago(days):
    return timezone.now() - timedelta(days=days)


def tidy(utility, run_jobs):
    jobs.wake("tidy", utility_id=utility.pk)
    run_jobs()


def test_old_jobs_go_unless_something_shows_their_state(admin, grid, utility, run_jobs):
    log = ContentFile(b"time,component\n", "log.csv")
    shown = imports.start_import(grid, actor=admin.actor, kind="faults", files=[log]).job
    old, recent = (jobs.request("train", actor=admin.actor, grid_id=grid.pk) for _ in range(2))
    Job.objects.filter(pk__in=[shown.pk, old.pk]).update(state="succeeded", finished_at=days_ago(31))
    Job.objects.filter(pk=recent.pk).update(state="failed", finished_at=days_ago(29))
    tidy(utility, run_jobs)
    assert set(Job.objects.filter(key="")) == {shown, recent}


def test_expired_sessions_go(utility, run_jobs):
    for key, days in ("expired", 1), ("current", -1):
        Session.objects.create(session_key=key, expire_date=days_ago(days))
    tidy(utility, run_jobs)
    assert [row.pk for row in Session.objects.all()] == ["current"]


def test_a_model_goes_a_week_after_its_last_draft_was_discarded(version, feeder, curator, utility, run_jobs):
    copy = versions.copy_version(version, actor=curator.actor)
    old, recent = (draft(version.grid, feeder.training()) for _ in range(2))
    for row, days in (copy, 8), (old, 8), (recent, 6):
        Version.objects.filter(pk=row.pk).update(discarded_at=days_ago(days))
    tidy(utility, run_jobs)
    storage.load_model.cache_clear()
    assert {row.pk for row in ModelData.objects.only("pk")} == {version.model_id, recent.model_id}
    page = old.get_absolute_url()
    for url in page, f"{page}genes/{old.genes.first().key}/":
        assert curator.client.get(url).status_code == 200
