"""`subscriptions/`: what each member gets by e-mail."""

from typing import Any

from rest_framework import mixins
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.access import Permission
from apps.core.rest.bases import ScopedViewSet
from apps.integrations.serializers import SubscriptionSerializer
from apps.integrations.services.audience import subscribe
from apps.tenants.models import Membership


class Subscriptions(mixins.ListModelMixin, mixins.RetrieveModelMixin, ScopedViewSet):
    """One to a member, under the member's id."""

    queryset = Membership.objects.select_related("subscription", "user").prefetch_related(
        "subscription__grids"
    )
    serializer_class = SubscriptionSerializer
    ordering = "user__email"
    permissions = dict.fromkeys(("list", "retrieve", "partial_update"), Permission.ADMINISTER)

    def partial_update(self, request: Request, **kwargs: Any) -> Response:
        subscribe(self.get_object(), actor=self.actor, **self.validated(SubscriptionSerializer, partial=True))
        return self.retrieve(request)
