"""The Celery app: `celery -A gridgene_site worker`."""

import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "gridgene_site.settings")
app = Celery("gridgene")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
