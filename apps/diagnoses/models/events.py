"""Events with their diagnoses and recordings, and what is remembered of each recorder."""

from typing import Any

from django.db import models
from django.urls import reverse

from apps.cases.models import Case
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
    UNLOCATED = "unlocated", "Fault, place unknown"
    MISFIT = "misfit", "Does not fit the model"
    UPSTREAM = "upstream", "Upstream, not on this feeder"
    NO_FAULT = "no_fault", "No fault"
    UNDIAGNOSED = "undiagnosed", "Could not be diagnosed"
    WAITING = "waiting", "Being diagnosed"
    MERGED = "merged", "Merged into another event"


FAULTS = (Finding.LOCATED, Finding.UNLOCATED, Finding.MISFIT)
DOUBTFUL = 0.6  # Below this confidence, a headline does not state the section as a fact.
_SUMMARIES = {
    Finding.LOCATED: "{type} fault on line {section}",
    Finding.UNLOCATED: "{type} fault, place unknown",
    Finding.MISFIT: "{type} fault that does not fit the model",
    Finding.UPSTREAM: "{type} sag from upstream, not on this feeder",
}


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

    finding = models.CharField(max_length=12, choices=Finding, default=Finding.WAITING, db_index=True)
    fault_type = models.CharField(max_length=4, choices=FAULT_TYPES, blank=True)
    candidates = models.JSONField(default=list)  # each a `gridgene.diagnosis.results.Candidate`
    resistance_ohm = models.FloatField(null=True)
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

    @property
    def summary(self) -> str:
        words = _SUMMARIES.get(Finding(self.finding), self.get_finding_display())
        if self.confidence is not None and self.confidence < DOUBTFUL:
            words = "{type} fault, possibly on line {section}"
        return words.format(type=self.fault_type, section=self.section)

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


class Recording(Scoped):
    """One recorder's COMTRADE record of an event."""

    belongs_to = "grid"

    grid = models.ForeignKey(Grid, models.CASCADE, related_name="recordings")
    diagnosis = models.ForeignKey(Diagnosis, models.CASCADE, related_name="recordings")
    digest = models.CharField(max_length=64)
    name = models.CharField(max_length=NAME_LENGTH)  # of its .cfg or .cff
    station = models.CharField(max_length=NAME_LENGTH, blank=True)
    device = models.CharField(max_length=NAME_LENGTH, blank=True)
    meter = models.CharField(max_length=NAME_LENGTH)  # or its station, if the grid has no such meter
    time = models.DateTimeField()  # of the event, by the recorder's clock unless someone gave it
    choice = models.JSONField(null=True)  # a `VoltageChoice`; none goes by the channels' names
    description = models.JSONField()  # a `gridgene.diagnosis.recordings.Description`
    windows = models.JSONField(null=True)  # those that the diagnosis measured
    left_out = models.TextField(blank=True)  # why the diagnosis does not use it
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [models.Index(fields=["grid", "time"])]
        constraints = [models.UniqueConstraint(fields=["grid", "digest"], name="recording_unique")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"{reverse('diagnoses:diagnosis', args=[self.diagnosis_id])}?recording={self.pk}#waveforms"

    @property
    def fault_type(self) -> FaultType | None:
        """By this record alone."""
        return self.description["fault_type"] and FaultType(self.description["fault_type"])

    @property
    def shows_fault(self) -> bool:
        return self.fault_type not in (None, FaultType.NONE)


class RecordFiles(models.Model):
    """A recording's files as they were sent. A .cff has no `data`."""

    recording = models.OneToOneField(Recording, models.CASCADE, primary_key=True, related_name="+")
    config = models.BinaryField()
    data = models.BinaryField(null=True)

    def __str__(self) -> str:
        return str(self.recording_id)


class Station(models.Model):
    """The meter of a recorder whose station name is not a meter's."""

    grid = models.ForeignKey(Grid, models.CASCADE, related_name="stations")
    name = models.CharField(max_length=NAME_LENGTH, blank=True)
    device = models.CharField(max_length=NAME_LENGTH, blank=True)
    meter = models.CharField(max_length=NAME_LENGTH)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["grid", "name", "device"], name="station_unique")]

    def __str__(self) -> str:
        return self.name


class Channels(models.Model):
    """The voltage channels that someone chose for a meter's records."""

    grid = models.ForeignKey(Grid, models.CASCADE, related_name="channel_choices")
    meter = models.CharField(max_length=NAME_LENGTH)
    choice = models.JSONField()

    class Meta:
        verbose_name_plural = "channels"
        constraints = [models.UniqueConstraint(fields=["grid", "meter"], name="channels_unique")]

    def __str__(self) -> str:
        return f"voltage channels of meter {self.meter}"
