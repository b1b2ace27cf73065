"""Where each grid's matching stands, and what it has found."""

from django.db import models

from apps.cases.models import Case
from apps.genes.models import Version
from apps.grids.models import Component, Grid
from apps.tenants.scoping import Scoped
from gridgene import archive
from gridgene.network import model as network
from gridgene.warning.matcher import NoticeKind


class Monitor(models.Model):
    """A step of matching saves this row in the transaction that writes its warnings."""

    grid = models.OneToOneField(Grid, models.CASCADE, primary_key=True, related_name="monitor")
    cursor = models.DateTimeField()  # the last instant matched
    letters = models.TextField(blank=True)  # the latest states, ending at the cursor
    matched_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"matched until {self.cursor}"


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
    kind = models.CharField(
        max_length=20, choices=[(kind.value, kind.value.replace("_", " ")) for kind in NoticeKind]
    )
    meter = models.TextField(blank=True)
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["grid", "kind", "meter"], condition=models.Q(ended_at=None), name="one_open_notice"
            )
        ]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} {self.meter}".strip()
