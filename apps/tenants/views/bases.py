"""What the admin's pages have in common."""

from django.http import HttpResponse
from django.shortcuts import render

from apps.core.access import Permission
from apps.core.pages import FormPage, ListPage


class AdminList(ListPage):
    permission = Permission.ADMINISTER


class AdminForm(FormPage):
    permission = Permission.ADMINISTER
    template_name = "tenants/form.html"

    def show_once(self, heading: str, advice: str, secret: str, back: str) -> HttpResponse:
        """In the answer itself, so that the secret passes through no session or cookie."""
        context = self.get_context_data() | {
            "heading": heading,
            "advice": advice,
            "secret": secret,
            "back": back,
        }
        response = render(self.request, "tenants/shown_once.html", context)
        response["Cache-Control"] = "no-store"
        return response
