"""Pages and endpoints."""

from django.urls import path
from rest_framework.routers import SimpleRouter

from apps.grids.api import parts as api
from apps.grids.api.grids import Grids
from apps.grids.views import grids, parts

app_name = "grids"
urlpatterns = [
    path("grids/new/", grids.CreateGrid.as_view(), name="create"),
    path("grids/<uuid:pk>/edit/", grids.EditGrid.as_view(), name="edit"),
    path("grids/<uuid:pk>/settings/", grids.EditWarningSettings.as_view(), name="settings"),
    path("grids/<uuid:pk>/delete/", grids.DeleteGrid.as_view(), name="delete"),
    path("grids/<uuid:pk>/network/", parts.NetworkPage.as_view(), name="network"),
    path("grids/<uuid:pk>/switching/", parts.NetworkChanges.as_view(), name="switching"),
    path("grids/<uuid:pk>/switching/new/", parts.SetSwitches.as_view(), name="switch"),
    path("grids/<uuid:pk>/short-circuit/", parts.SetShortCircuit.as_view(), name="short_circuit"),
    path("network-changes/<uuid:pk>/remove/", parts.RemoveNetworkChange.as_view(), name="remove_change"),
    path("grids/<uuid:pk>/meters/", parts.MeterList.as_view(), name="meters"),
    path("grids/<uuid:pk>/meters/new/", parts.AddMeter.as_view(), name="add_meter"),
    path("grids/<uuid:pk>/meters/buses/", parts.ChooseBuses.as_view(), name="choose_buses"),
    path("grids/<uuid:pk>/meters/swap/", parts.RecordMeterChange.as_view(), name="swap"),
    path("meters/<uuid:pk>/", parts.EditMeter.as_view(), name="edit_meter"),
    path("meters/<uuid:pk>/remove/", parts.RemoveMeter.as_view(), name="remove_meter"),
    path("meter-changes/<uuid:pk>/remove/", parts.RemoveMeterChange.as_view(), name="remove_swap"),
    path("grids/<uuid:pk>/periods/", parts.PeriodList.as_view(), name="periods"),
    path("grids/<uuid:pk>/periods/new/", parts.AddPeriod.as_view(), name="add_period"),
    path("grids/<uuid:pk>/storm/", parts.StartStorm.as_view(), name="storm"),
    path("periods/<uuid:pk>/", parts.EditPeriod.as_view(), name="edit_period"),
    path("periods/<uuid:pk>/end/", parts.EndPeriod.as_view(), name="end_period"),
    path("periods/<uuid:pk>/remove/", parts.RemovePeriod.as_view(), name="remove_period"),
]

router = SimpleRouter(use_regex_path=False)
router.register("grids", Grids)
router.register("grids/<uuid:grid_id>/components", api.Components)
router.register("grids/<uuid:grid_id>/network-changes", api.NetworkChanges)
router.register("grids/<uuid:grid_id>/meters", api.Meters)
router.register("grids/<uuid:grid_id>/meter-changes", api.MeterChanges)
router.register("grids/<uuid:grid_id>/periods", api.Periods)
