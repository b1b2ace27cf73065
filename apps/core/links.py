"""Addresses of this site: in full for e-mail, events and the API, and the page that a post came from."""

from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest
from django.utils.http import url_has_allowed_host_and_scheme


def site_link(path: str) -> str:
    return settings.SITE_URL.rstrip("/") + path


def previous_page(request: HttpRequest) -> str | None:
    """The path and query of the page that the request came from, if that is one of ours."""
    referrer = request.headers.get("Referer", "")
    if not url_has_allowed_host_and_scheme(referrer, request.get_host()):
        return None
    parts = urlsplit(referrer)
    path = "/" + parts.path.lstrip("/\\")
    return f"{path}?{parts.query}" if parts.query else path
