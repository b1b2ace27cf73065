"""`webhooks/` and their `deliveries/`."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.access import Permission
from apps.core.rest.bases import ScopedViewSet
from apps.integrations import serializers
from apps.integrations.filters import DeliveryFilters
from apps.integrations.models import Delivery, Webhook
from apps.integrations.services import webhooks


class Webhooks(mixins.ListModelMixin, mixins.RetrieveModelMixin, ScopedViewSet):
    queryset = webhooks.with_counts()
    serializer_class = serializers.WebhookSerializer
    permissions = dict.fromkeys(
        ("list", "retrieve", "create", "partial_update", "destroy", "secret", "test", "resend"),
        Permission.ADMINISTER,
    )

    @extend_schema(responses={201: serializers.WebhookSecretSerializer})
    def create(self, request: Request) -> Response:
        """Have events from now on posted to a URL."""
        webhook = webhooks.create_webhook(actor=self.actor, **self.validated(serializers.WebhookSerializer))
        return Response(serializers.WebhookSecretSerializer(webhook).data, status=201)

    def partial_update(self, request: Request, **kwargs: Any) -> Response:
        webhook = self.get_object()
        values = self.validated(serializers.WebhookSerializer, partial=True)
        webhooks.change_webhook(webhook, actor=self.actor, **values)
        return self.retrieve(request)

    def destroy(self, request: Request, **kwargs: Any) -> Response:
        webhooks.remove_webhook(self.get_object(), actor=self.actor)
        return Response(status=204)

    @extend_schema(request=None, responses=serializers.WebhookSecretSerializer)
    @action(detail=True, methods=["post"])
    def secret(self, request: Request, **kwargs: Any) -> Response:
        """Replace the secret. For a day, deliveries are signed with the former one too."""
        webhooks.replace_secret(self.get_object(), actor=self.actor)
        return Response(serializers.WebhookSecretSerializer(self.get_object()).data)

    @extend_schema(request=None, responses={201: serializers.DeliverySerializer})
    @action(detail=True, methods=["post"])
    def test(self, request: Request, **kwargs: Any) -> Response:
        """Queue an event of the type `webhook.test`, which is tried once."""
        delivery = webhooks.send_test(self.get_object(), actor=self.actor)
        return Response(serializers.DeliverySerializer(delivery).data, status=201)

    @extend_schema(request=None, responses=serializers.ResentSerializer)
    @action(detail=True, methods=["post"])
    def resend(self, request: Request, **kwargs: Any) -> Response:
        """Send now every event that has not arrived."""
        return Response({"deliveries": webhooks.resend(self.get_object(), actor=self.actor)})


class Deliveries(mixins.ListModelMixin, mixins.RetrieveModelMixin, ScopedViewSet):
    queryset = Delivery.objects.select_related("event")
    serializer_class = serializers.DeliverySerializer
    filterset_class = DeliveryFilters
    permissions = dict.fromkeys(("list", "retrieve", "resend"), Permission.ADMINISTER)

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return super().filter_queryset(queryset.filter(webhook=self.parent(Webhook)))

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def resend(self, request: Request, **kwargs: Any) -> Response:
        """Send it again, with the same `webhook-id`."""
        delivery = self.get_object()
        webhooks.resend(delivery.webhook, actor=self.actor, delivery=delivery)
        return self.retrieve(request)
