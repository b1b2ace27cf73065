"""Pages and endpoints."""

from django.urls import path
from rest_framework.routers import SimpleRouter

from apps.monitoring import api, views

app_name = "monitoring"
urlpatterns = [
    path("", views.Overview.as_view(), name="overview"),
    path("grids/<uuid:pk>/", views.GridPage.as_view(), name="grid"),
    path("warnings/", views.WarningList.as_view(), name="warnings"),
    path("warnings/<uuid:pk>/", views.WarningPage.as_view(), name="warning"),
]

router = SimpleRouter(use_regex_path=False)
router.register("warnings", api.Warnings, "warning")
router.register("notices", api.Notices)
