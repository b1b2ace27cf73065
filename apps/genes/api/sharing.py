"""`gene-shares/`, which this utility made, and `gene-offers/`, which it received."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.access import Permission
from apps.core.rest.bases import ScopedViewSet
from apps.genes.api.tables import created
from apps.genes.models import Offer, Share
from apps.genes.serializers import sharing as serializers
from apps.genes.serializers.tables import VersionSerializer
from apps.genes.services import sharing


class Shares(mixins.ListModelMixin, mixins.RetrieveModelMixin, ScopedViewSet):
    queryset = Share.objects.all()
    serializer_class = serializers.ShareSerializer
    filterset_fields = ["version"]
    permissions = {"create": Permission.ADMINISTER, "withdraw": Permission.ADMINISTER}

    def create(self, request: Request) -> Response:
        """Offer a version to a utility. The answer does not say whether any has that name."""
        share = sharing.share_version(actor=self.actor, **self.validated(serializers.ShareSerializer))
        return Response(serializers.ShareSerializer(share).data, status=201)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def withdraw(self, request: Request, **kwargs: Any) -> Response:
        """End the offer. A fork that was made of it stays with the other utility."""
        sharing.withdraw(self.get_object(), actor=self.actor)
        return self.retrieve(request)


class Offers(mixins.ListModelMixin, ScopedViewSet):
    queryset = Offer.objects.defer("genes")
    serializer_class = serializers.OfferSerializer
    permissions = {"fork": Permission.CURATE}

    @extend_schema(responses=serializers.OfferDetailSerializer)
    def retrieve(self, request: Request, **kwargs: Any) -> Response:
        return Response(serializers.OfferDetailSerializer(self.get_object()).data)

    @extend_schema(request=serializers.ForkSerializer, responses={201: VersionSerializer})
    @action(detail=True, methods=["post"])
    def fork(self, request: Request, **kwargs: Any) -> Response:
        """Copy the genes into a new draft of a grid's table, where they inform but never warn."""
        return created(
            sharing.fork(self.get_object(), actor=self.actor, **self.validated(serializers.ForkSerializer))
        )
