"""`gene-tables/` with their genes, and each grid's `training/`."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.genes.models import Gene, Version
from apps.genes.serializers import GeneSerializer, VersionSerializer
from apps.genes.services import training, versions
from apps.grids.api import GridPartViewSet
from apps.jobs.api import JobSerializer, accepted
from apps.tenants.access import Permission
from apps.tenants.rest.bases import ScopedViewSet


class Training(GridPartViewSet):
    permissions = {"create": Permission.CURATE}

    @extend_schema(request=None, responses={202: JobSerializer})
    def create(self, request: Request, **kwargs: Any) -> Response:
        """Train on all that the grid holds. The job's result names the draft that it made."""
        return accepted(training.start_training(self.grid, actor=self.actor), request)


class GeneTables(mixins.ListModelMixin, mixins.RetrieveModelMixin, ScopedViewSet):
    queryset = Version.objects.select_related("model")
    serializer_class = VersionSerializer
    filterset_fields = ["grid", "is_live"]
    permissions = {"publish": Permission.CURATE}

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def publish(self, request: Request, **kwargs: Any) -> Response:
        """Match live readings against this version from now on."""
        versions.publish(self.get_object(), actor=self.actor)
        return self.retrieve(request)


class Genes(mixins.ListModelMixin, ScopedViewSet):
    queryset = Gene.objects.select_related("component").defer("signature")
    serializer_class = GeneSerializer
    filterset_fields = ["component", "origin"]
    ordering = "key"

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return super().filter_queryset(queryset.filter(versions=self.parent(Version)))
