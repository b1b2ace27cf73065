"""Finds the records among a user's files, and reads them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import charset_normalizer

from gridgene.errors import InputError
from gridgene.formats.comtrade.config import Config, parse_config
from gridgene.formats.comtrade.record import Record
from gridgene.formats.comtrade.samples import MAX_TEXT_BYTES, MAX_VALUES, Samples, parse_samples
from gridgene.formats.comtrade.timing import time_axis
from gridgene.formats.limits import MEGABYTE
from gridgene.formats.source import Source, check_size, unzipped

SUFFIXES = (".cfg", ".dat", ".cff")
MAX_CONFIG_BYTES = 2 * MEGABYTE
# A configuration has too few words to choose among all encodings, so these are the ones recorders use.
ENCODINGS = ["ascii", "utf_8", "utf_16", "gb18030", "cp1251", "cp1252", "cp932", "latin_1"]

_SECTION = re.compile(
    rb"--[ \t]{0,9}file type[: \t]{1,9}(CFG|INF|HDR|DAT)[^\r\n]{0,80}(?:\r\n?|\n)", re.IGNORECASE
)


@dataclass(frozen=True)
class RecordFiles:
    """A .cfg with its .dat, or a .cff alone."""

    config: Source
    data: Source | None = None

    def read(self) -> Record:
        config_file, data = (self.config, self.data) if self.data else _split_combined(self.config)
        config = parse_config(_decode(config_file), self.config.name)
        samples = parse_samples(data, config)
        times_s, timing_notes = time_axis(samples.timestamps, config, data.name)
        return Record(
            station=config.station,
            channels=config.channels,
            times_s=times_s,
            analog=samples.analog,
            nominal_hz=config.nominal_hz,
            start=config.start,
            trigger=config.trigger,
            device=config.device,
            status_names=config.status_names,
            status=samples.status,
            name=self.config.name,
            revision=config.revision,
            data_format=config.data_format,
            notes=(*_irregularities(config, samples), *timing_notes),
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
        configs, data = alike[".cfg"], alike[".dat"]
        if len(configs) != len(data):
            lone, lacking = (configs[-1], ".dat") if len(configs) > len(data) else (data[-1], ".cfg")
            raise InputError(f"a COMTRADE record also needs its {lacking} file, named alike", file=lone.name)
        found += [*map(RecordFiles, configs, data), *map(RecordFiles, alike[".cff"])]
    return found


def read_records(sources: Iterable[Source]) -> list[Record]:
    """Every record among `sources`. To hold one at a time in memory, use `find_records`."""
    records = []
    values = 0
    for files in find_records(sources):
        records.append(record := files.read())
        values += record.times_s.size * (2 + len(record.channels) + len(record.status_names))
        if values > MAX_VALUES:
            raise InputError(f"the records together pass {MAX_VALUES:,} values; send fewer", file=record.name)
    if not records:
        raise InputError("there is no COMTRADE record here: give a .cfg with its .dat, or a .cff")
    return records


def _decode(source: Source) -> str:
    check_size(source.size, MAX_CONFIG_BYTES, "the configuration holds", source.name)
    match = charset_normalizer.from_bytes(source.read(), cp_isolation=ENCODINGS, threshold=1.0).best()
    if match is None:
        raise InputError("the configuration is not text", file=source.name)
    return str(match).replace("\0", " ")  # Names may be padded with NUL, which no database stores.


def _split_combined(source: Source) -> tuple[Source, Source]:
    """The configuration and the data of a .cff, whose sections each open with `--- file type: CFG ---`."""
    check_size(source.size, MAX_TEXT_BYTES, "the file holds", source.name)
    content = source.read()
    markers = _SECTION.finditer(content)
    opening, closing = next(markers, None), next(markers, None)
    data = closing
    while data and data[1].upper() != b"DAT":
        data = next(markers, None)
    if not (opening and closing and data and opening[1].upper() == b"CFG"):
        raise InputError("a .cff needs a `file type: CFG` section and then a DAT section", file=source.name)
    config = content[opening.end() : closing.start()].rstrip(b"-")
    return Source(source.name, config), Source(source.name, content[data.end() :])


def _irregularities(config: Config, samples: Samples) -> Iterable[str]:
    count, declared = len(samples.timestamps), config.rates[-1].last_sample
    if count != declared:
        yield f"The file holds {count:,} samples and declares {declared:,}."
    if samples.truncated:
        yield "The last sample is cut short and was left out."
    if config.start is None:
        yield "The start time is not a date and time."
