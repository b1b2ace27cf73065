"""A utility's causes of outages, each mapped once to whether it develops, is sudden or is planned."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from uuid import UUID

from django.db import transaction
from django.db.models import Count, QuerySet

from apps.core.access import Actor
from apps.core.errors import Conflict
from apps.grids.models import Grid
from apps.grids.services.grids import lock
from apps.history.models import Cause, Fault
from apps.history.services.entries import announce_many, cause_key
from apps.tenants.services.audit import audit
from gridgene import faults as engine
from gridgene.errors import InputError
from gridgene.faults import Onset

# Only ever suggested: a person confirms each.
_SIGNS = {
    Onset.PLANNED: r"planned|scheduled|maintenance|prearranged",
    Onset.SUDDEN: r"trees?|limbs?|vegetation|animals?|squirrels?|birds?|wildlife|lightning|weather"
    r"|storms?|winds?|ice|snow|flood\w*|vehicles?|accidents?|dig[ -]?ins?|vandal\w*|foreign",
    Onset.DEVELOPING: r"equipment|deteriorat\w*|degrad\w*|corro\w*|age?ing|wear|worn"
    r"|insulat\w*|overheat\w*|loose",
}


@dataclass(frozen=True)
class Usage:
    cause: str  # in its commonest spelling
    faults: int
    onset: Onset
    is_mapped: bool
    suggested: Onset

    @property
    def offered(self) -> Onset:
        return self.onset if self.is_mapped else self.suggested


def causes(actor: Actor) -> list[Usage]:
    """Those in the logs that the actor may see, the commonest first."""
    onsets = mapped_causes(actor)
    usages = [
        Usage(
            spellings.most_common(1)[0][0],
            spellings.total(),
            Onset(onsets.get(key, "unknown")),
            key in onsets,
            _suggest(key),
        )
        for key, spellings in _spellings(Fault.visible_to(actor)).items()
    ]
    return sorted(usages, key=lambda usage: (-usage.faults, usage.cause))


@transaction.atomic
def map_causes(onsets: Mapping[str, str], *, actor: Actor) -> int:
    """For faults logged already and later, unless they state their own onset. Gives the number changed."""
    faults = Fault.objects.filter(grid__utility=actor.utility, states_onset=False)
    for grid in Grid.visible_to(actor).order_by("pk"):
        lock(grid)
    spellings, changed = _spellings(faults), Counter[UUID]()
    for cause, onset in onsets.items():
        if not (key := cause_key(cause)) or "\0" in key:
            raise InputError("a cause must be text", field="causes")
        if onset not in list(Onset):
            raise InputError(f"an onset is one of {', '.join(Onset)}", field="onset")
        moved = faults.filter(cause__in=spellings.get(key, ())).exclude(onset=onset)
        if moved.exclude(grid__in=Grid.visible_to(actor)).exists():
            raise Conflict(f"Grids that you do not see log {cause!r} too. Ask an admin to map it.")
        changed.update(dict(moved.values_list("grid").annotate(Count("pk"))))
        moved.update(onset=onset)
        Cause.objects.update_or_create(utility=actor.utility, text=key, defaults={"onset": onset})
    audit(actor, "causes.mapped", actor.utility, causes=dict(onsets))
    for grid in Grid.objects.filter(pk__in=changed):
        announce_many(grid, changed[grid.pk])
    return changed.total()


def is_planned(fault: engine.Fault, utility_id: UUID) -> bool:
    """By its own word, or else by its cause's mapping, or else by that cause's words."""
    if fault.onset != Onset.UNKNOWN:
        return fault.onset == Onset.PLANNED
    key = cause_key(fault.cause)
    mapped = Cause.objects.filter(utility=utility_id, text=key).first()
    return (mapped.onset if mapped else _suggest(key)) == Onset.PLANNED


def mapped_causes(actor: Actor) -> dict[str, str]:
    """Each one's onset, by its `cause_key`."""
    return dict(Cause.visible_to(actor).values_list("text", "onset"))


def _spellings(faults: QuerySet[Fault]) -> dict[str, Counter[str]]:
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for cause, count in faults.values_list("cause").annotate(Count("pk")).order_by("cause"):
        if key := cause_key(cause):
            spellings[key][cause] = count
    return spellings


def _suggest(cause: str) -> Onset:
    """Nothing, where the words point two ways."""
    found = [
        onset for onset, signs in _SIGNS.items() if re.search(rf"\b({signs})\b", cause.replace("_", " "))
    ]
    return found[0] if len(found) == 1 else Onset.UNKNOWN
