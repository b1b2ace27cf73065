"""Addresses for those who are not on a page: in e-mail, events and the API."""

from django.conf import settings


def site_link(path: str) -> str:
    return settings.SITE_URL.rstrip("/") + path
