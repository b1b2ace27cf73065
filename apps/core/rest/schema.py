"""What the OpenAPI schema says of every operation: its permission, its errors and `Idempotency-Key`."""

from http import HTTPStatus
from typing import Any

from drf_spectacular import openapi
from drf_spectacular.plumbing import force_instance
from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser

from apps.core.rest.bases import IDEMPOTENCY_HEADER, IDEMPOTENCY_LENGTH
from apps.core.rest.permissions import needed_permission
from apps.core.rest.problems import MEDIA_TYPE

ALWAYS = (400, 401, 403, 404, 409, 429, 503)
ON_WRITING = (413, 415, 422)
_IDEMPOTENCY = OpenApiParameter(
    IDEMPOTENCY_HEADER,
    {"type": "string", "minLength": 1, "maxLength": IDEMPOTENCY_LENGTH},
    OpenApiParameter.HEADER,
    description="A repeat within a day gets the first answer, and does nothing again.",
)


class PlaceSerializer(serializers.Serializer[Any]):
    detail = serializers.CharField()
    field = serializers.CharField(required=False, help_text="In a path such as `assets.0.name`, from 0.")
    row = serializers.IntegerField(required=False, help_text="Of a table or list, from 1.")
    file = serializers.CharField(required=False)

    class Meta:
        ref_name = "ProblemPlace"


class ProblemSerializer(serializers.Serializer[Any]):
    """RFC 9457 problem details."""

    type = serializers.CharField()
    title = serializers.CharField()
    status = serializers.IntegerField()
    detail = serializers.CharField()
    errors: Any = PlaceSerializer(many=True)


class AutoSchema(openapi.AutoSchema):
    def get_description(self) -> str:  # type: ignore[override]
        permission = needed_permission(self.view)
        return f"{super().get_description()}\n\nPermission: `{permission}`.".lstrip()

    def get_override_parameters(self) -> list[Any]:
        is_offered = self.method == "POST" and not getattr(self.view, "resending_is_harmless", True)
        return [_IDEMPOTENCY] if is_offered else []

    def map_parsers(self) -> list[Any]:
        """Multipart is offered where there is a file to send. It cannot carry nested values."""
        fields = getattr(force_instance(self.get_request_serializer()), "fields", {}).values()
        if any(isinstance(getattr(field, "child", field), serializers.FileField) for field in fields):
            return [MultiPartParser.media_type]
        return [one for one in super().map_parsers() if one != MultiPartParser.media_type]

    def get_operation(self, *args: Any, **kwargs: Any) -> Any:
        operation = super().get_operation(*args, **kwargs)
        if operation:
            problem = self.resolve_serializer(ProblemSerializer(), "response").ref
            for status in sorted(ALWAYS + ON_WRITING * (self.method != "GET")):
                error = {
                    "description": HTTPStatus(status).phrase,
                    "content": {MEDIA_TYPE: {"schema": problem}},
                }
                operation["responses"].setdefault(str(status), error)
        return operation
