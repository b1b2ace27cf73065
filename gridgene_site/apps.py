"""Loads the Celery app, and each app's jobs, when Django starts."""

from importlib import import_module

from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules


class SiteConfig(AppConfig):
    name = "gridgene_site"

    def ready(self) -> None:
        import_module("gridgene_site.celery")
        autodiscover_modules("tasks")
