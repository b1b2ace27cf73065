"""A member's own choice of e-mail."""

from typing import Any

from django.contrib import messages
from django.urls import reverse

from apps.core.access import Permission
from apps.core.pages import FormPage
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

    def get_initial(self) -> dict[str, Any]:
        subscription = Subscription.of(self.member)
        return {
            "topics": subscription.topics,
            "grids": [] if subscription.every_grid else subscription.grids.all(),
        }

    def context(self) -> dict[str, Any]:
        tried = self.member.notifications.exclude(sent_at=None, failures=0)
        return {
            "is_set_up": mail.is_set_up(),
            "last": tried.order_by("pk").last(),
            "mail": mail,
            "audience": audience,
        }

    def perform(self, values: dict[str, Any]) -> str:
        audience.subscribe(self.member, actor=self.actor, **values)
        messages.success(self.request, "Your choice is saved.")
        return reverse("integrations:subscriptions")
