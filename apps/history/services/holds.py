"""How a later app keeps stretches of readings from being removed for their age."""

from collections.abc import Callable, Iterable
from datetime import datetime

from apps.grids.models import Grid

Holder = Callable[[Grid], Iterable[tuple[datetime, datetime | None]]]
HOLDERS: list[Holder] = []


def holder(stretches: Holder) -> Holder:
    """Declare, in an app's `tasks`, the starts and ends that it needs of a grid.

    No end holds all that follows. Retention keeps the run-up to each start too.
    """
    HOLDERS.append(stretches)
    return stretches
