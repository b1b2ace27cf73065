"""Whether each thing that an installation needs is there."""

from celery import current_app
from django.db import Error
from kombu.exceptions import OperationalError

from apps.jobs.kinds import Queue
from apps.jobs.presence import SCHEDULER, present_roles

ROLES = (*Queue, SCHEDULER)


def readiness() -> dict[str, bool]:
    try:
        roles, database = present_roles(), True
    except Error:
        roles, database = set(), False
    return {"database": database, "broker": _broker_answers(), **{str(role): role in roles for role in ROLES}}


def _broker_answers() -> bool:
    try:
        with current_app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
    except OperationalError:
        return False
    return True
