"""The wording of an e-mail. It is plain text, so users' words stay words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.mail import EmailMessage
from django.urls import reverse
from django.utils import timezone
from django.utils.text import Truncator

from apps.core.links import site_link
from apps.events.models import Event
from apps.grids.models import Grid
from apps.integrations.models import Notification
from apps.monitoring.services.outages import DARK, outages
from apps.monitoring.services.status import Status, statuses
from apps.tenants.models import Membership

MOST_ITEMS = 40  # for each grid
MOST_NAMES = 30
METERS_APART = 3  # More meters with the same trouble share one item.

# In order of urgency.
HEADINGS = {
    "case.escalated": "Nobody has acknowledged",
    "warning.failed": "Probably failed",  # It cleared because its buses went dead, which is no all-clear.
    "warning.raised": "Warning",
    "diagnosis.made": "Diagnosis",
    "case.reopened": "Reopened",
    "case.unshelved": "Back from the shelf",
    "case.assigned": "Assigned to you",
    "warning.revised": "Warning revised",
    "diagnosis.revised": "Diagnosis revised",
    "notice.started": "Notice",
    "warning.cleared": "All clear",
    "notice.ended": "Over",
}


@dataclass(frozen=True)
class Item:
    kind: str  # a key of `HEADINGS`
    title: str
    lines: Sequence[str]

    @property
    def headline(self) -> str:
        return f"{HEADINGS[self.kind]}: {self.title}"

    @property
    def rank(self) -> int:
        return list(HEADINGS).index(self.kind)


def compose(member: Membership, rows: Sequence[Notification]) -> EmailMessage:
    """`rows` are in order of their events."""
    stories: dict[Any, dict[Any, list[Event]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        stories[row.event.grid_id][row.about].append(row.event)
    with timezone.override(member.user.time_zone):
        parts = [
            (
                status.grid,
                sorted(_items(status, list(stories[status.grid.pk].values())), key=lambda one: one.rank),
            )
            for status in statuses(Grid.objects.filter(pk__in=stories))
        ]
    parts.sort(key=lambda part: part[1][0].rank)
    choices = site_link(f"{reverse('integrations:subscriptions')}?utility={member.utility_id}")
    footer = f"-- \nGridGene, for {member.utility}. Choose what you get: {choices}\n"
    headers = {
        "Auto-Submitted": "auto-generated",
        # The same on a second attempt, so that a mailbox can drop a repeat.
        "Message-ID": f"<{rows[0].event_id}.{rows[-1].pk}@{urlsplit(settings.SITE_URL).hostname}>",
    }
    body = "\n\n".join([*(text for part in parts for text in _paragraphs(*part)), footer])
    subject = _subject(parts, is_digest=any(row.in_storm for row in rows))
    return EmailMessage(subject, body, to=[member.user.email], headers=headers)


def _subject(parts: list[tuple[Grid, list[Item]]], *, is_digest: bool) -> str:
    (grid, items), more = parts[0], sum(len(items) for _, items in parts) - 1
    subject = f"{'Storm digest. ' * is_digest}[{grid}] {items[0].headline}"
    return Truncator(_one_line(subject)).chars(150) + (f" (and {more} more)" if more else "")


def _paragraphs(grid: Grid, items: list[Item]) -> Iterator[str]:
    yield f"{_one_line(grid.name)}\n{site_link(grid.get_absolute_url())}"
    for item in items[:MOST_ITEMS]:
        yield "\n  ".join(_one_line(line) for line in (f"* {item.headline}", *item.lines) if line)
    if len(items) > MOST_ITEMS:
        yield f"And {len(items) - MOST_ITEMS} more, which the grid's page shows."


def _items(status: Status, stories: list[list[Event]]) -> Iterator[Item]:
    meters: dict[tuple[str, str], dict[str, Event]] = defaultdict(dict)  # by change and trouble
    latest: dict[tuple[str, str], Event] = {}  # by trouble and meter, so one that comes and goes is told once
    for story in stories:
        if story[-1].kind.startswith("notice."):
            latest[story[-1].data["kind"], story[-1].data["meter"]] = story[-1]
        else:
            yield _case(story)
    dark = {
        meter for (trouble, meter), event in latest.items() if trouble in DARK and not event.data["ended_at"]
    }
    explained: set[str] = set()
    for outage in outages(status) if dark else ():
        if dark.intersection(outage.meters):
            explained.update(outage.meters)
            beyond = f" beyond line {', '.join(outage.lines)}" if outage.lines else ""
            lines = [
                f"Since {_time(outage.started_at)}" if outage.started_at else "",
                f"Dark meters: {_names(outage.meters)}",
            ]
            yield Item("notice.started", f"Outage{beyond}", lines)
    for (trouble, meter), event in latest.items():
        if not (trouble in DARK and meter in explained):
            meters[event.kind, trouble][meter] = event
    for (kind, trouble), events in meters.items():
        if len(events) > METERS_APART:
            yield Item(
                kind,
                f"{trouble.replace('_', ' ').capitalize()}, at {len(events)} meters",
                [_names(list(events))],
            )
        else:
            yield from map(_notice, events.values())


def _case(story: list[Event]) -> Item:
    """As it stood last, under the heading of its all-clear or else of its most urgent event."""
    case = {name: value for event in story for name, value in event.data.items()}
    kinds = [event.kind for event in story]
    kind = min(kinds, key=list(HEADINGS).index)
    if kinds[-1] == "warning.cleared":
        kind = "warning.failed" if case.get("ended_in_outage") else kinds[-1]
    part = case["component"]
    name = f"{part['kind']} {part['name']}" if part else "an unnamed component"
    findings = [event.data["summary"] for event in story if event.kind.startswith("diagnosis.")]
    assets = [one["asset_id"] or one["mrid"] for one in part["assets"]] if part else []
    lines = [
        f"Raised {_time(case['raised_at'])}"
        + (f", ended {_time(case['cleared_at'])}" if case["cleared_at"] else ""),
        "The warning ended as buses lost their voltage." if kind == "warning.failed" else "",
        f"Confidence {case['confidence']:.0%}" if case.get("confidence") and not case["cleared_at"] else "",
        f"Assets: {_names(assets)}" if assets else "",
        *(f"{one.data['by']} wrote: {one.data['comment']}" for one in story if one.data.get("comment")),
        case["url"],
    ]
    subject = name if kind.startswith("warning.") else f"{case['kind']} for {name}"
    return Item(kind, findings[-1] if findings else subject, lines)


def _notice(event: Event) -> Item:
    notice = event.data
    if notice["ended_at"]:
        return Item(
            event.kind,
            notice["title"],
            [f"From {_time(notice['started_at'])} to {_time(notice['ended_at'])}"],
        )
    return Item(event.kind, notice["title"], [f"Since {_time(notice['started_at'])}", notice["advice"]])


def _names(names: Sequence[str]) -> str:
    more = len(names) - MOST_NAMES
    return ", ".join(names[:MOST_NAMES]) + (f" and {more} more" if more > 0 else "")


def _time(time: str | datetime) -> str:
    local = timezone.localtime(datetime.fromisoformat(time) if isinstance(time, str) else time)
    return f"{local:%Y-%m-%d %H:%M %Z}"


def _one_line(text: str) -> str:
    return " ".join(text.split())
