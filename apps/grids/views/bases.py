"""What the pages of the Network tab have in common."""

from typing import Any, ClassVar

from django.contrib import messages
from django.urls import reverse

from apps.core.access import Permission
from apps.core.fields import Suggesting
from apps.core.pages import FormPage, ListPage
from apps.grids.models import Grid


class PartList(ListPage):
    subject = Grid
    section = "grids:network"


class PartForm(FormPage):
    subject: ClassVar[Any] = Grid
    permission = Permission.OPERATE
    template_name = "grids/form.html"
    section = "grids:network"

    @property
    def grid(self) -> Grid:
        return self.object if isinstance(self.object, Grid) else self.object.grid

    def get_initial(self) -> dict[str, Any]:
        return self.request.GET.dict()

    def suggestions(self) -> dict[str, list[str]]:
        return {}

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form(form_class)
        for name, suggestions in self.suggestions().items():
            form.fields[name].widget = Suggesting(suggestions)
        return form

    def done(self, message: str, page: str) -> str:
        messages.success(self.request, message)
        return reverse(page, args=[self.grid.pk])
