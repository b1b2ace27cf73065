"""The list of diagnoses, the page that says where a fault is, and the pages of its recordings."""

from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponseBase
from django.urls import reverse

from apps.cases.filters import SHOWN, shown
from apps.cases.views import CaseAction, bulk_context, review_context
from apps.core.access import Permission
from apps.core.pages import Action, FormPage, ListDownload, ListPage, Page, ScopedView
from apps.diagnoses import charts, downloads, forms, pictures
from apps.diagnoses.filters import DiagnosisFilters
from apps.diagnoses.models import Diagnosis, Finding, Recording, Site
from apps.diagnoses.models.events import FAULT_TYPES, VOID
from apps.diagnoses.services import arranging, intake, phasors, queue, recordings, review, site_genes
from apps.diagnoses.services.files import Recorders, sources_of
from apps.diagnoses.whereabouts import crew_sheet, event_map, whereabouts
from apps.grids.maps import Map
from apps.grids.models import Grid
from apps.grids.views.maps import MapDownload

PHASORS_DRAWN = 6
RECLOSING_TIME = timedelta(minutes=2)  # A recloser has locked out by then.
MAX_NEARBY = 10
NEED_NO_VERDICT = (Finding.NO_FAULT, Finding.UPSTREAM, Finding.SELF_CLEARING, Finding.WAITING, *VOID)


class DiagnosisList(ListPage):
    template_name = "diagnoses/list.html"
    filters = DiagnosisFilters

    def rows(self) -> QuerySet[Diagnosis]:
        rows = Diagnosis.objects.prefetch_related(
            "grid__utility", "component", "actual_component", "assignee__user", "team"
        )
        show = self.request.GET.get("show", "")
        if show == "unjudged":
            rows = rows.exclude(finding__in=NEED_NO_VERDICT)
        return shown(rows, show, self.actor).defer("measurements").order_by("-raised_at", "pk")

    def context(self) -> dict[str, Any]:
        waiting = Diagnosis.visible_to(self.actor).filter(finding=Finding.WAITING)
        return {"shown": SHOWN, "waiting": waiting.count(), **bulk_context(self.actor)}


class DiagnosisDownload(ListDownload, DiagnosisList):
    def download(self, rows: QuerySet[Diagnosis]) -> HttpResponseBase:
        return downloads.diagnoses_csv(rows)


class SendEvents(FormPage):
    permission = Permission.INGEST
    form_class = forms.EventsForm
    section = "diagnoses:list"
    title = "Diagnose an event"
    button = "Diagnose"

    def get_initial(self) -> dict[str, Any]:
        grids = Grid.visible_to(self.actor)[:2]
        return {"grid": self.request.GET.get("grid") or (grids[0] if len(grids) == 1 else None)}

    def perform(self, values: dict[str, Any]) -> str:
        grid = values.pop("grid")
        receipt = intake.submit_files(grid, sources_of(values.pop("files")), **values)
        if not receipt.new:
            messages.info(self.request, "These files had been sent before, so nothing has changed.")
        if len(receipt.diagnosis_ids) == 1:
            return reverse("diagnoses:diagnosis", args=receipt.diagnosis_ids)
        messages.success(self.request, f"The files hold {len(receipt.diagnosis_ids):,} events.")
        return f"{reverse('diagnoses:list')}?show=all&grid={grid.pk}"


class DiagnosisPage(Page):
    subject = Diagnosis
    template_name = "diagnoses/diagnosis.html"
    section = "diagnoses:list"

    def context(self) -> dict[str, Any]:
        event = self.object
        measurements = phasors.measurements_of(event)
        diagrams = pictures.phasor_diagrams(measurements) if measurements and not event.self_clearing else []
        return {
            **review_context(event),
            **whereabouts(event),
            **self._recordings(
                [event.figures["meter"]]
                if event.fault_amps and event.figures
                else [meter for meter, _ in diagrams]
            ),
            "verdict_form": "diagnoses/verdict.html",
            "fault_types": FAULT_TYPES,
            "is_void": event.finding in VOID,
            "phasors": diagrams,
            "phasors_drawn": diagrams[:PHASORS_DRAWN],
            "happenings": list(pictures.happenings(event.stages)),
            "warnings": event.warnings.select_related("component").order_by("raised_at"),
            "nearby": [
                (other, (other.raised_at - event.raised_at).total_seconds()) for other in self._nearby()
            ],
        }

    def _nearby(self) -> QuerySet[Diagnosis]:
        """Those sent as phasors are left out, since a table's events may all bear the time of its upload."""
        event = self.object
        span = event.raised_at - RECLOSING_TIME, event.raised_at + RECLOSING_TIME
        others = queue.of_grid(event.grid).filter(raised_at__range=span, digest="")
        return others.exclude(pk=event.pk).defer("measurements").order_by("raised_at")[:MAX_NEARBY]

    def _recordings(self, by_disturbance: list[str]) -> dict[str, Any]:
        """The one drawn is that asked for, or else the most disturbed."""
        meters = Recorders.of(self.object.grid).meters
        asked = self.request.GET.get("recording")
        order = {name: at for at, name in enumerate(meters.known)}
        rows = sorted(
            self.object.recordings.order_by("meter", "time"), key=lambda row: order.get(row.meter, -1)
        )
        drawn = [row for row in rows if str(row.pk) == asked]
        drawn += [row for row in rows if row.meter in by_disturbance[:1]]
        return {
            "recordings": [
                {
                    "row": row,
                    "offset_s": (row.time - self.object.raised_at).total_seconds(),
                    "is_unknown": meters.known and not meters.find(row.meter),
                    "happenings": list(pictures.happenings(row.description["stages"])),
                }
                for row in rows
            ],
            "drawn": next(iter(drawn + rows), None),
        }


class CrewSheet(Page):
    subject = Diagnosis
    template_name = "diagnoses/sheet.html"
    section = "diagnoses:list"

    def context(self) -> dict[str, Any]:
        return crew_sheet(self.object)


class DiagnosisMapDownload(MapDownload):
    subject = Diagnosis

    def drawn(self) -> Map | None:
        return event_map(self.object, self.object.candidates)


class Review(CaseAction):
    subject = Diagnosis

    def perform(self) -> None:
        review.review(self.object, actor=self.actor, **self.checked(forms.ReviewForm).arguments())


class DiagnoseAgain(Action):
    subject = Diagnosis
    permission = Permission.OPERATE

    def perform(self) -> None:
        queue.diagnose_again(self.object, actor=self.actor)


class AddRecords(FormPage):
    subject = Diagnosis
    permission = Permission.INGEST
    form_class = forms.RecordsForm
    section = "diagnoses:list"
    title = "Add records to this event"
    button = "Add and diagnose again"

    def perform(self, values: dict[str, Any]) -> str:
        event = self.object
        intake.submit_files(event.grid, sources_of(values["files"]), meter=values["meter"], diagnosis=event)
        return event.get_absolute_url()


class Join(Action):
    subject = Diagnosis
    permission = Permission.OPERATE

    def perform(self) -> None:
        arranging.join(self.object, actor=self.actor, **self.posted(forms.JoinForm))


class Narrow(FormPage):
    subject = Diagnosis
    permission = Permission.OPERATE
    form_class = forms.CluesForm
    section = "diagnoses:list"
    title = "Narrow the search"
    button = "Save and diagnose again"

    def get_initial(self) -> dict[str, Any]:
        return dict(self.object.clues)

    def perform(self, values: dict[str, Any]) -> str:
        arranging.set_clues(self.object, actor=self.actor, **values)
        return self.object.get_absolute_url()


class SiteEvidence(Page):
    """A part of the page of a failing site's warning."""

    subject = Site
    template_name = "diagnoses/site_evidence.html"

    def context(self) -> dict[str, Any]:
        site = self.object
        events = list(site.flashovers)
        if not events:
            return {}
        return {
            **whereabouts(events[-1], site),
            "events": events,
            "course": charts.course(events, site.failure),
            "precedents": site_genes.precedents(site, self.actor),
            "overlay": charts.overlay(events),
            "lead_time": site.failure and site.warning and site.failure.raised_at - site.warning.raised_at,
        }


class SplitRecording(Action):
    subject = Recording
    permission = Permission.OPERATE

    def perform(self) -> str:
        return arranging.split(self.object, actor=self.actor).get_absolute_url()


class RemoveRecording(Action):
    subject = Recording
    permission = Permission.OPERATE

    def perform(self) -> str:
        return arranging.remove(self.object, actor=self.actor).get_absolute_url()


class Waveform(Page):
    """A part of the diagnosis's page, fetched apart so that refreshing that page reads no record."""

    subject = Recording
    template_name = "diagnoses/waveform.html"

    def context(self) -> dict[str, Any]:
        return {"chart": charts.waveforms(self.object)}


class CorrectRecording(FormPage):
    subject = Recording
    permission = Permission.OPERATE
    template_name = "diagnoses/recording.html"
    section = "diagnoses:list"
    button = "Save and diagnose again"

    def get_form(self, form_class: Any = None) -> BaseForm:
        return forms.RecordingForm(self.object, **self.get_form_kwargs())

    def perform(self, values: dict[str, Any]) -> str:
        row = recordings.correct(self.object, actor=self.actor, **values)
        return f"{row.diagnosis.get_absolute_url()}?recording={row.pk}"


class RecordingDownload(ScopedView):
    subject = Recording
    permission = Permission.VIEW

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        return downloads.recording_zip(self.object)
