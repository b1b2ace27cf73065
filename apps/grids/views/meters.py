"""Meters, and their swaps and repairs."""

from typing import Any

from django.db.models import QuerySet
from django.forms import model_to_dict

from apps.core.access import Permission
from apps.core.pages import Action
from apps.grids.forms import parts as forms
from apps.grids.models import Meter, MeterChange
from apps.grids.services import meters
from apps.grids.services.equipment import equipment
from apps.grids.views.bases import PartForm, PartList

CHANGES_SHOWN = 20


class MeterList(PartList):
    template_name = "grids/meters.html"

    def rows(self) -> QuerySet[Meter]:
        return Meter.objects.filter(grid=self.object)

    def context(self) -> dict[str, Any]:
        changes = self.object.meter_changes.reverse()
        network = equipment(self.object).network
        return {"changes": changes[:CHANGES_SHOWN], "buses": network.bus_index if network else None}


class AddMeter(PartForm):
    permission = Permission.CURATE
    form_class = forms.MeterForm
    title = "Add a meter"

    def suggestions(self) -> dict[str, list[str]]:
        network = equipment(self.grid).network
        return {"bus": list(network.bus_index if network else ())}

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
            or dict.fromkeys(m.bus for m in equipment(self.grid).meters)
        }

    def perform(self, values: dict[str, Any]) -> str:
        meters.choose_buses(self.grid, actor=self.actor, **values)
        return self.done("Saved. The next training takes it into account.", "grids:network")


class RecordMeterChange(PartForm):
    form_class = forms.MeterChangeForm
    title, button = "Record a meter's swap or repair", "Record"

    def suggestions(self) -> dict[str, list[str]]:
        return {"meter": [meter.name for meter in equipment(self.grid).meters]}

    def perform(self, values: dict[str, Any]) -> str:
        meters.record_change(self.grid, actor=self.actor, **values)
        return self.done("Recorded. The meter's baseline is learnt anew.", "grids:meters")


class RemoveMeterChange(Action):
    subject = MeterChange
    permission = Permission.OPERATE

    def perform(self) -> None:
        meters.remove_change(self.object, actor=self.actor)
