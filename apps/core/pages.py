"""The bases of every page. They find the actor, hide other tenants' rows and check the permission."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, TypeVar, cast

from django.contrib import messages
from django.core import paginator
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.forms import BaseForm
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.views import View, generic
from django.views.generic.base import TemplateResponseMixin
from django_filters import FilterSet

from apps.core import merging, submissions
from apps.core.access import Actor, Permission
from apps.core.links import previous_page
from apps.core.scoping import Scoped, narrow, narrow_choices
from gridgene.errors import InputError

SESSION_UTILITY = "utility"
PER_PAGE = 50
AnyForm = TypeVar("AnyForm", bound=BaseForm)


class ScopedView(View, ABC):
    """A URL's `pk` names a row of `subject`, which becomes `self.object`. An outsider gets 404."""

    permission: ClassVar[Permission]  # no default: a view that names none fails
    subject: ClassVar[type[Scoped] | None] = None

    actor: Actor
    object: Any = None

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        self.memberships = self._memberships()
        self.actor = self._find_actor()
        cast(Any, request).utility = self.actor.utility  # Its tile server goes into the response's headers.
        utility = str(self.actor.utility.pk)
        if "HX-Request" not in request.headers and request.session.get(SESSION_UTILITY) != utility:
            request.session[SESSION_UTILITY] = utility
        self.require(self.permission)
        return submissions.once(request, partial(super().dispatch, request, *args, **kwargs))

    def require(self, permission: Permission) -> None:
        if permission not in self.actor.permissions:
            raise PermissionDenied(f"Your role lacks this permission: {permission.label}.")

    def _memberships(self) -> list[Any]:
        """The user's, led by the one that the page was drawn for: another tab may have moved on since."""
        request = self.request
        wanted = (
            request.GET.get("utility") or request.headers.get("X-Utility") or request.POST.get("as_utility")
        )
        wanted = wanted or request.session.get(SESSION_UTILITY)
        rows = cast(Any, request.user).memberships.select_related("utility")
        return sorted(rows, key=lambda row: (str(row.utility_id) != wanted, row.utility.name))

    def _find_actor(self) -> Actor:
        """A shared link opens in whichever of the user's utilities holds its row."""
        for membership in self.memberships:
            actor = membership.actor
            if self.subject is None:
                return actor
            self.object = self.subject.visible_to(actor).filter(pk=self.kwargs["pk"]).first()
            if self.object is not None:
                return actor
        if self.subject is None:
            raise PermissionDenied("You belong to no utility. Ask one of its admins to invite you.")
        raise Http404


class TemplatedView(ScopedView):
    """Templates get `actor`, the object under its model's name, and `grid` if it is or has one."""

    section = ""  # the URL name of the tab or menu entry that this page lies under

    def context(self) -> dict[str, Any]:
        """What this page adds for its template."""
        return {}

    def paged(self, rows: "Sequence[Any] | QuerySet[Any]", per_page: int = PER_PAGE) -> "paginator.Page[Any]":
        """The page of `rows` that the address asks for. `parts/pager.html` takes it as `page`."""
        return paginator.Paginator(rows, per_page).get_page(self.request.GET.get("page"))

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context = {"view": self, "actor": self.actor, "memberships": self.memberships, **kwargs}
        if self.object is not None:
            context |= {"grid": getattr(self.object, "grid", None), self.object._meta.model_name: self.object}
        return context | self.context()


class Page(TemplatedView, TemplateResponseMixin):
    permission = Permission.VIEW

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        return self.render_to_response(self.get_context_data(**kwargs))


class ListPage(Page):
    """Templates get `page`, and `filter_form` if there are `filters`."""

    filters: ClassVar[type[FilterSet] | None] = None
    per_page = PER_PAGE

    @abstractmethod
    def rows(self) -> QuerySet[Any]:
        """In order. What the actor may not see is taken out afterwards."""

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        rows, form = self.filtered()
        return super().get_context_data(page=self.paged(rows, self.per_page), filter_form=form, **kwargs)

    def filtered(self) -> tuple[QuerySet[Any], BaseForm | None]:
        rows = narrow(self.rows(), self.actor)
        if self.filters is None:
            return rows, None
        chosen = self.filters(self.request.GET, rows, request=self.request)
        narrow_choices(chosen.form, self.actor)
        return (chosen.qs if chosen.is_valid() else rows.none()), chosen.form


class ListDownload(ListPage):
    """Put before a list page, it gives the rows as a file. Faulty filters show the page, which says why."""

    @abstractmethod
    def download(self, rows: QuerySet[Any]) -> HttpResponseBase: ...

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        rows, form = self.filtered()
        return super().get(request, **kwargs) if form and form.errors else self.download(rows)


class ServiceForm(generic.FormView[Any], ABC):
    """A form whose `perform` calls one service. The service's `InputError` shows on the form."""

    http_method_names = ["get", "head", "post", "options"]  # Django would take a PUT for an empty form.
    template_name = "form.html"
    title = ""
    button = "Save"

    @abstractmethod
    def perform(self, values: dict[str, Any]) -> str | HttpResponse:
        """Do the work, and give the URL to go to, or the response."""

    def form_valid(self, form: BaseForm) -> HttpResponse:
        try:
            outcome = self.perform(form.cleaned_data)
        except InputError as error:
            if error.field in form.fields and not error.file:
                form.add_error(error.field, error.cause)
            else:
                form.add_error(None, str(error))
            return self.form_invalid(form)
        return redirect(outcome) if isinstance(outcome, str) else outcome


class FormPage(TemplatedView, ServiceForm):
    """Its relation fields offer only what the actor may see, and it reverts nobody's change."""

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        form = kwargs.get("form") or self.get_form()
        return super().get_context_data(form=form, drawn_with=json.dumps(merging.stored_values(form)))

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        form = self.get_form()
        merging.merge(form)
        return self.form_valid(form) if form.is_valid() else self.form_invalid(form)

    def get_form(self, form_class: Any = None) -> BaseForm:
        form = cast(BaseForm, super().get_form(form_class))
        narrow_choices(form, self.actor)
        return form


class Action(ScopedView):
    """A button: a POST that calls one service, and goes to the object's page.

    A refusal returns to the button's page, where `forms.js` restores what was typed.
    """

    @abstractmethod
    def perform(self) -> str | None:
        """Do the work, and give the URL to go to if it is not the object's page."""

    def checked(self, form_class: type[AnyForm]) -> AnyForm:
        """The button's own form. It has no page on which to show an error, so the first is raised."""
        form = form_class(self.request.POST)
        narrow_choices(form, self.actor)
        for name, errors in form.errors.items():
            raise InputError(str(errors[0]), field=str(form[name].label))
        return form

    def posted(self, form_class: type[BaseForm]) -> dict[str, Any]:
        """The values of that form, less those left empty."""
        values = self.checked(form_class).cleaned_data
        return {name: value for name, value in values.items() if value not in (None, "")}

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        try:
            url = self.perform()
        except InputError as error:
            messages.error(request, str(error))
            url = previous_page(request)
        return redirect(url or self.object or "/")
