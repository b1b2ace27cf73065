"""Curves whose values are in files. They are written into the script, since OpenDSS may open no file."""

from dataclasses import dataclass

import numpy as np

from gridgene.errors import InputError
from gridgene.formats.opendss.syntax import Parameter, parameters, statements
from gridgene.formats.opendss.vocabulary import FILE_PROPERTIES
from gridgene.formats.source import Source

_BINARY = {"sngfile": "<f4", "dblfile": "<f8"}
# The properties that the columns of a whole curve's file stand for.
_COLUMNS = {"xycurve": ("xarray", "yarray"), "growthshape": ("year", "mult")}


@dataclass(frozen=True)
class FileReference:
    name: str
    form: str  # file, csvfile, pqcsvfile, sngfile or dblfile
    column: int = 1
    has_header: bool = False


def file_reference(word: Parameter) -> FileReference | None:
    """The file in `csvfile=a.csv` or in `mult=(file=a.csv col=2 header=yes)`."""
    if word.name in FILE_PROPERTIES:
        return FileReference(word.value, word.name)
    if "=" not in word.value or not (words := parameters(word.value)):
        return None
    options = {one.name.lower()[:1]: one.value.lower() for one in words[1:]}
    column = options.get("c", "")
    has_header = options.get("h", "").startswith(("y", "t"))
    return FileReference(
        words[0].value, words[0].name.lower(), int(column) if column.isdecimal() else 1, has_header
    )


def curve_settings(
    kind: str, name: str, reference: FileReference, source: Source, encoding: str
) -> list[str]:
    """What stands for the property `name` of an object of class `kind`: nothing, if there are no numbers."""
    try:
        table = _table(reference, source, encoding)
        if name not in FILE_PROPERTIES:
            columns = {name: table[:, reference.column - 1]}
        elif kind in _COLUMNS:
            columns = dict(zip(_COLUMNS[kind], table.reshape(-1, 2).T, strict=True))
        elif name == "pqcsvfile":
            columns = {"mult": table[:, -2], "qmult": table[:, -1]}
        else:
            columns = {"mult": table[:, -1]}  # after the hour, if there is one
    except (InputError, ValueError, IndexError):
        return []
    return [
        f"{key}=[{' '.join(map(repr, values.tolist()))}]" for key, values in columns.items() if len(values)
    ]


def _table(reference: FileReference, source: Source, encoding: str) -> np.ndarray:
    if reference.form in _BINARY:
        return np.frombuffer(source.read(), _BINARY[reference.form])[:, None]
    rows = [[word.value for word in words] for _, words in statements(source, encoding)]
    return np.array(rows[reference.has_header :], float)
