"""A grid's Diagnosis tab: its models with their reports, its labelled events and its meter placements."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db.models import QuerySet
from django.utils import timezone

from apps.core.access import Permission
from apps.core.pages import Action, FormPage, ListPage, Page
from apps.diagnoses import charts, forms
from apps.diagnoses.models import DiagnosisModel, LabelledSet, Placement
from apps.diagnoses.services import labelled, placement, training, versions
from apps.diagnoses.services.files import sources_of
from apps.diagnoses.services.versions import InUse
from apps.grids import maps
from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.jobs.models import UNFINISHED, State
from gridgene.network.model import Component, Kind

TAB = "diagnoses:models"
PLACEMENTS_LISTED = 10


class ModelList(ListPage):
    subject = Grid
    template_name = "diagnoses/models.html"
    per_page = 15

    def rows(self) -> QuerySet[DiagnosisModel]:
        rows = DiagnosisModel.objects.filter(grid=self.object).select_related("network", "origin")
        return rows.defer("network__data", "origin__report").order_by("-number")

    def context(self) -> dict[str, Any]:
        grid = self.object
        in_use = InUse.of(self.object)
        now = timezone.now()
        last = (
            grid.jobs.filter(kind=kind).order_by("created_at").last()
            for kind in ("train_diagnosis", "retrain_diagnosis")
        )
        return {
            "in_use": in_use,
            "current": in_use.model_at(now),
            "configuration": in_use.configuration_at(now),
            "trainings": [job for job in last if job and job.state in (*UNFINISHED, State.FAILED)],
            "sets": grid.labelled_sets.select_related("job").defer("data").order_by("-created_at"),
            "reviewed": labelled.reviewed(grid).count(),
            "placements": grid.placements.select_related("job").order_by("-created_at")[:PLACEMENTS_LISTED],
        }


class GridForm(FormPage):
    subject = Grid
    permission = Permission.CURATE
    template_name = "grids/form.html"
    section = TAB


class Train(GridForm):
    form_class = forms.TrainingForm
    title = "Train a diagnosis model"
    button = "Train"

    def get_initial(self) -> dict[str, Any]:
        origin = InUse.of(self.object).origin
        return origin.settings | {"meters": origin.chosen_meters} if origin else {}

    def perform(self, values: dict[str, Any]) -> str:
        return training.start_training(self.object, actor=self.actor, **values).get_absolute_url()


class UploadLabelled(GridForm):
    form_class = forms.LabelledForm
    title = "Upload labelled events"
    button = "Upload"

    def perform(self, values: dict[str, Any]) -> str:
        *sources, labels = sources_of([*values["files"], values["labels"]])
        return labelled.add_set(self.object, sources, labels, actor=self.actor).get_absolute_url()


class RemoveLabelled(Action):
    subject = LabelledSet
    permission = Permission.CURATE

    def perform(self) -> None:
        labelled.remove_set(self.object, actor=self.actor)


class ModelPage(Page):
    subject = DiagnosisModel
    template_name = "diagnoses/model.html"
    section = TAB

    def context(self) -> dict[str, Any]:
        model = self.object
        report = self.object.report
        compared = report["network_scores"] or {}
        bands = report["by_resistance"]
        names = [f"{band['least_ohm']:g}–{band['most_ohm']:g} Ω" for band in bands]
        metered = [meter.bus for meter in equipment(model.grid).meters if meter.name in model.meters]
        return {
            "model": model,
            "report": report,
            "is_in_use": model in InUse.of(model.grid).models.values(),
            "scores": [
                (words, f"{share:.1%}", f"{compared[name]:.1%}" if compared.get(name) is not None else "")
                for name, words in charts.SCORES.items()
                if (share := report["scores"][name]) is not None
                and (model.network_id or name != "within_one")
            ],
            "confusions": [
                ("Fault or none", _shaded(report["state_confusion"])),
                ("Type", _shaded(report["type_confusion"])),
            ],
            "chart": bands and charts.accuracy("fault resistance", names, [band["scores"] for band in bands]),
            "groups": report["indistinguishable"],
            "map": _blind_spots(model.grid, model.network_id, metered, report["indistinguishable"]),
        }


class UseModel(Action):
    subject = DiagnosisModel
    permission = Permission.CURATE

    def perform(self) -> None:
        versions.use(self.object, actor=self.actor)
        messages.success(self.request, f"Version {self.object.number} is in use.")


class PlaceMeters(GridForm):
    form_class = forms.PlacementForm
    title = "Find the best places for meters"
    button = "Place meters"

    def perform(self, values: dict[str, Any]) -> str:
        return placement.start_placement(self.object, actor=self.actor, **values).get_absolute_url()


class PlacementPage(Page):
    subject = Placement
    template_name = "diagnoses/placement.html"
    section = TAB

    def context(self) -> dict[str, Any]:
        if not (steps := self.object.steps):
            return {}
        by_count = {str(len(step["meters"])): step for step in steps}
        step = by_count.get(self.request.GET.get("meters", ""), steps[-1])
        installed = [
            one.bus for one in equipment(self.object.grid).meters if one.name in self.object.installed
        ]
        return {
            "step": step,
            "groups": step["indistinguishable"],
            "map": _blind_spots(
                self.object.grid,
                self.object.network_id,
                [*installed, *step["meters"]],
                step["indistinguishable"],
            ),
            "chart": charts.accuracy(
                "number of meters added", list(by_count), [one["scores"] for one in steps]
            ),
        }


def _shaded(confusion: dict[str, Any]) -> list[tuple[str, list[tuple[int, float]]]]:
    """Each row's label, and each count with its share of the row."""
    return [
        (label, [(count, count / max(sum(counts), 1)) for count in counts])
        for label, counts in zip(confusion["labels"], confusion["counts"], strict=True)
    ]


def _blind_spots(
    grid: Grid, network_id: UUID | None, metered: Sequence[str], groups: Sequence[Sequence[str]]
) -> maps.Map | None:
    marks = {
        Component(Kind.LINE, name): maps.Mark(
            "caution", f"#{number}" * (name == group[0]), f"in group {number}"
        )
        for number, group in enumerate(groups, 1)
        for name in group
    }
    marks |= {Component(Kind.BUS, bus): maps.Mark("info", detail="has a meter") for bus in metered}
    return maps.draw(grid, network_id, marks, set(metered))
