"""A grid's matcher as a worker holds it between steps. It can always be rebuilt from stored rows."""

import time
from dataclasses import dataclass, replace
from datetime import datetime
from uuid import UUID

from apps.genes.services import storage
from apps.grids.models import Grid
from apps.history.services.backlog import stretch
from apps.monitoring.models import Checkpoint
from gridgene import archive
from gridgene.readings import Readings, Samples, to_datetime
from gridgene.warning.explanation import Explainer
from gridgene.warning.matcher import Alert, Notice, Step

CHECKPOINT_SECONDS = 300
CHECKPOINT_SAMPLES = 5000
SETTLING_SAMPLES = 8  # After a replay, an open warning has this long to be confirmed before it clears.


@dataclass(frozen=True)
class Standing:
    """Where a matcher stands, and what it holds open."""

    position: datetime  # the last instant fed
    alerts: tuple[Alert, ...] = ()
    notices: tuple[Notice, ...] = ()
    matcher: bytes = b""  # in a checkpoint only


class Session:
    def __init__(self, grid: Grid, version_id: UUID, model_id: UUID) -> None:
        model, genes = storage.load_model(model_id), storage.load_genes(version_id)
        saved = Checkpoint.objects.filter(grid=grid, version=version_id).first()
        self.version_id = version_id
        self.basis = model.basis
        self.explainer = Explainer(genes, model.basis.settings)
        self.standing = (
            archive.unpack(bytes(saved.data), Standing) if saved else Standing(self.basis.trained_until)
        )
        self.before = self.standing  # the last step
        self._unsettle()
        self._matcher = model.start(genes, self.standing.matcher or None)
        self._unsaved_samples = 0
        self._saved_at = time.monotonic()

    def replay(self, grid: Grid, until: datetime) -> None:
        """Catch up with instants that another worker, or another version, has matched already."""
        sampling = self.basis.sampling
        while self.standing.position < until:
            batch = stretch(grid, sampling, after=self.standing.position, until=until)
            self.feed(
                Readings.join([one.readings for one in batch.arrivals]).snap(sampling, self.basis.meters)
            )
            self.standing = replace(self.standing, position=batch.until)
            self._unsettle()

    def feed(self, samples: Samples) -> Step:
        self.before = self.standing
        if not len(samples):
            return Step("")
        step = self._matcher.feed(samples)
        alerts = {alert.raised_at: alert for alert in (*self.before.alerts, *step.alerts)}
        notices = {(notice.kind, notice.meter): notice for notice in (*self.before.notices, *step.notices)}
        self.standing = Standing(
            to_datetime(samples.times[-1]),
            tuple(alert for alert in alerts.values() if not alert.cleared),
            tuple(notice for notice in notices.values() if not notice.ended),
        )
        self._unsaved_samples += len(samples)
        return step

    @property
    def is_settling(self) -> bool:
        """Whether the last step began so soon after a replay that stored rows may disagree with it."""
        return self.before.position < self.settled_at

    def _unsettle(self) -> None:
        self.settled_at = self.standing.position + SETTLING_SAMPLES * self.basis.sampling.interval

    def checkpoint_if_due(self, grid: Grid) -> None:
        is_old = time.monotonic() - self._saved_at > CHECKPOINT_SECONDS
        if self._unsaved_samples >= (1 if is_old else CHECKPOINT_SAMPLES):
            data = archive.pack(replace(self.standing, matcher=self._matcher.checkpoint()))
            Checkpoint(grid=grid, version_id=self.version_id, data=data).save()
            self._unsaved_samples, self._saved_at = 0, time.monotonic()
