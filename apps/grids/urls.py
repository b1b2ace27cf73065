"""Pages and endpoints."""

from django.urls import path
from rest_framework.routers import SimpleRouter

from apps.grids import api, views

app_name = "grids"
urlpatterns = [
    path("grids/new/", views.CreateGrid.as_view(), name="create"),
    path("grids/<uuid:pk>/edit/", views.EditGrid.as_view(), name="edit"),
    path("grids/<uuid:pk>/settings/", views.EditWarningSettings.as_view(), name="settings"),
]

router = SimpleRouter(use_regex_path=False)
router.register("grids", api.Grids)
router.register("grids/<uuid:grid_id>/components", api.Components)
router.register("grids/<uuid:grid_id>/meters", api.Meters)
