"""Lists are `{"results": [...], "next": ...}`, paged by cursor in the view's `ordering`."""

from functools import cache
from operator import attrgetter
from typing import Any

from django.core import signing
from django.db.models import Q
from drf_spectacular.utils import extend_schema_serializer
from rest_framework import serializers
from rest_framework.pagination import CursorPagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from gridgene.errors import InputError


class Paging(CursorPagination):
    """The cursor holds every sorted value of the last row. DRF's holds the first, and loops on many ties."""

    page_size = 100
    page_size_query_param = "limit"
    max_page_size = 1000
    cursor_query_description = "Follow `next`, which holds it."
    page_size_query_description = f"Rows to a page: {page_size} unless given, and at most {max_page_size}."

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        order = [*([view.ordering] if isinstance(view.ordering, str) else view.ordering), "pk"]
        signer = signing.Signer(salt=f"{queryset.model._meta.label}{order}")
        if cursor := request.query_params.get("cursor"):
            try:
                queryset = queryset.filter(_after(order, signer.unsign_object(cursor)))
            except signing.BadSignature as error:
                raise InputError("is not from this list. Begin without it", field="cursor") from error
        size = self.get_page_size(request) or self.page_size
        rows = list(queryset.order_by(*order)[: size + 1])
        self.link = None
        if len(rows) > size:
            last = [str(attrgetter(name.lstrip("-").replace("__", "."))(rows[size - 1])) for name in order]
            self.link = replace_query_param(request.build_absolute_uri(), "cursor", signer.sign_object(last))
        self._page = rows[:size]
        return self._page

    def get_paginated_response(self, data: Any) -> Response:
        """A serializer and its fields refer to each other, so its rows would pile up between collections."""
        self._page.clear()
        return Response({"results": data, "next": self.link})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        next_page = {"type": "string", "format": "uri", "nullable": True, "example": None}
        return {
            "type": "object",
            "required": ["results", "next"],
            "properties": {"results": schema, "next": next_page},
        }


def _after(order: list[str], values: list[str]) -> Q:
    field = order[0].lstrip("-")
    beyond = "lt" if order[0].startswith("-") else "gt"
    later = Q((f"{field}__{beyond}", values[0]))
    if len(order) == 1:
        return later
    # The bound stands apart so that an index can serve it.
    return Q((f"{field}__{beyond}e", values[0])) & (later | _after(order[1:], values[1:]))


@cache
def whole_list(entry: type[serializers.Serializer[Any]]) -> Any:
    """The schema of a list that is not of rows, in the form of every other."""
    fields = {"results": entry(many=True), "next": serializers.URLField(allow_null=True)}
    name = entry.__name__.removesuffix("Serializer") + "List"
    return extend_schema_serializer(many=False)(type(name, (serializers.Serializer,), fields))


def whole(results: Any) -> Response:
    """The answer that `whole_list` describes."""
    return Response({"results": results, "next": None})
