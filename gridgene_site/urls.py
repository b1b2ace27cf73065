"""Each app's `urls` module gives its pages as `urlpatterns` and its endpoints as `router`."""

from importlib import import_module

from django.conf import settings
from django.urls import include, path

from apps.core.rest import reference

modules = [import_module(f"{app}.urls") for app in settings.GRIDGENE_APPS]
endpoints = [
    *(url for module in modules for url in module.router.urls),
    *reference.urlpatterns,
]
urlpatterns = [
    path("api/v1/", include((endpoints, "api"))),  # First, since most requests are posts of readings.
    *(path("", include(module)) for module in modules),
    path("accounts/", include("allauth.urls")),
]
handler400 = "apps.history.middleware.bad_request"
handler500 = "apps.history.middleware.server_error"
