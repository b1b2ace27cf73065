"""Searches a feeder's sections under one covariance and one state of the loads."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import sparse

from gridgene.diagnosis.fit.location import midpoints
from gridgene.diagnosis.fit.observation import Observation
from gridgene.diagnosis.fit.scan import Scan, Stretches, scan
from gridgene.network.solver import thevenin
from gridgene.simulation.faults import FAULTED, GROUNDED, fault_admittance

_COARSE = np.linspace(0, 1, 3)
_SHORTLIST_MISFIT = 40  # χ² above the best, within which a section is scanned finely
_FINE_POINTS, _FINE_POSITIONS = 900, (4, 60)


@dataclass(frozen=True, eq=False)
class Impedances:
    """Each section's ends: phases A to C of the first bus, then of the second."""

    probes: sparse.csr_array  # (probes, nodes)
    ends: np.ndarray  # (sections, 6) nodes
    among_ends: np.ndarray  # (sections, 6, 6)
    line: np.ndarray  # (sections, 3, 3)
    to_probes: np.ndarray  # (sections, 6, probes) how far each reading falls for an ampere drawn


@dataclass(frozen=True)
class Guess:
    kind: int
    earth_share: float  # of a two-phase earth fault's resistance that lies between its star point and earth
    section: int = 0
    position: float = 0.0
    resistance_ohm: float = 0.0

    @property
    def loops(self) -> np.ndarray:
        """B, (3, loops), such that the fault's admittance matrix is B·Bᵀ / R."""
        return _loops(self.kind, self.earth_share)

    def thevenin(self, impedances: Impedances) -> np.ndarray:
        return thevenin(
            impedances.among_ends[self.section], impedances.line[self.section], np.array(self.position)
        )

    def moved_to_best(self, found: Scan, sections: np.ndarray) -> "Guess":
        row, column = found.best()
        position = float(found.positions[column])
        ohm = float(found.resistance_ohm[row, column])
        return replace(self, section=int(sections[row]), position=position, resistance_ohm=ohm)


@lru_cache(maxsize=64)
def _loops(kind: int, earth_share: float) -> np.ndarray:
    earthed = GROUNDED[kind] or FAULTED[kind].all()
    legs = np.full((1, 3), 1 - earth_share if earthed else 0.5)
    admittance = fault_admittance(np.array([kind]), legs, np.array([earth_share / 2 if earthed else np.inf]))
    values, vectors = np.linalg.eigh(admittance[0].real)
    return vectors[:, values > 1e-6] * np.sqrt(values[values > 1e-6])


class Search:
    """`unfaulted` holds every node's voltage without the fault. `bias` is what the errors do on average."""

    def __init__(
        self,
        impedances: Impedances,
        observation: Observation,
        whitening: np.ndarray,
        unfaulted: np.ndarray,
        bias: np.ndarray | float = 0.0,
    ) -> None:
        self._impedances = impedances
        self._unfaulted = unfaulted
        self._view = observation.whitened_view(whitening)
        self._residual = whitening @ (observation.residual(impedances.probes @ unfaulted) - bias)
        self.log_determinant = -2 * float(np.log(whitening.diagonal()).sum())  # of the covariance

    def coarsely(self, guess: Guess, sections: np.ndarray) -> np.ndarray:
        """Each section's least χ², by a parabola through those at its ends and its middle."""
        misfit = self._scan(guess, sections, _COARSE).misfit
        first, middle, last = misfit.T
        slope = (last - first) / 2
        curvature = np.maximum(first - 2 * middle + last, 1e-9)
        step = np.clip(-slope / curvature, -1, 1)
        return np.clip(middle + slope * step + curvature * step**2 / 2, 0, misfit.min(axis=1))

    def finely(self, guess: Guess, sections: np.ndarray) -> Scan:
        count = np.clip(_FINE_POINTS // len(sections), *_FINE_POSITIONS)
        return self._scan(guess, sections, midpoints(count))

    def shortlist(self, misfits: np.ndarray, least: int, most: int) -> np.ndarray:
        """The places in `misfits` of those that are near the best, the best first."""
        temper = max(1, misfits.min() / len(self._residual))
        near = (misfits < misfits.min() + _SHORTLIST_MISFIT * temper).sum()
        return np.argsort(misfits)[: np.clip(near, least, most)]

    def least_misfit(self, basis: np.ndarray) -> float:
        """χ² when any complex mix of the columns of `basis` may be added to the probes' readings."""
        seen = self._view @ basis
        columns = np.hstack([seen.real, seen.imag])
        left = self._residual - columns @ np.linalg.lstsq(columns, self._residual, rcond=1e-6)[0]
        return float(left @ left)

    def _scan(self, guess: Guess, sections: np.ndarray, positions: np.ndarray) -> Scan:
        impedances = self._impedances
        loops = guess.loops
        both = _side_by_side(loops)
        to_probes = both.T @ impedances.to_probes[sections]
        stretches = Stretches(
            self._unfaulted[impedances.ends[sections]] @ both,
            _seen_by(both, impedances.among_ends[sections]),
            _seen_by(loops, impedances.line[sections]),
            (to_probes.reshape(-1, to_probes.shape[2]) @ self._view.T).reshape(*to_probes.shape[:2], -1),
        )
        return scan(stretches, self._residual, positions)


def _side_by_side(loops: np.ndarray) -> np.ndarray:
    """(6, 2·loops) the loops at one end of a section, and then at the other."""
    both = np.zeros((6, 2 * loops.shape[1]), complex)
    both[:3, : loops.shape[1]] = both[3:, loops.shape[1] :] = loops
    return both


def _seen_by(loops: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Bᵀ·M·B for each M, as one product of large matrices."""
    rows, columns = loops.shape
    pairs = (loops[:, None, :, None] * loops[:, None]).reshape(rows**2, columns**2)
    return (matrices.reshape(-1, rows**2) @ pairs).reshape(-1, columns, columns)
