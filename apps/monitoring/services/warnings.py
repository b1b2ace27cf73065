"""Keeps a grid's warnings in step with its matcher's alerts."""

from dataclasses import asdict, replace
from datetime import datetime

from apps.cases.models import Case, State
from apps.cases.services import life
from apps.cases.services.record import announce, note
from apps.grids.models import Grid
from apps.grids.services.equipment import component_rows
from apps.history.services.readings import read
from apps.monitoring.models import Calibration, EarlyWarning
from apps.monitoring.serializers.warnings import WarningSerializer
from apps.monitoring.services.session import Session
from gridgene import archive
from gridgene.resampling import resample
from gridgene.warning.matcher import Alert, Basis, Step
from gridgene.warning.runs import dead_meters

OUTAGE_LOOKBACK = 6  # instants: a little more than a warning takes to clear


def record_step(grid: Grid, session: Session, step: Step) -> int:
    """Gives how many open warnings the matcher has yet to confirm."""
    calibrations = [Calibration(version_id=session.version_id, **asdict(one)) for one in step.calibrations]
    Calibration.objects.bulk_create(calibrations, ignore_conflicts=True)
    if not (step.alerts or session.is_settling):
        return 0
    # After a replay the matcher and the stored warnings may disagree. An alert with no warning takes over a
    # warning with no alert, so that neither publishing nor a restart raises the same cause twice.
    rows = EarlyWarning.objects.filter(grid=grid, kind=Case.Kind.WARNING, cleared_at=None).select_related(
        "component", "grid"
    )
    orphans = {row.alert_at: row for row in rows.select_for_update(of=["self", "case_ptr"], no_key=True)}
    carried = session.before.alerts
    kept = {alert.raised_at: orphans.pop(alert.raised_at) for alert in carried if alert.raised_at in orphans}
    unrecorded = [
        replace(alert, at=session.before.position) for alert in carried if alert.raised_at not in kept
    ]
    for alert in (*unrecorded, *step.alerts):
        if orphans and alert.at > session.settled_at:
            _clear_all(orphans, session.settled_at)
        row = kept.pop(alert.raised_at, None) or _adopt(orphans, alert)
        if not alert.cleared:
            kept[alert.raised_at] = _write(grid, session, alert, row)
        elif row:
            _clear(row, alert.at, in_outage=_buses_went_dead(grid, session.basis, alert.at))
    if session.standing.position >= session.settled_at:
        _clear_all(orphans, session.settled_at)
    return len(orphans)


def _adopt(orphans: dict[datetime, EarlyWarning], alert: Alert) -> EarlyWarning | None:
    """The orphan whose component the alert ranks highest, or any."""
    ranks = {candidate.component: rank for rank, candidate in enumerate(alert.candidates)}

    def rank(row: EarlyWarning) -> int:
        return ranks.get(row.component.plain, len(ranks)) if row.component else len(ranks)

    return orphans.pop(min(orphans.values(), key=rank).alert_at) if orphans else None


def _write(grid: Grid, session: Session, alert: Alert, row: EarlyWarning | None) -> EarlyWarning:
    leader = alert.candidates[0] if alert.candidates else None
    component = component_rows(grid, [leader.component])[leader.component] if leader else None
    change = "raised" if row is None else "revised" if row.component != component else ""
    is_news = bool(row and leader and leader.component not in row.suspects)
    row = row or EarlyWarning(
        grid=grid, kind=Case.Kind.WARNING, raised_at=alert.at, first_component=component
    )
    row.version_id = session.version_id
    adopted = Calibration.objects.filter(version=row.version_id, at__lte=alert.at, threshold=alert.threshold)
    row.calibration = adopted.order_by("at").last()
    row.alert_at, row.revised_at = alert.raised_at, alert.at
    row.component, row.score, row.threshold = component, alert.score, alert.threshold
    row.gene_key, row.confidence = (leader.gene_key, leader.confidence) if leader else ("", None)
    row.evidence = archive.to_plain(session.explainer.explain(alert))
    row.save()
    if change == "raised":
        life.begin(row, f"Raised for {component or 'an unnamed component'}")
    elif change:
        note(row, change, f"Ranked again, with {component or 'no component'} first")
        if row.state == State.CLOSED and is_news:
            life.raise_again(row, f"Reopened: the readings now point to {component}")
    if change:
        _announce(change, row)
    return row


def _buses_went_dead(grid: Grid, basis: Basis, at: datetime) -> bool:
    """A warning also clears when its component fails, and that is no all-clear."""
    sampling = basis.sampling
    end = sampling.boundary_after(at)
    dead = dead_meters(resample(read(grid, end - OUTAGE_LOOKBACK * sampling.interval, end), basis.catalogue))
    return bool(len(dead) and (dead[-1] & ~dead[0]).any())


def _clear(row: EarlyWarning, at: datetime, *, in_outage: bool = False) -> None:
    suppressed = row.suppressed  # Clearing takes it off the shelf.
    if in_outage and suppressed == "shelved":
        suppressed = None
    life.clear(row, at, in_outage=in_outage)
    _announce("cleared", row, suppressed=suppressed)


def _clear_all(orphans: dict[datetime, EarlyWarning], at: datetime) -> None:
    while orphans:
        _clear(orphans.popitem()[1], at)


def _announce(change: str, row: EarlyWarning, **changes: object) -> None:
    announce(row.grid, f"warning.{change}", {**WarningSerializer(row).data, **changes})
