"""The permission that each action of the API needs."""

from typing import TYPE_CHECKING

from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from apps.core.access import Actor, Permission

if TYPE_CHECKING:
    from rest_framework.views import APIView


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
