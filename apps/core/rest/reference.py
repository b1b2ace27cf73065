"""The routes of the OpenAPI schema and of the interactive reference."""

from typing import Any, ClassVar

from django.http import HttpResponse
from django.urls import path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView
from rest_framework.request import Request


class Schema(SpectacularAPIView):
    """Anyone may ask for it and it takes a second to make, so a process makes each format once."""

    _made: ClassVar[dict[str, str | bytes]] = {}

    def get(self, request: Request, *args: Any, **kwargs: Any) -> HttpResponse:
        renderer = request.accepted_renderer
        if renderer.format not in self._made:
            schema = self.generator_class().get_schema(public=True)
            self._made[renderer.format] = renderer.render(schema, renderer_context={})
        return HttpResponse(self._made[renderer.format], content_type=renderer.media_type)


urlpatterns = [
    path("schema/", Schema.as_view(schema=None), name="schema"),
    path("docs/", SpectacularSwaggerSplitView.as_view(url_name="api:schema"), name="docs"),
]
