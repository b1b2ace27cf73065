"""The window's scores, as the hypotheses are to see them: less slow drift, and with blanks filled fairly."""

from dataclasses import dataclass, field

import numpy as np

from gridgene.warning.signature.library import Geometry
from gridgene.warning.signature.residuals import Layout
from gridgene.warning.signature.window import Window

_MIN_SEEN = 0.05  # of a shape's energy, for its size in a row to be estimated
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # Multiplying by this scrambles a time's bits.


@dataclass
class EvidenceState:
    witnesses: np.ndarray  # (hypotheses, a few) see `Geometry.witnesses`
    drift: np.ndarray  # (3, channels) the scores' slow part, and what it was at the last two marks
    strong: list[int] = field(default_factory=list)  # hypotheses that stand out in single samples


class Evidence:
    def __init__(self, layout: Layout, geometry: Geometry, window: Window, state: EvidenceState) -> None:
        self._layout = layout
        self.geometry = geometry
        self.library = geometry.library
        self.is_injection = layout.channels.is_injection
        self.window = window
        self.state = state
        self._mixed = np.empty((len(window.times), len(self.library.table.wide)), np.float32)
        self._mixed_rows = 0
        self._mixed_under: tuple[Geometry, np.datetime64] | None = None

    def score(self, rows: slice) -> None:
        """Whiten some of the window's rows."""
        window = self.window
        baseline = self.geometry.baseline
        innovations = self._layout.innovations(baseline, window.variables[rows], window.missing[rows])
        measured = innovations[:, ~self.is_injection[baseline.judged_channels]]
        window.misfits[rows] = np.vecdot(measured, measured)
        window.raw_scores[rows] = baseline.scores(innovations)
        self.complete(rows)

    def complete(self, rows: slice) -> None:
        """A blank is first filled as if all were well. Beside a strong defect that looks like another."""
        window = self.window
        scores = window.scores[rows]
        scores[:] = window.raw_scores[rows]
        for column in self.state.strong:
            shape = self.library.shapes(np.array([column]))[0] / self.geometry.norms[column]
            moved, hidden = self.geometry.baseline.hidden_scores(shape, window.missing[rows])
            seen = 1 - hidden @ shape[moved]
            scores[:, moved] += (scores @ shape * (seen > _MIN_SEEN) / seen.clip(_MIN_SEEN))[:, None] * hidden

    def set_strong(self, columns: list[int]) -> bool:
        """True if that changed the scores."""
        if columns == self.state.strong:
            return False
        self.state.strong = columns
        self.complete(slice(0, self.window.staged))
        return True

    def waiting(self, end: int) -> np.ndarray:
        """(rows, channels) the scores of the staged rows up to `end`."""
        return self.window.scores[self.window.count : end] - self.state.drift[0]

    def admit(self, rows: int) -> None:
        """Take so many of the staged rows into use."""
        window = self.window
        for scores in (window.scores, window.raw_scores):
            scores[window.count : window.count + rows] -= self.state.drift[0]
        window.count += rows

    def drivers(self, rows: slice, columns: np.ndarray) -> np.ndarray:
        return self.window.drivers(rows, self.library, columns, self.state.witnesses)

    def weighted(self, u: np.ndarray, rows: slice, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the filters take: `u`, which is overwritten, and the centred drivers, times their weights."""
        level = self.geometry.baseline.moments.level
        drivers = self.window.drivers(rows, self.library, columns, self.state.witnesses, level)
        weights = self.weights(rows, columns)
        u *= weights
        drivers *= weights
        return u, drivers

    def weights(self, rows: slice, columns: np.ndarray) -> np.ndarray:
        """(rows, columns) Times these, a hypothesis's innovations are as noisy in one row as in another."""
        wide = len(self.library.table.wide)
        split = int(columns.searchsorted(wide))
        excesses = self.window.variables[rows, self._layout.noise_columns]
        weights = np.zeros((len(excesses), len(columns)), np.float32)
        if split:
            in_wide = self._wide_excesses(rows)
            weights[:, :split] = in_wide if split == wide else in_wide.take(columns[:split], axis=1)
        if excesses.size:
            own = self.library.own_noise[columns[split:] - wide]
            np.multiply(excesses.take(own, axis=1), own >= 0, out=weights[:, split:])
        weights += 1
        return np.reciprocal(np.sqrt(weights, out=weights), out=weights)

    def _wide_excesses(self, rows: slice) -> np.ndarray:
        """(rows, wide hypotheses) the excess noise along each. It is kept, since each mixes every source."""
        window = self.window
        basis = self.geometry, window.times[0]  # The window's first time changes when it forgets.
        if self._mixed_under != basis:
            self._mixed_under = basis
            self._mixed_rows = 0
        if self._mixed_rows < rows.stop:
            fresh = slice(self._mixed_rows, window.staged)
            excesses = window.variables[fresh, self._layout.noise_columns]
            np.matmul(excesses, self.geometry.noise_shares, out=self._mixed[fresh])
            self._mixed_rows = fresh.stop
        return self._mixed[rows]

    def course(self, column: int, others: list[int], rows: slice) -> "Course":
        """One hypothesis over some rows, given the `others`."""
        columns = np.array([column])
        conditional = self.geometry.given(others, columns)
        u = conditional.of(self.window.scores[rows])[:, 0]
        return Course(rows, u, self.drivers(rows, columns)[:, 0].copy(), float(conditional.norms[0]))

    def measured_course(self, column: int, rows: slice) -> "Course":
        """One hypothesis by its effect on the measurements alone, without that on the injections."""
        columns = np.array([column])
        shape = self.library.shapes(columns) * ~self.is_injection
        norm = float(np.linalg.norm(self.geometry.baseline.whiten(shape)))
        u = self.window.scores[rows] @ shape[0] / max(norm, 1e-30)
        return Course(rows, u, self.drivers(rows, columns)[:, 0].copy(), norm)

    def excess(self, course: "Course") -> np.ndarray:
        """(rows,) how much of its shape to take out of each row, so that noise of the usual size is left."""
        return (course.u - self._noise(course.rows, 1)[:, 0]) * (1 / course.norm if course.norm else 0)

    def without(self, columns: np.ndarray, rows: slice) -> np.ndarray:
        """(rows, variables) of the window, with only noise of the usual size along these hypotheses."""
        span = self.geometry.span(columns)
        shapes = self.library.shapes(columns)
        innovations = self.window.scores[rows] @ (shapes.T @ span)
        sizes = (innovations - self._noise(rows, span.shape[1])) @ span.T
        variables = self.window.variables[rows].copy()
        variables[:, : len(self.is_injection)] -= sizes @ shapes
        return variables

    def _noise(self, rows: slice, count: int) -> np.ndarray:
        """(rows, count) signs, by each row's time. With none, the baseline would learn that there is none."""
        scrambled = self.window.times[rows].view(np.uint64) * _GOLDEN
        bits = scrambled[:, None] >> np.arange(63, 63 - count, -1).astype(np.uint64) & np.uint64(1)
        return 2 * bits.astype(np.float32) - 1

    def subtract(self, column: int, rows: slice, amounts: np.ndarray) -> None:
        """Take so much of a hypothesis's shape out of each of the window's rows."""
        geometry = self.geometry
        shape = self.library.shapes(np.array([column]))[0]
        moved, hidden = geometry.baseline.hidden_scores(shape, self.window.missing[rows])
        channels = self.library.hypotheses[column].channels
        self.window.variables[rows, channels] -= np.outer(amounts, shape[channels])
        whole = geometry.norms[column] * geometry.scores_of(column)[moved]
        self.window.raw_scores[rows, moved] -= amounts[:, None] * (whole - hidden)
        self.complete(rows)

    def follow_drift(self, rows: slice, rates: np.ndarray, held: np.ndarray) -> None:
        """Learn the mean of these rows' scores at each channel's rate, except along the `held` hypotheses."""
        window = self.window
        total = (window.is_learnable[rows] & window.is_complete[rows]).astype(np.float32) @ window.scores[
            rows
        ]
        span = self.geometry.span(held)
        sizes = span @ (self.library.shapes(held) @ total @ span)
        for column, size in zip(held.tolist(), sizes, strict=True):
            total -= size * self.geometry.norms[column] * self.geometry.scores_of(column)
        self.state.drift[0] += rates * total

    def mark(self) -> None:
        self.state.drift[1:] = self.state.drift[[2, 0]]

    def roll_back(self) -> None:
        """Unlearn the drift of the rows since the last mark but one."""
        self.state.drift[:] = self.state.drift[1]

    def rebase(self, geometry: Geometry) -> None:
        """Go on under a baseline that has learnt more. What its level has taken up is no longer drift."""
        before = self.geometry.baseline
        level = geometry.baseline.moments.level[None].astype(np.float32)
        self.state.drift -= before.scores(before.innovations(level, np.zeros(level.shape, bool)))
        self.geometry = geometry
        if self.state.strong:  # Even a slight change in its shape's scores would stand out.
            count = self.window.count
            self.score(slice(0, count))
            self.window.count = 0
            self.admit(count)


@dataclass(frozen=True, eq=False)
class Course:
    rows: slice  # of the window
    u: np.ndarray  # the innovations along the hypothesis's shape
    drivers: np.ndarray  # 0 where it could not be observed
    norm: float  # standard deviations for a size of 1

    @property
    def z(self) -> float:
        return float(self.u @ self.drivers / max(np.linalg.norm(self.drivers), 1e-30))

    @property
    def size(self) -> float:
        """By least squares, if it is the same in all the rows."""
        return float(self.u @ self.drivers / max(self.drivers @ self.drivers * self.norm, 1e-30))
