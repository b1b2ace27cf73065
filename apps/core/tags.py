"""Template tags and filters that every page has without loading them."""

import secrets
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from django import template
from django.template.backends.utils import csrf_input
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from apps.core import lengths, mail, merging, submissions, times

register = template.Library()
register.filter(times.in_readers_zone)
register.filter(lengths.distance)
register.filter(lengths.short_distance)
register.simple_tag(mail.is_set_up, name="mail_is_set_up")

_STATES = {"E": "e", "G": "g", "M": "m", "B": "b", "?": "unknown"}


@register.simple_tag(takes_context=True)
def form_guard(context: dict[str, Any]) -> SafeString:
    """What every POST form carries: its tokens, and the utility and values that it was drawn for."""
    fields = {"as_utility": context["actor"].utility.pk, submissions.TOKEN_FIELD: secrets.token_urlsafe(16)}
    if "drawn_with" in context:
        fields[merging.BASE_FIELD] = context["drawn_with"]
    hidden = format_html_join("", '<input type="hidden" name="{}" value="{}">', fields.items())
    return format_html("{}{}", csrf_input(context["request"]), hidden)


@register.simple_tag(takes_context=True)
def nav_link(context: dict[str, Any], label: str, name: str, *args: object) -> str:
    """A link that is marked as current on its own page, and where a view names it as its `section`."""
    url = reverse(name, args=args)
    is_current = context["request"].path == url or getattr(context.get("view"), "section", "") == name
    mark = SafeString(' aria-current="page"') if is_current else ""
    return format_html('<a href="{}"{}>{}</a>', url, mark, label)


@register.simple_tag
def live(name: str, seconds: int = 3, active: bool = True) -> SafeString:
    """The attributes of an element that `live.js` keeps fresh. Give the rows within it ids."""
    if not active:
        return format_html('id="{}"', name)
    return format_html('id="{}" data-live="{}"', name, seconds)


@register.filter
def when(time: datetime | None) -> str:
    """A time in the user's zone, with the zone."""
    if not time:
        return "—"
    local = timezone.localtime(time)
    return format_html('<time datetime="{}">{}</time>', local.isoformat(), f"{local:%Y-%m-%d %H:%M:%S %Z}")


@register.filter
def span(length: timedelta | float | None) -> str:
    """A duration, or seconds, in the largest unit that suits it: 0.5 s, 15 min, 4.7 h, 3 d."""
    if length is None:
        return "—"
    seconds = length.total_seconds() if isinstance(length, timedelta) else length
    for unit, size, least in ("d", 86400, 2), ("h", 3600, 1), ("min", 60, 1):
        if abs(seconds) >= size * least:
            return f"{round(seconds / size, 1 if abs(seconds) < 10 * size else None):g} {unit}"
    return f"{seconds:.2g} s"


@register.filter
def ago(time: datetime | None) -> str:
    """How long ago, with the time itself on hover."""
    if not time:
        return "—"
    local = timezone.localtime(time)
    age = (timezone.now() - time).total_seconds()
    words = f"{span(round(age))} ago" if age >= 1 else "just now"
    return format_html(
        '<time datetime="{}" title="{}">{}</time>', local.isoformat(), f"{local:%Y-%m-%d %H:%M:%S %Z}", words
    )


@register.filter
def letters(states: str) -> SafeString:
    """A strip of E, G, M and B. Each cell shows its letter, so colour is never the only sign."""
    cells = SafeString("".join(map(_cell, states)))
    return format_html('<span class="letters" role="img" aria-label="States {}">{}</span>', states, cells)


@lru_cache
def _cell(state: str) -> SafeString:
    return format_html('<i class="{}">{}</i>', _STATES.get(state, ""), state)


@register.filter
def percent(share: float | None) -> str:
    return "—" if share is None else f"{share:.0%}"
