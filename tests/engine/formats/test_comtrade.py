import csv
import io
import random
import struct
import zipfile
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import comtrade
import numpy as np
import pytest

from gridgene.diagnosis.recordings import describe_recording
from gridgene.errors import InputError
from gridgene.formats.comtrade import AnalogChannel, Record, read_records, samples, write_record
from gridgene.formats.source import Source

CONFIG = """North,Relay 7,1999
3,2A,1D
1,VA,A,,kV,0.5,1,0,-32767,32767,100,1,S
2,IA,A,,A,2,0,0,-32767,32767,100,1,P
1,Trip,,,0
50
1
1000,3
02/03/2024,10:20:05.250000
02/03/2024,10:20:05.251000
ASCII
1
"""
DATA = "1,0,2,10,0\n2,1000,4,20,0\n3,2000,6,30,1\n"
VALUES = [[2, 20], [3, 40], [4, 60]]
FORMATS = {"BINARY": ("h", -(2**15)), "BINARY32": ("i", -(2**31)), "FLOAT32": ("f", -3.4028234e38)}


def read_files(**files):
    sources = [
        Source(name.replace("_", "."), content.encode() if isinstance(content, str) else content)
        for name, content in files.items()
    ]
    return read_records(sources)


def read(config=CONFIG, data=DATA):
    [record] = read_files(r_cfg=config, r_dat=data)
    return record


def binary(code="h", rows=((2, 10, 0), (4, 20, 0), (6, 30, 1))):
    return b"".join(struct.pack(f"<II2{code}H", n + 1, n * 1000, *row) for n, row in enumerate(rows))


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("config", "data"),
    [
        (CONFIG, DATA),
        (CONFIG.replace("\n", "\r\n") + "\x1a", DATA.replace("\n", "\r\n\r\n") + "\x1a"),
        (CONFIG.replace("\n", "\r"), DATA.replace("\n", "\r")),
        ("\ufeff" + CONFIG.replace(",", " , "), "\ufeff" + DATA.replace(",", ", ").strip()),
        (CONFIG.encode("utf-16"), DATA.replace("\n", ",\n")),
        (CONFIG, "1,,2,10,0\n2,,4,20,0\n3,,6,30,1\n"),
        (CONFIG.replace(",0,-32767", ",,-32767"), DATA),
        (CONFIG.replace("50\n1\n1000,", "50.000\n1\n1000.000,"), DATA.replace(",2,", ",2.0e0,")),
        (CONFIG.replace(":05.", ":5."), DATA),
        (CONFIG.replace("1\n1000,3", "0\n0,3"), DATA),
        (CONFIG.replace("1\n1000,3", "0\n0,3").replace("ASCII\n1", "ASCII\n100"), DATA.replace("000,", "0,")),
        (
            CONFIG.replace("1\n1000,3", "0\n0,3").replace("0000\n", "0000000\n"),
            DATA.replace("000,", "000000,"),
        ),
        (CONFIG.replace("1000,3", "1000,2"), DATA),
        (CONFIG.replace("1000,3", "1000,4"), DATA + "4,3000,8"),
        (CONFIG.replace("1000,3", "1000,4").replace("ASCII", "binary"), binary() + b"\x04\0\0\0\x01"),
        (CONFIG.replace("ASCII", "BINARY"), binary() + b"\x1a" * 100),
        *((CONFIG.replace("ASCII", name), binary(code)) for name, (code, _) in FORMATS.items()),
    ],
    ids=lambda _: "",
)
def test_a_record_as_devices_write_it_reads_as_a_clean_one(config, data):
    record = read(config, data)
    assert record.analog.tolist() == VALUES
    assert record.times_s == pytest.approx([0, 0.001, 0.002])
    assert record.status.tolist() == [[False], [False], [True]]
    assert (record.station, record.start.isoformat()) == ("North", "2024-03-02T10:20:05.250000")
    assert [channel.to_primary for channel in record.channels] == [100, 1]


def test_the_1991_revision_puts_the_month_first():
    config = CONFIG.replace(",1999", "").replace(",100,1,S", "").replace("/2024", "/94").removesuffix("1\n")
    record = read(config, DATA.replace(",4,", ",999999,"))
    assert (record.revision, record.start.date().isoformat()) == ("1991", "1994-02-03")
    assert np.isnan(record.analog[1, 0])


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("ASCII", DATA.replace(",4,", ",99999,")),
        ("ASCII", DATA.replace(",4,", ",,")),
        *(
            (name, binary(code, ((2, 10, 0), (marker, 20, 0), (6, 30, 1))))
            for name, (code, marker) in FORMATS.items()
        ),
    ],
    ids=lambda _: "",
)
def test_missing_values_are_not_numbers(name, data):
    np.testing.assert_equal(
        read(CONFIG.replace("ASCII", name), data).analog, [[2, 20], [np.nan, 40], [4, 60]]
    )


@pytest.mark.parametrize(
    ("last_stamp", "last_s"), [(101_000, 0.101), (2_000, 0.002), (0, 0.101), (5_001_000, 5.001)]
)
def test_each_sample_follows_by_its_own_rate_unless_the_timestamps_say_otherwise(last_stamp, last_s):
    config = CONFIG.replace("1\n1000,3", "2\n1000,2\n10,3")
    assert read(config, DATA.replace("2000", str(last_stamp))).times_s == pytest.approx([0, 0.001, last_s])


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("Подстанция Северная", "cp1251"), ("220kV母线电压", "gbk"), ("Estação de Medição", "latin-1")],
)
def test_names_in_other_scripts(name, encoding):
    assert read(CONFIG.replace("North", name).encode(encoding)).station == name


def test_an_unset_clock_is_noted_and_the_waveform_kept():
    record = read(CONFIG.replace("02/03/2024", "00/00/0000"))
    assert (record.start, record.analog.tolist()) == (None, VALUES)
    assert "start time" in record.notes[0]


def test_records_are_paired_in_any_case_in_zips_and_in_combined_files():
    combined = (
        f"--- file type: CFG ---\n{CONFIG.replace('ASCII', 'BINARY')}--- file type: DAT BINARY: 42 ---\r\n"
    )
    records = read_files(
        A_DAT=DATA,
        a_Cfg=CONFIG,
        a_hdr="notes",
        b_CFF=combined.encode() + binary(),
        c_zip=zipped({"x/r.cfg": CONFIG, "x/r.dat": DATA}),
        d_zip=zipped({"x/r.cfg": CONFIG.replace("ASCII", "BINARY"), "x/r.dat": binary()}),
    )
    assert [record.analog.tolist() for record in records] == [VALUES] * 4


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"r_cfg": CONFIG}, r"r.cfg: .* needs its .dat"),
        ({"r_dat": DATA}, r"r.dat: .* needs its .cfg"),
        ({"r_txt": DATA}, "no COMTRADE record"),
        ({"r_cff": CONFIG}, "needs a `file type: CFG`"),
        ({"r_cfg": CONFIG[:100], "r_dat": DATA}, "r.cfg"),
        ({"r_cfg": CONFIG.replace("0.5", "half"), "r_dat": DATA}, "row 3, multiplier: 'half'"),
        ({"r_cfg": CONFIG.replace("0.5", "0,5"), "r_dat": DATA}, "row 3: .* holds a comma"),
        ({"r_cfg": CONFIG.replace("2A", "999999999A"), "r_dat": DATA}, "limit of 10,000"),
        ({"r_cfg": CONFIG + " " * 2_000_000, "r_dat": DATA}, "limit is 2 MB"),
        ({"r_cfg": CONFIG, "r_dat": ""}, "r.dat: .* no whole sample"),
        ({"r_cfg": CONFIG, "r_dat": DATA.replace(",20,", ",x,")}, "r.dat, row 2, column 4: 'x'"),
        ({"r_cfg": CONFIG, "r_dat": DATA.replace(",20,", ",")}, "row 2: 4 fields"),
        ({"r_cfg": CONFIG.replace("ASCII", "BINARY"), "r_dat": DATA * 9}, "not the BINARY data"),
        ({"r_cfg": CONFIG.replace("1000,3", "0,3"), "r_dat": DATA.replace("2000", "")}, "sample 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(files, message):
    with pytest.raises(InputError, match=message):
        read_files(**files)


def test_a_declared_length_allocates_nothing_and_a_real_one_has_a_limit(monkeypatch):
    assert "declares 999,999,999,999" in read(CONFIG.replace("1000,3", "1000,999999999999")).notes[0]
    monkeypatch.setattr(samples, "MAX_VALUES", 14)
    with pytest.raises(InputError, match="15 values are over the limit"):
        read()


def sample_record(data_format):
    times_s = np.arange(90) / 1000
    analog = 100 * np.cos(2 * np.pi * (50 * times_s[:, None] - np.arange(3) / 3))
    analog[45:, 0] *= 0.3
    analog[7, 1] = np.nan
    start = datetime(2026, 1, 2, 3, 4, 5, 678901, timezone(-timedelta(hours=3, minutes=30)))
    return Record(
        station="Süd",
        channels=tuple(AnalogChannel(f"V{phase}", "V", phase, "bus", 60) for phase in "ABC"),
        times_s=times_s,
        analog=analog,
        nominal_hz=50,
        start=start,
        trigger=start + timedelta(seconds=0.045),
        status_names=tuple(f"S{n}" for n in range(19)),
        status=np.random.default_rng(0).random((90, 19)) < 0.5,
        data_format=data_format,
    )


@pytest.mark.parametrize("even", [True, False])
@pytest.mark.parametrize("data_format", ["ASCII", *FORMATS])
def test_what_is_written_reads_back(data_format, even):
    written = sample_record(data_format)
    if not even:
        written = replace(written, times_s=written.times_s**2 * 1e6)
    record = read(*write_record(written))
    np.testing.assert_allclose(record.analog, written.analog, atol=0.002)
    np.testing.assert_allclose(record.times_s, written.times_s, atol=2e-6)
    np.testing.assert_equal(record.status, written.status)
    for field in ("station", "channels", "start", "trigger", "status_names", "notes"):
        assert getattr(record, field) == getattr(written, field)


@pytest.mark.parametrize("data_format", ["ASCII", *FORMATS])
def test_another_reader_agrees_with_what_is_written(data_format, tmp_path):
    written = sample_record(data_format)
    for suffix, content in zip(("cfg", "dat"), write_record(written), strict=True):
        (tmp_path / f"r.{suffix}").write_bytes(content)
    theirs = comtrade.load(str(tmp_path / "r.cfg"), encoding="utf-8")
    np.testing.assert_allclose(np.transpose(theirs.analog)[8:], written.analog[8:], atol=0.002)
    np.testing.assert_equal(np.transpose(theirs.status), written.status)


def mutated(content, generator):
    pieces = [b"", b",", b"\n", b"-1", b"0", b"1e308", b"1e-320", b"nan", b"9" * 30, b"\xff\0"]
    for _ in range(generator.randint(1, 3)):
        place = generator.randrange(len(content) + 1)
        piece = generator.choice([*pieces, generator.randbytes(2)])
        content = content[:place] + piece + content[place + generator.choice([0, 1, 1, 2, 5, 5000]) :]
    return content


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("data_format", ["ASCII", *FORMATS])
def test_damaged_bytes_give_a_record_or_a_clear_error(data_format):
    generator = random.Random(data_format)
    config, data = write_record(replace(sample_record(data_format), status=None, status_names=()))
    survivors = 0
    for _ in range(250):
        with suppress(InputError):
            damaged = [config, data]
            which = generator.randrange(2)
            damaged[which] = mutated(damaged[which], generator)
            record = read(*damaged)
            assert (np.diff(record.times_s) > 0).all()
            assert record.analog.shape == (describe_recording(record).samples, len(record.channels))
            survivors += 1
    assert 20 < survivors < 240


def test_public_records_load_and_agree_with_the_comtrade_package_where_it_is_right(corpus):
    compared = 0
    for row in csv.DictReader((corpus / "comtrade/manifest.csv").read_text("utf-8").splitlines()):
        path = corpus / "comtrade" / row["file"]
        [record] = read_records(map(Source.from_path, path.parent.glob(f"{path.stem}.*")))
        assert len(record.times_s) == int(row["samples_in_dat"]), path
        if not row["comtrade_vs_independent_parse"]:
            continue
        theirs = comtrade.load(
            str(path),
            encoding=row["encoding"].replace("ascii", "utf-8"),
            use_numpy_arrays=True,
            use_double_precision=True,
            ignore_warnings=True,
        )
        count = theirs.total_samples
        known = ~np.isnan(record.analog[:count])  # It knows only one of the two markers of missing text.
        np.testing.assert_allclose(
            record.analog[:count][known],
            np.transpose(theirs.analog)[known],
            rtol=1e-6,
            atol=1e-5,
            err_msg=str(path),
        )
        assert known.all() or "missing" in path.name or path.name == "test2.cfg"
        assert record.status[:count].T.tolist() == [list(channel) for channel in theirs.status], path
        assert [channel.name for channel in record.channels] == theirs.analog_channel_ids
        if int(row["nrates"]) <= 1:
            np.testing.assert_allclose(record.times_s[:count], theirs.time - theirs.time[0], atol=1e-6)
        compared += 1
    assert compared == 23


def test_multi_rate_times_match_the_recorders_own_timestamps(corpus):
    path = corpus / "comtrade/py3comtrade/ymz.dat"
    [record] = read_records(map(Source.from_path, [path, path.with_suffix(".cfg")]))
    stamps_us = np.fromfile(path, "<u2").reshape(2977, -1)[:, 2:4] @ [1, 65536]
    np.testing.assert_allclose(record.times_s * 1e6, stamps_us - stamps_us[0], atol=1)


def test_padding_and_a_placeholder_date_are_not_passed_on():
    record = read(CONFIG.replace("VA,", "VA\0\0,").replace("02/03/2024", "31/12/9999"))
    assert (record.channels[0].name, record.start) == ("VA", None)
