"""Ranks a feeder's sections for one event of a known type.

A rough scan finds a first place. The fault is solved there in full, which gives the loads' response and the
covariance of the residual; every section is then scanned under that covariance, and the likely ones finely.
If the best place has moved, the round is repeated.
"""

from dataclasses import dataclass, replace

import numpy as np

from gridgene.diagnosis.examples import Examples
from gridgene.diagnosis.fit.observation import Observation
from gridgene.diagnosis.fit.operating import OperatingPoints
from gridgene.diagnosis.fit.scan import Scan, Stretches, scan
from gridgene.diagnosis.fit.sensitivity import Background, Replay, Sensitivity
from gridgene.diagnosis.fit.uncertainty import OF_THE_FAULT, Uncertainty, whitening_of
from gridgene.network.circuit import EARTH
from gridgene.network.tracing import Tree
from gridgene.simulation.disturbances import Feeder
from gridgene.simulation.faults import FAULTED, GROUNDED, fault_admittance
from gridgene.simulation.solver import Operation, Shunts, end_shares, thevenin

# How often each type occurs on a three-phase line: most faults are of one phase to earth.
_TYPE_SHARES = np.array([0, *[0.23] * 3, *[0.05] * 3, *[0.04] * 3, 0.04])
_EARTH_PATH_COST = 6.0  # on the scale of χ², for the further unknown and its rarity
_AT_HEAD = 0.15  # of the first section
_MOST_ROUNDS = 3
_COARSE = np.linspace(0, 1, 3)
_SHORTLIST_MISFIT = 40  # χ² above the best, within which a section is scanned finely
_SHORTLIST = (6, 200)
_FINE_POINTS, _FINE_POSITIONS = 400, (4, 40)


@dataclass(frozen=True, eq=False)
class Location:
    sections: np.ndarray  # the likeliest first
    probabilities: np.ndarray
    positions: np.ndarray
    resistance_ohm: float
    misfit: float  # χ² of the best fit
    dimensions: int
    cost: float  # −2·log evidence, comparable between types for one event
    upstream_misfit: float  # χ² if nothing but the voltage at the feeder's head had changed


@dataclass(frozen=True)
class _Guess:
    kind: int
    earth_share: float  # of a two-phase earth fault's resistance that lies between its star point and earth
    section: int
    position: float
    resistance_ohm: float


def impedances_among_ends(feeder: Feeder) -> np.ndarray:
    """(sections, 6, 6): all that the fit needs of the impedance matrix, beyond the meters' rows."""
    ends = feeder.circuit.lines.nodes[feeder.sections.line, :, :3].reshape(-1, 6)
    parts = np.array_split(ends, -(-len(ends) // 100))
    return np.concatenate([feeder.solver.impedances_about(part)[0] for part in parts])


class Locator:
    def __init__(self, feeder: Feeder, among_ends: np.ndarray, most_ohm: float) -> None:
        self._feeder, self._among_ends, self._most_ohm = feeder, among_ends, most_ohm
        solver, lines, permits = feeder.solver, feeder.circuit.lines, feeder.sections.permits
        self._ends = lines.nodes[feeder.sections.line, :, :3].reshape(-1, 6)
        self._impedance = lines.impedance[feeder.sections.line, :3, :3]
        self._metered = feeder.nodes[feeder.nodes != EARTH]
        self._sensitivity = Sensitivity(solver, self._metered)
        self._operating = OperatingPoints(solver, self._metered, self._sensitivity)
        self._to_meters = self._sensitivity.reach.nodes.T[self._ends]  # (sections, 6, metered nodes)
        self._prior = permits * _TYPE_SHARES / (permits @ _TYPE_SHARES)[:, None]
        self._tree = Tree(feeder.network)
        self._head = min((self._tree.ends(name)[0] for name in feeder.sections.names), key=self._tree.rank)
        self._from_upstream = self._upstream_basis()

    def is_at_head(self, location: Location) -> bool:
        """Whether the likeliest place is all but on the bus from which the feeder leaves."""
        branch = self._tree.branches[self._feeder.sections.names[location.sections[0]]]
        away = {branch.from_bus: location.positions[0], branch.to_bus: 1 - location.positions[0]}
        return away.get(self._head, 1) < _AT_HEAD

    def _upstream_basis(self) -> np.ndarray:
        """(metered nodes, causes): a change at the source, or on another feeder from the same bus."""
        feeder = self._feeder
        at_head = np.flatnonzero(feeder.circuit.node_bus == feeder.network.bus_index[self._head])
        basis = self._sensitivity.reach.nodes[:, [*feeder.circuit.sources.nodes[0], *at_head]]
        return basis / np.maximum(np.linalg.norm(basis, axis=0), 1e-300)

    def permits(self, kind: int) -> bool:
        return bool(self._feeder.sections.permits[:, kind].any())

    def observe(self, example: Examples) -> tuple[Observation, Background]:
        """The first of `example`, and the state of the network before it."""
        nodes, (ratios,), (line_to_line,) = self._feeder.nodes, example.ratios, example.line_to_line
        background = self._operating.estimate(example.magnitudes[0][nodes != EARTH])
        return Observation(ratios, line_to_line, nodes, background.voltages[self._metered]), background

    def locate(self, observation: Observation, background: Background, kind: int) -> Location:
        (possible,) = np.nonzero(self._feeder.sections.permits[:, kind])
        guess = self._first_guess(observation, background, kind, possible)
        for round_number in range(_MOST_ROUNDS):
            replay = self._replay(guess, background.operation)
            effects = self._sensitivity.effects(
                observation, background, replay, self._fault_drops(guess, replay)
            )
            uncertainty = Uncertainty(observation, effects)
            cost = uncertainty.learn(observation.residual(replay.voltages[self._metered]))
            search = _Search(self, observation, uncertainty.whitening(), replay.unfaulted)
            share = float(np.clip(guess.earth_share + uncertainty.estimate("earth path"), 0, 0.98))
            previous, guess = guess, replace(guess, earth_share=share)
            if not round_number or len(possible) <= _SHORTLIST[1]:
                shortlist = search.shortlist(guess, possible)
            count = np.clip(_FINE_POINTS // len(shortlist), *_FINE_POSITIONS)
            fine = search.scan(guess, shortlist, (np.arange(count) + 0.5) / count)
            guess = _best_of(fine, guess, shortlist)
            if self._is_near(previous, guess):
                break
        upstream = _Search(self, observation, uncertainty.whitening(OF_THE_FAULT), replay.unfaulted)
        cost += _EARTH_PATH_COST * (guess.earth_share > 0.2) - 2 * search.log_determinant
        return self._weigh(fine, shortlist, guess, cost, upstream)

    def _is_near(self, one: _Guess, other: _Guess) -> bool:
        """Near enough to share the loads' response and the covariance."""
        first, second = (self._thevenin(guess).trace() for guess in (one, other))
        return abs(first - second) <= 0.05 * abs(first) and abs(one.earth_share - other.earth_share) < 0.05

    def _thevenin(self, guess: _Guess) -> np.ndarray:
        return thevenin(
            self._among_ends[guess.section], self._impedance[guess.section], np.array(guess.position)
        )

    def _first_guess(
        self, observation: Observation, background: Background, kind: int, possible: np.ndarray
    ) -> _Guess:
        error = 0.001 + 0.01 * abs(observation.ratios - 1).max()
        whitening = whitening_of(0.02 * observation.drift(), np.full(observation.size, error**2))
        search, found = _Search(self, observation, whitening, background.voltages), []
        for share in (0, 0.8) if _has_earth_path(kind) else (0,):
            guess = _Guess(kind, share, 0, 0, 0)
            rough = search.scan(guess, possible, _COARSE)
            found.append((rough.misfit.min(), guess, possible[np.argsort(rough.misfit.min(axis=1))[:4]]))
        _, guess, nearest = min(found, key=lambda entry: entry[0])
        return _best_of(search.scan(guess, nearest, np.linspace(0.025, 0.975, 20)), guess, nearest)

    def _replay(self, guess: _Guess, operation: Operation) -> Replay:
        solver, loops = self._feeder.solver, _loops(guess.kind, guess.earth_share)
        admittance = loops @ loops.T / max(guess.resistance_ohm, 1e-5)
        shunts = Shunts(
            self._feeder.sections.line[[guess.section]], np.array([guess.position]), admittance[None]
        )
        solution, rows = solver.solve(operation, shunts), solver.impedance(self._ends[guess.section])
        (voltages,), (current,) = solution.voltages, solution.shunt_currents
        unfaulted = voltages + current @ end_shares(np.array(guess.position)) @ rows
        return Replay(shunts, self._among_ends[guess.section], voltages, current, unfaulted, rows)

    def _fault_drops(self, guess: _Guess, replay: Replay) -> dict[str, np.ndarray]:
        own, current = self._thevenin(guess), replay.current
        ohm = guess.resistance_ohm + 0.005
        loops = _loops(guess.kind, guess.earth_share)
        per_ohm = np.linalg.pinv(loops @ loops.T, hermitian=True) @ current
        drops = {
            "legs": np.diag(current) * ohm * (1 - guess.earth_share),
            "arc": 1j * ohm * current[:, None],
            # A resistance that is already zero cannot take up any misfit by falling.
            "searched": per_ohm[:, None] * (ohm + abs(own.trace())) * (guess.resistance_ohm > 0),
        }
        if _has_earth_path(guess.kind):
            drops["earth path"] = ohm * (current.sum() / 2 - current)[:, None]
        if FAULTED[guess.kind].all():  # Its star point may be free instead.
            loop = np.linalg.solve(own + ohm * np.eye(3), np.ones(3))
            drops["earthing"] = np.full((3, 1), current.sum() / loop.sum())
        return drops

    def _weigh(
        self, fine: Scan, shortlist: np.ndarray, guess: _Guess, cost: float, upstream: "_Search"
    ) -> Location:
        misfit, size = float(fine.misfit.min()), len(upstream.residual)
        temper = max(1, misfit / size)
        logarithms = fine.log_likelihood(temper, self._most_ohm)
        weights = np.exp(logarithms - logarithms.max()) * self._prior[shortlist, guess.kind, None] + 1e-300
        totals = weights.sum(axis=1)
        order = np.argsort(-totals)
        cost -= 2 * (logarithms.max() + np.log(totals.sum() / len(fine.positions))) - misfit + misfit / temper
        return Location(
            sections=shortlist[order],
            probabilities=totals[order] / totals.sum(),
            positions=(weights @ fine.positions / totals)[order],
            resistance_ohm=float(fine.resistance_ohm[order[0], weights[order[0]].argmax()]),
            misfit=misfit,
            dimensions=size,
            cost=cost,
            upstream_misfit=upstream.least_misfit(self._from_upstream),
        )


class _Search:
    """Scans under one covariance and one state of the loads."""

    def __init__(
        self, locator: Locator, observation: Observation, whitening: np.ndarray, unfaulted: np.ndarray
    ) -> None:
        self._locator, self._unfaulted = locator, unfaulted
        self._view = observation.whitened_view(whitening)
        self.residual = whitening @ observation.residual(unfaulted[locator._metered])
        self.log_determinant = float(np.log(whitening.diagonal()).sum())

    def scan(self, guess: _Guess, sections: np.ndarray, positions: np.ndarray) -> Scan:
        locator, loops = self._locator, _loops(guess.kind, guess.earth_share)
        both = np.kron(np.eye(2), loops).astype(complex)
        to_meters = both.T @ locator._to_meters[sections]
        stretches = Stretches(
            self._unfaulted[locator._ends[sections]] @ both,
            both.T @ locator._among_ends[sections] @ both,
            loops.T @ locator._impedance[sections] @ loops,
            (to_meters.reshape(-1, to_meters.shape[2]) @ self._view.T).reshape(*to_meters.shape[:2], -1),
        )
        return scan(stretches, self.residual, positions)

    def shortlist(self, guess: _Guess, possible: np.ndarray) -> np.ndarray:
        misfits = self.scan(guess, possible, _COARSE).misfit.min(axis=1)
        near = (
            misfits < misfits.min() + _SHORTLIST_MISFIT * max(1, misfits.min() / len(self.residual))
        ).sum()
        return np.union1d(possible[np.argsort(misfits)[: np.clip(near, *_SHORTLIST)]], [guess.section])

    def least_misfit(self, basis: np.ndarray) -> float:
        seen = self._view @ basis
        columns = np.hstack([seen.real, seen.imag])
        left = self.residual - columns @ np.linalg.lstsq(columns, self.residual, rcond=1e-6)[0]
        return float(left @ left)


def _best_of(found: Scan, guess: _Guess, sections: np.ndarray) -> _Guess:
    row, column = found.best()
    place = int(sections[row]), float(found.positions[column]), float(found.resistance_ohm[row, column])
    return _Guess(guess.kind, guess.earth_share, *place)


def _has_earth_path(kind: int) -> bool:
    return bool(GROUNDED[kind] and FAULTED[kind].sum() == 2)


def _loops(kind: int, earth_share: float) -> np.ndarray:
    """B, (3, loops), such that the fault's admittance matrix is B·Bᵀ / R."""
    earthed = GROUNDED[kind] or FAULTED[kind].all()
    legs = np.full((1, 3), 1 - earth_share if earthed else 0.5)
    admittance = fault_admittance(np.array([kind]), legs, np.array([earth_share / 2 if earthed else np.inf]))
    values, vectors = np.linalg.eigh(admittance[0].real)
    return vectors[:, values > 1e-6] * np.sqrt(values[values > 1e-6])
