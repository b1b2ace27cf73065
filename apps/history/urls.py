"""Pages and endpoints."""

from django.urls import path
from rest_framework.routers import SimpleRouter

from apps.history import api, views

app_name = "history"
urlpatterns = [
    path("grids/<uuid:pk>/data/", views.ImportList.as_view(), name="imports"),
    path("grids/<uuid:pk>/data/upload/", views.StartImport.as_view(), name="upload"),
    path("grids/<uuid:pk>/faults/", views.FaultList.as_view(), name="faults"),
]

router = SimpleRouter(use_regex_path=False)
router.register("grids/<uuid:grid_id>/readings", api.Readings, "reading")
router.register("grids/<uuid:grid_id>/imports", api.Imports)
router.register("faults", api.Faults)
