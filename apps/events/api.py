"""`events/`: the ordered feed."""

from django.apps import apps
from django.db.models import Q
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from apps.core.rest.bases import ScopedViewSet
from apps.core.scoping import narrow
from apps.events import services
from apps.events.serializers import FeedQuerySerializer, FeedSerializer
from gridgene.errors import InputError


class Events(ScopedViewSet):
    pagination_class = None
    filter_backends = []

    @extend_schema(parameters=[FeedQuerySerializer], responses=FeedSerializer)
    def list(self, request: Request) -> Response:
        """What has happened, oldest first. Reading on from the `cursor` skips nothing and repeats nothing."""
        asked = self.asked(FeedQuerySerializer)
        utility_id = self.actor.utility.pk
        rows = narrow(services.feed(utility_id, after=asked["after"]), self.actor)
        end = services.last_number(utility_id)
        if asked["after"] > end:
            raise InputError(f"the feed ends at {end}. Was a backup restored?", field="after")
        if "grid" in asked:
            grids = apps.get_model("grids.Grid").visible_to(self.actor)  # Its app comes after this one.
            if not grids.filter(pk=asked["grid"]).exists():
                raise InputError("there is no such grid", field="grid")
            rows = rows.filter(grid=asked["grid"])
        types = (
            Q(kind__startswith=pattern[:-1]) if pattern.endswith("*") else Q(kind=pattern)
            for pattern in set(asked.get("type", ()))
        )
        found = list(rows.filter(Q(*types, _connector=Q.OR), number__lte=end)[: asked["limit"] + 1])
        page = found[: asked["limit"]]
        is_cut = len(found) > len(page)
        cursor = page[-1].number if is_cut else end
        has_more = is_cut or services.unnumbered(utility_id).exists()
        link = replace_query_param(request.build_absolute_uri(), "after", cursor) if has_more else None
        return Response(FeedSerializer({"results": page, "next": link, "cursor": cursor}).data)
