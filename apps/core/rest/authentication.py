"""`Authorization: Bearer <key>`, and the permission that each action needs."""

from typing import TYPE_CHECKING, Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from apps.core.access import Actor, Permission
from apps.tenants.services.keys import find_key

if TYPE_CHECKING:
    from rest_framework.views import APIView


class KeyAuthentication(TokenAuthentication):
    """Puts the key's `Actor` in `request.auth`."""

    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[None, Actor]:
        found = find_key(key)
        if found is None:
            raise AuthenticationFailed("This API key is unknown, expired or revoked.")
        return None, found.actor


class HasPermission(BasePermission):
    """Reading needs `view`. Any other action needs what the view's `permissions` name, or is refused."""

    def has_permission(self, request: Request, view: "APIView") -> bool:
        if not isinstance(request.auth, Actor):
            return False
        if getattr(view, "action", "") in (None, "metadata"):
            return True  # The route has no such method, and answers 405.
        needed = needed_permission(view)
        self.message = f"This API key lacks the permission '{needed}'."
        return needed in request.auth.permissions


def needed_permission(view: "APIView") -> Permission | None:
    needed = {"list": Permission.VIEW, "retrieve": Permission.VIEW} | getattr(view, "permissions", {})
    return needed.get(getattr(view, "action", ""))


class KeyScheme(OpenApiAuthenticationExtension):
    target_class = KeyAuthentication
    name = "ApiKey"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
