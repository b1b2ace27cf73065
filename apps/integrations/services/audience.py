"""Which members hear of which events by e-mail."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from apps.core.access import Actor
from apps.events.models import Event
from apps.grids.models import Grid, Period
from apps.integrations.models import Notification, Sending, Subscription, Topic
from apps.jobs import services as jobs
from apps.monitoring.models import MATCHING_STALLED, TELEMETRY_SILENT
from apps.tenants.models import Membership
from apps.tenants.services.audit import audit

DIGEST_EVERY = timedelta(minutes=30)
# The first minutes of a warning often name several components in turn.
REVISIONS_WAIT = timedelta(minutes=10)


@dataclass
class Reader:
    member: Membership

    @cached_property
    def subscription(self) -> Subscription:
        return Subscription.of(self.member)

    @cached_property
    def grid_ids(self) -> set[UUID]:
        visible = Grid.visible_to(self.member.actor).values_list("pk", flat=True)
        return set(filter(self.subscription.covers, visible)) if self.member.user.is_active else set()

    def wants(self, topic: str, grid_id: UUID | None) -> bool:
        """What concerns no one grid is for those who see them all."""
        if topic not in self.subscription.topics or not self.member.user.is_active:
            return False
        return self.member.sees_every_grid if grid_id is None else grid_id in self.grid_ids

    def is_given(self, case: dict[str, Any]) -> bool:
        """By someone else."""
        owners = {str(self.member.pk), *(str(team.pk) for team in self.member.teams.all())}
        return (case["assignee"] or case["team"]) in owners and case.get("by_member") != str(self.member.pk)


def readers(utility_id: UUID) -> list[Reader]:
    members = Membership.objects.filter(utility=utility_id).select_related("user", "utility", "subscription")
    return [Reader(member) for member in members.prefetch_related("teams", "subscription__grids")]


@transaction.atomic
def subscribe(
    member: Membership,
    *,
    actor: Actor,
    topics: Collection[str] | None = None,
    grids: Collection[Grid] | None = None,
    every_grid: bool | None = None,
) -> None:
    usual = Subscription.of(member).topics
    subscription, _ = Subscription.objects.select_for_update().get_or_create(
        member=member, defaults={"topics": usual}
    )
    if topics is not None:
        subscription.topics = [topic.value for topic in Topic if topic in topics]
    subscription.save()
    subscription.choose(grids, every_grid, Grid.visible_to(member.actor))
    audit(
        actor,
        "subscription.changed",
        member.user.email,
        topics=subscription.topics,
        grids=subscription.grid_names(),
    )


def queue_notifications(utility_id: UUID, batch: Sequence[Event]) -> None:
    news = [
        event for event in batch if not event.data.get("suppressed") and (_topic(event) or _is_sequel(event))
    ]
    rows = Notification.objects.bulk_create(_notifications(readers(utility_id), news)) if news else []
    calm = [
        one.grid_id for one in batch if one.kind == "period.ended" and one.data["kind"] == Period.Kind.STORM
    ]
    if calm:  # The last digest goes as the storm ends.
        waiting = Notification.objects.filter(state=Sending.PENDING, in_storm=True, event__grid__in=calm)
        waiting.update(due_at=timezone.now())
    if rows or calm:
        jobs.wake("mail", utility_id=utility_id)


def _notifications(audience: list[Reader], news: list[Event]) -> list[Notification]:
    told: dict[tuple[str, UUID], set[str]] = defaultdict(set)  # topics, by what they were about and member
    earlier = Notification.objects.filter(about__in={event.data["id"] for event in news})
    for about, member_id, topic in earlier.values_list("about", "member", "topic"):
        told[str(about), member_id].add(topic)
    rows = []
    for event in news:
        about = event.data["id"]
        in_storm = bool(event.data.get("storm"))
        own_topic = _topic(event)
        wait = DIGEST_EVERY if in_storm else REVISIONS_WAIT * (event.kind == "warning.revised")
        for reader in audience:
            if own_topic == Topic.ASSIGNMENTS and not reader.is_given(event.data):
                continue
            heard = told[about, reader.member.pk]
            topics = [own_topic] if own_topic else sorted(heard)
            if topic := next((one for one in topics if reader.wants(one, event.grid_id)), ""):
                heard.add(topic)
                when = {"in_storm": in_storm, "due_at": timezone.now() + wait}
                rows.append(Notification(member=reader.member, event=event, topic=topic, about=about, **when))
    return rows


def _topic(event: Event) -> Topic | None:
    """That of an event which is news by itself."""
    match event.kind, event.data:
        case "warning.raised", _:
            return Topic.WARNINGS
        case "diagnosis.made" | "diagnosis.revised", {"is_news": True, "needs_attention": True}:
            return Topic.DIAGNOSES
        case "case.unshelved" | "case.reopened", {"by": "", "kind": kind}:
            return Topic.WARNINGS if kind == "warning" else Topic.DIAGNOSES
        case "case.escalated", _:
            return Topic.ESCALATIONS
        case "case.assigned", _:
            return Topic.ASSIGNMENTS
        case "source.silent", _:
            return Topic.SILENCE
        case "notice.started", {"kind": kind}:
            return Topic.SILENCE if kind in (TELEMETRY_SILENT, MATCHING_STALLED) else Topic.NOTICES
    return None


def _is_sequel(event: Event) -> bool:
    """An all-clear or a revision, which goes to those who heard of the matter."""
    if event.kind == "diagnosis.revised":
        return bool(event.data["is_news"])
    return event.kind in ("warning.cleared", "warning.revised", "notice.ended", "source.resumed")
