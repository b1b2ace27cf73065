"""What the meters see."""

from collections import Counter
from typing import Any

from apps.core.errors import Conflict
from apps.core.pages import Page
from apps.grids import diagram
from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.history.services import coverage
from gridgene import archive
from gridgene.network.model import Component

_MARKS = {
    "unseen": diagram.Mark("unknown", detail="is not seen"),
    "seen": diagram.Mark("caution", detail="may be mistaken for another"),
}


class CoveragePage(Page):
    subject = Grid
    template_name = "history/coverage.html"
    section = "grids:network"

    def context(self) -> dict[str, Any]:
        network = equipment(self.object).network
        try:
            row = coverage.current(self.object)
        except Conflict as error:
            return {"problem": str(error), "network": network}
        if row is None or network is None:
            return {"is_waiting": True}
        weak = [sight for visibility in _MARKS for sight in row.sights if sight["visibility"] == visibility]
        marks = {archive.from_plain(one["component"], Component): _MARKS[one["visibility"]] for one in weak}
        return {
            "metering": row.metering,
            "counts": Counter(sight["visibility"] for sight in row.sights),
            "diagram": diagram.draw(network, marks, set(row.metering["buses"])),
            "page": self.paged(weak),
        }
