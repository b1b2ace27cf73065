"""The REST API and its schema."""

DATA_UPLOAD_MAX_MEMORY_SIZE = 64 * 2**20
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["apps.tenants.rest.authentication.KeyAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["apps.tenants.rest.authentication.HasPermission"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PAGINATION_CLASS": "apps.tenants.rest.paging.Paging",
    "DEFAULT_FILTER_BACKENDS": ["apps.tenants.rest.filtering.ScopedFilterBackend"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "apps.tenants.rest.problems.handle",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "GridGene",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "COMPONENT_SPLIT_REQUEST": True,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
}
