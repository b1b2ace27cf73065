"""A simulated grid that keeps up with the clock, through the services that real data passes."""

from abc import ABC, abstractmethod
from contextlib import suppress
from datetime import datetime

from django.utils import timezone

from apps.core.access import Actor
from apps.core.errors import Conflict
from apps.genes.services import studies, training, versions
from apps.grids.models import Grid


class Stream(ABC):
    def __init__(self, grid: Grid, actor: Actor) -> None:
        self.grid = grid
        self._actor = actor
        self._published_at: datetime | None = None

    @abstractmethod
    def _send_history(self) -> None: ...

    @abstractmethod
    def _send(self, now: datetime) -> None:
        """What has happened since the last call."""

    def start_training(self) -> None:
        self._send_history()
        training.start_training(self.grid, actor=self._actor)

    def advance(self) -> None:
        """Publish once trained, and from then on send readings."""
        now = timezone.now()
        if self._published_at is None and (draft := self.grid.versions.order_by("number").first()):
            with suppress(Conflict):  # A visitor was quicker.
                versions.publish(draft, actor=self._actor)
            studies.start_study(draft, "deduplicate", actor=self._actor)
            self._published_at = now
        if self._published_at:
            self._send(now)
