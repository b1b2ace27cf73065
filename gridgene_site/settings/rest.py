"""The REST API, its schema, and webhooks."""

from ipaddress import ip_network

import environ
from django.core.exceptions import ImproperlyConfigured

_env = environ.Env()

DATA_UPLOAD_MAX_MEMORY_SIZE = 64 * 2**20
# Five times what one key needs to post for 100 grids every second.
API_REQUESTS_PER_MINUTE = _env.int("GRIDGENE_API_REQUESTS_PER_MINUTE", 30_000)
API_IDEMPOTENCY = "apps.integrations.idempotency.once"  # By name, since the base viewset's app comes first.
# Private networks that webhooks may reach, such as 10.20.0.0/16. Every utility's admins may then do so.
WEBHOOK_NETWORKS = [ip_network(text.strip()) for text in _env.list("GRIDGENE_WEBHOOK_NETWORKS", default=[])]
WEBHOOK_PROXY = _env.str("GRIDGENE_WEBHOOK_PROXY", "")
if WEBHOOK_PROXY and not WEBHOOK_PROXY.startswith("http://"):
    raise ImproperlyConfigured("GRIDGENE_WEBHOOK_PROXY must be like http://user:password@host:3128.")
WEBHOOK_DIRECT_NETWORKS = [
    ip_network(text.strip()) for text in _env.list("GRIDGENE_WEBHOOK_NO_PROXY", default=[])
]

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["apps.tenants.authentication.KeyAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["apps.core.rest.permissions.HasPermission"],
    "DEFAULT_THROTTLE_CLASSES": ["apps.core.rest.throttling.KeyThrottle"],
    "DEFAULT_PARSER_CLASSES": [
        "apps.core.rest.parsing.JsonParser",
        "rest_framework.parsers.MultiPartParser",
    ],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PAGINATION_CLASS": "apps.core.rest.paging.Paging",
    "DEFAULT_FILTER_BACKENDS": ["apps.core.rest.filtering.ScopedFilterBackend"],
    "DEFAULT_SCHEMA_CLASS": "apps.core.rest.schema.AutoSchema",
    "DEFAULT_METADATA_CLASS": None,  # The schema describes the routes, so OPTIONS need not.
    "EXCEPTION_HANDLER": "apps.core.rest.problems.handle",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "GridGene",
    "DESCRIPTION": (
        "Send `Authorization: Bearer <key>`; an admin issues keys. To try a call here, press Authorize. "
        "Follow a list's `next` until it is null. Long work answers 202 with a job to follow."
    ),
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "COMPONENT_SPLIT_REQUEST": True,
    # Without the usual hook for enums, which names each after its field: many fields are a `kind`.
    "POSTPROCESSING_HOOKS": ["apps.integrations.examples.add_examples"],
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "SWAGGER_UI_SETTINGS": {"docExpansion": "none", "filter": True},
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
}
