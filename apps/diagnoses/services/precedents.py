"""Earlier sites that ended in a confirmed fault, aligned against the course of one that is developing."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from apps.core.access import Actor
from apps.diagnoses.models import Site
from gridgene.diagnosis.recurrence import course_letters
from gridgene.warning.alignment import Alignment, align

MAX_WEIGHED, MAX_SHOWN = 50, 3


@dataclass(frozen=True)
class Precedent:
    site: Site
    alignment: Alignment
    time_left: timedelta  # from the event at which its course matches, to its fault


def precedents(site: Site, actor: Actor) -> list[Precedent]:
    """The best matches first, among the latest sites on the grids that `actor` sees."""
    live = course_letters(_times(site))
    confirmed = Site.visible_to(actor).filter(failure__fault__isnull=False).exclude(pk=site.pk)
    found = []
    for other in confirmed.select_related("failure", "grid").order_by("-failure__raised_at")[:MAX_WEIGHED]:
        times = _times(other)
        if live and other.failure and len(times) > 1:
            alignment = align(live, course_letters(times), at_end=True)
            reached = alignment.gene_start + sum(map(str.isalpha, alignment.gene))
            if alignment.score > 0:
                found.append(Precedent(other, alignment, other.failure.raised_at - times[reached]))
    return sorted(found, key=lambda one: -one.alignment.score)[:MAX_SHOWN]


def _times(site: Site) -> list[datetime]:
    return list(site.flashovers.values_list("raised_at", flat=True))
