"""Meters, and their swaps and repairs."""

from typing import Any

from django.db.models import QuerySet
from django.forms import model_to_dict
from django.http import HttpRequest, StreamingHttpResponse

from apps.core.access import Permission
from apps.core.downloads import csv_download
from apps.core.pages import Action, ScopedView
from apps.grids.filters import MeterFilters
from apps.grids.forms import parts as forms
from apps.grids.models import Grid, Meter, MeterChange
from apps.grids.services import meters
from apps.grids.services.equipment import equipment
from apps.grids.views.bases import PartForm, PartList
from gridgene.network.model import Kind


class MeterList(PartList):
    template_name = "grids/meters.html"
    filters = MeterFilters

    def rows(self) -> QuerySet[Meter]:
        return Meter.objects.filter(grid=self.object)

    def context(self) -> dict[str, Any]:
        equipped = equipment(self.object)
        buses = equipped.network.bus_index if equipped.network else None
        return {"meter_count": len(equipped.meters), "buses": buses}


class DownloadMeters(ScopedView):
    """As a meter table, which imports again unchanged."""

    subject = Grid
    permission = Permission.VIEW

    def get(self, request: HttpRequest, **kwargs: Any) -> StreamingHttpResponse:
        fields = *meters.PLACE, "nominal_volts"
        rows = self.object.meters.values_list("name", *fields)
        return csv_download(self.object.file_name("meters"), ["meter", *fields], rows)


class MeterChangeList(PartList):
    template_name = "grids/swaps.html"

    def rows(self) -> QuerySet[MeterChange]:
        return MeterChange.objects.filter(grid=self.object).reverse()


class AddMeter(PartForm):
    permission = Permission.CURATE
    form_class = forms.MeterForm
    title = "Add a meter"

    def suggestions(self) -> dict[str, list[str]]:
        components = equipment(self.grid).components
        kinds = Kind.BUS, Kind.LINE, Kind.TRANSFORMER
        return {kind.value: [one.name for one in components if one.kind == kind] for kind in kinds}

    def perform(self, values: dict[str, Any]) -> str:
        meter = self.object if isinstance(self.object, Meter) else Meter(grid=self.grid)
        meters.save_meter(meter, actor=self.actor, **values)
        return self.done("Saved. The next training takes it into account.", "grids:meters")


class EditMeter(AddMeter):
    subject = Meter
    title = "Edit the meter"

    def get_initial(self) -> dict[str, Any]:
        return model_to_dict(self.object, forms.MeterForm.Meta.fields)

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form(form_class)
        form.fields["name"].disabled = True
        return form


class RemoveMeter(Action):
    subject = Meter
    permission = Permission.CURATE

    def perform(self) -> None:
        meters.remove_meter(self.object, actor=self.actor)


class ChooseBuses(PartForm):
    permission = Permission.CURATE
    form_class = forms.MeteredBusesForm
    title = "Choose the metered buses"

    def get_initial(self) -> dict[str, Any]:
        return {
            "buses": self.request.GET.get("buses")
            or dict.fromkeys(m.bus for m in equipment(self.grid).meters if not m.transformer)
        }

    def perform(self, values: dict[str, Any]) -> str:
        meters.choose_buses(self.grid, actor=self.actor, **values)
        return self.done("Saved. The next training takes it into account.", "grids:network")


class RecordMeterChange(PartForm):
    form_class = forms.MeterChangeForm
    title = "Record a meter's swap or repair"
    button = "Record"

    def suggestions(self) -> dict[str, list[str]]:
        return {"meter": [meter.name for meter in equipment(self.grid).meters]}

    def perform(self, values: dict[str, Any]) -> str:
        meters.record_change(self.grid, actor=self.actor, **values)
        return self.done("Recorded. The meter's baseline is learnt anew.", "grids:swaps")


class RemoveMeterChange(Action):
    subject = MeterChange
    permission = Permission.OPERATE

    def perform(self) -> None:
        meters.remove_change(self.object, actor=self.actor)
