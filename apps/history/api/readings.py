"""A grid's `readings/`: sending them, and reading them back."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import polars as pl
from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema
from rest_framework.decorators import action
from rest_framework.parsers import BaseParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from apps.core.access import Permission
from apps.core.rest.paging import whole_list
from apps.core.rest.parsing import JsonParser
from apps.grids.api.bases import GridPartViewSet
from apps.grids.models import Grid
from apps.grids.services.equipment import FOREVER, equipment
from apps.history import downloads
from apps.history.blocks import value_columns
from apps.history.intake.batch import read_options
from apps.history.intake.histories import reader_for
from apps.history.serializers import readings as serializers
from apps.history.services import census, readings
from apps.history.services.totals import Totals
from gridgene.formats.names import Names
from gridgene.formats.options import ReadOptions
from gridgene.formats.source import Source
from gridgene.readings import QUANTITIES, TOTALS, Readings, to_datetime

MAX_CELLS = 15_000_000  # A small Parquet body can hold more than a web process should read.
MAX_SEARCHED = 500_000  # readings, for one page


@dataclass(frozen=True)
class UnreadFile:
    """A request keeps what its parser gives until a collection, so the view reads the bytes itself."""

    stream: IO[Any]


class CsvParser(BaseParser):
    media_type = "text/csv"

    def parse(self, stream: IO[Any], media_type: Any = None, parser_context: Any = None) -> Any:
        return UnreadFile(stream)


class ParquetParser(CsvParser):
    media_type = "application/vnd.apache.parquet"


class BytesParser(CsvParser):
    media_type = "application/octet-stream"


FILE_PARSERS = CsvParser, ParquetParser, BytesParser
_ONE_OR_MANY = PolymorphicProxySerializer(
    "Readings", [serializers.ReadingSerializer(many=True), serializers.ReadingSerializer], None, many=False
)


class GridReadings(GridPartViewSet):
    file_actions = ("export",)
    parser_classes = [JsonParser, *FILE_PARSERS]
    resending_is_harmless = True
    pagination_class = None
    filter_backends = []
    permissions = {"create": Permission.INGEST, "export": Permission.VIEW}

    @extend_schema(
        request={"application/json": _ONE_OR_MANY}
        | {one.media_type: OpenApiTypes.BINARY for one in FILE_PARSERS},
        parameters=[serializers.ReadingOptionsSerializer],
        responses={201: serializers.StoredSerializer},
    )
    def create(self, request: Request, **kwargs: Any) -> Response:
        """Store a reading, a list or a table in any layout, all or nothing. Resending is harmless."""
        grid = self.grid
        options = ReadOptions(zone=grid.time_zone)
        if request.query_params:
            options = read_options(self.asked(serializers.ReadingOptionsSerializer), grid.time_zone)
        reader = reader_for(grid, options, max_cells=MAX_CELLS)
        body: Any = request.data
        notes: dict[str, Any] = {}
        if isinstance(body, UnreadFile):
            batch = reader.read(Source.from_bytes("", body.stream.read()))
            report = reader.reports[-1]
            notes = {"refusals": report.refusals, "missing": report.missing, "notes": report.notes}
        else:
            batch = reader.records(body if isinstance(body, list) else [body] if body else [])
        readings.store(grid, batch, nominal_volts=reader.nominal_volts)
        return Response({"stored": len(batch), **notes}, status=201)

    @extend_schema(
        parameters=[serializers.ReadingQuerySerializer], responses=whole_list(serializers.ReadingSerializer)
    )
    def list(self, request: Request, **kwargs: Any) -> Response:
        """In order of time. Where a meter and time were sent twice, the later values.

        A page of a few meters may be short, or empty, and still have a `next`.
        """
        grid = self.grid
        asked = self.asked(serializers.ReadingQuerySerializer)
        start = asked.get("start")
        end = asked.get("end")
        meters = _meters(grid, asked["meter"]) if asked.get("meter") else None
        resume = next(readings.cuts(readings.blocks_between(grid, start, end), start, MAX_SEARCHED), None)
        until = resume or end
        needed = asked["limit"] * (len(equipment(grid).meters) // len(meters) if meters else 1)
        totals = Totals(grid, meters)
        parts = readings.in_order(
            grid,
            start,
            until and min(until, FOREVER) + totals.reach,
            needed + readings.BLOCK_READINGS,
            meters,
        )
        page, following = _first(
            (readings.between(totals.add(part), None, until) for part in parts), asked["limit"]
        )
        resume = to_datetime(following.times[0]) if len(following) else resume
        link = resume and replace_query_param(request.build_absolute_uri(), "start", resume.isoformat())
        return Response({"results": _records(page), "next": link})

    @extend_schema(parameters=[serializers.SpanSerializer], responses={(200, "text/csv"): OpenApiTypes.STR})
    @action(detail=False)
    def export(self, request: Request, **kwargs: Any) -> StreamingHttpResponse:
        """The history as one CSV file, of any size, which imports again unchanged."""
        return downloads.history(self.grid, **self.asked(serializers.SpanSerializer))


def _meters(grid: Grid, wanted: list[str]) -> list[str]:
    """A removed meter's readings can still be read."""
    known = equipment(grid).meter_names
    if not known.issuperset(wanted):
        known = known.union(census.current(grid).last_readings)
    return Names(sorted(known), "meter").require_all(wanted, "meter")


def _first(parts: Iterable[Readings], limit: int) -> tuple[Readings, Readings]:
    """The first readings, to the end of an instant, and some of those that follow."""
    gathered = Readings.join([])
    for part in parts:
        gathered = Readings.join([gathered, part])
        if len(gathered) > limit and gathered.times[-1] > gathered.times[limit - 1]:
            count = int(np.searchsorted(gathered.times, gathered.times[limit - 1], side="right"))
            return gathered[:count], gathered[count:]
    return gathered, gathered[:0]


def _records(page: Readings) -> list[dict[str, Any]]:
    """The totals are always given, and other channels where they have a value."""
    # By way of text, so that the 32-bit 1.01 does not become 1.0099999904632568.
    values = (column.fill_nan(None).cast(pl.String).cast(pl.Float64) for column in value_columns(page))
    times = pl.Series("timestamp", page.times).dt.strftime("%Y-%m-%dT%H:%M:%S%.fZ")
    meters = pl.Series("bus", page.meters, pl.String).gather(page.meter_index)
    records = pl.DataFrame([times, meters, *values]).to_dicts()
    if page.measurands == TOTALS:
        return records
    return [
        {name: value for name, value in one.items() if value is not None or name in QUANTITIES}
        for one in records
    ]
