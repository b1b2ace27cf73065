"""What the review panel's and the bulk bar's buttons do, and what those two need to be drawn."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from django.contrib import messages
from django.db import transaction
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.safestring import SafeString

from apps.cases import forms
from apps.cases.models import Case, Verdict
from apps.cases.serializers import BULK_LIMIT
from apps.cases.services import review
from apps.cases.services.record import lock
from apps.core.access import Actor, Permission
from apps.core.errors import Conflict
from apps.core.fields import options
from apps.core.merging import clash
from apps.core.pages import Action
from apps.tenants.models import Team
from gridgene.errors import InputError
from gridgene.network.model import Kind

FORMS: dict[str, type[forms.RemarkForm]] = {  # of the actions that take more than a remark
    "shelve": forms.ShelveForm,
    "assign": forms.AssignForm,
    "verdict": forms.JudgeForm,
    "work_order": forms.WorkOrderForm,
}
REPLACED = {"assign": "owner", "verdict": "verdict", "work_order": "work_order_id"}  # of a case, by action
CHOICES = {"shelf_hours": forms.SHELF_HOURS, "verdicts": Verdict.choices}


def review_context(case: Case) -> dict[str, Any]:
    """For `cases/review.html`. The queries run only if the template needs them."""
    owners = review.possible_owners(case)
    return {"case": case, "component_options": partial(_component_options, case), **owners, **CHOICES}


def _component_options(case: Case) -> SafeString:
    """What a verdict may name: any component or, for a diagnosis, a line section."""
    rows = case.grid.components.values_list("kind", "name")
    if case.kind == Case.Kind.DIAGNOSIS:
        names = [name for _, name in rows.filter(kind=Kind.LINE)]
    else:
        names = [f"{kind} {name}" for kind, name in rows]
    return options(names)


def bulk_context(actor: Actor) -> dict[str, Any]:
    """For `cases/bulk.html`."""
    members = review.assignable_members(actor.utility.pk)
    return {"members": members, "teams": Team.visible_to(actor), **CHOICES}


class CaseAction(Action):
    permission = Permission.OPERATE

    def chosen(self) -> tuple[Callable[..., object], dict[str, Any]]:
        if self.request.POST.get("do") not in review.ACTIONS:
            raise InputError("Choose what to do.")
        name = self.request.POST["do"]
        return review.ACTIONS[name], self.checked(FORMS.get(name, forms.RemarkForm)).arguments()

    def return_url(self) -> str | None:
        url = self.request.POST.get("next")
        return url if url and url.startswith("/") and url_has_allowed_host_and_scheme(url, None) else None


class Act(CaseAction):
    subject = Case

    @transaction.atomic
    def perform(self) -> str | None:
        service, values = self.chosen()
        self._check_seen()
        service(self.object, actor=self.actor, **values)
        return self.return_url()

    def _check_seen(self) -> None:
        """The panel says what it was drawn with, so that nobody replaces a colleague's entry unawares."""
        field = REPLACED.get(self.request.POST["do"], "")
        seen = self.request.POST.get(f"seen_{field}")
        if seen is None:
            return
        lock(self.object)
        stored = str(getattr(self.object, field) or "")
        if stored and stored != seen:
            raise Conflict(clash(self.object.get_verdict_display() if field == "verdict" else stored))


class ActInBulk(CaseAction):
    def perform(self) -> str:
        try:
            outcome = self._act()
        except InputError as error:
            messages.error(self.request, str(error))
        else:
            messages.success(self.request, f"{len(outcome.changed)} changed.")
            for reason, count in Counter(reason for _, reason in outcome.skipped).items():
                messages.warning(self.request, f"Skipped {count}: {reason}")
        return self.return_url() or "/"

    def _act(self) -> review.Outcome:
        if len(self.request.POST.getlist("cases")) > BULK_LIMIT:
            raise InputError(f"Tick at most {BULK_LIMIT} rows.")
        ticked = self.checked(forms.TickedForm)
        service, values = self.chosen()
        return review.in_bulk(service, ticked.cleaned_data["cases"], actor=self.actor, **values)
