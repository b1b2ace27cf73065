"""An event's COMTRADE records, and what is remembered of each recorder."""

from django.db import models
from django.urls import reverse

from apps.core.scoping import Scoped
from apps.diagnoses.models.events import Diagnosis
from apps.grids.models import NAME_LENGTH, Grid
from gridgene.phasors import FaultType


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
    is_unread = models.BooleanField(default=False)  # A worker has yet to describe its samples.
    batch = models.UUIDField(null=True)  # shared by those that were sent together as one event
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
    traces = models.JSONField(null=True)  # what a page draws of one that is too large for a page to read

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


class Recorder(models.Model):
    """A meter that has sent an event. Where a grid has more meters than a model takes, these are chosen."""

    grid = models.ForeignKey(Grid, models.CASCADE, related_name="recorders")
    meter = models.CharField(max_length=NAME_LENGTH)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["grid", "meter"], name="recorder_unique")]

    def __str__(self) -> str:
        return self.meter
