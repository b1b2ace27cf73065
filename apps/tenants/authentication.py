"""`Authorization: Bearer <key>`."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed

from apps.core.access import Actor
from apps.tenants.services.keys import find_key


class KeyAuthentication(TokenAuthentication):
    """Puts the key's `Actor` in `request.auth`."""

    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[None, Actor]:
        found = find_key(key)
        if found is None:
            raise AuthenticationFailed("This API key is unknown, expired or revoked.")
        return None, found.actor


class KeyScheme(OpenApiAuthenticationExtension):
    target_class = KeyAuthentication
    name = "ApiKey"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
