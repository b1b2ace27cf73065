"""Pages and endpoints."""

from django.urls import URLPattern
from rest_framework.routers import SimpleRouter

app_name = "integrations"
urlpatterns: list[URLPattern] = []

router = SimpleRouter(use_regex_path=False)
