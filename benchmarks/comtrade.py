"""Reads COMTRADE records beside the `comtrade` package, in the faster of its two modes.

The records are the public ones under GRIDGENE_CORPUS that the package can load once it is told their
encoding; without that folder, they are written here. Both readers go from files to scaled arrays.
"""

import csv
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import comtrade
import numpy as np

from benchmarks.result import Result, best_seconds
from gridgene.formats.comtrade import SUFFIXES, AnalogChannel, Record, read_records, write_record
from gridgene.formats.source import Source

TARGET = 5


def run(scale: float) -> Result:
    with TemporaryDirectory() as folder:
        corpus = os.environ.get("GRIDGENE_CORPUS")
        encodings = _public_records(Path(corpus) / "comtrade") if corpus else _written_records(Path(folder))
        files = {
            path: [f for f in path.parent.glob(f"{path.stem}.*") if f.suffix.lower() in SUFFIXES]
            for path in encodings
        }
        work = list(encodings) * max(1, round(scale))

        def ours(path: Path) -> Record:
            return read_records(map(Source.from_path, files[path]))[0]

        def theirs(path: Path, arrays: bool) -> comtrade.Comtrade:
            return comtrade.load(
                str(path), encoding=encodings[path], use_numpy_arrays=arrays, ignore_warnings=True
            )

        agree = all(_agree(ours(path), theirs(path, True)) for path in encodings)
        our_s = best_seconds(lambda: [ours(path).name for path in work])
        peer_s = min(
            best_seconds(lambda: [theirs(path, True).station_name for path in work], repeats=3),
            best_seconds(lambda: [theirs(path, False).station_name for path in work], repeats=1),
        )
    return Result(
        target=f"at least {TARGET} times the comtrade package",
        met=agree and peer_s / our_s >= TARGET,
        ratio=peer_s / our_s,
        figures={
            "records": len(work),
            "public": bool(corpus),
            "ours_s": our_s,
            "peer_s": peer_s,
            "agree": agree,
        },
    )


def _public_records(folder: Path) -> dict[Path, str]:
    rows = csv.DictReader((folder / "manifest.csv").read_text("utf-8").splitlines())
    return {
        folder / row["file"]: row["encoding"].replace("ascii", "utf-8")
        for row in rows
        if row["comtrade_vs_independent_parse"]
    }


def _written_records(folder: Path) -> dict[Path, str]:
    channels = tuple(AnalogChannel(f"U{number}", "V") for number in range(16))
    generator = np.random.default_rng(0)
    for data_format, samples in {
        "ASCII": 2_000,
        "BINARY": 20_000,
        "BINARY32": 20_000,
        "FLOAT32": 20_000,
    }.items():
        values = generator.normal(size=(samples, len(channels)))
        record = Record("", channels, np.arange(samples) / 4000, values, 50, data_format=data_format)
        for suffix, content in zip(("cfg", "dat"), write_record(record), strict=True):
            (folder / f"{data_format}.{suffix}").write_bytes(content)
    return dict.fromkeys(sorted(folder.glob("*.cfg")), "utf-8")


def _agree(ours: Record, theirs: comtrade.Comtrade) -> bool:
    """On what both hold: the package drops undeclared samples and misses one missing-value marker."""
    values = ours.analog[: theirs.total_samples]
    tolerance = 1e-6 * np.nan_to_num(np.abs(values)).max(axis=0)
    return bool((np.isnan(values) | (np.abs(values - np.transpose(theirs.analog)) <= tolerance)).all())
