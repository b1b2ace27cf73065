"""Pages and endpoints."""

from django.urls import path
from rest_framework.routers import SimpleRouter

from apps.jobs import api, views

app_name = "jobs"
urlpatterns = [
    path("jobs/", views.JobList.as_view(), name="list"),
    path("jobs/<uuid:pk>/", views.JobPage.as_view(), name="job"),
    path("jobs/<uuid:pk>/cancel/", views.Cancel.as_view(), name="cancel"),
]

router = SimpleRouter(use_regex_path=False)
router.register("jobs", api.Jobs)
