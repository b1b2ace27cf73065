"""Pages show times in the signed-in user's zone."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.utils import timezone


def user_time_zone(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        is_api = request.path.startswith("/api/")
        with timezone.override("UTC" if is_api else getattr(request.user, "time_zone", "UTC")):
            return respond(request)

    return middleware
