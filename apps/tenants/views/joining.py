"""The two pages that someone without an account may open, each with a secret link."""

from typing import Any

from allauth.account.utils import perform_login
from django import forms
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.decorators import method_decorator

from apps.core.pages import ServiceForm
from apps.tenants.forms import AccountForm, SetupForm
from apps.tenants.models import User
from apps.tenants.services import first_run, invitations


@method_decorator(login_not_required, "dispatch")
class Setup(ServiceForm):
    template_name = "tenants/join.html"
    form_class = SetupForm
    title = "Set up GridGene"
    button = "Create the utility"

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not first_run.opens_setup(kwargs["token"]):
            raise Http404
        return super().dispatch(request, *args, **kwargs)

    def perform(self, values: dict[str, Any]) -> HttpResponse:
        return perform_login(self.request, first_run.set_up(**values), redirect_url="/")


@method_decorator(login_not_required, "dispatch")
class Accept(ServiceForm):
    template_name = "tenants/join.html"
    button = "Join"

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        invitation = invitations.find_invitation(kwargs["token"])
        if invitation is None:
            return render(request, "tenants/spent_invitation.html", status=404)
        self.invitation = invitation
        self.title = f"Join {invitation.utility}"
        self.user = request.user if isinstance(request.user, User) else None
        self.form_class = forms.Form if self.user else AccountForm
        if not self.user and User.objects.filter(email=invitation.email).exists():
            return redirect_to_login(request.path)
        return super().dispatch(request, *args, **kwargs)

    def perform(self, values: dict[str, Any]) -> str | HttpResponse:
        member = invitations.accept(self.invitation, user=self.user, **values)
        url = f"/?utility={member.utility_id}"
        return url if self.user else perform_login(self.request, member.user, redirect_url=url)
