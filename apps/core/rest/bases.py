"""The viewset, serializer and relation field that keep the API within the key's scope."""

from datetime import UTC
from functools import cached_property, partial
from typing import Any, ClassVar, cast

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.module_loading import import_string
from rest_framework import serializers
from rest_framework.generics import get_object_or_404
from rest_framework.request import Request
from rest_framework.viewsets import GenericViewSet

from apps.core.access import Actor, Permission
from apps.core.rest.parsing import ChunkedBody, check_text
from apps.core.scoping import Scoped, narrow

IDEMPOTENCY_HEADER = "Idempotency-Key"
IDEMPOTENCY_LENGTH = 255


class ScopedViewSet(GenericViewSet[Any]):
    """Declare `queryset` over all tenants; each request sees the part that its key may."""

    permissions: ClassVar[dict[str, Permission]] = {}  # by action, beside `list` and `retrieve`
    ordering: Any = "-created_at"  # a field or a tuple of them, none of which may be null
    lookup_value_converter = "uuid"
    shown_once: tuple[str, ...] = ("secret", "password")  # fields of an answer that a replay leaves empty
    file_actions: tuple[str, ...] = ()  # the actions that answer with a file
    resending_is_harmless = False  # If so, `Idempotency-Key` is ignored, and costs nothing.
    parsed_json: dict[str, Any] | list[Any] | None = None  # The parser leaves the body here.

    @property
    def actor(self) -> Actor:
        return cast(Actor, self.request.auth)

    def initialize_request(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Request:
        self.chunked = ChunkedBody(request) if ChunkedBody.is_body_of(request) else None
        return super().initialize_request(self.chunked.request if self.chunked else request, *args, **kwargs)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if self.chunked:
            self.chunked.gather()  # only now that the key is known to be good
        check_text({**dict(request.query_params.lists()), **kwargs})
        if IDEMPOTENCY_HEADER in request.headers and hasattr(self, "post") and not self.resending_is_harmless:
            handler: Any = self.__dict__["post"]
            self.post = partial(import_string(settings.API_IDEMPOTENCY), self, handler)

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        """A view and its request refer to each other, so large bodies would pile up between collections."""
        if self.parsed_json:
            self.parsed_json.clear()
        if self.chunked:
            self.chunked.close()
        return super().finalize_response(request, response, *args, **kwargs)

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """A client may accept a file's type alone. Errors are still JSON."""
        return super().perform_content_negotiation(request, force or self.action in self.file_actions)

    def get_queryset(self) -> QuerySet[Any]:
        rows = super().get_queryset()
        return rows.none() if getattr(self, "swagger_fake_view", False) else narrow(rows, self.actor)

    def parent(self, model: type[Scoped]) -> Any:
        """The row that a nested route names, as in `grids/<uuid:grid_id>/readings`."""
        return get_object_or_404(model.visible_to(self.actor), pk=self.kwargs[f"{model._meta.model_name}_id"])

    def validated(self, serializer: type[serializers.BaseSerializer[Any]], **options: Any) -> Any:
        """The request's body, checked, to pass to a service."""
        body = serializer(data=self.request.data, context=self.get_serializer_context(), **options)
        body.is_valid(raise_exception=True)
        return body.validated_data

    def asked(self, serializer: type[serializers.Serializer[Any]]) -> Any:
        """The query's parameters, checked."""
        query = serializer(data=self.request.query_params, context=self.get_serializer_context())
        query.is_valid(raise_exception=True)
        return query.validated_data


class ScopedRelatedField(serializers.PrimaryKeyRelatedField[Any]):
    """Accepts only the id of a row that the key may see."""

    def __init__(self, **options: Any) -> None:
        super().__init__(pk_field=serializers.UUIDField(), **options)

    def get_queryset(self) -> QuerySet[Any]:
        return narrow(cast(QuerySet[Any], super().get_queryset()), self.context["request"].auth)


class ScopedSerializer(serializers.ModelSerializer[Any]):
    """Reads and describes; services write, and check uniqueness within the utility."""

    serializer_related_field = ScopedRelatedField

    def build_standard_field(self, field_name: str, model_field: Any) -> Any:
        """Times are in UTC, so the zone need not be looked up for each."""
        kind, options = super().build_standard_field(field_name, model_field)
        return kind, {**options, **({"default_timezone": UTC} if kind is serializers.DateTimeField else {})}

    def get_validators(self) -> list[Any]:
        return []


class StoredJsonSerializer(serializers.Serializer[Any]):
    # It has no docstring, which the schema would show.

    def to_representation(self, instance: dict[str, Any]) -> dict[str, Any]:
        """The values are JSON already, and one answer may hold ten thousand such pieces."""
        return {name: instance[name] for name in self._names if name in instance}

    @cached_property
    def _names(self) -> list[str]:
        return list(self.fields)
