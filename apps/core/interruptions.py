"""A post that comes after its sign-in has ended leads back to its page, where `forms.js` refills it."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.contrib.auth import middleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render

from apps.core.links import previous_page


class LoginRequiredMiddleware(middleware.LoginRequiredMiddleware):
    """Django's would return to the post's own address, which may have no page."""

    def handle_no_permission(
        self, request: HttpRequest, view_func: Callable[..., Any]
    ) -> HttpResponseRedirect:
        if request.method != "POST":
            return super().handle_no_permission(request, view_func)
        messages.warning(
            request, "You had been signed out, so nothing was saved. Sign in, and send it again."
        )
        return redirect_to_login(previous_page(request) or "/")


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Signing in again in another tab changes the token that this tab's forms carry."""
    return render(request, "expired_form.html", {"back": previous_page(request) or "/"}, status=403)
