"""The actions that `warnings/` and `diagnoses/` share."""

from collections.abc import Callable
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.cases import serializers
from apps.cases.models import PRIORITY_RANK
from apps.cases.services import review
from apps.core.access import Permission
from apps.core.rest.bases import ScopedViewSet
from apps.core.rest.paging import whole, whole_list
from gridgene.errors import InputError

BODIES = {  # of the actions that take more than a remark
    "shelve": serializers.ShelveSerializer,
    "assign": serializers.AssignSerializer,
    "comment": serializers.CommentSerializer,
    "verdict": serializers.JudgeSerializer,
    "work_order": serializers.WorkOrderSerializer,
}
CASE_FILTERS = {
    "grid": ["exact"],
    "component": ["exact"],
    "state": ["exact"],
    "priority": ["exact"],
    "verdict": ["exact"],
    "assignee": ["exact"],
    "team": ["exact"],
    "work_order_id": ["exact"],
    "raised_at": ["gte", "lt"],
}


def _service_and_body(name: str) -> tuple[Callable[..., object], Any]:
    return review.ACTIONS[name], BODIES.get(name, serializers.RemarkSerializer)


def _case_action(name: str, description: str) -> Any:
    service, body = _service_and_body(name)

    def perform(self: ScopedViewSet, request: Request, **kwargs: Any) -> Response:
        case = self.get_object()
        service(case, actor=self.actor, **self.validated(body))
        return Response(self.get_serializer(case).data)

    perform.__name__ = name
    perform.__doc__ = description
    route = action(detail=True, methods=["post"], url_path=name.replace("_", "-"))
    return extend_schema(request=body)(route(perform))


class CaseViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ScopedViewSet):
    # A subclass gives `queryset` and `serializer_class`. It has no docstring, which the schema would show.

    filterset_fields = CASE_FILTERS
    ordering: Any = "-raised_at"
    permissions = dict.fromkeys([*review.ACTIONS, "bulk", "owners"], Permission.OPERATE)
    permissions |= {"timeline": Permission.VIEW}

    @extend_schema(parameters=[serializers.OrderSerializer])
    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        if self.asked(serializers.OrderSerializer).get("ordering") == "priority":
            self.queryset = self.get_queryset().annotate(priority_rank=PRIORITY_RANK)
            self.ordering = ("priority_rank", "-raised_at")
        return super().list(request, *args, **kwargs)

    acknowledge = _case_action("acknowledge", "Say that someone has seen it.")
    shelve = _case_action("shelve", "Hide it and keep it from notifying, until a time.")
    unshelve = _case_action("unshelve", "Bring it back from the shelf early.")
    close = _case_action("close", "Take it off the open list.")
    reopen = _case_action("reopen", "Put a closed one back on the open list.")
    assign = _case_action("assign", "Give it to a member or a team.")
    comment = _case_action("comment", "Add a comment to its timeline.")
    verdict = _case_action("verdict", "Say how it turned out. This is separate from its state.")
    work_order = _case_action("work_order", "Attach a work order, and report its finding.")

    @extend_schema(responses=whole_list(serializers.EntrySerializer))
    @action(detail=True, pagination_class=None, filter_backends=[])
    def timeline(self, request: Request, **kwargs: Any) -> Response:
        """Who did what, oldest first."""
        entries = serializers.EntrySerializer(self.get_object().entries.all(), many=True)
        return whole(entries.data)

    @extend_schema(responses=serializers.OwnersSerializer)
    @action(detail=True, pagination_class=None, filter_backends=[])
    def owners(self, request: Request, **kwargs: Any) -> Response:
        """The members and teams that it can be assigned to."""
        return Response(serializers.OwnersSerializer(review.possible_owners(self.get_object())).data)

    @extend_schema(request=serializers.BulkSerializer, responses=serializers.BulkOutcomeSerializer)
    @action(detail=False, methods=["post"])
    def bulk(self, request: Request) -> Response:
        """Act on many. Those whose state does not suit the action are skipped."""
        chosen = self.validated(serializers.BulkSerializer)
        cases = list(self.get_queryset().filter(pk__in=chosen["ids"]))
        if unknown := set(chosen["ids"]) - {case.pk for case in cases}:
            raise InputError(f"{min(unknown)} does not exist", field="ids")
        service, body = _service_and_body(chosen["action"])
        outcome = review.in_bulk(service, cases, actor=self.actor, **self.validated(body))
        skipped = [{"id": case.pk, "reason": reason} for case, reason in outcome.skipped]
        return Response({"changed": [case.pk for case in outcome.changed], "skipped": skipped})
