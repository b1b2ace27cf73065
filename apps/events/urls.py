"""Pages and endpoints."""

from django.urls import URLPattern
from rest_framework.routers import SimpleRouter

from apps.events import api

app_name = "events"
urlpatterns: list[URLPattern] = []

router = SimpleRouter(use_regex_path=False)
router.register("events", api.Events, basename="event")
