"""Pages and endpoints."""

from django.urls import path
from rest_framework.routers import SimpleRouter

from apps.history.api.coverage import GridCoverage
from apps.history.api.faults import Causes, Faults, GridFaults
from apps.history.api.files import Samples
from apps.history.api.imports import Imports, OutageLogs
from apps.history.api.readings import GridReadings
from apps.history.views import coverage, faults, imports

app_name = "history"
urlpatterns = [
    path("grids/<uuid:pk>/data/", imports.ImportList.as_view(), name="imports"),
    path("grids/<uuid:pk>/data/upload/", imports.Upload.as_view(), name="upload"),
    path("grids/<uuid:pk>/data/download/", imports.DownloadHistory.as_view(), name="download"),
    path("imports/<uuid:pk>/", imports.ImportPage.as_view(), name="import"),
    path("imports/<uuid:pk>/undo/", imports.Undo.as_view(), name="undo"),
    path("imports/<uuid:pk>/discard/", imports.Discard.as_view(), name="discard"),
    path("outage-logs/", imports.OutageLogs.as_view(), name="outage_logs"),
    path("outage-logs/upload/", imports.UploadOutageLog.as_view(), name="upload_outage_log"),
    path("samples/", imports.DownloadSamples.as_view(), name="samples"),
    path("grids/<uuid:pk>/faults/", faults.FaultList.as_view(), name="faults"),
    path("grids/<uuid:pk>/faults/new/", faults.LogFault.as_view(), name="log_fault"),
    path("grids/<uuid:pk>/faults/download/", faults.DownloadFaults.as_view(), name="download_faults"),
    path("grids/<uuid:pk>/faults/proposals/", faults.Proposals.as_view(), name="proposals"),
    path("grids/<uuid:pk>/faults/proposals/confirm/", faults.ConfirmProposals.as_view(), name="confirm"),
    path("faults/<uuid:pk>/", faults.FaultPage.as_view(), name="fault"),
    path("faults/<uuid:pk>/correct/", faults.CorrectFault.as_view(), name="correct_fault"),
    path("faults/<uuid:pk>/remove/", faults.RemoveFault.as_view(), name="remove_fault"),
    path("grids/<uuid:pk>/coverage/", coverage.CoveragePage.as_view(), name="coverage"),
    path("causes/", faults.Causes.as_view(), name="causes"),
    path("causes/map/", faults.MapCauses.as_view(), name="map_causes"),
]

router = SimpleRouter(use_regex_path=False)
router.register("grids/<uuid:grid_id>/readings", GridReadings, "reading")
router.register("grids/<uuid:grid_id>/imports", Imports)
router.register("grids/<uuid:grid_id>/faults", GridFaults, "grid-fault")
router.register("grids/<uuid:grid_id>/coverage", GridCoverage, "coverage")
router.register("outage-logs", OutageLogs, "outage-log")
router.register("faults", Faults)
router.register("causes", Causes, "cause")
router.register("samples", Samples, "sample")
