"""`gene-tables/` with their genes, edits and differences, and each grid's `training/` and `gene-imports/`."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.access import Permission
from apps.core.rest.bases import ScopedViewSet
from apps.genes.downloads import CONTENT_TYPES, version_download
from apps.genes.filters import GeneEndpointFilters
from apps.genes.models import Edit, Gene, Version
from apps.genes.serializers import tables as serializers
from apps.genes.serializers.advice import NewStudySerializer
from apps.genes.serializers.sharing import SharedGenesSerializer
from apps.genes.services import browsing, editing, exchange, sharing, storage, studies, training, versions
from apps.genes.services.comparison import Comparison
from apps.genes.services.readiness import readiness
from apps.genes.services.records import attach_records
from apps.grids.api.bases import GridPartViewSet
from apps.jobs.api import JobSerializer, accepted
from gridgene.errors import InputError


def created(draft: Version) -> Response:
    return Response(serializers.VersionSerializer(draft).data, status=201)


class Training(GridPartViewSet):
    permissions = {"create": Permission.CURATE}

    @extend_schema(request=None, responses={202: JobSerializer})
    def create(self, request: Request, **kwargs: Any) -> Response:
        """Train on all that the grid holds. The job's result names the draft that it made."""
        return accepted(training.start_training(self.grid, actor=self.actor), request)


class GeneImports(GridPartViewSet):
    permissions = {"create": Permission.CURATE}
    parser_classes = [MultiPartParser]

    @extend_schema(request=serializers.GeneFileSerializer, responses={201: serializers.VersionSerializer})
    def create(self, request: Request, **kwargs: Any) -> Response:
        """Make a draft from a file. This grid's own JSON restores a table; other genes never warn."""
        grid = self.grid
        file = self.validated(serializers.GeneFileSerializer)["file"]
        return created(exchange.import_version(grid, file, actor=self.actor))


class GeneTables(mixins.ListModelMixin, mixins.RetrieveModelMixin, ScopedViewSet):
    queryset = Version.objects.select_related("model").defer("removed")
    serializer_class = serializers.VersionSerializer
    filterset_fields = ["grid", "is_live"]
    file_actions = ("json", "fasta")
    permissions = {
        **dict.fromkeys(["copy", "retrain", "publish", "discard", "studies"], Permission.CURATE),
        **dict.fromkeys(["readiness", "search", "json", "fasta"], Permission.VIEW),
        "shared": Permission.ADMINISTER,
    }

    @extend_schema(request=None, responses={201: serializers.VersionSerializer})
    @action(detail=True, methods=["post"])
    def copy(self, request: Request, **kwargs: Any) -> Response:
        """Make a draft that starts as this version."""
        return created(versions.copy_version(self.get_object(), actor=self.actor))

    @extend_schema(request=None, responses={202: JobSerializer})
    @action(detail=True, methods=["post"])
    def retrain(self, request: Request, **kwargs: Any) -> Response:
        """Train anew, keeping this version's decisions. The job's result names the draft that it made."""
        version = self.get_object()
        return accepted(training.start_training(version.grid, actor=self.actor, parent=version), request)

    @extend_schema(request=serializers.PublishSerializer)
    @action(detail=True, methods=["post"])
    def publish(self, request: Request, **kwargs: Any) -> Response:
        """Match live readings against this version from now on. With a retired version, this rolls back."""
        versions.publish(self.get_object(), actor=self.actor, **self.validated(serializers.PublishSerializer))
        return self.retrieve(request)

    @extend_schema(request=serializers.DiscardSerializer)
    @action(detail=True, methods=["post"])
    def discard(self, request: Request, **kwargs: Any) -> Response:
        """Give up a draft. The proposals that it took are open again."""
        versions.discard(self.get_object(), actor=self.actor, **self.validated(serializers.DiscardSerializer))
        return self.retrieve(request)

    @extend_schema(responses=serializers.ReadinessSerializer)
    @action(detail=True)
    def readiness(self, request: Request, **kwargs: Any) -> Response:
        """A draft's evidence and approvals."""
        return Response(serializers.ReadinessSerializer(readiness(self.get_object())).data)

    @extend_schema(request=NewStudySerializer, responses={202: JobSerializer})
    @action(detail=True, methods=["post"])
    def studies(self, request: Request, **kwargs: Any) -> Response:
        """Gather evidence, deduplicate, prune or find motifs. The job's result names the study."""
        version = self.get_object()
        values = self.validated(NewStudySerializer)
        return accepted(
            studies.start_study(version, values.pop("study"), actor=self.actor, **values).job, request
        )

    @extend_schema(parameters=[serializers.LetterSearchSerializer], responses=serializers.HitsSerializer)
    @action(detail=True)
    def search(self, request: Request, **kwargs: Any) -> Response:
        """The 50 genes whose letters align best with these."""
        version = self.get_object()
        letters = self.asked(serializers.LetterSearchSerializer)["letters"]
        hits = browsing.search(version, storage.rows_of(version), letters)
        return Response(serializers.HitsSerializer({"results": hits}).data)

    @extend_schema(responses={(200, CONTENT_TYPES["json"]): OpenApiTypes.OBJECT})
    @action(detail=True)
    def json(self, request: Request, **kwargs: Any) -> HttpResponse:
        """The version as a file that loses nothing."""
        return version_download(self.get_object(), "json", self.actor)

    @extend_schema(responses={(200, CONTENT_TYPES["fasta"]): OpenApiTypes.STR})
    @action(detail=True)
    def fasta(self, request: Request, **kwargs: Any) -> HttpResponse:
        """The letters of the version's genes."""
        return version_download(self.get_object(), "fasta", self.actor)

    @extend_schema(responses=SharedGenesSerializer)
    @action(detail=True)
    def shared(self, request: Request, **kwargs: Any) -> Response:
        """Exactly the genes that sharing this version would give another utility."""
        return Response({"genes": sharing.shared_genes(self.get_object())})


class Genes(mixins.ListModelMixin, ScopedViewSet):
    queryset = Gene.objects.select_related("component")
    serializer_class = serializers.GeneSerializer
    filterset_class = GeneEndpointFilters
    ordering = lookup_field = "key"
    lookup_value_converter = "slug"

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return super().filter_queryset(queryset.filter(versions=self.parent(Version)))

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        return attach_records(super().paginate_queryset(queryset.defer("signature")) or ())

    @extend_schema(responses=serializers.GeneDetailSerializer)
    def retrieve(self, request: Request, **kwargs: Any) -> Response:
        """A gene, with the channels that its signature moves and its nearest genes."""
        version = self.parent(Version)
        gene = self.get_object()
        attach_records([gene])
        gene.deviations = browsing.deviations(version, gene)
        gene.nearest = browsing.nearest(version, gene)
        return Response(serializers.GeneDetailSerializer(gene).data)


class Edits(mixins.ListModelMixin, ScopedViewSet):
    queryset = Edit.objects.all()
    serializer_class = serializers.EditSerializer
    filterset_fields = ["key"]
    permissions = {"create": Permission.CURATE}

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return super().filter_queryset(queryset.filter(version=self.parent(Version)))

    @extend_schema(request=serializers.NewEditSerializer, responses={201: serializers.EditsSerializer})
    def create(self, request: Request, **kwargs: Any) -> Response:
        """Edit a draft. Either every gene is changed or none is."""
        draft = self.parent(Version)
        edits = editing.edit_draft(draft, actor=self.actor, **self.validated(serializers.NewEditSerializer))
        return Response(serializers.EditsSerializer({"results": edits}).data, status=201)


class Differences(ScopedViewSet):
    queryset = Gene.objects.all()
    serializer_class = serializers.DifferenceSerializer
    ordering = "key"

    @extend_schema(parameters=[serializers.AgainstSerializer])
    def list(self, request: Request, **kwargs: Any) -> Response:
        """How this version differs from another of its grid."""
        version = self.parent(Version)
        against = version.grid.versions.filter(
            pk=self.asked(serializers.AgainstSerializer)["against"]
        ).first()
        if against is None:
            raise InputError("this grid has no such version", field="against")
        comparison = Comparison(against, version)
        differences = comparison.pair(self.paginate_queryset(comparison.rows()) or ())
        return self.get_paginated_response(self.get_serializer(differences, many=True).data)
