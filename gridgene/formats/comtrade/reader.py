"""Finds the records among a user's files, and reads them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from gridgene.errors import InputError
from gridgene.formats.comtrade.config import Config, parse_config
from gridgene.formats.comtrade.record import Record
from gridgene.formats.comtrade.samples import (
    MAX_TEXT_BYTES,
    MAX_VALUES,
    Samples,
    check_declared,
    parse_samples,
)
from gridgene.formats.comtrade.timing import time_axis
from gridgene.formats.limits import MEGABYTE
from gridgene.formats.source import Source, check_size, unzipped
from gridgene.formats.text import decode

SUFFIXES = (".cfg", ".dat", ".cff")
MAX_CONFIG_BYTES = 2 * MEGABYTE

_SECTION = re.compile(
    rb"--[ \t]{0,9}file type[: \t]{1,9}(CFG|INF|HDR|DAT)[^\r\n]{0,80}(?:\r\n?|\n)", re.IGNORECASE
)


@dataclass(frozen=True)
class RecordFiles:
    """A .cfg with its .dat, or a .cff alone."""

    config: Source
    data: Source | None = None

    @property
    def size(self) -> int:
        return self.config.size + (self.data.size if self.data else 0)

    def read(self, encoding: str = "") -> Record:
        """`encoding` is that of the configuration. By default it is detected."""
        config, data = self._parts(encoding)
        samples = parse_samples(data, config)
        times_s, timing_notes = time_axis(samples.timestamps, config, data.name)
        notes = (*_irregularities(config, samples), *timing_notes)
        return replace(
            self._without_samples(config),
            times_s=times_s,
            analog=samples.analog,
            status=samples.status,
            notes=notes,
        )

    def read_header(self, encoding: str = "") -> Record:
        """The record with no samples, which costs no memory however long it is."""
        config, data = self._parts(encoding)
        check_declared(data, config)
        return self._without_samples(config)

    def _parts(self, encoding: str) -> tuple[Config, Source]:
        config_file, data = (self.config, self.data) if self.data else _split_combined(self.config)
        return parse_config(_decode(config_file, encoding), self.config.name), data

    def _without_samples(self, config: Config) -> Record:
        return Record(
            station=config.station,
            channels=config.channels,
            times_s=np.empty(0),
            analog=np.empty((0, len(config.channels))),
            nominal_hz=config.nominal_hz,
            start=config.start,
            trigger=config.trigger,
            device=config.device,
            status_names=config.status_names,
            name=self.config.name,
            revision=config.revision,
            data_format=config.data_format,
        )


def find_records(sources: Iterable[Source]) -> list[RecordFiles]:
    """Pairs files by name, in any letter case, inside zips too. Other files, such as .hdr, are passed over.

    Zips from several recorders may use the same names; those pair in the order given.
    """
    files: dict[str, dict[str, list[Source]]] = defaultdict(lambda: defaultdict(list))
    for source in unzipped(sources):
        if source.suffix in SUFFIXES:
            files[source.name.lower().removesuffix(source.suffix)][source.suffix].append(source)
    found = []
    for alike in files.values():
        configs = alike[".cfg"]
        data = alike[".dat"]
        if len(configs) != len(data):
            lone, lacking = (configs[-1], ".dat") if len(configs) > len(data) else (data[-1], ".cfg")
            raise InputError(f"a COMTRADE record also needs its {lacking} file, named alike", file=lone.name)
        found += [*map(RecordFiles, configs, data), *map(RecordFiles, alike[".cff"])]
    return found


def read_records(sources: Iterable[Source], encoding: str = "") -> list[Record]:
    """Every record among `sources`. To hold one at a time in memory, use `find_records`."""
    records = []
    values = 0
    for files in find_records(sources):
        records.append(record := files.read(encoding))
        values += record.times_s.size * (2 + len(record.channels) + len(record.status_names))
        if values > MAX_VALUES:
            raise InputError(f"the records together pass {MAX_VALUES:,} values; send fewer", file=record.name)
    if not records:
        raise InputError("there is no COMTRADE record here: give a .cfg with its .dat, or a .cff")
    return records


def _decode(source: Source, encoding: str) -> str:
    check_size(source.size, MAX_CONFIG_BYTES, "the configuration holds", source.name)
    text = decode(source.read(), encoding, source.name)
    return text.replace("\0", " ")  # Names may be padded with NUL, which no database stores.


def _split_combined(source: Source) -> tuple[Source, Source]:
    """The configuration and the data of a .cff, whose sections each open with `--- file type: CFG ---`."""
    check_size(source.size, MAX_TEXT_BYTES, "the file holds", source.name)
    content = source.read()
    markers = _SECTION.finditer(content)
    opening = next(markers, None)
    closing = next(markers, None)
    data = closing
    while data and data[1].upper() != b"DAT":
        data = next(markers, None)
    if not (opening and closing and data and opening[1].upper() == b"CFG"):
        raise InputError("a .cff needs a `file type: CFG` section and then a DAT section", file=source.name)
    config = content[opening.end() : closing.start()].rstrip(b"-")
    return Source(source.name, config), Source(source.name, content[data.end() :])


def _irregularities(config: Config, samples: Samples) -> Iterable[str]:
    count = len(samples.timestamps)
    declared = config.rates[-1].last_sample
    if count != declared:
        yield f"The file holds {count:,} samples and declares {declared:,}."
    if samples.lost:
        yield f"The sample numbers show that {samples.lost:,} rows are lost. They count as missing."
    if samples.truncated:
        yield "The last sample is cut short and was left out."
    if config.start is None:
        yield "The start time is not a date and time."
