"""Pages and endpoints."""

from django.urls import path
from rest_framework.routers import SimpleRouter

from apps.cases import views

app_name = "cases"
urlpatterns = [
    path("cases/<uuid:pk>/act/", views.Act.as_view(), name="act"),
    path("cases/act/", views.ActInBulk.as_view(), name="bulk"),
]

router = SimpleRouter(use_regex_path=False)
