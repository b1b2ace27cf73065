"""A substation relay's records of two failing splices: one long since repaired, and one that fails now."""

from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
from django.utils import timezone

from apps.core.access import Actor
from apps.core.errors import Conflict
from apps.diagnoses.models import Diagnosis
from apps.diagnoses.services import review, training
from apps.diagnoses.services.intake import submit_files
from apps.grids.models import Grid
from gridgene.formats.comtrade import Record, write_record
from gridgene.formats.source import Source
from gridgene.network.model import Network
from gridgene.readings import Meter
from gridgene.simulation.disturbances import Feeder
from gridgene.simulation.transients import WeakSpot, record_failing_site, record_failure, record_flashover

REPAIRED_LINE = "L72"
REPAIRED_AGO = timedelta(days=80)  # before the grid's history begins
FAILING_LINE = "L33"
# From when the diagnosis model is ready. The first of those to come is the third, which raises the warning.
FLASHOVERS = (timedelta(days=-4), timedelta(days=-1), timedelta(seconds=5), timedelta(seconds=35))
FAILURE = timedelta(seconds=70)


def send_records(grid: Grid, records: Mapping[str, Record]) -> Diagnosis:
    """Those of one event, by meter."""
    files = [
        Source(f"{meter}.{suffix}", data)
        for meter, record in records.items()
        for suffix, data in zip(("cfg", "dat"), write_record(record), strict=True)
    ]
    return Diagnosis.objects.get(pk=submit_files(grid, files).diagnosis_ids[0])


class RelayStream:
    def __init__(self, grid: Grid, actor: Actor, network: Network, relay: Meter) -> None:
        self.grid = grid
        self._actor = actor
        self._relay = relay
        self._feeder = Feeder(network, [relay])
        self._random = np.random.default_rng(0)
        self._due: deque[tuple[datetime, dict[str, Record]]] | None = None
        self._unreviewed: Diagnosis | None = None

    def start_training(self) -> None:
        self.grid.refresh_from_db()
        training.start_training(self.grid, actor=self._actor, meters=[self._relay.name])

    def advance(self) -> None:
        now = timezone.now()
        if self._due is None and self.grid.diagnosis_models.exists():
            self._send_repaired_site(now - REPAIRED_AGO)
            spot = self._spot(FAILING_LINE)
            times = [now + offset for offset in FLASHOVERS]
            self._due = deque((at, record_flashover(self._feeder, spot, at, self._random)) for at in times)
            self._due.append((now + FAILURE, record_failure(self._feeder, spot, now + FAILURE, self._random)))
        while self._due and self._due[0][0] <= now:
            send_records(self.grid, self._due.popleft()[1])
        self._review_repaired_site()

    def _spot(self, line: str) -> WeakSpot:
        section = self._feeder.sections.names.index(line)
        phase = int(self._feeder.sections.permits[section, 1:4].argmax())
        return WeakSpot(section, position=0.5, phase=phase, resistance_ohm=0.2, arc_pu=0.07)

    def _send_repaired_site(self, failure: datetime) -> None:
        series = record_failing_site(self._feeder, self._spot(REPAIRED_LINE), failure, 5, self._random)
        for _, records in series:
            self._unreviewed = send_records(self.grid, records)

    def _review_repaired_site(self) -> None:
        """Once its fault is diagnosed. That makes the gene which the failing site is aligned against."""
        if self._unreviewed is None:
            return
        with suppress(Conflict):  # It has not been diagnosed yet.
            review.review(self._unreviewed, actor=self._actor, section=REPAIRED_LINE)
            self._unreviewed = None
