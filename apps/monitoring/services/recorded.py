"""Warnings that come from fault recordings, and from no gene table."""

from collections.abc import Sequence
from datetime import datetime

from apps.cases.models import Case
from apps.grids.models import Grid
from apps.monitoring.models import EarlyWarning
from apps.monitoring.services import warnings
from gridgene.faults import Defect
from gridgene.network.model import Component
from gridgene.warning.explanation import Evidence
from gridgene.warning.matcher import Alert, Candidate, Finding, Priority


def report(
    grid: Grid,
    row: EarlyWarning | None,
    *,
    at: datetime,
    candidates: Sequence[tuple[Component, float]],
    phase: str,
    score: float,
    threshold: float,
    summary: str,
    priority: Priority = Priority.MEDIUM,
) -> EarlyWarning:
    """Raise a warning, or revise `row`. `candidates` are components with their chances, best first."""
    ranked = tuple(Candidate(component, chance, "", chance) for component, chance in candidates)
    finding = Finding(Defect.LEAKAGE, summary, phase, priority=priority)
    alert = Alert(row.alert_at if row else at, at, score, threshold, ranked, "", finding=finding)
    written = _locked(row) if row else EarlyWarning(grid=grid, kind=Case.Kind.WARNING, raised_at=at)
    warnings.write(written, alert, Evidence("", ranked, (), None, ()), is_new=row is None)
    return written


def clear(row: EarlyWarning, at: datetime, in_outage: bool = False) -> None:
    warnings.clear(_locked(row), at, in_outage=in_outage)


def _locked(row: EarlyWarning) -> EarlyWarning:
    row.refresh_from_db(from_queryset=EarlyWarning.objects.select_for_update(no_key=True))
    return row
