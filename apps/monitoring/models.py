"""Where each grid's matching stands, and what it has found."""

from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.urls import reverse

from apps.cases.models import Brief, Case
from apps.core.scoping import Scoped
from apps.genes.models import Version
from apps.grids.models import Component, Grid
from apps.tenants.models import Utility
from gridgene import archive
from gridgene.faults import Defect
from gridgene.network import model as network
from gridgene.warning.matcher import NoticeKind
from gridgene.warning.voltage_limits import ANSI_C84_1, EN_50160, Breach, Limits

WEEK_MINUTES = 7 * 24 * 60
YEAR_HOURS = 366 * 24
LATE_HOURS = 72
TELEMETRY_SILENT = "telemetry_silent"
MATCHING_STALLED = "matching_stalled"
NOTICE_KINDS = {
    kind: kind.replace("_", " ")
    for kind in map(str, (*NoticeKind, *Breach, TELEMETRY_SILENT, MATCHING_STALLED))
}
POLICY_FIELDS = [
    "escalate_after_minutes", "silent_after_minutes", "late_hours", "voltage_standard", "lowest_voltage_pu",
    "highest_voltage_pu",
]  # fmt: skip

DEFECT_NAMES = {
    Defect.SHORTED_TURNS: "Shorted turns",
    Defect.SERVICE_CONNECTION: "Bad service connection",
    Defect.BLOWN_FUSE: "Blown capacitor fuse",
    Defect.STUCK_REGULATOR: "Stuck regulator",
    Defect.BAD_CONTACT: "Bad contact",
    Defect.LEAKAGE: "Leakage to earth",
    Defect.EXTRA_LOAD: "Unexplained load",
    Defect.OVER_EXCITATION: "Over-excitation",
    Defect.UNDER_EXCITATION: "Under-excitation",
}
INFERRED_SWITCHING = (
    "The readings fit the network with {}, and warnings assume that. Check it, and record the switching."
)
UNNAMED_DEFECT = "Readings as before a past fault"


class Wording(NamedTuple):
    title: str
    of_several: str
    advice: str


WORDING: dict[str, Wording] = {
    NoticeKind.METER_SILENT: Wording(
        "Meter {} is silent",
        "{} meters are silent",
        "Other meters report. Check the supply and the link. Train again if its interval was lengthened.",
    ),
    NoticeKind.METER_FROZEN: Wording(
        "Meter {} is frozen",
        "{} meters are frozen",
        "A meter that repeats one reading is left out of matching.",
    ),
    NoticeKind.METER_DEAD: Wording(
        "Meter {} reads no voltage",
        "{} meters read no voltage",
        "The meter has failed, or its supply is out.",
    ),
    NoticeKind.METER_STEP: Wording(
        "Meter {} has stepped",
        "{} meters have stepped",
        "The readings moved and the neighbours' did not. If a meter was swapped or repaired, record that.",
    ),
    NoticeKind.NETWORK_CHANGED: Wording(
        "Has the network changed?",
        "",
        "The readings took a lasting step that nothing explains. Lines and breakers are not watched until "
        "it ends or is explained. If switches were moved, record that.",
    ),
    Breach.HIGH: Wording(
        "Voltage is above its limit at meter {}",
        "Voltage is above its limit at {} meters",
        "Check the regulators' settings, the capacitors and the generation nearby.",
    ),
    Breach.LOW: Wording(
        "Voltage is below its limit at meter {}",
        "Voltage is below its limit at {} meters",
        "Check the regulators' settings, the capacitors and the load nearby.",
    ),
    Breach.UNBALANCE: Wording(
        "Voltage is unbalanced at meter {}",
        "Voltage is unbalanced at {} meters",
        "Check the load on each phase, the capacitors' fuses and the single-phase regulators.",
    ),
    TELEMETRY_SILENT: Wording(
        "Telemetry is silent", "", "No new reading has arrived, so no warning can be raised."
    ),
    MATCHING_STALLED: Wording(
        "Matching has stalled",
        "",
        "Readings arrive and are not matched, so no warning can be raised. Check the workers.",
    ),
}


class Monitor(models.Model):
    """A step of matching saves this row in the transaction that writes its warnings."""

    grid = models.OneToOneField(Grid, models.CASCADE, primary_key=True, related_name="monitor")
    cursor = models.DateTimeField()  # the newest instant matched, from any source
    version = models.ForeignKey(Version, models.RESTRICT, null=True, related_name="+")  # that matched it
    # Before the cursor while late readings are being matched. What ended by then is on record.
    recorded_until = models.DateTimeField(null=True)
    rewinds = models.PositiveIntegerField(default=0)  # Each voids the matchers that workers hold.
    last_block = models.BigIntegerField(default=0)  # the id of the newest block of readings looked at
    read_until = models.DateTimeField(null=True)  # No reading up to this time waits for matching.
    letters = models.TextField(blank=True)  # the latest states, ending at the cursor
    sources = models.JSONField(default=list)  # each a `Source`
    late_meters = models.JSONField(default=list)  # the names of those whose readings last came late
    dead_meters = models.JSONField(default=list)  # the names of those that read no voltage at the cursor
    budgets = models.JSONField(default=list)  # each share of the utility's budget, with when it began
    matched_at = models.DateTimeField(null=True)
    latency_seconds = models.FloatField(default=0)  # from the arrival of readings to their matching

    def __str__(self) -> str:
        return f"matched until {self.cursor}"


class Fleet(models.Model):
    """What is worked out over all of a utility's grids."""

    utility = models.OneToOneField(Utility, models.CASCADE, primary_key=True, related_name="fleet")
    largest_share = models.FloatField(null=True)  # false warnings a week; none if each grid has its own
    major_days = models.JSONField(default=list)  # IEEE 1366's major event days, in ISO 8601
    years_with_threshold = models.JSONField(default=list)  # in which those could be told

    def __str__(self) -> str:
        return f"fleet of {self.utility}"


class Score(models.Model):
    """What a grid's scorecard last came to, over the `days` up to its last instant matched."""

    grid = models.ForeignKey(Grid, models.CASCADE, related_name="scores", db_index=False)
    days = models.PositiveIntegerField()
    faults = models.PositiveIntegerField()  # that could be foreseen
    warned = models.PositiveIntegerField()
    named = models.PositiveIntegerField()
    right = models.PositiveIntegerField()
    lead_seconds = models.JSONField()  # of each right one
    warnings = models.PositiveIntegerField()
    false_count = models.PositiveIntegerField()
    healthy_seconds = models.FloatField()
    counted_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["grid", "days"], name="score_unique")]

    def __str__(self) -> str:
        return f"score of {self.grid} over {self.days} days"


class Policy(models.Model):
    """How long a grid may go without an answer, and its limits. A grid with no row has the defaults."""

    class Standard(models.TextChoices):
        ANSI = "ansi_c84_1", "ANSI C84.1, range A"
        EN = "en_50160", "EN 50160"
        NONE = "none", "None"

    grid = models.OneToOneField(Grid, models.CASCADE, primary_key=True, related_name="policy")
    escalate_after_minutes = models.PositiveIntegerField(
        default=30,
        validators=[MaxValueValidator(WEEK_MINUTES)],
        help_text="An urgent warning that nobody has acknowledged by then escalates. With 0, none does.",
    )
    silent_after_minutes = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(WEEK_MINUTES)],
        help_text="The age at which the newest reading is too old. Left empty, three intervals and the grace "
        "period, and at least a minute. Set it if all readings are sent in batches.",
    )
    late_hours = models.PositiveIntegerField(
        "match late readings for, in hours",
        default=LATE_HOURS,
        validators=[MaxValueValidator(YEAR_HOURS)],
        help_text="Readings this far behind the grid's newest are still matched when they come. "
        "Older ones are kept for training.",
    )
    voltage_standard = models.CharField(
        "voltage limits",
        max_length=10,
        choices=Standard,
        default=Standard.ANSI,
        help_text="A voltage that stays outside them, or stays unbalanced, raises a notice.",
    )
    lowest_voltage_pu = models.FloatField(
        "lowest voltage, in per unit",
        null=True,
        blank=True,
        validators=[MinValueValidator(0.5), MaxValueValidator(1)],
        help_text="Left empty, the standard's.",
    )
    highest_voltage_pu = models.FloatField(
        "highest voltage, in per unit",
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(1.5)],
        help_text="Left empty, the standard's.",
    )

    def __str__(self) -> str:
        return f"policy of {self.grid}"

    @classmethod
    def of(cls, grid: Grid) -> "Policy":
        return getattr(grid, "policy", None) or cls(grid=grid)

    @property
    def limits(self) -> Limits | None:
        if self.voltage_standard == self.Standard.NONE:
            return None
        usual = EN_50160 if self.voltage_standard == self.Standard.EN else ANSI_C84_1
        lowest = self.lowest_voltage_pu or usual.lowest_pu
        return replace(usual, lowest_pu=lowest, highest_pu=self.highest_voltage_pu or usual.highest_pu)


class LimitCheck(models.Model):
    """How far a grid's voltages have been checked against their limits."""

    grid = models.OneToOneField(Grid, models.CASCADE, primary_key=True, related_name="limit_check")
    last_block = models.BigIntegerField(default=0)  # the id of the newest block of readings looked at
    checked_until = models.DateTimeField(null=True)
    newest_at = models.DateTimeField(null=True)  # of the readings looked at; later while a backlog is checked

    def __str__(self) -> str:
        return f"voltages checked until {self.checked_until}"


class Checkpoint(models.Model):
    """A matcher's state at one instant, to go on from after a restart or when readings come late."""

    grid = models.ForeignKey(Grid, models.CASCADE, related_name="checkpoints")
    version = models.ForeignKey(Version, models.CASCADE, related_name="+")
    at = models.DateTimeField()
    data = models.BinaryField()

    def __str__(self) -> str:
        return f"checkpoint of {self.version}"


class Calibration(Scoped):
    """A threshold that the matcher adopted."""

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
    """`component`, `score`, `finding` and `evidence` are revised while it is open."""

    # A warning with no version comes from fault recordings, and live matching leaves it alone.
    version = models.ForeignKey(Version, models.RESTRICT, null=True, related_name="warnings")
    calibration = models.ForeignKey(Calibration, models.RESTRICT, null=True, related_name="+")
    alert_at = models.DateTimeField()  # the `raised_at` of the matcher's alert that keeps it open
    revised_at = models.DateTimeField()
    first_component = models.ForeignKey(Component, models.RESTRICT, null=True, related_name="+")
    score = models.FloatField()
    threshold = models.FloatField()
    confidence = models.FloatField(null=True)
    evidence = models.JSONField()  # a `gridgene.warning.explanation.Evidence`
    finding = models.JSONField(null=True)  # a `gridgene.warning.matcher.Finding`, where the method gives one
    # While no alert confirms it: how many instants have been judged without one, and the last of them.
    quiet_instants = models.PositiveIntegerField(default=0)
    quiet_until = models.DateTimeField(null=True)

    class Meta:
        verbose_name = "warning"

    @property
    def meters(self) -> list[str]:
        """Some of those that show it."""
        return list(self.finding["meters"]) if self.finding else []

    @property
    def brief(self) -> Brief:
        where = str(self.component or "")
        if not self.finding:
            return Brief(UNNAMED_DEFECT, where=where)
        phase = self.finding["phase"]
        if self.version_id is None:
            return Brief("Recurring flashover", phase, f"{self.score:.0f} times", where)
        size = self.finding["size"]
        unit = self.finding["unit"].replace("ohm", "Ω")
        what = DEFECT_NAMES.get(self.finding["defect"], UNNAMED_DEFECT)
        return Brief(what, phase, "" if size is None else f"{size:,g} {unit}", where)

    @property
    def window(self) -> timedelta:
        """How long after it was raised a fault may follow, even if it has cleared."""
        return self.version.model.window if self.version else timedelta()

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
    grouped = models.JSONField(default=list)  # in place of `meter`, the names of all that one notice tells of
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    in_planned_work = models.BooleanField(default=False)  # when it started
    detail = models.TextField(blank=True)  # the switching that explains a changed network, if any does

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
    def meters(self) -> list[str]:
        return [self.meter] if self.meter else list(self.grouped)

    @property
    def title(self) -> str:
        wording = WORDING[self.kind]
        if len(self.meters) > 1:
            return wording.of_several.format(f"{len(self.meters):,}")
        return wording.title.format(*self.meters)

    @property
    def advice(self) -> str:
        return INFERRED_SWITCHING.format(self.detail) if self.detail else WORDING[self.kind].advice

    @property
    def suppressed(self) -> str | None:
        """Why nobody is to be notified. Planned work explains a meter's trouble, and never GridGene's."""
        return "planned_work" if self.in_planned_work and self.kind != MATCHING_STALLED else None
