"""An import's files and options, as its readers take them."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, fields
from typing import Any

from django.utils.functional import cached_property

from apps.grids.models import Grid
from apps.history.models import Import
from apps.history.services import uploads
from gridgene import archive
from gridgene.errors import InputError
from gridgene.formats.options import ReadOptions
from gridgene.formats.source import Source, unzipped
from gridgene.progress import Progress

FILES_SHOWN = 10
READ_OPTIONS = [option.name for option in fields(ReadOptions)]


def read_options(given: dict[str, Any], zone: str) -> ReadOptions:
    chosen = {name: value for name, value in given.items() if name in READ_OPTIONS}
    return archive.from_plain(chosen | {"zone": chosen.get("zone") or zone}, ReadOptions)


@dataclass(frozen=True)
class Contents:
    """What files hold. `store` runs in the job's last transaction, and may add to the `report`."""

    summary: str
    store: Callable[[], str | None]  # gives a better summary, if it has one
    report: dict[str, Any] = field(default_factory=dict)
    files: list[dict[str, Any]] | None = None  # how each was read, if the reader says


class Batch(ExitStack):
    """It holds its readers' temporary files until the job ends."""

    def __init__(self, row: Import, progress: Progress) -> None:
        super().__init__()
        self.row, self.progress = row, progress
        self.findings: dict[str, Any] = {}  # for the preview: known even if reading then fails

    @property
    def grid(self) -> Grid:
        assert self.row.grid
        return self.row.grid

    @cached_property
    def grids(self) -> list[Grid]:
        """Those that the files may go to."""
        if self.row.grid:
            return [self.row.grid]
        return list(Grid.objects.filter(pk__in=self.row.job.arguments["grids"]).order_by("pk"))

    @cached_property
    def files(self) -> list[Source]:
        files = unzipped(uploads.sources(self.row))
        if not files:
            raise InputError("the zip is empty", file=self.row.names[0])
        return files

    @property
    def options(self) -> ReadOptions:
        return self.options_for(self.grids[0] if self.grids else None)

    def options_for(self, grid: Grid | None) -> ReadOptions:
        return read_options(self.row.options, grid.time_zone if grid else "UTC")
