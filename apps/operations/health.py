"""Whether each thing that an installation needs is there."""

import shutil
import tempfile
from datetime import timedelta

from django.conf import settings
from django.db import Error
from django.utils import timezone

from apps.core.shortages import Shortage
from apps.jobs import broker
from apps.jobs.kinds import Queue
from apps.jobs.models import Job, State
from apps.jobs.presence import SCHEDULER, present_roles
from apps.jobs.sweeper import overdue_periodic_jobs

ROLES = (*Queue, SCHEDULER)
SHORTAGE_SHOWN_FOR = timedelta(minutes=10)  # after a job has failed of it


def readiness() -> dict[str, bool]:
    parts = {"database": False, "broker": broker.answers()}
    parts |= dict.fromkeys([*map(str, ROLES), "recurring_work"], False)
    parts |= {Shortage.DISK.value: _has_free_space(), Shortage.MEMORY.value: True}
    try:
        parts |= {role: True for role in present_roles() if role in ROLES}
        parts["recurring_work"] = not overdue_periodic_jobs().exists()
        parts |= dict.fromkeys(_recent_shortages(), False)
    except Error:
        return parts
    return parts | {"database": True}


def _has_free_space() -> bool:
    folders = settings.HOME, tempfile.gettempdir()
    return all(shutil.disk_usage(folder).free >= settings.MIN_FREE_BYTES for folder in folders)


def _recent_shortages() -> set[str]:
    """On any worker's host, or the database's."""
    failed = Job.objects.filter(state=State.FAILED, finished_at__gt=timezone.now() - SHORTAGE_SHOWN_FOR)
    return set(failed.filter(error__has_key="shortage").values_list("error__shortage", flat=True))
