"""Pages and endpoints."""

from django.urls import path
from rest_framework.routers import SimpleRouter

from apps.monitoring import api
from apps.monitoring.views import grid, overview, warnings

app_name = "monitoring"
urlpatterns = [
    path("", overview.Overview.as_view(), name="overview"),
    path("grids/<uuid:pk>/", grid.GridPage.as_view(), name="grid"),
    path("grids/<uuid:pk>/chart/", grid.History.as_view(), name="history"),
    path("grids/<uuid:pk>/scorecard/", grid.Scorecard.as_view(), name="scorecard"),
    path("grids/<uuid:pk>/policy/", grid.EditPolicy.as_view(), name="policy"),
    path("warnings/", warnings.WarningList.as_view(), name="warnings"),
    path("warnings.csv", warnings.WarningDownload.as_view(), name="download"),
    path("warnings/<uuid:pk>/", warnings.WarningPage.as_view(), name="warning"),
]

router = SimpleRouter(use_regex_path=False)
router.register("warnings", api.Warnings, "warning")
router.register("notices", api.Notices)
router.register("statuses", api.Statuses, "status")
router.register("grids", api.GridWatch, "watch")
