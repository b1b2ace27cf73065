"""Fields for times, and for the names of a network's parts."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

from django import forms
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from gridgene.formats.names import Names
from gridgene.network.model import Component, Kind, Network

MOST_SUGGESTIONS = 5000


class LocalTime(forms.DateTimeField):
    """In the user's zone, which its label names."""

    def __init__(self, **options: Any) -> None:
        widget = forms.DateTimeInput({"type": "datetime-local", "step": 1}, format="%Y-%m-%dT%H:%M:%S")
        super().__init__(widget=widget, **options)

    def get_bound_field(self, form: forms.BaseForm, field_name: str) -> forms.BoundField:
        bound = super().get_bound_field(form, field_name)
        bound.label = f"{bound.label} ({timezone.get_current_timezone_name()})"
        return bound


class Suggesting(forms.TextInput):
    def __init__(self, suggestions: Iterable[str]) -> None:
        super().__init__({"autocomplete": "off"})
        self.suggestions = list(islice(suggestions, MOST_SUGGESTIONS))

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        field = super().render(name, value, (attrs or {}) | {"list": f"{name}-list"}, renderer)
        options = format_html_join("", '<option value="{}">', zip(self.suggestions))
        return format_html('{}<datalist id="{}-list">{}</datalist>', field, name, options)


class NameList(forms.CharField):
    """Separated by commas, semicolons or line breaks."""

    def prepare_value(self, value: Any) -> str | None:
        return value if isinstance(value, str) or value is None else ", ".join(value)

    def clean(self, value: Any) -> list[str]:
        return list(filter(None, map(str.strip, re.split(r"[,;\n]", super().clean(value)))))


class ComponentField(forms.CharField):
    """`line L9`, or a bare name that one component of the network has."""

    components: dict[str, Component] = {}

    def offer(self, network: Network | None) -> None:
        self.components = {str(part): part for part in (network.components if network else ())}
        self.widget = Suggesting(self.components)

    def clean(self, value: Any) -> Component | None:
        if not (text := super().clean(value)):
            return None
        names = Names(self.components, "component")
        found = [names.find(text)] if names.find(text) else [names.find(f"{kind} {text}") for kind in Kind]
        if len(matches := list(filter(None, found))) == 1:
            return self.components[matches[0]]
        kind, _, name = text.partition(" ")
        if kind.lower() not in list(Kind) or not name.strip():
            raise forms.ValidationError(f"Give its kind ({', '.join(Kind)}) and its name, as in “line L9”.")
        return Component(Kind(kind.lower()), name.strip())
