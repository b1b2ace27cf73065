"""Files that are too large, or damaged."""

import random
import subprocess
import sys
from contextlib import suppress

import polars as pl
import pytest

from gridgene.errors import InputError
from gridgene.formats import limits
from gridgene.formats.faults import read_faults
from gridgene.formats.history.reader import HistoryReader
from gridgene.formats.networks import read_network
from gridgene.formats.source import Source, open_zip

HISTORY = (
    'Title\nTime;Bus;Va (kV);P [kW]\n14.03.2025 10:00;1;5,8;Bad\n2025-03-14T10:15:00Z;"2";5,7;-1 200,5\n'
)
FAULTS = "timestamp,component_kind,component,restored_at,customers\n2025-03-14 10:00,line,L1,45731.5,12\n"
BRANCHES = "branch,from_bus,to_bus,r_ohm,x_pu,tap,closed\nL1,1,2,0.5,0.25,1.0,1\n"

# The cap stops a runaway; the last line printed is the peak of resident memory, in kB.
CAPPED = """
import resource, sys
from gridgene.errors import InputError
from gridgene.formats.history.reader import HistoryReader
from gridgene.formats.source import Source
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
for path in sys.argv[1:]:
    try:
        list(HistoryReader().parts([Source.from_path(path)]))
    except InputError as error:
        print(error)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def with_stated_size(archive, size):
    """A zip whose directory gives its last member another size."""
    data = bytearray(archive.read())
    entry = data.rindex(b"PK\x01\x02")
    data[entry + 24 : entry + 28] = size.to_bytes(4, "little")
    return bytes(data)


def test_files_past_the_limits_are_refused_in_little_memory(files, tmp_path):
    zeros = files.zip({"a.csv": "0" * 5_000_000})
    cases = {
        "large.csv": (b"", "the limit is 2,000 MB"),
        "large.zip": (with_stated_size(zeros, 2**31), "the limit is 1,000 MB"),
        "lying.zip": (with_stated_size(zeros, 10), "damaged"),
        "many.zip": (files.zip({str(n): "" for n in range(limits.ZIP_MEMBERS + 1)}).read(), "10,000 files"),
        "large.xlsx": (with_stated_size(files.workbook(A=[[1]]), 2**30), "the limit is 400 MB"),
        "sparse.xlsx": (files.workbook(A={0: ["time"] * 9999, 1_000_000: [1]}).read(), "20,000,000 cells"),
        "line.csv": (b"time," * 1_000_000, "1,000,000 characters"),
        "wide.csv": (b"time" + b",a" * 40_000, "the limit is 32,768"),
        "empty rows.csv": (b"time,v_pu" + b"," * 30_000 + b"\n" * 300_000, "no readings"),
        "short rows.csv": (b"time,v_pu" + b"," * 30_000 + b"\n1" * 9000, "far fewer cells"),
    }
    for name, (content, _) in cases.items():
        (tmp_path / name).write_bytes(content)
    with (tmp_path / "large.csv").open("wb") as sparse:
        sparse.truncate(limits.FILE_BYTES + 1)
    command = [sys.executable, "-c", CAPPED, *(tmp_path / name for name in cases)]
    *messages, peak_kb = subprocess.run(
        command, capture_output=True, text=True, check=True, timeout=60
    ).stdout.splitlines()
    for message, (_, words) in zip(messages, cases.values(), strict=True):
        assert words in message
    assert int(peak_kb) < 500_000


@pytest.mark.parametrize("limit", ["PARQUET_UNPACKED_BYTES", "HISTORY_CELLS", "HISTORY_ROWS"])
def test_parquet_is_judged_by_what_it_unpacks_to(limit, files, refusal, monkeypatch):
    source = files.parquet(pl.DataFrame({"time": range(1741910400, 1741930400), "v_pu": 1.0}))
    assert len(HistoryReader().read(source)) == 20_000
    monkeypatch.setattr(limits, limit, 19_999)
    assert "split" in refusal(HistoryReader().read, source).cause


def test_a_parquet_page_that_misstates_its_count_is_refused(files, refusal):
    data = files.parquet(pl.DataFrame({"time": [1741910400, 1741910460], "v_pu": [1.0, None]})).read()
    two_values, minus_two = b"\x2c\x15\x04", b"\x2c\x15\x03"  # How a data page's header starts.
    assert two_values in data
    assert "damaged" in refusal(HistoryReader().read, files.text(data.replace(two_values, minus_two))).cause


def test_too_many_buses_are_refused(files, refusal):
    buses = "bus,base_kv\n" + "".join(f"{n},10\n" for n in range(limits.BUSES + 1))
    assert "50,000" in refusal(read_network, [files.text(buses), files.text(BRANCHES)]).cause


@pytest.mark.parametrize("name", ["../a.csv", "/etc/a.csv", "C:\\a.csv", "a\\..\\..\\b.csv"])
def test_a_zip_cannot_name_a_file_outside_itself(name, files, refusal):
    assert "outside" in refusal(open_zip, files.zip({name: ""})).cause


def damaged(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        place = chance.randrange(len(data))
        piece = chance.choice(
            [b"", chance.randbytes(1), bytes([chance.choice(b'",;\n\r .-9e:/')]), b"9" * 30]
        )
        data[place : place + chance.choice([0, 1, 1, 4])] = piece
    return bytes(data)


def test_damaged_files_give_an_input_error_or_a_result(files, network):
    buses = files.text("bus,base_kv\n1,10\n2,10\n")
    frame = pl.DataFrame({"time": [1741910400, 1741910460], "bus": ["1", "2"], "v_pu": [1.0, None]})
    samples = [
        (HISTORY.encode(), lambda source: HistoryReader(network).read(source)),
        (files.parquet(frame).read(), lambda source: HistoryReader().read(source)),
        (
            files.workbook(A=[frame.columns, *frame.rows()]).read(),
            lambda source: HistoryReader().read(source),
        ),
        (FAULTS.encode(), lambda source: read_faults(source, network=network)),
        (BRANCHES.encode(), lambda source: read_network([buses, source]).branches),
        (files.zip({"a.csv": HISTORY}).read(), open_zip),
    ]
    chance = random.Random(0)
    for data, reader in samples:
        assert len(reader(Source.from_bytes("file", data))) > 0
        for _ in range(60):
            with suppress(InputError):
                reader(Source.from_bytes("file", damaged(data, chance)))
