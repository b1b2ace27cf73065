"""Pages and endpoints."""

from django.urls import path
from rest_framework.routers import SimpleRouter

from apps.collectors import api, views

app_name = "collectors"
urlpatterns = [
    path("sources/", views.SourceList.as_view(), name="sources"),
    path("sources/<uuid:pk>/remove/", views.RemoveSource.as_view(), name="remove"),
]

router = SimpleRouter(use_regex_path=False)
router.register("sources", api.Sources)
