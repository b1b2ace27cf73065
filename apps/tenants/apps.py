"""Connects the receivers of django-allauth's signals."""

from importlib import import_module

from django.apps import AppConfig


class TenantsConfig(AppConfig):
    name = "apps.tenants"

    def ready(self) -> None:
        import_module("apps.tenants.services.credentials")
