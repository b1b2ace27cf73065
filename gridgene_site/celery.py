"""The Celery app."""

import os

from celery import Celery, signals

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "gridgene_site.settings")
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")  # Django's checks would import every view into each worker.
app = Celery("gridgene")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()


@signals.setup_logging.connect
def _keep_djangos_logging(**details: object) -> None:
    """Celery leaves logging alone if this signal has a receiver."""
