"""Webhooks and their delivery logs, for admins."""

import json
from datetime import datetime
from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.forms import model_to_dict
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils import timezone

from apps.core.access import Permission
from apps.core.pages import Action, Page
from apps.grids.models import Grid
from apps.integrations.filters import DeliveryFilters
from apps.integrations.forms import WebhookForm
from apps.integrations.models import Delivery, Sending, Webhook
from apps.integrations.services import senders, webhooks
from apps.tenants.views.bases import AdminForm, AdminList

SECTION = "integrations:webhooks"


class WebhookList(AdminList):
    template_name = "integrations/webhooks.html"

    def rows(self) -> QuerySet[Webhook]:
        return webhooks.with_counts().order_by("created_at")


class AddWebhook(AdminForm):
    form_class = WebhookForm
    template_name = "integrations/webhook_form.html"
    section = SECTION
    title = button = "Add a webhook"

    def perform(self, values: dict[str, Any]) -> str:
        webhook = webhooks.create_webhook(actor=self.actor, **values)
        messages.success(self.request, "Give the receiver the signing secret, then send a test.")
        return webhook.get_absolute_url()


class EditWebhook(AddWebhook):
    subject = Webhook
    title = "Edit the webhook"
    button = "Save"

    def get_form_kwargs(self) -> dict[str, Any]:
        has_lost = self.object.has_lost_its_grids(Grid.visible_to(self.actor))
        return super().get_form_kwargs() | {"has_lost_its_grids": has_lost}

    def get_initial(self) -> dict[str, Any]:
        return model_to_dict(self.object, WebhookForm.base_fields)

    def perform(self, values: dict[str, Any]) -> str:
        return webhooks.change_webhook(self.object, actor=self.actor, **values).get_absolute_url()


class WebhookPage(AdminList):
    subject = Webhook
    template_name = "integrations/webhook.html"
    section = SECTION
    filters = DeliveryFilters

    def rows(self) -> QuerySet[Delivery]:
        return self.object.deliveries.prefetch_related("event__grid").order_by("-created_at")

    def context(self) -> dict[str, Any]:
        return {
            "webhook": webhooks.with_counts().get(pk=self.object.pk),
            "states": Sending.choices,
            "now": timezone.now(),
        }


class DeliveryPage(Page):
    subject = Delivery
    permission = Permission.ADMINISTER
    template_name = "integrations/delivery.html"
    section = SECTION

    def context(self) -> dict[str, Any]:
        attempts = [one | {"at": datetime.fromisoformat(one["at"])} for one in reversed(self.object.attempts)]
        body = json.dumps(json.loads(senders.body_of(self.object)), indent=2, ensure_ascii=False)
        return {"attempts": attempts, "body": body}


class WebhookAction(Action):
    subject = Webhook
    permission = Permission.ADMINISTER


class SendTest(WebhookAction):
    def perform(self) -> None:
        webhooks.send_test(self.object, actor=self.actor)


class ReplaceSecret(WebhookAction):
    def perform(self) -> None:
        webhooks.replace_secret(self.object, actor=self.actor)
        messages.success(self.request, "The secret is new. For a day, deliveries carry both signatures.")


class ResendAll(WebhookAction):
    def perform(self) -> None:
        count = webhooks.resend(self.object, actor=self.actor)
        messages.success(self.request, f"{count:,} event{pluralize(count)} will be sent again.")


class RemoveWebhook(WebhookAction):
    def perform(self) -> str:
        webhooks.remove_webhook(self.object, actor=self.actor)
        return reverse(SECTION)


class Resend(Action):
    subject = Delivery
    permission = Permission.ADMINISTER

    def perform(self) -> None:
        webhooks.resend(self.object.webhook, actor=self.actor, delivery=self.object)
