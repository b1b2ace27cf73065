"""The history and the sample files, to download."""

from typing import Any

from django.http import HttpRequest, StreamingHttpResponse

from apps.core.access import Permission
from apps.core.pages import FormPage, ScopedView
from apps.grids.models import Grid
from apps.history import downloads
from apps.history.forms.readings import SpanForm


class DownloadHistory(FormPage):
    subject = Grid
    permission = Permission.VIEW
    form_class = SpanForm
    template_name = "grids/form.html"
    section = "history:imports"
    title = "Download the history"
    button = "Download CSV"

    def perform(self, values: dict[str, Any]) -> Any:
        return downloads.history(self.object, **values)


class DownloadSamples(ScopedView):
    permission = Permission.VIEW

    def get(self, request: HttpRequest) -> StreamingHttpResponse:
        return downloads.samples()
