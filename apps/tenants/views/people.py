"""Members, invitations and teams."""

from copy import copy
from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.urls import reverse

from apps.core.access import Permission
from apps.core.pages import Action, FormPage
from apps.core.rows import save
from apps.tenants import forms
from apps.tenants.models import Invitation, Membership, Team
from apps.tenants.services import credentials, invitations, people
from apps.tenants.views.bases import AdminForm, AdminList


class MemberList(AdminList):
    template_name = "tenants/members.html"

    def rows(self) -> QuerySet[Membership]:
        return Membership.objects.select_related("user").prefetch_related("teams").order_by("user__email")

    def context(self) -> dict[str, Any]:
        return {"invitations": Invitation.visible_to(self.actor).order_by("email")}


class Invite(AdminForm):
    section = "tenants:members"
    form_class = forms.InviteForm
    title = "Invite someone"
    button = "Invite"

    def perform(self, values: dict[str, Any]) -> HttpResponse:
        invited = invitations.invite(actor=self.actor, **values)
        advice = (
            "This link was e-mailed to them."
            if invited.was_mailed
            else "No e-mail could be sent, so give them this link."
        )
        advice += f" It works once, for {invitations.VALID_FOR.days} days."
        return self.show_once(
            f"{invited.invitation} is invited", advice, invited.link, reverse("tenants:members")
        )


class Withdraw(Action):
    subject = Invitation
    permission = Permission.ADMINISTER

    def perform(self) -> str:
        invitations.withdraw(self.object, actor=self.actor)
        return reverse("tenants:members")


class EditMember(AdminForm):
    section = "tenants:members"
    subject = Membership
    form_class = forms.MemberForm
    template_name = "tenants/member.html"

    def context(self) -> dict[str, Any]:
        return {"has_two_factor": credentials.has_two_factor(self.object.user)}

    def get_initial(self) -> dict[str, Any]:
        return {"role": self.object.role, "teams": self.object.teams.all()}

    def perform(self, values: dict[str, Any]) -> str:
        people.update_member(self.object, actor=self.actor, **values)
        return "/" if self.object == self.actor.membership else reverse("tenants:members")


class RemoveMember(AdminForm):
    section = "tenants:members"
    subject = Membership
    form_class = forms.RemoveMemberForm
    template_name = "tenants/remove_member.html"
    button = "Remove"

    def context(self) -> dict[str, Any]:
        return {"keys": self.object.issued_keys}

    def perform(self, values: dict[str, Any]) -> str:
        people.remove_member(self.object, actor=self.actor, **values)
        messages.success(self.request, f"{self.object} no longer has access.")
        return reverse("tenants:members")


class ResetTwoFactor(AdminForm):
    section = "tenants:members"
    subject = Membership
    form_class = forms.ReasonForm
    template_name = "tenants/reset_two_factor.html"
    button = "Turn it off"

    def perform(self, values: dict[str, Any]) -> str:
        credentials.reset_two_factor(self.object, actor=self.actor, **values)
        messages.success(self.request, f"{self.object} can sign in with their password alone.")
        return reverse("tenants:members")


class TeamList(AdminList):
    template_name = "tenants/teams.html"

    def rows(self) -> QuerySet[Team]:
        return Team.objects.prefetch_related("members__user", "grids")


class CreateTeam(AdminForm):
    section = "tenants:teams"
    form_class = forms.TeamForm
    title = "New team"

    def perform(self, values: dict[str, Any]) -> str:
        people.save_team(self.object, actor=self.actor, **values)
        return reverse("tenants:teams")


class EditTeam(CreateTeam):
    subject = Team
    title = "Team"

    def get_initial(self) -> dict[str, Any]:
        return {
            "name": self.object.name,
            "members": self.object.members.all(),
            "grids": self.object.grids.all(),
        }


class DeleteTeam(Action):
    subject = Team
    permission = Permission.ADMINISTER

    def perform(self) -> str:
        people.delete_team(self.object, actor=self.actor)
        return reverse("tenants:teams")


class EditUtility(AdminForm):
    form_class = forms.UtilityForm
    title = "Utility"

    def get_form_kwargs(self) -> dict[str, Any]:
        return super().get_form_kwargs() | {"instance": copy(self.actor.utility)}

    def perform(self, values: dict[str, Any]) -> str:
        people.update_utility(actor=self.actor, **values)
        messages.success(self.request, "Saved.")
        return self.request.path


class Profile(FormPage):
    permission = Permission.VIEW
    form_class = forms.ProfileForm
    template_name = "tenants/profile.html"

    def get_initial(self) -> dict[str, Any]:
        return {name: getattr(self.request.user, name) for name in forms.ProfileForm.base_fields}

    def perform(self, values: dict[str, Any]) -> str:
        save(self.memberships[0].user, **values)
        messages.success(self.request, "Saved.")
        return self.request.path
