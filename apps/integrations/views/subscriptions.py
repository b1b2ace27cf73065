"""A member's own choice of e-mail."""

from functools import cached_property
from typing import Any

from django.contrib import messages
from django.urls import reverse

from apps.core.access import Permission
from apps.core.pages import FormPage
from apps.grids.models import Grid
from apps.integrations.forms import SubscriptionForm
from apps.integrations.models import Subscription
from apps.integrations.services import audience, mail
from apps.tenants.models import Membership


class SubscriptionPage(FormPage):
    permission = Permission.VIEW
    form_class = SubscriptionForm
    template_name = "integrations/subscriptions.html"

    @property
    def member(self) -> Membership:
        assert self.actor.membership
        return self.actor.membership

    @cached_property
    def has_lost_its_grids(self) -> bool:
        return bool(Subscription.of(self.member).has_lost_its_grids(Grid.visible_to(self.actor)))

    def get_form_kwargs(self) -> dict[str, Any]:
        return super().get_form_kwargs() | {"has_lost_its_grids": self.has_lost_its_grids}

    def get_initial(self) -> dict[str, Any]:
        subscription = Subscription.of(self.member)
        return {
            "topics": subscription.topics,
            "grids": [] if subscription.every_grid else subscription.grids.all(),
        }

    def context(self) -> dict[str, Any]:
        tried = self.member.notifications.exclude(sent_at=None, failures=0)
        return {
            "last": tried.order_by("pk").last(),
            "mail": mail,
            "audience": audience,
        }

    def perform(self, values: dict[str, Any]) -> str:
        audience.subscribe(self.member, actor=self.actor, **values)
        messages.success(self.request, "Your choice is saved.")
        return reverse("integrations:subscriptions")
