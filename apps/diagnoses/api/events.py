"""`diagnoses/`, `recordings/`, and each grid's `recordings/` to send files to."""

from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.reverse import reverse

from apps.cases.api import CASE_FILTERS, CaseViewSet
from apps.cases.serializers import CASE_RELATIONS
from apps.core.access import Permission
from apps.core.rest.bases import ScopedViewSet
from apps.core.rest.paging import whole, whole_list
from apps.diagnoses import downloads
from apps.diagnoses.models import Diagnosis, Recording
from apps.diagnoses.serializers import events as serializers
from apps.diagnoses.services import arranging, intake, phasors, queue, recordings, review
from apps.diagnoses.services.files import sources_of
from apps.grids.api.bases import GridPartViewSet


def _received(receipt: intake.Receipt, request: Request) -> Response:
    location = reverse("api:diagnosis-detail", [receipt.diagnosis_ids[0]], request=request)
    return Response(serializers.ReceiptSerializer(receipt).data, status=202, headers={"Location": location})


class Diagnoses(CaseViewSet):
    queryset = (
        Diagnosis.objects.select_related(*CASE_RELATIONS)
        .prefetch_related("warnings", "grid__utility")
        .defer("measurements")
    )
    serializer_class = serializers.DiagnosisSerializer
    file_actions = ("export",)
    filterset_fields = CASE_FILTERS | {
        "finding": ["exact"],
        "fault_type": ["exact"],
        "name": ["exact"],
        "site": ["exact"],
    }
    permissions = CaseViewSet.permissions | {
        "create": Permission.INGEST,
        "review": Permission.OPERATE,
        "repeat": Permission.OPERATE,
        "join": Permission.OPERATE,
        "clues": Permission.OPERATE,
        "phasors": Permission.VIEW,
        "export": Permission.VIEW,
    }

    def get_serializer(self, *args: Any, **kwargs: Any) -> Any:
        if args and self.action in ("verdict", "work_order"):
            args[0].refresh_from_db()  # What follows from a verdict is done to another copy of the row.
        return super().get_serializer(*args, **kwargs)

    @extend_schema(request=serializers.NewEventSerializer, responses={202: serializers.ReceiptSerializer})
    def create(self, request: Request) -> Response:
        """Send an event as phasors. More meters may follow under the same name and about the same time."""
        values = self.validated(serializers.NewEventSerializer)
        return _received(intake.submit_phasors(values.pop("grid"), values.pop("phasors"), **values), request)

    @extend_schema(request=serializers.ReviewSerializer)
    @action(detail=True, methods=["post"])
    def review(self, request: Request, **kwargs: Any) -> Response:
        """Confirm or correct its type and section. A fault enters the log, and the event is training data."""
        review.review(self.get_object(), actor=self.actor, **self.validated(serializers.ReviewSerializer))
        return self.retrieve(request)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def repeat(self, request: Request, **kwargs: Any) -> Response:
        """Diagnose it anew, with the models now in use."""
        queue.diagnose_again(self.get_object(), actor=self.actor)
        return self.retrieve(request)

    @extend_schema(request=serializers.JoinSerializer)
    @action(detail=True, methods=["post"])
    def join(self, request: Request, **kwargs: Any) -> Response:
        """Make another event's records this one's."""
        arranging.join(self.get_object(), actor=self.actor, **self.validated(serializers.JoinSerializer))
        return self.retrieve(request)

    @extend_schema(request=serializers.CluesSerializer)
    @action(detail=True, methods=["post"])
    def clues(self, request: Request, **kwargs: Any) -> Response:
        """Narrow the place by the devices that operated or did not, and the meters that went dark."""
        arranging.set_clues(
            self.get_object(), actor=self.actor, **self.validated(serializers.CluesSerializer)
        )
        return self.retrieve(request)

    @extend_schema(responses=whole_list(serializers.PhasorsSerializer))
    @action(detail=True)
    def phasors(self, request: Request, **kwargs: Any) -> Response:
        """As they were sent, or as measured from its recordings."""
        measurements = phasors.measurements_of(self.get_object())
        return whole(phasors.to_rows(measurements) if measurements else [])

    @extend_schema(responses={(200, "text/csv"): OpenApiTypes.STR})
    @action(detail=False)
    def export(self, request: Request) -> HttpResponseBase:
        """All of them, as CSV."""
        return downloads.diagnoses_csv(self.get_queryset())


class EventFiles(GridPartViewSet):
    parser_classes = [MultiPartParser]
    permissions = {"create": Permission.INGEST}
    resending_is_harmless = True

    @extend_schema(request=serializers.EventFilesSerializer, responses={202: serializers.ReceiptSerializer})
    def create(self, request: Request, **kwargs: Any) -> Response:
        """Send COMTRADE records, one by one or together, or phasor tables. Sending again is harmless."""
        grid = self.grid
        values = self.validated(serializers.EventFilesSerializer)
        return _received(intake.submit_files(grid, sources_of(values.pop("files")), **values), request)


class Recordings(mixins.ListModelMixin, mixins.RetrieveModelMixin, ScopedViewSet):
    queryset = Recording.objects.all()
    serializer_class = serializers.RecordingSerializer
    filterset_fields = ["grid", "diagnosis", "meter"]
    ordering = "-time"
    file_actions = ("files",)
    permissions = {
        "partial_update": Permission.OPERATE,
        "destroy": Permission.OPERATE,
        "split": Permission.OPERATE,
        "files": Permission.VIEW,
    }

    @extend_schema(request=serializers.RecordingCorrectionSerializer)
    def partial_update(self, request: Request, **kwargs: Any) -> Response:
        """Correct its meter, its voltage channels or its time. Its event is diagnosed anew."""
        row = self.get_object()
        recordings.correct(row, actor=self.actor, **self.validated(serializers.RecordingCorrectionSerializer))
        return self.retrieve(request)

    def destroy(self, request: Request, **kwargs: Any) -> Response:
        """Take back a record that was sent by mistake. Its event is diagnosed anew."""
        arranging.remove(self.get_object(), actor=self.actor)
        return Response(status=204)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def split(self, request: Request, **kwargs: Any) -> Response:
        """Make it an event of its own."""
        arranging.split(self.get_object(), actor=self.actor)
        return self.retrieve(request)

    @extend_schema(responses={(200, "application/zip"): OpenApiTypes.BINARY})
    @action(detail=True)
    def files(self, request: Request, **kwargs: Any) -> HttpResponseBase:
        """As they were sent, in a zip."""
        return downloads.recording_zip(self.get_object())
