"""`samples/`."""

from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request

from apps.core.access import Permission
from apps.core.rest.bases import ScopedViewSet
from apps.history import downloads


class Samples(ScopedViewSet):
    file_actions = ("export",)
    permissions = {"export": Permission.VIEW}

    @extend_schema(responses={(200, "application/zip"): OpenApiTypes.BINARY})
    @action(detail=False)
    def export(self, request: Request) -> StreamingHttpResponse:
        """The network, history and fault log of a simulated feeder, to try GridGene on."""
        return downloads.samples()
