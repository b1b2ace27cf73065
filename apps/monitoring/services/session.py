"""A grid's matcher as a worker holds it between steps. It can always be rebuilt from stored rows."""

from dataclasses import dataclass, replace
from datetime import datetime
from time import monotonic
from uuid import UUID

from apps.genes.services import storage
from apps.grids.models import Grid
from apps.grids.services.equipment import equipment, load_network
from apps.history.services.backlog import last_undo, stretch
from apps.monitoring.models import Checkpoint
from gridgene import archive
from gridgene.errors import InputError
from gridgene.readings import to_datetime
from gridgene.resampling import resample
from gridgene.samples import Samples
from gridgene.warning.explanation import Explainer
from gridgene.warning.feeding import Circumstances, Driver, MeterChange
from gridgene.warning.matcher import Alert, Notice, Step

CHECKPOINT_SAMPLES = 300  # The most that a worker without the grid in its cache has to replay.
LONGEST_REBUILD = 100_000  # samples since training; with more, a late entry counts from the next on
LEFT_BEHIND_SECONDS = 600
SETTLING_SAMPLES = 8  # After a replay, an open warning has this long to be confirmed before it clears.


@dataclass(frozen=True)
class Standing:
    """Where a matcher stands, and what it holds open."""

    position: datetime  # the last instant fed
    alerts: tuple[Alert, ...] = ()
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class Premises:
    """What is known of the time since training. A matcher cannot unlearn, so it lapses with them."""

    excluded: tuple[tuple[datetime, datetime], ...]
    changes: tuple[tuple[datetime, str], ...]  # of the network and of meters
    undone_at: datetime | None

    @classmethod
    def of(cls, grid: Grid, since: datetime) -> "Premises":
        equipped = equipment(grid)
        periods = sorted((max(start, since), end) for start, end in equipped.excluded if end > since)
        dated = (*equipped.network_ids, *equipped.meter_changes)
        changes = [(since, equipped.network_id_at(since)), *(one for one in dated if one[0] > since)]
        return cls(tuple(periods), tuple(sorted((at, str(what)) for at, what in changes)), last_undo(grid))

    def until(self, time: datetime) -> "Premises":
        periods = tuple((start, min(end, time)) for start, end in self.excluded if start < time)
        return Premises(periods, tuple(one for one in self.changes if one[0] <= time), self.undone_at)


@dataclass(frozen=True)
class Saved:
    standing: Standing
    premises: Premises
    matcher: bytes | None = None
    relearnt: tuple[MeterChange, ...] = ()


class Session:
    def __init__(self, grid: Grid, version_id: UUID, model_id: UUID) -> None:
        model, genes = storage.load_model(model_id), storage.load_genes(version_id)
        row = Checkpoint.objects.filter(grid=grid, version=version_id).first()
        self.basis = model.basis
        self._revision, self._premises = grid.revision, Premises.of(grid, model.basis.trained_until)
        afresh = Saved(Standing(model.basis.trained_until), self._premises)
        saved = archive.unpack(bytes(row.data), Saved) if row else afresh
        if self._has_lapsed(saved.premises, saved.standing.position):
            saved = afresh
        try:
            matcher = model.start(genes, saved.matcher)
        except InputError:  # The checkpoint is from a release whose matcher held other things.
            saved, matcher = afresh, model.start(genes, None)
        self.version_id = version_id
        self.explainer = Explainer(genes, model.basis.settings)
        self.standing = saved.standing
        self.before = saved.standing  # the last step
        self._unsettle()
        self._driver = Driver(matcher, saved.relearnt)
        self._circumstances: tuple[UUID, Circumstances] | None = None
        self._unsaved_samples = 0
        self._fed_at = monotonic()

    def is_left_behind(self, cursor: datetime | None) -> bool:
        """Whether another worker has had the grid so long that its checkpoint is the better start."""
        is_behind = cursor is not None and self.standing.position < cursor
        return is_behind and monotonic() - self._fed_at > LEFT_BEHIND_SECONDS

    def still_holds(self, grid: Grid) -> bool:
        """It does not once readings are undone, or a storm, a switching or a swap is entered late."""
        if grid.revision == self._revision:
            return True
        before = self._premises
        self._revision, self._premises = grid.revision, Premises.of(grid, self.basis.trained_until)
        return not self._has_lapsed(before, self.standing.position)

    def _has_lapsed(self, premises: Premises, position: datetime) -> bool:
        is_near = position - self.basis.trained_until <= LONGEST_REBUILD * self.basis.sampling.interval
        return is_near and premises.until(position) != self._premises.until(position)

    def replay(self, grid: Grid, until: datetime) -> None:
        """Catch up, by one stretch, with instants that another worker or version has matched already."""
        sampling = self.basis.sampling
        if self.standing.position < until:
            batch = stretch(grid, sampling, after=self.standing.position, until=until)
            self.feed(grid, resample([one.readings for one in batch.arrivals], self.basis.catalogue))
            self.standing = replace(self.standing, position=batch.until)
            self._unsettle()

    def feed(self, grid: Grid, samples: Samples) -> Step:
        self.before, self._fed_at = self.standing, monotonic()
        if not len(samples):
            return Step("")
        steps = list(self._driver.steps(samples, self._circumstances_of(grid)))
        step = Step(
            "".join(one.letters for one in steps),
            tuple(alert for one in steps for alert in one.alerts),
            tuple(notice for one in steps for notice in one.notices),
            tuple(calibration for one in steps for calibration in one.calibrations),
        )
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

    def _circumstances_of(self, grid: Grid) -> Circumstances:
        """Those that bear on what is still to be matched."""
        if self._circumstances is None or self._circumstances[0] != grid.revision:
            equipped, position = equipment(grid), self.standing.position
            present = equipped.network_id_at(position)
            self._circumstances = (
                grid.revision,
                Circumstances(
                    [period for period in equipped.excluded if period[1] > position],
                    [
                        (at, load_network(one))
                        for at, one in equipped.network_ids
                        if at > position or one == present
                    ],
                    [change for change in equipped.meter_changes if change[0] > self.basis.trained_until],
                ),
            )
        return self._circumstances[1]

    def _unsettle(self) -> None:
        self.settled_at = self.standing.position + SETTLING_SAMPLES * self.basis.sampling.interval

    def checkpoint_if_due(self, grid: Grid) -> None:
        # Each grid has a period of its own, so that those which began together do not all save together.
        if self._unsaved_samples >= CHECKPOINT_SAMPLES - grid.pk.int % (CHECKPOINT_SAMPLES // 4 + 1):
            premises, driver = self._premises, self._driver
            data = archive.pack(
                Saved(self.standing, premises, driver.matcher.checkpoint(), tuple(driver.relearnt))
            )
            Checkpoint(grid=grid, version_id=self.version_id, data=data).save()
            self._unsaved_samples = 0
