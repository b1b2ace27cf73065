"""Readings, logged faults, and the imports that brought them."""

from typing import Literal
from uuid import UUID, uuid4

from django.db import models
from django.urls import reverse

from apps.core.access import Actor
from apps.core.scoping import Scoped, UtilityOrGridScoped
from apps.core.times import written
from apps.grids.models import NAME_LENGTH, PHASES, Component, Grid, NetworkChange
from apps.history import restoration
from apps.jobs.models import JobOutcome, State
from apps.tenants.models import Utility
from gridgene import archive, faults

ONSETS = [(onset.value, onset.value) for onset in faults.Onset]


def id_of(actor: Actor) -> UUID:
    holder = actor.key or actor.membership
    assert holder
    return holder.pk


class Import(JobOutcome, UtilityOrGridScoped):
    """Files that a worker reads into a grid, all or nothing. With no grid, into many."""

    class Kind(models.TextChoices):
        NETWORK = "network", "Network"
        METERS = "meters", "Meter table"
        HISTORY = "history", "History"
        FAULTS = "faults", "Fault log"
        ASSETS = "assets", "Asset register"
        DEVICES = "devices", "Device list"
        ONBOARDING = "onboarding", "Feeders"

    GRID_KINDS = Kind.NETWORK, Kind.METERS, Kind.HISTORY, Kind.FAULTS, Kind.ASSETS, Kind.DEVICES
    UTILITY_KINDS = Kind.HISTORY, Kind.FAULTS, Kind.ONBOARDING

    kind = models.CharField(max_length=10, choices=Kind)
    names = models.JSONField(default=list)  # of the files, which are not kept for good
    options = models.JSONField(default=dict)  # what the user said about them
    headings = models.JSONField(null=True)  # of the first table; a later file with the same takes the options
    preview = models.JSONField(null=True)
    report = models.JSONField(null=True)  # while it is imported
    summary = models.TextField(blank=True)
    new_meters = models.JSONField(default=list)  # the names that it added to the grid
    replaced = models.JSONField(
        default=dict
    )  # the meters, assets or nominal voltages that an undo brings back
    network_change = models.OneToOneField(NetworkChange, models.SET_NULL, null=True, related_name="+")
    uploader = models.UUIDField(null=True)  # the id of a membership or a key
    created_at = models.DateTimeField(auto_now_add=True)
    imported_at = models.DateTimeField(null=True)
    undone_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.get_kind_display()} for {self.grid or 'the whole utility'}"

    def get_absolute_url(self) -> str:
        return reverse("history:import", args=[self.pk])

    @classmethod
    def scope(cls, actor: Actor) -> models.Q:
        """A utility's file holds other teams' data, so of those who see some grids, its uploader alone."""
        scope = super().scope(actor)
        return (
            scope
            if actor.sees_every_grid
            else scope & (~models.Q(grid=None) | models.Q(uploader=id_of(actor)))
        )

    @property
    def state(self) -> Literal["working", "previewed", "failed", "imported", "undone"]:
        if self.imported_at or self.undone_at:
            return "imported" if self.imported_at else "undone"
        if self.job.is_unfinished:
            return "working"
        return "failed" if self.job.state == State.FAILED else "previewed"

    @property
    def can_be_undone(self) -> bool:
        """An onboarding cannot, though each import that it started can."""
        if self.imported_at is None or self.kind == self.Kind.ONBOARDING:
            return False
        return self.kind != self.Kind.NETWORK or self.network_change_id is not None


def upload_folder(utility_id: UUID) -> str:
    return f"imports/{utility_id}"


def upload_path(upload: "Upload", name: str) -> str:
    """The user's name for the file stays out of the path."""
    return f"{upload_folder(upload.source.utility_id)}/{upload.pk}"


class Upload(Scoped):
    belongs_to = "source"

    source = models.ForeignKey(Import, models.CASCADE, related_name="uploads")
    position = models.PositiveIntegerField()
    name = models.CharField(max_length=255)
    file = models.FileField(upload_to=upload_path)

    class Meta:
        ordering = ["position"]

    def __str__(self) -> str:
        return self.name


class Block(models.Model):
    """Many readings to a row. Where two blocks hold the same channel and time, the higher id wins.

    A grid's blocks commit in the order of their ids, so an id says how far someone has read.
    """

    grid = models.ForeignKey(Grid, models.CASCADE, related_name="blocks", db_index=False)
    source = models.ForeignKey(Import, models.CASCADE, null=True, related_name="blocks")  # none if posted
    first_at = models.DateTimeField()
    last_at = models.DateTimeField()
    count = models.PositiveIntegerField()
    received_at = models.DateTimeField()
    is_loose = models.BooleanField(default=False)  # posted and small, so compaction may merge it
    is_summarised = models.BooleanField(db_default=False)  # Every summary of its times counts it.
    data = models.BinaryField()

    class Meta:
        indexes = [
            models.Index(fields=["grid", "last_at"]),
            models.Index(fields=["grid", "id"]),
            models.Index(fields=["grid", "id"], condition=models.Q(is_loose=True), name="loose_blocks"),
            models.Index(
                fields=["grid"], condition=models.Q(is_summarised=False), name="unsummarised_blocks"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.count} readings from {self.first_at}"


class UnroutedBlock(models.Model):
    """Readings of a utility's export whose meters no grid has yet."""

    source = models.ForeignKey(Import, models.CASCADE, related_name="unrouted")
    data = models.BinaryField()

    def __str__(self) -> str:
        return f"unrouted readings of {self.source}"


class Census(models.Model):
    """What `services.census` has found in a grid's blocks, up to `last_block`."""

    grid = models.OneToOneField(Grid, models.CASCADE, primary_key=True, related_name="+")
    edition = models.UUIDField(default=uuid4)  # It changes when readings are removed.
    last_block = models.BigIntegerField(default=0)
    count = models.BigIntegerField(default=0)
    recent = models.BinaryField(default=b"")  # each meter's last few readings, in the bytes of a block
    undone_at = models.DateTimeField(null=True)  # when readings were last taken back

    def __str__(self) -> str:
        return f"census of {self.grid}"


class Summary(models.Model):
    """The `tiles.extremes` of a tile's readings, in the bytes of a block."""

    grid = models.ForeignKey(Grid, models.CASCADE, related_name="summaries", db_index=False)
    level = models.PositiveSmallIntegerField()
    place = models.BigIntegerField()
    first_at = models.DateTimeField()  # the tile's bounds
    last_at = models.DateTimeField()
    is_overall = models.BooleanField(default=False)  # It takes all of the grid's meters as one.
    group = models.PositiveSmallIntegerField(default=0)  # of the meters that it holds
    scaling = models.CharField(max_length=32, default="")  # a digest of the meter table that it was made with
    data = models.BinaryField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["grid", "is_overall", "group", "last_at", "level"], name="summary_unique"
            )
        ]

    def __str__(self) -> str:
        return f"summary from {self.first_at}"


class Fault(Scoped):
    """Its values are those of its `entries`, the later over the earlier, under what was entered `by_hand`."""

    belongs_to = "grid"

    grid = models.ForeignKey(Grid, models.CASCADE, related_name="faults")
    time = models.DateTimeField()
    component = models.ForeignKey(Component, models.RESTRICT, null=True, blank=True, related_name="faults")
    phase = models.CharField(max_length=3, blank=True, choices=PHASES, help_text="Of the component.")
    restored_at = models.DateTimeField(null=True, blank=True)
    cause = models.TextField(blank=True)
    onset = models.CharField(max_length=10, choices=ONSETS, default="unknown")
    states_onset = models.BooleanField(default=False)  # Otherwise the onset follows its `Cause`.
    customers = models.PositiveIntegerField("customers affected", null=True, blank=True)
    device = models.TextField(blank=True)
    stored_steps = models.JSONField(default=list)  # if it was restored in several
    # How it was first logged, so that a resent log finds it.
    key = models.CharField(max_length=32, default="")
    by_hand = models.JSONField(default=dict)
    # Someone logged or corrected it, so no undo removes it.
    is_vouched_for = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [models.Index(fields=["grid", "-time"])]

    def __str__(self) -> str:
        return f"fault of {self.component or 'an unnamed component'} at {written(self.time, seconds=True)}"

    def get_absolute_url(self) -> str:
        return reverse("history:fault", args=[self.pk])

    @property
    def plain(self) -> faults.Fault:
        component = self.component.plain if self.component else None
        onset = faults.Onset(self.onset)
        return faults.Fault(
            self.time,
            component,
            self.restored_at,
            self.cause,
            onset,
            self.customers,
            self.device,
            phase=self.phase,
        )

    @property
    def steps(self) -> list[restoration.Step]:
        """Of its restoration: at least one."""
        steps = archive.from_plain(self.stored_steps, list[restoration.Step])
        return steps or [restoration.Step(self.restored_at, self.customers)]

    @property
    def customer_minutes(self) -> float | None:
        return restoration.customer_minutes(self.time, self.steps)


class RemovedFault(models.Model):
    """A person took this fault out of the log, so a log that is sent again does not bring it back."""

    grid = models.ForeignKey(Grid, models.CASCADE, related_name="removed_faults")
    key = models.CharField(max_length=32)

    def __str__(self) -> str:
        return self.key


class FaultEntry(models.Model):
    """What one imported log says of a fault."""

    fault = models.ForeignKey(Fault, models.CASCADE, related_name="entries")
    source = models.ForeignKey(Import, models.CASCADE, related_name="entries")
    values = models.JSONField()

    def __str__(self) -> str:
        return str(self.fault)


class Cause(Scoped):
    """Whether outages that a utility's logs give this cause could have been foreseen."""

    belongs_to = "utility"

    utility = models.ForeignKey(Utility, models.CASCADE, related_name="+")
    text = models.CharField(max_length=NAME_LENGTH)  # in lower case
    onset = models.CharField(max_length=10, choices=ONSETS)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["utility", "text"], name="cause_unique")]

    def __str__(self) -> str:
        return self.text


class Completeness(models.Model):
    """The latest count of each meter's recent readings."""

    grid = models.OneToOneField(Grid, models.CASCADE, primary_key=True, related_name="+")
    survey = models.JSONField()

    def __str__(self) -> str:
        return f"completeness of {self.grid}"


class Coverage(models.Model):
    """The latest estimate of what a grid's meters can see."""

    grid = models.OneToOneField(Grid, models.CASCADE, primary_key=True, related_name="+")
    basis = models.CharField(max_length=64)  # a digest of what it was made from
    metering = models.JSONField(default=dict)
    sights = models.JSONField(default=list)
    problem = models.TextField(blank=True)  # why there are no sights

    def __str__(self) -> str:
        return f"coverage of {self.grid}"
