"""API keys."""

from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.urls import reverse
from django.utils import timezone

from apps.core.access import Permission
from apps.core.pages import Action
from apps.tenants.forms import KeyForm
from apps.tenants.models import ApiKey
from apps.tenants.services import keys
from apps.tenants.views.bases import AdminForm, AdminList


class KeyList(AdminList):
    template_name = "tenants/keys.html"

    def rows(self) -> QuerySet[ApiKey]:
        return ApiKey.objects.prefetch_related("grids").order_by("-created_at")


class IssueKey(AdminForm):
    section = "tenants:keys"
    form_class = KeyForm
    title = "New API key"
    button = "Issue the key"

    def perform(self, values: dict[str, Any]) -> HttpResponse:
        days = values.pop("days")
        key, secret = keys.issue_key(
            actor=self.actor, expires_at=days and timezone.now() + timedelta(days), **values
        )
        advice = "Copy it now: it cannot be shown again. Send it as “Authorization: Bearer <key>”."
        return self.show_once(f"API key {key}", advice, secret, reverse("tenants:keys"))


class RevokeKey(Action):
    subject = ApiKey
    permission = Permission.ADMINISTER

    def perform(self) -> str:
        keys.revoke_key(self.object, actor=self.actor)
        return reverse("tenants:keys")
