"""Small files, written in memory."""

import io
import zipfile
from types import SimpleNamespace

import pytest
import xlsxwriter

from gridgene.errors import InputError
from gridgene.formats.history.reader import HistoryReader
from gridgene.formats.options import ReadOptions
from gridgene.formats.source import Source
from gridgene.network.model import Branch, Bus, Network
from gridgene.readings import TOTALS
from gridgene.totals import with_totals


class Files:
    @staticmethod
    def text(content, name="file.csv"):
        return Source.from_bytes(name, content.encode() if isinstance(content, str) else content)

    @staticmethod
    def workbook(**sheets):
        data = io.BytesIO()
        with xlsxwriter.Workbook(
            data, {"default_date_format": "yyyy-mm-dd hh:mm", "in_memory": True}
        ) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                    sheet.write_row(number, 0, row)
        return Source.from_bytes("file.xlsx", data.getvalue())

    @staticmethod
    def parquet(frame):
        data = io.BytesIO()
        frame.write_parquet(data)
        return Source.from_bytes("file.parquet", data.getvalue())

    @staticmethod
    def zip(members):
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return Source.from_bytes("file.zip", data.getvalue())


@pytest.fixture(scope="session")
def files():
    return Files


@pytest.fixture(scope="session")
def network():
    buses = Bus("1", 10.0, "G1"), Bus("2", 10.0), Bus("Süd", 0.4, x=1.5, y=-2.0)
    return Network(
        buses, (Branch("L1", "1", "2", 0.5, 0.25, breaker="CB1"), Branch("2", "2", "Süd", 1.0, 2.0))
    )


@pytest.fixture(scope="session")
def read():
    """Reads a history from text or a source, with the options as keywords. Its `readings` have totals."""

    def read(content, *, network=None, meters=(), name="file.csv", **options):
        source = content if isinstance(content, Source) else Files.text(content, name)
        reader = HistoryReader(network, meters, ReadOptions(**options))
        reported = reader.read(source)
        totals = with_totals(reported, reader.meters)
        return SimpleNamespace(readings=totals, reported=reported, report=reader.reports[0])

    return read


@pytest.fixture(scope="session")
def listed():
    """Readings as sorted tuples of time, meter, V, P and Q, to five decimals, with None where missing."""

    def listed(readings):
        return sorted(
            (
                str(time.astype("datetime64[s]")),
                readings.meters[meter],
                *(None if value != value else round(value, 5) for value in values.tolist()),
            )
            for time, meter, values in zip(
                readings.times, readings.meter_index, readings.values_of(TOTALS), strict=True
            )
        )

    return listed


@pytest.fixture(scope="session")
def refusal():
    def refusal(function, *arguments, **keywords):
        with pytest.raises(InputError) as caught:
            function(*arguments, **keywords)
        return caught.value

    return refusal
