"""Each app's `urls` module gives its pages as `urlpatterns` and its endpoints as `router`."""

from importlib import import_module

from django.conf import settings
from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

modules = [import_module(f"{app}.urls") for app in settings.GRIDGENE_APPS]
endpoints = [
    *(url for module in modules for url in module.router.urls),
    path("schema/", SpectacularAPIView.as_view(), name="schema"),
    path("docs/", SpectacularSwaggerSplitView.as_view(url_name="api:schema"), name="docs"),
]
urlpatterns = [
    *(path("", include(module)) for module in modules),
    path("api/v1/", include((endpoints, "api"))),
    path("accounts/", include("allauth.urls")),
]
