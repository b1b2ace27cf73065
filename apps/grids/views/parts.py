"""The Network tab: the diagram, switching, meters and periods."""

from typing import Any, ClassVar

from django.contrib import messages
from django.db.models import QuerySet
from django.forms import model_to_dict
from django.urls import reverse
from django.utils import timezone

from apps.grids import diagram
from apps.grids.forms import parts as forms
from apps.grids.forms.fields import Suggesting
from apps.grids.models import Grid, Meter, MeterChange, NetworkChange, NetworkModel, Period
from apps.grids.services import meters, networks, periods
from apps.grids.services.equipment import equipment
from apps.tenants.access import Permission
from apps.tenants.pages import Action, FormPage, ListPage, Page
from gridgene.errors import InputError
from gridgene.network.model import Component, Kind

CHANGES_SHOWN = 20


class NetworkPage(Page):
    subject = Grid
    template_name = "grids/network.html"

    def context(self) -> dict[str, Any]:
        equipped = equipment(self.object)
        context: dict[str, Any] = {"periods": equipped.periods_at(timezone.now()), "meters": equipped.meters}
        if network := equipped.network:
            row = NetworkModel.objects.defer("data").get(pk=equipped.network_ids[-1][1])
            marks = {
                Component(Kind.LINE, name): diagram.Mark("info", f"{name} {'closed' if closed else 'open'}")
                for name, closed in row.switches.items()
            }
            metered = {meter.bus for meter in equipped.meters}
            context |= {
                "network": network,
                "configuration": row,
                "diagram": diagram.draw(network, marks, metered),
                "metered": metered & network.bus_index.keys(),
                "unplaced": [meter.name for meter in equipped.meters if meter.bus not in network.bus_index],
                "switches": [
                    {"branch": branch, "is_moved": branch.name in row.switches}
                    for branch in sorted(
                        network.branches, key=lambda one: (one.name not in row.switches, one.closed)
                    )
                    if branch.is_switch or branch.breaker or not branch.closed or branch.name in row.switches
                ],
            }
        return context


class PartList(ListPage):
    subject = Grid
    section = "grids:network"


class PartForm(FormPage):
    subject: ClassVar[Any] = Grid
    permission = Permission.OPERATE
    template_name = "grids/form.html"
    section = "grids:network"

    @property
    def grid(self) -> Grid:
        return self.object if isinstance(self.object, Grid) else self.object.grid

    def get_initial(self) -> dict[str, Any]:
        return self.request.GET.dict()

    def suggestions(self) -> dict[str, list[str]]:
        return {}

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form(form_class)
        for name, suggestions in self.suggestions().items():
            form.fields[name].widget = Suggesting(suggestions)
        return form

    def done(self, message: str, page: str) -> str:
        messages.success(self.request, message)
        return reverse(page, args=[self.grid.pk])


class NetworkChanges(PartList):
    template_name = "grids/switching.html"

    def rows(self) -> QuerySet[NetworkChange]:
        return NetworkChange.objects.filter(grid=self.object).reverse()


class SetSwitches(PartForm):
    form_class = forms.SwitchingForm
    title, button = "Record switching", "Record"

    def suggestions(self) -> dict[str, list[str]]:
        network = equipment(self.grid).network
        branches = sorted(network.branches if network else (), key=lambda branch: not branch.is_switch)
        return {field: [branch.name for branch in branches] for field in ("open", "close")}

    def perform(self, values: dict[str, Any]) -> str:
        opened, closed = values.pop("open"), values.pop("close")
        if both := set(opened) & set(closed):
            raise InputError(f"{min(both)} cannot be both opened and closed.", field="close")
        states = dict.fromkeys(opened, False) | dict.fromkeys(closed, True)
        networks.set_switches(self.grid, states, actor=self.actor, **values)
        return self.done(
            "Recorded. Warnings and diagnoses use the states in force at their time.", "grids:network"
        )


class SetShortCircuit(PartForm):
    permission = Permission.CURATE
    form_class = forms.ShortCircuitForm
    title = "Short-circuit level"

    def perform(self, values: dict[str, Any]) -> str:
        networks.set_short_circuit(self.grid, actor=self.actor, **values)
        return self.done("Saved.", "grids:network")


class RemoveNetworkChange(Action):
    subject = NetworkChange
    permission = Permission.OPERATE

    def perform(self) -> None:
        networks.remove_change(self.object, actor=self.actor)


class MeterList(PartList):
    template_name = "grids/meters.html"

    def rows(self) -> QuerySet[Meter]:
        return Meter.objects.filter(grid=self.object)

    def context(self) -> dict[str, Any]:
        changes = self.object.meter_changes.select_related("meter").reverse()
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


class PeriodList(PartList):
    template_name = "grids/periods.html"

    def rows(self) -> QuerySet[Period]:
        return Period.objects.filter(grid=self.object).reverse()

    def context(self) -> dict[str, Any]:
        return {"storms": equipment(self.object).periods_at(timezone.now(), Period.Kind.STORM)}


class AddPeriod(PartForm):
    form_class = forms.PeriodForm
    title = "Add planned work or a storm"

    def perform(self, values: dict[str, Any]) -> str:
        periods.add_period(self.grid, actor=self.actor, **values)
        return self.done("Added.", "grids:periods")


class EditPeriod(PartForm):
    subject = Period
    form_class = forms.PeriodForm
    title = "Edit the period"

    def get_initial(self) -> dict[str, Any]:
        return model_to_dict(self.object, list(forms.PeriodForm.base_fields))

    def perform(self, values: dict[str, Any]) -> str:
        values["starts_at"] = values["starts_at"] or timezone.now()
        periods.change_period(self.object, actor=self.actor, **values)
        return self.done("Saved.", "grids:periods")


class EndPeriod(Action):
    subject = Period
    permission = Permission.OPERATE

    def perform(self) -> None:
        periods.end_period(self.object, actor=self.actor)


class RemovePeriod(Action):
    subject = Period
    permission = Permission.OPERATE

    def perform(self) -> None:
        periods.remove_period(self.object, actor=self.actor)


class StartStorm(Action):
    """A storm that is in force already stays as it is, so that two operators cannot undo each other."""

    subject = Grid
    permission = Permission.OPERATE

    def perform(self) -> str:
        if not equipment(self.object).periods_at(timezone.now(), Period.Kind.STORM):
            periods.add_period(self.object, actor=self.actor, kind=Period.Kind.STORM)
        return reverse("grids:periods", args=[self.object.pk])
