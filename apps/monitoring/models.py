"""Where each grid's matching stands, and what it has found."""

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.urls import reverse

from apps.cases.models import Case
from apps.core.scoping import Scoped
from apps.genes.models import Version
from apps.grids.models import Component, Grid
from gridgene import archive
from gridgene.network import model as network
from gridgene.warning.matcher import NoticeKind

WEEK_MINUTES = 7 * 24 * 60
TELEMETRY_SILENT = "telemetry_silent"
MATCHING_STALLED = "matching_stalled"
NOTICE_KINDS = {
    **{kind.value: kind.value.replace("_", " ") for kind in NoticeKind},
    TELEMETRY_SILENT: "telemetry silent",
    MATCHING_STALLED: "matching stalled",
}
WORDING = {
    NoticeKind.METER_SILENT: ("Meter {} is silent", "Other meters report. Check its supply and its link."),
    NoticeKind.METER_FROZEN: ("Meter {} is frozen", "It repeats one reading, so it is left out of matching."),
    NoticeKind.METER_DEAD: ("Meter {} reads no voltage", "The meter has failed, or its bus is out."),
    NoticeKind.METER_STEP: (
        "Meter {} has stepped",
        "Its readings moved and its neighbours' did not. If it was swapped or repaired, record that.",
    ),
    NoticeKind.NETWORK_CHANGED: (
        "Has the network changed?",
        "The readings took a lasting step that nothing explains, so warnings name no component for now. "
        "If switches were moved, record that. Where the meters are too few to follow them, a retrained draft "
        "of the gene table comes after 1,000 intervals: publish it.",
    ),
    TELEMETRY_SILENT: ("Telemetry is silent", "No new reading has arrived, so no warning can be raised."),
    MATCHING_STALLED: (
        "Matching has stalled",
        "Readings arrive and are not matched, so no warning can be raised. Check the workers.",
    ),
}


class Monitor(models.Model):
    """A step of matching saves this row in the transaction that writes its warnings."""

    grid = models.OneToOneField(Grid, models.CASCADE, primary_key=True, related_name="monitor")
    cursor = models.DateTimeField()  # the last instant matched
    version = models.ForeignKey(Version, models.RESTRICT, null=True, related_name="+")  # that matched it
    letters = models.TextField(blank=True)  # the latest states, ending at the cursor
    dead_meters = models.JSONField(default=list)  # the names of those that read no voltage at the cursor
    settles_at = models.DateTimeField(null=True)  # when open rows that the matcher does not confirm will end
    matched_at = models.DateTimeField(null=True)
    latency_seconds = models.FloatField(default=0)  # from the arrival of readings to their matching

    def __str__(self) -> str:
        return f"matched until {self.cursor}"


class Policy(models.Model):
    """How long a grid may go without an answer. A grid with no row has the defaults."""

    grid = models.OneToOneField(Grid, models.CASCADE, primary_key=True, related_name="policy")
    escalate_after_minutes = models.PositiveIntegerField(
        default=30,
        validators=[MaxValueValidator(WEEK_MINUTES)],
        help_text="A warning that nobody has acknowledged by then escalates. With 0, none does.",
    )
    silent_after_minutes = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(WEEK_MINUTES)],
        help_text="The age at which the newest reading is too old. Left empty, three intervals and the grace "
        "period, and at least a minute. Set it if readings are sent in batches.",
    )

    def __str__(self) -> str:
        return f"policy of {self.grid}"

    @classmethod
    def of(cls, grid: Grid) -> "Policy":
        return getattr(grid, "policy", None) or cls(grid=grid)


class Checkpoint(models.Model):
    """A matcher's state, saved now and then, so that a restart replays little."""

    grid = models.OneToOneField(Grid, models.CASCADE, primary_key=True, related_name="+")
    version = models.ForeignKey(Version, models.CASCADE, related_name="+")
    data = models.BinaryField()

    def __str__(self) -> str:
        return f"checkpoint of {self.version}"


class Calibration(Scoped):
    """A threshold that the matcher adopted. Rows are only added."""

    belongs_to = "version"

    version = models.ForeignKey(Version, models.CASCADE, related_name="calibrations")
    at = models.DateTimeField()
    threshold = models.FloatField()
    healthy_weeks = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["version", "at"], name="calibration_unique")]

    def __str__(self) -> str:
        return f"threshold {self.threshold:.3g}"


class EarlyWarning(Case):
    """`component`, `score` and `evidence` are revised while it is open."""

    version = models.ForeignKey(Version, models.RESTRICT, related_name="warnings")
    calibration = models.ForeignKey(Calibration, models.RESTRICT, null=True, related_name="+")
    alert_at = models.DateTimeField()  # the `raised_at` of the matcher's alert that keeps it open
    revised_at = models.DateTimeField()
    first_component = models.ForeignKey(Component, models.RESTRICT, null=True, related_name="+")
    score = models.FloatField()
    threshold = models.FloatField()
    confidence = models.FloatField(null=True)
    evidence = models.JSONField()  # a `gridgene.warning.explanation.Evidence`

    class Meta:
        verbose_name = "warning"

    @property
    def suspects(self) -> list[network.Component]:
        """Best first."""
        return [
            archive.from_plain(one["component"], network.Component) for one in self.evidence["candidates"]
        ]


class Notice(Scoped):
    """Trouble that is not a developing fault, such as a failed meter."""

    belongs_to = "grid"

    grid = models.ForeignKey(Grid, models.CASCADE, related_name="notices")
    kind = models.CharField(max_length=20, choices=NOTICE_KINDS)
    meter = models.TextField(blank=True)
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    in_planned_work = models.BooleanField(default=False)  # when it started

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["grid", "kind", "meter"], condition=models.Q(ended_at=None), name="one_open_notice"
            )
        ]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("monitoring:grid", args=[self.grid_id])

    @property
    def title(self) -> str:
        return WORDING.get(self.kind, (self.get_kind_display(), ""))[0].format(self.meter)

    @property
    def advice(self) -> str:
        return WORDING.get(self.kind, ("", ""))[1]

    @property
    def suppressed(self) -> str | None:
        """Why nobody is to be notified. Planned work explains a meter's trouble, and never GridGene's."""
        return "planned_work" if self.in_planned_work and self.kind != MATCHING_STALLED else None
