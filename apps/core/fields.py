"""Fields for files, times and names, which several apps use."""

import datetime as dt
import html
import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

from django import forms
from django.utils import timezone
from django.utils.dateparse import parse_datetime
from django.utils.html import format_html
from django.utils.safestring import SafeString

MAX_SUGGESTIONS = 5000


class FilesInput(forms.FileInput):
    allow_multiple_selected = True


class FilesField(forms.FileField):
    """One or more files, as a list."""

    widget = FilesInput

    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        clean_one = super().clean
        return [file for file in map(clean_one, data or [None]) if file]


class Suggesting(forms.TextInput):
    def __init__(self, suggestions: Iterable[str]) -> None:
        super().__init__({"autocomplete": "off"})
        self.suggestions = list(islice(suggestions, MAX_SUGGESTIONS))

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        field = super().render(name, value, (attrs or {}) | {"list": f"{name}-list"}, renderer)
        return format_html('{}<datalist id="{}-list">{}</datalist>', field, name, options(self.suggestions))


def options(texts: Iterable[str]) -> SafeString:
    """Of a `datalist`. `format_html_join` would take a quarter of a second over a large feeder's lines."""
    return SafeString("".join(f'<option value="{html.escape(text)}">' for text in texts))


def labelled_options(choices: Iterable[tuple[object, str]], chosen: object) -> SafeString:
    """As `options`, for a `select`."""
    return SafeString(
        "".join(
            f'<option value="{html.escape(str(value))}"{" selected" * (value == chosen)}>'
            f"{html.escape(label)}</option>"
            for value, label in choices
        )
    )


class LocalTimeInput(forms.DateTimeInput):
    """A browser's time picker knows no offset, so a time in the hour that repeats is shown as text."""

    def __init__(self) -> None:
        super().__init__({"type": "datetime-local", "step": 1}, format="%Y-%m-%dT%H:%M:%S")

    def format_value(self, value: Any) -> str | None:
        if isinstance(value, dt.datetime) and (occurrences := _occurrences(value)):
            return _with_offset(occurrences[value.fold])
        return super().format_value(value)

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        shown = self.format_value(value)
        time = _parsed(shown)
        if time is None or not (time.tzinfo or _occurrences(time)):
            return super().render(name, value, attrs, renderer)
        return Suggesting(map(_with_offset, _occurrences(time))).render(name, shown, attrs, renderer)


class LocalTime(forms.DateTimeField):
    """In the user's zone, which its label names."""

    widget = LocalTimeInput

    def to_python(self, value: Any) -> dt.datetime | None:
        typed = _parsed(value)
        if typed and typed.year in (dt.MINYEAR, dt.MAXYEAR):  # A database cannot compare these.
            raise forms.ValidationError("The year is out of range.")
        if typed and not typed.tzinfo and (occurrences := _occurrences(typed)):
            first, second = map(_with_offset, occurrences)
            raise forms.ValidationError(
                f"The clocks go back, so this time comes twice. Write {first} for the first, "
                f"or {second} for the second."
            )
        time = super().to_python(value)
        if time is None:
            return None
        local = timezone.localtime(time)
        # Python compares times in the repeated hour rightly only if their offset is fixed.
        return local.astimezone(dt.UTC) if _occurrences(local) else local

    def get_bound_field(self, form: forms.BaseForm, field_name: str) -> forms.BoundField:
        bound = super().get_bound_field(form, field_name)
        bound.label = f"{bound.label} ({timezone.get_current_timezone_name()})"
        return bound


class NameList(forms.CharField):
    """Separated by commas, semicolons or line breaks."""

    def prepare_value(self, value: Any) -> str | None:
        return value if isinstance(value, str) or value is None else ", ".join(value)

    def clean(self, value: Any) -> list[str]:
        return list(filter(None, map(str.strip, re.split(r"[,;\n]", super().clean(value)))))


def _parsed(text: object) -> dt.datetime | None:
    try:
        return parse_datetime(str(text).strip())
    except ValueError:
        return None


def _occurrences(time: dt.datetime) -> list[dt.datetime]:
    """The two instants at which the user's clock shows this time, or none if it does not repeat."""
    both = [time.replace(tzinfo=timezone.get_current_timezone(), fold=fold) for fold in (0, 1)]
    first, second = (one.utcoffset() or dt.timedelta() for one in both)
    return both if first > second else []


def _with_offset(time: dt.datetime) -> str:
    return time.isoformat(" ", "seconds")
