"""Fields for files, times and names, which several apps use."""

import re
from collections.abc import Iterable
from datetime import MAXYEAR, MINYEAR, datetime
from itertools import islice
from typing import Any

from django import forms
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

MOST_SUGGESTIONS = 5000


class FilesInput(forms.FileInput):
    allow_multiple_selected = True


class FilesField(forms.FileField):
    """One or more files, as a list."""

    widget = FilesInput

    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        clean_one = super().clean
        return [file for file in map(clean_one, data or [None]) if file]


class LocalTime(forms.DateTimeField):
    """In the user's zone, which its label names."""

    def __init__(self, **options: Any) -> None:
        widget = forms.DateTimeInput({"type": "datetime-local", "step": 1}, format="%Y-%m-%dT%H:%M:%S")
        super().__init__(widget=widget, **options)

    def to_python(self, value: Any) -> datetime | None:
        """Python reads years and offsets that a database cannot compare."""
        time = super().to_python(value)
        if time and time.year in (MINYEAR, MAXYEAR):
            raise forms.ValidationError("The year is out of range.")
        return time and timezone.localtime(time)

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
