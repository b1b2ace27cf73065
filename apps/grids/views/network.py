"""The map, switching and the short-circuit level."""

from collections import Counter
from collections.abc import Collection
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from apps.core.access import Permission
from apps.core.pages import Action, Page
from apps.grids import maps
from apps.grids.forms import parts as forms
from apps.grids.models import Grid, NetworkChange, NetworkModel
from apps.grids.services import networks
from apps.grids.services.equipment import equipment
from apps.grids.views.bases import PartForm, PartList
from gridgene.errors import InputError
from gridgene.formats.names import folded
from gridgene.network.model import Branch, Component, Kind, Network


class NetworkPage(Page):
    subject = Grid
    template_name = "grids/network.html"

    def context(self) -> dict[str, Any]:
        equipped = equipment(self.object)
        context: dict[str, Any] = {"periods": equipped.periods_at(timezone.now()), "meters": equipped.meters}
        context["customers"] = Counter(meter.transformer for meter in equipped.meters if meter.transformer)
        context["customer_count"] = context["customers"].total()
        if network := equipped.network:
            row = NetworkModel.objects.defer("data").get(pk=equipped.network_ids[-1][1])
            marks = {
                Component(Kind.LINE, name): maps.Mark("info", f"{name} {'closed' if closed else 'open'}")
                for name, closed in row.switches.items()
            }
            metered = {meter.bus for meter in equipped.meters if not meter.transformer}
            context |= {
                "network": network,
                "configuration": row,
                "map": maps.draw(self.object, row.pk, marks, metered),
                "device_count": len(network.with_devices(equipped.devices).devices),
                "metered": metered & network.bus_index.keys(),
                "unplaced": [
                    meter.name
                    for meter in equipped.meters
                    if not (meter.transformer or meter.bus in network.bus_index)
                ],
                "moved": row.switches,
                "page": self.paged(self._switches(network, row.switches)),
            }
        return context

    def _switches(self, network: Network, moved: Collection[str]) -> list[Branch]:
        """Those that differ from the model come first, and then the open ones. A search finds any line."""
        if text := self.request.GET.get("search", "").strip():
            switchable = set(network.switchable)
            found = [one for one in network.branches if one.name in switchable and _is_named(one, text)]
        else:
            found = [
                one
                for one in network.branches
                if one.is_switch or one.breaker or not one.closed or one.name in moved
            ]
        return sorted(found, key=lambda one: (one.name not in moved, one.closed))


def _is_named(branch: Branch, text: str) -> bool:
    names = f"{Kind.LINE} {branch.name}", f"{Kind.BREAKER} {branch.breaker}" if branch.breaker else ""
    return any(folded(text) in folded(name) for name in names)


class NetworkChanges(PartList):
    template_name = "grids/switching.html"

    def rows(self) -> QuerySet[NetworkChange]:
        return NetworkChange.objects.filter(grid=self.object).reverse()


class SetSwitches(PartForm):
    form_class = forms.SwitchingForm
    title = "Record switching"
    button = "Record"

    def suggestions(self) -> dict[str, list[str]]:
        network = equipment(self.grid).network
        branches = sorted(network.branches if network else (), key=lambda branch: not branch.is_switch)
        return {field: [branch.name for branch in branches] for field in ("open", "close")}

    def perform(self, values: dict[str, Any]) -> str:
        opened = values.pop("open")
        closed = values.pop("close")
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
