"""Studies, backtests and proposals."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db.models import Count, Q, QuerySet
from django.forms import BaseForm
from django.urls import reverse
from django.utils.html import format_html
from django.utils.text import capfirst

from apps.core.access import Permission
from apps.core.pages import Action, FormPage, ListPage
from apps.genes import forms
from apps.genes.models import Proposal, Study, Version
from apps.genes.services import proposals, studies, versions
from apps.genes.views.versions import VersionAction, open_proposals
from apps.grids.models import Grid
from gridgene.errors import InputError

SKIPS_SHOWN = 3


def _listed(rows: QuerySet[Study]) -> QuerySet[Study]:
    return rows.select_related("job").defer("result").order_by("-created_at")


def _targets(grid: Grid, studied: Version | None = None) -> dict[str, Any]:
    return {"drafts": versions.drafts(grid).defer("removed"), "target": proposals.draft_for(grid, studied)}


class StudyList(ListPage):
    subject = Version
    template_name = "genes/studies.html"
    section = "genes:versions"

    def rows(self) -> QuerySet[Study]:
        return _listed(self.object.studies.all())

    def context(self) -> dict[str, Any]:
        return {"live_version": versions.live_version(self.object.grid_id)}


class StartStudy(VersionAction):
    def perform(self) -> str:
        values = self.posted(forms.StudyForm)
        return studies.start_study(self.object, actor=self.actor, **values).get_absolute_url()


class BacktestList(ListPage):
    subject = Grid
    template_name = "genes/backtests.html"

    def rows(self) -> QuerySet[Study]:
        return _listed(self.object.studies.filter(kind=Study.Kind.BACKTEST))


class StartBacktest(FormPage):
    subject = Grid
    permission = Permission.CURATE
    template_name = "grids/form.html"
    form_class = forms.BacktestForm
    section = "genes:backtests"
    title = "Backtest on this grid's history"
    button = "Run the backtest"

    def get_form(self, form_class: Any = None) -> BaseForm:
        form = super().get_form(form_class)
        choice: Any = form.fields["gene_table"]
        choice.queryset = choice.queryset.filter(grid=self.object)
        return form

    def perform(self, values: dict[str, Any]) -> str:
        budget_per_week = values.pop("budget")
        study = studies.start_backtest(
            self.object, actor=self.actor, budget_per_week=budget_per_week, **values
        )
        return study.get_absolute_url()


class StudyPage(ListPage):
    subject = Study

    def get_template_names(self) -> list[str]:
        return [f"genes/studies/{self.object.kind if self.object.summary else 'base'}.html"]

    def rows(self) -> QuerySet[Proposal]:
        rows = self.object.proposals.select_related("component", "draft").defer("draft__removed")
        return rows.order_by("-state", "rank")

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context = super().get_context_data(**kwargs)
        if self.object.version:
            proposals.attach_genes(self.object.version, context["page"])
        return context

    def context(self) -> dict[str, Any]:
        from apps.genes.views.reports import REPORTS

        study = self.object
        self.section = "genes:versions" if study.version_id else "genes:backtests"
        if not study.summary:
            return {"version": study.version}
        return {
            "version": study.version,
            "open_count": study.proposals.filter(state=Proposal.State.OPEN).count(),
            "dismissed_count": study.proposals.filter(state=Proposal.State.DISMISSED).count(),
            **_targets(study.grid, study.version),
            **REPORTS[study.kind](study, self.request.GET),
        }


class ProposalList(ListPage):
    """What live operation suggests. A study's proposals are on its own page."""

    subject = Grid
    template_name = "genes/proposals.html"
    section = "genes:versions"

    def rows(self) -> QuerySet[Proposal]:
        rows = self.object.proposals.filter(study=None).select_related("component", "fault", "draft")
        is_open = Q(state=Proposal.State.OPEN)
        self.shows_settled = self.request.GET.get("show") == "settled"
        shown = ~is_open if self.shows_settled else is_open
        return rows.filter(shown).defer("draft__removed").order_by("kind", "-fault__time", "-created_at")

    def context(self) -> dict[str, Any]:
        waiting = self.object.studies.filter(proposals__state=Proposal.State.OPEN)
        return {
            "open_proposals": open_proposals(self.object),
            "shows_settled": self.shows_settled,
            "waiting": waiting.values("pk", "kind", "version__number").annotate(count=Count("proposals")),
            "version": versions.live_version(self.object),
            **_targets(self.object),
        }


class Decide(Action):
    subject = Grid
    permission = Permission.CURATE

    def perform(self) -> str:
        values = self.posted(forms.DecisionForm)
        study = values.pop("study", None)
        action, _, which = values.pop("do").partition(":")
        if which:
            values |= {"ids": [], "study": study} if which == "all" else {"ids": [UUID(which)]}
        try:
            self._decide(action, values)
        except InputError as error:
            messages.error(self.request, capfirst(error.cause))
        return study.get_absolute_url() if study else reverse("genes:proposals", args=[self.object.pk])

    def _decide(self, action: str, values: dict[str, Any]) -> None:
        target = {name: values.pop(name, None) for name in ("draft", "new_draft")}
        if action == "dismiss":
            count = proposals.dismiss(self.object, actor=self.actor, **values)
            messages.success(
                self.request, f"Dismissed {count:,}. Each can be restored from where it is listed."
            )
            return
        if action == "restore":
            count = proposals.restore(self.object, actor=self.actor, **values)
            messages.success(self.request, f"Restored {count:,}.")
            return
        outcome = proposals.accept(self.object, actor=self.actor, merge=action == "merge", **target, **values)
        message = 'Accepted {} into <a href="{}">draft version {}</a>. It warns once it is published.'
        url = outcome.draft.get_absolute_url()
        number = outcome.draft.number
        messages.success(self.request, format_html(message, f"{outcome.accepted:,}", url, number))
        if outcome.skipped:
            reasons = " ".join(one.reason for one in outcome.skipped[:SKIPS_SHOWN])
            messages.warning(self.request, f"Skipped {len(outcome.skipped):,}. {reasons}")
