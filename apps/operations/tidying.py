"""Removing the rows that nobody needs any more."""

from datetime import timedelta
from uuid import UUID

from django.apps import apps
from django.contrib.sessions.backends.db import SessionStore
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from apps.genes.models import TrainedModel, Version
from apps.genes.services import storage
from apps.jobs.models import UNFINISHED, Job

JOBS_KEPT_FOR = timedelta(days=30)
DISCARDED_MODELS_KEPT_FOR = timedelta(days=7)
BATCH = 5000  # of jobs in one round


def remove_finished_jobs(utility_id: UUID) -> None:
    """A job that gives the state of an import, a study or the like stays as long as that does."""
    old = Job.objects.filter(utility=utility_id, key="", finished_at__lt=timezone.now() - JOBS_KEPT_FOR)
    for model in apps.get_models():
        for field in model._meta.fields:
            if field.related_model is Job:
                old = old.exclude(Exists(model._base_manager.filter(**{field.name: OuterRef("pk")})))
    Job.objects.filter(pk__in=old.exclude(state__in=UNFINISHED).values("pk")[:BATCH]).delete()


def remove_discarded_models(utility_id: UUID) -> None:
    """The arrays of a model that only discarded drafts use. The drafts and their genes can still be read."""
    is_kept = Q(discarded_at=None) | Q(discarded_at__gt=timezone.now() - DISCARDED_MODELS_KEPT_FOR)
    users = Version.objects.filter(model=OuterRef("pk"))
    theirs = TrainedModel.objects.filter(grid__utility=utility_id)
    storage.retire(theirs.filter(Exists(users), ~Exists(users.filter(is_kept))))


def remove_expired_sessions() -> None:
    SessionStore.clear_expired()
