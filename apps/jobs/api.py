"""`jobs/`: the state of long work."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.reverse import reverse

from apps.core.access import Permission
from apps.core.rest.bases import ScopedSerializer, ScopedViewSet
from apps.jobs import services
from apps.jobs.models import NOTEWORTHY, Job


class JobSerializer(ScopedSerializer):
    class Meta:
        model = Job
        fields = read_only_fields = [
            "id", "kind", "grid", "state", "progress", "step", "result", "error", "attempts", "requested_by",
            "created_at", "finished_at",
        ]  # fmt: skip


def accepted(job: Job, request: Request) -> Response:
    """The answer to a request for long work: 202, with the job to follow."""
    location = reverse("api:job-detail", [job.pk], request=request)
    return Response(JobSerializer(job).data, status=202, headers={"Location": location})


class Jobs(mixins.ListModelMixin, mixins.RetrieveModelMixin, ScopedViewSet):
    queryset = Job.objects.filter(NOTEWORTHY)
    serializer_class = JobSerializer
    filterset_fields = ["grid", "kind", "state"]
    permissions = {"cancel": Permission.CURATE}

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, **kwargs: Any) -> Response:
        """Stop a job that has not finished. It stores nothing."""
        services.cancel(self.get_object(), actor=self.actor)
        return self.retrieve(request)
