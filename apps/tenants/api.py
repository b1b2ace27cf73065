"""`utilities/`, `members/`, `invitations/`, `teams/`, `api-keys/` and `audit/`."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.access import Permission
from apps.core.rest.bases import ScopedViewSet
from apps.tenants import serializers
from apps.tenants.filters import AuditFilters
from apps.tenants.models import ApiKey, AuditEntry, Invitation, Membership, Team, Utility
from apps.tenants.services import credentials, invitations, keys, people


class AdminViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ScopedViewSet):
    """Even reading needs `administer`."""

    permissions = dict.fromkeys(
        ["list", "retrieve", "create", "partial_update", "destroy"], Permission.ADMINISTER
    )


class Utilities(mixins.ListModelMixin, mixins.RetrieveModelMixin, ScopedViewSet):
    """A key sees one utility: its own."""

    queryset = Utility.objects.all()
    serializer_class = serializers.UtilitySerializer
    ordering = "name"
    permissions = {"partial_update": Permission.ADMINISTER}

    def partial_update(self, request: Request, **kwargs: Any) -> Response:
        self.get_object()
        people.update_utility(actor=self.actor, **self.validated(self.serializer_class, partial=True))
        return self.retrieve(request)


class Members(AdminViewSet):
    queryset = Membership.objects.select_related("user").prefetch_related("teams")
    serializer_class = serializers.MemberSerializer
    ordering = "user__email"
    permissions = AdminViewSet.permissions | {"reset_two_factor": Permission.ADMINISTER}

    def partial_update(self, request: Request, **kwargs: Any) -> Response:
        people.update_member(
            self.get_object(), actor=self.actor, **self.validated(self.serializer_class, partial=True)
        )
        return self.retrieve(request)

    @extend_schema(parameters=[serializers.RemovalSerializer])
    def destroy(self, request: Request, **kwargs: Any) -> Response:
        """They lose access at once."""
        people.remove_member(self.get_object(), actor=self.actor, **self.asked(serializers.RemovalSerializer))
        return Response(status=204)

    @extend_schema(request=serializers.ReasonSerializer, responses={204: None})
    @action(detail=True, methods=["post"], url_path="reset-two-factor")
    def reset_two_factor(self, request: Request, **kwargs: Any) -> Response:
        """Turn off their two-factor authentication, when they have lost their phone and recovery codes."""
        member = self.get_object()
        credentials.reset_two_factor(member, actor=self.actor, **self.validated(serializers.ReasonSerializer))
        return Response(status=204)


class Invitations(AdminViewSet):
    queryset = Invitation.objects.prefetch_related("teams")
    serializer_class = serializers.InvitationSerializer
    ordering = "email"
    shown_once = ("link",)

    @extend_schema(responses={201: serializers.InvitedSerializer})
    def create(self, request: Request) -> Response:
        invited = invitations.invite(actor=self.actor, **self.validated(self.serializer_class))
        return Response(serializers.InvitedSerializer(invited).data, status=201)

    def destroy(self, request: Request, **kwargs: Any) -> Response:
        invitations.withdraw(self.get_object(), actor=self.actor)
        return Response(status=204)


class Teams(AdminViewSet):
    queryset = Team.objects.prefetch_related("members", "grids")
    serializer_class = serializers.TeamSerializer
    ordering = "name"

    def create(self, request: Request) -> Response:
        team = people.save_team(None, actor=self.actor, **self.validated(self.serializer_class))
        return Response(self.serializer_class(team).data, status=201)

    def partial_update(self, request: Request, **kwargs: Any) -> Response:
        people.save_team(
            self.get_object(), actor=self.actor, **self.validated(self.serializer_class, partial=True)
        )
        return self.retrieve(request)

    def destroy(self, request: Request, **kwargs: Any) -> Response:
        people.delete_team(self.get_object(), actor=self.actor)
        return Response(status=204)


class Keys(AdminViewSet):
    queryset = ApiKey.objects.prefetch_related("grids")
    serializer_class = serializers.KeySerializer

    @extend_schema(responses={201: serializers.IssuedKeySerializer})
    def create(self, request: Request) -> Response:
        key, secret = keys.issue_key(actor=self.actor, **self.validated(self.serializer_class))
        return Response(serializers.IssuedKeySerializer({"key": key, "secret": secret}).data, status=201)

    def destroy(self, request: Request, **kwargs: Any) -> Response:
        """Revoke the key. It stays in the list."""
        keys.revoke_key(self.get_object(), actor=self.actor)
        return Response(status=204)


class Audit(AdminViewSet):
    queryset = AuditEntry.objects.all()
    serializer_class = serializers.AuditEntrySerializer
    filterset_class = AuditFilters
    permissions = dict.fromkeys(["list", "retrieve"], Permission.AUDIT)
