"""Matching pursuit: which hypotheses are present, when there may be several.

One whose filter stands out becomes a *suspect*, and its shape is projected out of the others' evidence. Each
suspect is reviewed against its rivals as its evidence grows, and the likeliest takes its place.

A hypothesis's *level* is 1 when it is both significant and large enough to warn of.
"""

from dataclasses import dataclass, field

import numpy as np

from gridgene.faults import Defect
from gridgene.warning.signature.evidence import Course, Evidence
from gridgene.warning.signature.filters import Bank, Filters
from gridgene.warning.signature.hypotheses import Harmless
from gridgene.warning.signature.review import Review, review

ATTENTION = 0.8  # the level at which a hypothesis becomes a suspect
CALM = 0.5  # A suspect with less support is dismissed.
_MAX_SUSPECTS = 24
_MAX_NEW = 6  # at one sample
_RISE = 1.08  # A suspect is reviewed each time its level has grown by this factor,
_SETTLED_RISE = 1.4  # or by this once it is warned of, or harmless for certain.
_TAKEOVER = 1.5
# A size counts by its cube root. Noise is ruled out by a little more significance, so what false warnings
# remain under a much raised threshold are harmless events, which only their size tells from a defect.
_SIZE_POWER = 3
# A large suspect leaves traces in others' evidence, as a share of its own z. A learnt shape is less exact.
_TRACE = 0.1
_LEARNT_TRACE = 1.0
_STRAY_OVERLAP = 0.3  # what counts as the least overlap with a wide shape
_CALM_QUARTILE = 1.5  # of |z|. In health it is 1.15, give or take 0.2.
_MIN_CONTROLS = 30
_STRONG = 8.0  # standard deviations in one sample
_ERASABLE = 0.5  # of a shape's length, beside the others. With less, its size is too unsure to take out.
_ALIKE = 0.9  # the cosine above which two hypotheses of the primary network are not both tried
_TOUCHED = 0.01  # the cosine above which a strong hypothesis affects another's evidence
_NEGLIGIBLE = 0.3  # standard deviations: a smaller trace is not worth taking that evidence anew
_WEAK = 5.0  # the least z that a suspect is taken to have had


@dataclass(eq=False)
class Suspect:
    number: int  # in order of appearance
    review: Review
    level: float = 0.0
    significance: float = 0.0  # its z-score over its threshold
    support: float = 0.0  # like the level, but it outlasts a lull
    is_settled: bool = False
    is_carried: bool = False  # from before the window's last break

    @property
    def column(self) -> int:
        return self.review.leader


@dataclass
class PursuitState:
    filters: Filters
    rates: np.ndarray  # (hypotheses,) at which each one's variances learn
    wanted: np.ndarray  # (hypotheses,) the level at which each next gets attention
    suspects: list[Suspect] = field(default_factory=list)
    count: int = 0  # of all the suspects so far


@dataclass(frozen=True, eq=False)
class _Gauges:
    """An entry for each hypothesis."""

    levels: np.ndarray
    significance: np.ndarray  # its z over its threshold
    energies: np.ndarray  # how much of the innovations it would explain
    thresholds: np.ndarray  # of z, with the suspects' traces allowed for


class Pursuit:
    def __init__(self, evidence: Evidence, decays: np.ndarray, state: PursuitState) -> None:
        self.evidence = evidence
        self.library = library = evidence.library
        self.state = state
        self.factors = np.ones(len(library), np.float32)
        """(hypotheses,) by which the budget has raised each one's threshold"""
        most = np.array([one.sizes.most_raise for one in library.hypotheses], np.float32)
        self._most_size_factors = most ** np.float32(1 / _SIZE_POWER)
        self.log_priors = library.log_priors
        sides = np.where(library.sizes[:, 1] < 0, -1, 0).astype(np.float32)
        self._bank = Bank(decays, sides, library.is_erratic & library.is_defect & ~library.is_centred)
        self._is_used = np.arange(len(decays))[:, None] >= library.first_scales
        controls = np.flatnonzero(library.causes == Harmless.METER_ERROR)
        is_injection = evidence.is_injection[library.erring[controls]]
        groups = (
            (controls[~is_injection], library.everything),
            (controls[is_injection], library.moves_injections),
        )
        self._controls = [group for group in groups if len(group[0]) >= _MIN_CONTROLS]
        self.refresh()

    @property
    def _size_factors(self) -> np.ndarray:
        """A defect of known size, such as a blown fuse, must still be large enough under any budget."""
        return np.minimum(self.factors, self._most_size_factors)

    def refresh(self) -> None:
        """After a change of the suspects or the baseline."""
        self._conditional = self.evidence.geometry.given(self._columns(), self.library.everything)
        self._traces: np.ndarray | None = None
        self._gauges: _Gauges | None = None

    def _columns(self, but: Suspect | None = None) -> list[int]:
        return [suspect.column for suspect in self.state.suspects if suspect is not but]

    def rows(self, suspect: Suspect) -> slice:
        """Those of the window that bear on a suspect."""
        window = self.evidence.window
        return slice(0 if suspect.is_carried else window.resumed, window.count)

    def course(self, suspect: Suspect, rows: slice) -> Course:
        return self.evidence.course(suspect.column, self._columns(but=suspect), rows)

    def advance(self, end: int) -> bool:
        """Take the window's staged rows up to `end`. True if one that needs attention ended it early."""
        evidence = self.evidence
        first = evidence.window.count
        u = self._conditional.of(evidence.waiting(end))
        rates = self.state.rates * evidence.window.is_learnable[first]
        weighted = evidence.weighted(u, slice(first, end), self.library.everything)
        passed = self.state.filters.advance(*weighted, self._bank, rates)
        evidence.admit(passed or end - first)
        self._gauges = None
        return bool(passed)

    def attend(self, due: list[Suspect]) -> list[Suspect]:
        """Review the `due` suspects and those that have grown, and take up new ones. Returns all of these."""
        state = self.state
        if self._update_strong():
            self.retake()
        has_grown = self._measure().levels >= state.wanted
        reviewed = [suspect for suspect in state.suspects if suspect in due or has_grown[suspect.column]]
        for suspect in reviewed:
            self._review(suspect)
        known = len(state.suspects)
        tried: list[int] = []
        while len(tried) < _MAX_NEW and len(state.suspects) < _MAX_SUSPECTS and self._take_up(tried):
            pass
        for suspect in state.suspects[known:-1]:  # Each is now judged given the later ones.
            self._review(suspect)
        self._measure()
        return reviewed + state.suspects[known:]

    def _take_up(self, tried: list[int]) -> bool:
        """Try the strongest hypothesis that calls for attention. False if there is none."""
        state = self.state
        gauges = self._measure()
        energies = gauges.energies.copy()
        energies[self._columns()] = 0
        for column in tried:  # Its review has weighed its lookalikes too.
            is_alike = abs(self.evidence.geometry.cosines(column)) > _ALIKE
            energies[is_alike & (self.library.is_primary | (self.library.everything == column))] = 0
        calling = energies * (gauges.levels >= state.wanted)
        if not calling.any():
            return False
        trigger = int(calling.argmax())
        # It may be a mere trace of a stronger one that is as yet too small to call for attention.
        energies *= (gauges.significance >= 1) & (abs(self.evidence.geometry.cosines(trigger)) > 5 * _TOUCHED)
        tried.append(int(energies.argmax()) if energies.max() > calling[trigger] else trigger)
        window = self.evidence.window
        found = self._weigh(tried[-1], self._columns(), slice(window.resumed, window.count), takeover=1)
        if gauges.significance[found.leader] >= CALM:
            state.count += 1
            state.suspects.append(Suspect(state.count, found))
            self.retake([found.leader])
        return True

    def _weigh(self, column: int, others: list[int], rows: slice, takeover: float) -> Review:
        return review(
            self.evidence, column, others, rows, self.state.filters.variances, self.log_priors, takeover
        )

    def _review(self, suspect: Suspect) -> None:
        column = suspect.column
        # As a warned defect fades, noise must not give it another name.
        is_fading = suspect.is_settled and self.library.is_defect[column] and suspect.level < ATTENTION
        takeover = 1e6 if is_fading else _TAKEOVER
        suspect.review = self._weigh(column, self._columns(but=suspect), self.rows(suspect), takeover)
        if suspect.column != column:
            suspect.is_carried = False
            self.retake([column, suspect.column])

    def _measure(self) -> _Gauges:
        """Each hypothesis's standing, which is also noted in the suspects."""
        if self._gauges:
            return self._gauges
        filters = self.state.filters
        library = self.library
        conditional = self._conditional
        z = filters.z() * self._is_used
        thresholds = self.evidence.geometry.thresholds * self._inflation(z)
        z = np.maximum(z, z * self._bank.sides)
        spells = np.sqrt(2 * filters.cusums)
        if columns := self._columns():
            thresholds = np.sqrt(thresholds**2 + z[:, columns].max(axis=0) ** 2 @ self._squared_traces())
        # What little tells a line from a suspect is mostly the model's error, which no filter has measured.
        is_further = library.is_line.copy()
        is_further[columns] = False
        thresholds /= np.where(is_further, np.maximum(conditional.roots, 0.1), 1)
        significance = np.maximum(z.max(axis=0), spells) / thresholds * (conditional.roots > 0)
        sizes = filters.sizes() * self._is_used
        sizes = np.maximum(sizes, sizes * self._bank.sides).max(axis=0) / (
            library.floors * conditional.norms + np.float32(1e-20)
        )
        largeness = sizes ** np.float32(1 / _SIZE_POWER)
        levels = np.minimum(significance / self.factors, largeness / self._size_factors)
        for suspect in self.state.suspects:
            column = suspect.column
            suspect.level = float(levels[column])
            suspect.significance = float(significance[column])
            # Until it is warned of, a suspect stays for what it explains, however small it is.
            kept = (
                significance[column]
                if not library.is_defect[column]
                else significance[column] / 2 * (not suspect.is_settled)
            )
            suspect.support = float(
                max(levels[column], spells[column] / thresholds[column] / self.factors[column], kept)
            )
        raw = z * np.sqrt(np.where(library.moves_injections, np.float32(1), filters.variances))
        self._gauges = _Gauges(levels, significance, raw[:-1].max(axis=0).clip(1e-3), thresholds)
        return self._gauges

    def _squared_traces(self) -> np.ndarray:
        """(suspects, hypotheses) the square of the z that each may leave in another, for a z of 1."""
        if self._traces is None:
            library = self.library
            columns = self._columns()
            is_learnt = library.causes[columns, None] == Defect.LEARNT
            is_wide = library.is_primary | library.is_primary[columns, None] | is_learnt
            traces = abs(np.array(list(map(self.evidence.geometry.cosines, columns))))
            traces += np.float32(_STRAY_OVERLAP) * is_wide
            traces *= np.where(is_learnt, np.float32(_LEARNT_TRACE), np.float32(_TRACE))
            traces /= self._conditional.roots.clip(0.1)
            traces[np.arange(len(columns)), columns] = 0
            self._traces = traces**2
        return self._traces

    def _inflation(self, z: np.ndarray) -> np.ndarray:
        """(hypotheses,) by how much most channels stand out at once, which means that the baseline is off.

        The meters' gain errors are the controls: there is one for each channel, and a defect moves few.
        """
        inflation = np.ones(len(self.library), np.float32)
        for controls, judged in self._controls:
            rank = len(controls) * 3 // 4
            quartiles = np.partition(abs(z[:, controls]), rank, axis=1)[:, rank]
            inflation[judged] = max(quartiles.max() / _CALM_QUARTILE, 1)
        return inflation

    def set_limits(self, rate: float) -> None:
        """Say what needs attention next, and how fast the variances learn. A clear suspect's do not."""
        state = self.state
        gauges = self._measure()
        levels = gauges.levels
        rises = np.full(len(levels), _SETTLED_RISE, np.float32)
        rises[[suspect.column for suspect in state.suspects if not suspect.is_settled]] = _RISE
        risen = np.where(levels < 1, np.minimum(levels * rises, 1), levels * rises)
        state.wanted = np.where(levels >= state.wanted, risen, np.minimum(state.wanted, risen)).clip(
            ATTENTION
        )
        wanted = state.wanted * np.float32(1.0001)
        floors = self.library.floors * self._conditional.norms
        state.filters.limits[0] = np.where(
            self._is_used, (wanted * self.factors * gauges.thresholds) ** 2, 1e30
        )
        state.filters.limits[1] = np.where(
            self._is_used, (wanted * self._size_factors) ** _SIZE_POWER * floors, 1e20
        )
        state.rates[:] = rate
        is_defect = self.library.is_defect
        state.rates[
            [
                one.column
                for one in state.suspects
                if one.level > 1.5 or (one.is_settled and is_defect[one.column])
            ]
        ] = 0

    def _update_strong(self) -> bool:
        sizes = abs(self.state.filters.sums[0, 0]) / np.sqrt(
            self.state.filters.sums[2, 0] / (1 - self._bank.decays[0]) + 1e-30
        )
        before = self.evidence.state.strong
        return self.evidence.set_strong(
            [one for one in self._columns() if one in before or sizes[one] > _STRONG]
        )

    def retake(self, changed: list[int] | None = None) -> None:
        """Take anew from the window the evidence that the `changed` hypotheses bear on, or all of it."""
        self.refresh()
        self._update_strong()
        evidence = self.evidence
        is_touched = np.full(len(self.library), changed is None)
        for column in changed or ():
            z = abs(self.state.filters.z(column)).max()
            is_touched |= abs(evidence.geometry.cosines(column)) > max(_TOUCHED, _NEGLIGIBLE / max(z, _WEAK))
        is_touched[[suspect.column for suspect in self.state.suspects if suspect.is_carried]] = False
        columns = np.flatnonzero(is_touched)
        rows = slice(evidence.window.resumed, evidence.window.count)
        u = evidence.geometry.given(self._columns(), columns).of(evidence.window.scores[rows])
        self.state.filters.restart(columns, *evidence.weighted(u, rows, columns), self._bank)

    def dismiss(self, suspect: Suspect, *, erase: bool) -> None:
        """If it was real, `erase` it from the window, so that it is neither found again nor learnt.

        The caller then has the evidence retaken.
        """
        if erase and self._conditional.roots[suspect.column] > _ERASABLE:
            rows = self.rows(suspect)
            rows = slice(max(rows.start, rows.stop - 2 * suspect.review.age - 8), rows.stop)
            self.evidence.subtract(suspect.column, rows, self.evidence.excess(self.course(suspect, rows)))
        self.state.suspects.remove(suspect)
        self.refresh()
