"""Events with their diagnoses, and the sites at which they recur."""

from typing import Any
from uuid import UUID

from django.db import models

from apps.cases.models import Brief, Case, Verdict
from apps.core import lengths
from apps.core.scoping import Scoped
from apps.diagnoses.models.training import DiagnosisModel
from apps.grids.models import NAME_LENGTH, Grid, NetworkModel
from apps.history.models import Fault
from apps.monitoring.models import EarlyWarning
from gridgene.phasors import FaultType

FAULT_TYPES = [(kind.value, kind.value) for kind in FaultType]


class Finding(models.TextChoices):
    """The engine's verdicts, and what becomes of an event that has none."""

    LOCATED = "located", "Fault on this feeder"
    SELF_CLEARING = "self_clearing", "Self-clearing fault"
    UNLOCATED = "unlocated", "Fault, place unknown"
    MISFIT = "misfit", "Does not fit the model"
    UPSTREAM = "upstream", "Upstream, not on this feeder"
    NO_FAULT = "no_fault", "No fault"
    UNDIAGNOSED = "undiagnosed", "Could not be diagnosed"
    WAITING = "waiting", "Being diagnosed"
    MERGED = "merged", "Merged into another event"
    REMOVED = "removed", "Its records were removed"


FAULTS = (Finding.LOCATED, Finding.UNLOCATED, Finding.MISFIT)
VOID = (Finding.MERGED, Finding.REMOVED)
DOUBTFUL = 0.6  # Below this confidence, a headline does not state the section as a fact.
_SUMMARIES = {
    Finding.LOCATED: "{type} fault on line {section}",
    Finding.UNLOCATED: "{type} fault, place unknown",
    Finding.MISFIT: "{type} fault that does not fit the model",
    Finding.UPSTREAM: "{type} sag from upstream, not on this feeder",
}


def written_amps(amps: float) -> str:
    return f"{amps / 1000:.1f} kA" if amps >= 995 else f"{amps:.0f} A"


class Site(Scoped):
    """A place that has flashed over more than once. At its third event it has a warning."""

    belongs_to = "grid"

    grid = models.ForeignKey(Grid, models.CASCADE, related_name="sites")
    fault_type = models.CharField(max_length=4, choices=FAULT_TYPES)
    warning = models.OneToOneField(EarlyWarning, models.SET_NULL, null=True, related_name="site")
    failure = models.ForeignKey("Diagnosis", models.SET_NULL, null=True, related_name="+")
    is_settled = models.BooleanField(default=False)  # It was repaired or dismissed, and takes no more events.
    candidates = models.JSONField(default=list)  # as a diagnosis's, pooled over its events
    distance = models.JSONField(null=True)

    def __str__(self) -> str:
        return f"{self.fault_type} site"

    @property
    def flashovers(self) -> models.QuerySet["Diagnosis"]:
        """Its events in order, without the fault that ended them."""
        events = self.events.order_by("raised_at")
        return events.exclude(pk=self.failure_id) if self.failure_id else events


class Diagnosis(Case):
    """One event. It is closed until a worker finds that it needs someone, and `raised_at` is its time."""

    class Link(models.TextChoices):
        """What the verdict did to the fault log, so that another verdict can undo it."""

        MADE = "made"
        NAMED = "named"  # The entry was there, and named no component.
        FOUND = "found"

    name = models.CharField(max_length=NAME_LENGTH, blank=True)
    digest = models.CharField(max_length=64, blank=True, db_index=True)  # only of one sent as phasors
    measurements = models.BinaryField(null=True)  # as sent, or as measured from its recordings
    pending = models.UUIDField(null=True, db_index=True)  # changes with each reason to diagnose it anew
    awaits_model = models.BooleanField(default=False)  # None is trained for the configuration at its time.
    obstacle = models.TextField(blank=True)  # why none could be

    is_arranged = models.BooleanField(default=False)  # Someone chose its records, so they stay in it.
    emptied_as = models.CharField(max_length=13, default=Finding.MERGED)  # its finding once it has no records
    clues = models.JSONField(default=dict)  # the names that operated, did not operate and went dark

    finding = models.CharField(max_length=13, choices=Finding, default=Finding.WAITING, db_index=True)
    fault_type = models.CharField(max_length=4, choices=FAULT_TYPES, blank=True)
    candidates = models.JSONField(default=list)  # each a `gridgene.diagnosis.results.Candidate`
    resistance_ohm = models.FloatField(null=True)
    distance = models.JSONField(null=True)  # a `gridgene.diagnosis.results.Distance`
    takagi_km = models.FloatField(null=True)
    fault_amps = models.FloatField(null=True)
    figures = models.JSONField(null=True)  # a `gridgene.diagnosis.recordings.figures.Figures`, and its meter
    self_clearing = models.JSONField(null=True)  # a `gridgene.phasors.Flashover`
    signature = models.JSONField(null=True)  # a `gridgene.diagnosis.recurrence.Signature`
    site = models.ForeignKey(Site, models.SET_NULL, null=True, related_name="events")
    misfit = models.FloatField(null=True)
    meters = models.JSONField(default=list)  # those used
    notes = models.JSONField(default=list)
    stages = models.JSONField(default=list)  # of the recording that shows most
    model = models.ForeignKey(DiagnosisModel, models.RESTRICT, null=True, related_name="diagnoses")
    network = models.ForeignKey(NetworkModel, models.RESTRICT, null=True, related_name="+")
    diagnosed_at = models.DateTimeField(null=True)

    actual_fault_type = models.CharField(max_length=4, choices=FAULT_TYPES, blank=True)  # by the verdict
    fault = models.ForeignKey(Fault, models.SET_NULL, null=True, related_name="diagnoses")
    fault_link = models.CharField(max_length=5, choices=Link, blank=True)
    warnings = models.ManyToManyField(EarlyWarning, related_name="diagnoses")

    class Meta:
        verbose_name_plural = "diagnoses"

    def __str__(self) -> str:
        return self.outcome

    def is_measured_from(self, recording_ids: list[UUID]) -> bool:
        """Whether its `measurements` are up to date with these records.

        They are if it was sent as phasors, or if its one record was measured on arrival and nothing has
        changed since. Such an event starts with the record's id as `pending`, which any change replaces.
        """
        return bool(self.digest) or recording_ids == [self.pending]

    @property
    def distance_km(self) -> float | None:
        return self.distance["km"] if self.distance else (self.place or {}).get("distance_km")

    @property
    def outcome(self) -> str:
        """What a review found, where that differs from the `summary`."""
        if self.verdict == Verdict.FALSE and self.actual_fault_type:
            return f"No fault (diagnosed as {self.summary})"
        is_corrected = (
            self.verdict == Verdict.WRONG_COMPONENT or self.actual_component_id != self.component_id
        )
        if self.fault_link and (is_corrected or self.actual_fault_type not in ("", self.fault_type)):
            place = f" on {self.actual_component}" if self.actual_component else ", place unknown"
            return f"{self.actual_fault_type or 'A'} fault{place} (corrected)"
        return self.summary

    @property
    def summary(self) -> str:
        """As diagnosed. With currents it is an engineer's shorthand, such as "BG, 3.2 kA, 1.8 km"."""
        is_brief = self.finding == Finding.SELF_CLEARING
        if is_brief or (self.finding == Finding.LOCATED and self.fault_amps):
            parts = (
                f"{self.fault_type} self-clearing" if is_brief else self.fault_type,
                self.fault_amps and written_amps(self.fault_amps),
                self.distance_km is not None
                and lengths.distance(self.distance_km, self.grid.utility.length_units, 1),
                ((self.confidence or 0) >= DOUBTFUL or self.distance_km is None)
                and self.section
                and f"line {self.section}",
            )
            return ", ".join(str(part) for part in parts if part)
        words = _SUMMARIES.get(Finding(self.finding), self.get_finding_display())
        if self.confidence is not None and self.confidence < DOUBTFUL:
            words = "{type} fault, possibly on line {section}"
        return words.format(type=self.fault_type, section=self.section)

    @property
    def brief(self) -> Brief:
        if self.verdict and self.outcome != self.summary:
            return Brief(self.outcome, where=str(self.actual_component or ""))
        what = self.get_finding_display()
        if self.finding in FAULTS and self.fault_type:
            what = "Fault to earth" if self.fault_type.endswith("G") else "Fault between phases"
        is_doubtful = self.confidence is not None and self.confidence < DOUBTFUL
        where = f"{'possibly ' * is_doubtful}line {self.section}" if self.section else ""
        phase = "".join(letter for letter in self.fault_type if letter in "ABC")
        return Brief(
            what, phase, written_amps(self.fault_amps) if self.fault_amps else "", where, self.distance_km
        )

    @property
    def needs_attention(self) -> bool:
        """An event that could not be judged may have been a fault."""
        return self.finding in (*FAULTS, Finding.UNDIAGNOSED)

    @property
    def is_pending(self) -> bool:
        return self.pending is not None or (self.awaits_model and not self.obstacle)

    @property
    def leader(self) -> dict[str, Any]:
        return self.candidates[0] if self.candidates else {}

    @property
    def section(self) -> str | None:
        return self.leader.get("section")

    @property
    def position(self) -> float | None:
        return self.leader.get("position")

    @property
    def confidence(self) -> float | None:
        return self.leader.get("probability")

    @property
    def place(self) -> dict[str, Any] | None:
        return self.leader.get("place")

    @property
    def recloses(self) -> int:
        return sum(stage["reclose"] for stage in self.stages)
