"""COMTRADE waveform records (IEEE C37.111, revisions 1991, 1999 and 2013)."""

from gridgene.formats.comtrade.reader import SUFFIXES, RecordFiles, find_records, read_records
from gridgene.formats.comtrade.record import AnalogChannel, Record
from gridgene.formats.comtrade.writer import write_record

__all__ = [
    "SUFFIXES",
    "AnalogChannel",
    "Record",
    "RecordFiles",
    "find_records",
    "read_records",
    "write_record",
]
