"""Pages and endpoints."""

from django.urls import path
from rest_framework.routers import SimpleRouter

from apps.operations import views

app_name = "operations"
urlpatterns = [
    path("healthz", views.healthz, name="healthz"),
    path("readyz", views.readyz, name="readyz"),
    path("metrics", views.metrics, name="metrics"),
]

router = SimpleRouter(use_regex_path=False)
