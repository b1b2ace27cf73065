"""`gene-studies/`, and each grid's `backtests/` and `gene-proposals/`."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.access import Permission
from apps.core.rest.bases import ScopedViewSet
from apps.core.rest.paging import whole, whole_list
from apps.genes.models import Correction, Proposal, Study
from apps.genes.serializers import advice as serializers
from apps.genes.services import corrections, proposals, studies
from apps.grids.api.bases import GridPartViewSet
from apps.jobs.api import JobSerializer, accepted


class Studies(mixins.ListModelMixin, ScopedViewSet):
    queryset = Study.objects.defer("result")
    serializer_class = serializers.StudySerializer
    filterset_fields = ["grid", "version", "kind"]

    @extend_schema(responses=serializers.StudyDetailSerializer)
    def retrieve(self, request: Request, **kwargs: Any) -> Response:
        """A study or a backtest, with all that it found."""
        return Response(serializers.StudyDetailSerializer(self.get_object()).data)


class Backtests(mixins.ListModelMixin, GridPartViewSet):
    queryset = Study.objects.filter(kind=Study.Kind.BACKTEST).defer("result")
    serializer_class = serializers.StudySerializer
    permissions = {"create": Permission.CURATE}

    @extend_schema(request=serializers.NewBacktestSerializer, responses={202: JobSerializer})
    def create(self, request: Request, **kwargs: Any) -> Response:
        """Backtest both methods and a limit alarm. The job's result names the study that holds the report."""
        grid = self.grid
        values = self.validated(serializers.NewBacktestSerializer)
        return accepted(studies.start_backtest(grid, actor=self.actor, **values).job, request)


class Proposals(mixins.ListModelMixin, GridPartViewSet):
    queryset = Proposal.objects.select_related("component")
    serializer_class = serializers.GeneProposalSerializer
    filterset_fields = ["kind", "state", "study"]
    permissions = dict.fromkeys(["accept", "dismiss", "restore"], Permission.CURATE)

    @extend_schema(request=serializers.AcceptSerializer, responses=serializers.AcceptanceSerializer)
    @action(detail=False, methods=["post"])
    def accept(self, request: Request, **kwargs: Any) -> Response:
        """Apply proposals to a draft. One that no longer fits is skipped, and stays open."""
        outcome = proposals.accept(
            self.grid, actor=self.actor, **self.validated(serializers.AcceptSerializer)
        )
        return Response(serializers.AcceptanceSerializer(outcome).data)

    @extend_schema(request=serializers.DismissSerializer, responses=serializers.DismissalSerializer)
    @action(detail=False, methods=["post"])
    def dismiss(self, request: Request, **kwargs: Any) -> Response:
        """Turn proposals down. Retraining makes no gene of a dismissed fault, until it is restored."""
        count = proposals.dismiss(
            self.grid, actor=self.actor, **self.validated(serializers.DismissSerializer)
        )
        return Response({"dismissed": count})

    @extend_schema(request=serializers.DismissSerializer, responses=serializers.RestorationSerializer)
    @action(detail=False, methods=["post"])
    def restore(self, request: Request, **kwargs: Any) -> Response:
        """Open dismissed proposals again."""
        count = proposals.restore(
            self.grid, actor=self.actor, **self.validated(serializers.DismissSerializer)
        )
        return Response({"restored": count})


class Corrections(GridPartViewSet):
    queryset = Correction.objects.all()
    pagination_class = None
    permissions = {"confirm": Permission.CURATE}

    @extend_schema(responses=whole_list(serializers.CorrectionSerializer))
    def list(self, request: Request, **kwargs: Any) -> Response:
        """The meters that the newest training found listed under the wrong transformer or phase."""
        return whole(serializers.CorrectionSerializer(corrections.listed(self.grid), many=True).data)

    @extend_schema(request=serializers.ConfirmSerializer, responses=serializers.ConfirmationSerializer)
    @action(detail=False, methods=["post"])
    def confirm(self, request: Request, **kwargs: Any) -> Response:
        """Write them into the meter table."""
        count = corrections.confirm(
            self.grid, actor=self.actor, **self.validated(serializers.ConfirmSerializer)
        )
        return Response({"corrected": count})
