"""The last few days of judged rows, kept so that they can be explained anew and learnt from later."""

from dataclasses import dataclass

import numpy as np

from gridgene.compiling import kernel
from gridgene.readings import TIME
from gridgene.warning.signature.library import WITNESSES, Library
from gridgene.warning.signature.residuals import Rows


@dataclass
class Window:
    """Only the first `count` rows of each array are in use."""

    times: np.ndarray
    variables: np.ndarray  # (rows, variables)
    missing: np.ndarray
    is_complete: np.ndarray
    is_learnable: np.ndarray
    sensed: np.ndarray
    misfits: np.ndarray  # (rows,) the sum of the measurements' squared innovations
    raw_scores: np.ndarray  # (rows, channels)
    scores: np.ndarray  # the same, with missing readings taken to share in the strong suspects' effects
    count: int = 0
    staged: int = 0  # the end of the rows that are waiting
    resumed: int = 0  # the first row since a gap or a wide outage

    @classmethod
    def empty(cls, rows: int, variables: int, channels: int, regulators: int) -> "Window":
        return cls(
            np.zeros(rows, TIME),
            np.zeros((rows, variables), np.float32),
            np.zeros((rows, variables), bool),
            np.zeros(rows, bool),
            np.zeros(rows, bool),
            np.zeros((rows, regulators), np.float32),
            np.zeros(rows, np.float32),
            np.zeros((rows, channels), np.float32),
            np.zeros((rows, channels), np.float32),
        )

    @property
    def room(self) -> int:
        return len(self.times) - self.count

    def stage(self, times: np.ndarray, rows: Rows, is_learnable: bool) -> slice:
        """Put rows after the last in use. They come into use as `count` is moved on."""
        staged = slice(self.count, self.count + len(rows))
        self.staged = staged.stop
        self.times[staged] = times
        self.variables[staged] = rows.variables
        self.missing[staged] = rows.missing
        self.is_complete[staged] = rows.is_complete
        self.is_learnable[staged] = is_learnable
        self.sensed[staged] = rows.sensed
        return staged

    def rows(self, rows: slice) -> Rows:
        return Rows(self.variables[rows], self.missing[rows], self.is_complete[rows], self.sensed[rows])

    def restate(self, rows: Rows) -> None:
        """Replace all the rows up to the last staged. One without a solution counts as missing."""
        used = slice(0, self.staged)
        self.missing[used] |= np.isnan(rows.variables)
        self.variables[used] = np.nan_to_num(rows.variables)
        self.sensed[used] = np.nan_to_num(rows.sensed)

    def forget(self, oldest: int) -> None:
        for array in vars(self).values():
            if isinstance(array, np.ndarray):
                array[: self.count - oldest] = array[oldest : self.count]
        self.count = self.staged = self.count - oldest
        self.resumed = max(self.resumed - oldest, 0)

    def drivers(
        self,
        rows: slice,
        library: Library,
        columns: np.ndarray,
        witnesses: np.ndarray,
        level: np.ndarray | None = None,
    ) -> np.ndarray:
        """(rows, columns) each hypothesis's driver, or 0 where it cannot be observed.

        With the variables' `level`, a centred hypothesis's driver is taken about it.
        """
        sources = library.drivers[columns]
        centres = np.zeros(len(columns)) if level is None else level[sources] * library.is_centred[columns]
        variables = self.variables[rows]
        drivers = np.empty((len(variables), len(sources)), np.float32)
        _fill_drivers(
            variables,
            self.missing[rows].view(np.uint8),
            self.is_complete[rows],
            sources,
            centres.astype(np.float32),
            library.driver_scales[columns],
            library.is_primary[columns],
            witnesses[columns],
            drivers,
        )
        return drivers


@kernel
def _fill_drivers(
    variables: np.ndarray,
    missing: np.ndarray,
    is_complete: np.ndarray,
    sources: np.ndarray,
    centres: np.ndarray,
    scales: np.ndarray,
    is_primary: np.ndarray,
    witnesses: np.ndarray,
    drivers: np.ndarray,
) -> None:
    for row in range(len(variables)):
        values = variables[row]
        absent = missing[row]
        is_partial = not is_complete[row]
        for column in range(len(sources)):
            source = np.uint64(sources[column])
            lost = absent[np.uint64(witnesses[column, 0])] + absent[np.uint64(witnesses[column, 1])]
            if lost:  # It takes three of the four, so the others seldom matter.
                lost += absent[np.uint64(witnesses[column, 2])] + absent[np.uint64(witnesses[column, 3])]
            is_hidden = (2 * lost > WITNESSES) | (absent[source] > 0) | (is_partial & is_primary[column])
            drivers[row, column] = 0 if is_hidden else (values[source] - centres[column]) * scales[column]
