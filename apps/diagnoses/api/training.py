"""Each grid's `diagnosis-models/`, `labelled-events/` and `placements/`."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.access import Permission
from apps.diagnoses.models import DiagnosisModel, LabelledSet, Placement
from apps.diagnoses.serializers import training as serializers
from apps.diagnoses.services import labelled, placement, training, versions
from apps.diagnoses.services.files import sources_of
from apps.grids.api.bases import GridPartViewSet
from apps.jobs.api import JobSerializer, accepted


class DiagnosisModels(mixins.ListModelMixin, mixins.RetrieveModelMixin, GridPartViewSet):
    queryset = DiagnosisModel.objects.all()
    serializer_class = serializers.DiagnosisModelSerializer
    ordering = "-number"
    permissions = {"create": Permission.CURATE, "use": Permission.CURATE, "report": Permission.VIEW}

    @extend_schema(request=serializers.DiagnosisTrainingSerializer, responses={202: JobSerializer})
    def create(self, request: Request, **kwargs: Any) -> Response:
        """Train on the grid's OpenDSS model and labelled events. The new version is then in use."""
        grid = self.grid
        values = self.validated(serializers.DiagnosisTrainingSerializer)
        return accepted(training.start_training(grid, actor=self.actor, **values), request)

    @action(detail=True, serializer_class=serializers.DiagnosisReportSerializer)
    def report(self, request: Request, **kwargs: Any) -> Response:
        """How it did on events that it was not trained on."""
        return Response(self.get_serializer(self.get_object().report).data)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def use(self, request: Request, **kwargs: Any) -> Response:
        """Go back to this version. Diagnoses already made stay."""
        versions.use(self.get_object(), actor=self.actor)
        return self.retrieve(request)


class LabelledSets(mixins.ListModelMixin, mixins.RetrieveModelMixin, GridPartViewSet):
    queryset = LabelledSet.objects.defer("data")
    serializer_class = serializers.LabelledSetSerializer
    parser_classes = [MultiPartParser]
    permissions = {"create": Permission.CURATE, "destroy": Permission.CURATE}

    @extend_schema(request=serializers.LabelledFilesSerializer, responses={202: JobSerializer})
    def create(self, request: Request, **kwargs: Any) -> Response:
        """Upload past events with their types and sections, for the next training to learn from."""
        grid = self.grid
        values = self.validated(serializers.LabelledFilesSerializer)
        *sources, labels = sources_of([*values["files"], values["labels"]])
        return accepted(labelled.add_set(grid, sources, labels, actor=self.actor).job, request)

    def destroy(self, request: Request, **kwargs: Any) -> Response:
        """Models that learnt from them stay as they are."""
        labelled.remove_set(self.get_object(), actor=self.actor)
        return Response(status=204)


class Placements(mixins.ListModelMixin, mixins.RetrieveModelMixin, GridPartViewSet):
    queryset = Placement.objects.all()
    serializer_class = serializers.PlacementSerializer
    permissions = {"create": Permission.CURATE}

    @extend_schema(responses={202: JobSerializer})
    def create(self, request: Request, **kwargs: Any) -> Response:
        """Find the best buses for one meter, for two, and so on up to `count`."""
        grid = self.grid
        values = self.validated(serializers.PlacementSerializer)
        return accepted(placement.start_placement(grid, actor=self.actor, **values).job, request)
