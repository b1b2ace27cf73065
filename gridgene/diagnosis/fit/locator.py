"""Ranks a feeder's sections for one event of a known type.

A rough scan finds a first place. The fault is solved there in full, which gives the loads' response and the
covariance of the residual; the sections are then scanned again under that covariance, and the likely ones
finely. If the best place has moved, the round is repeated.
"""

from dataclasses import dataclass, replace

import numpy as np

from gridgene.diagnosis.examples import Examples
from gridgene.diagnosis.fit.observation import Observation
from gridgene.diagnosis.fit.operating import OperatingPoints
from gridgene.diagnosis.fit.scan import Scan
from gridgene.diagnosis.fit.search import Guess, Impedances, Search
from gridgene.diagnosis.fit.sensitivity import Background, Replay, Sensitivity
from gridgene.diagnosis.fit.uncertainty import OF_THE_FAULT, Uncertainty, whitening_of
from gridgene.network.circuit import EARTH
from gridgene.network.solver import Operation, Shunts, end_shares
from gridgene.network.topology import Tree
from gridgene.simulation.disturbances import Feeder
from gridgene.simulation.faults import FAULTED, GROUNDED

# How often each type occurs on a three-phase line: most faults are of one phase to earth.
_TYPE_SHARES = np.array([0, *[0.23] * 3, *[0.05] * 3, *[0.04] * 3, 0.04])
_EARTH_PATH_COST = 6.0  # on the scale of χ², for the further unknown and its rarity
_AT_HEAD = 0.15  # of the first section
_MOST_ROUNDS = 3
_ROUGH_SHORTLIST, _SHORTLIST = (16, 400), (5, 200)
_FAR_FROM_UPSTREAM = 10.0  # χ² above the best section's, beyond which a lower bound will do


@dataclass(frozen=True, eq=False)
class Location:
    sections: np.ndarray  # the likeliest first
    probabilities: np.ndarray
    positions: np.ndarray
    resistance_ohm: float
    misfit: float  # χ² of the best fit
    cost: float  # −2·log evidence, comparable between types for one event
    upstream_misfit: float = np.inf  # χ² if nothing but the voltage at the feeder's head had changed


def _ends(feeder: Feeder) -> np.ndarray:
    return feeder.circuit.lines.nodes[feeder.sections.line, :, :3].reshape(-1, 6)


def impedances_among_ends(feeder: Feeder) -> np.ndarray:
    """(sections, 6, 6): all that the fit needs of the impedance matrix, beyond the meters' rows."""
    parts = np.array_split(_ends(feeder), -(-len(feeder.sections.line) // 100))
    return np.concatenate([feeder.solver.impedances_about(part)[0] for part in parts])


class Locator:
    def __init__(self, feeder: Feeder, among_ends: np.ndarray, most_ohm: float) -> None:
        self._feeder, self._most_ohm, self._tree = feeder, most_ohm, Tree(feeder.network)
        metered, ends, permits = feeder.nodes[feeder.nodes != EARTH], _ends(feeder), feeder.sections.permits
        self._sensitivity = Sensitivity(feeder.solver, metered)
        self._operating = OperatingPoints(feeder.solver, metered, self._sensitivity)
        to_meters, line = self._sensitivity.reach.nodes, feeder.circuit.lines.impedance[feeder.sections.line]
        self._impedances = Impedances(metered, ends, among_ends, line[:, :3, :3], to_meters.T[ends])
        self._prior = permits * _TYPE_SHARES / (permits @ _TYPE_SHARES)[:, None]
        # Upstream is the source, or another feeder that leaves from the same bus as this one.
        self._head = min((self._tree.ends(name)[0] for name in feeder.sections.names), key=self._tree.rank)
        at_head = np.flatnonzero(feeder.circuit.node_bus == feeder.network.bus_index[self._head])
        upstream = to_meters[:, [*feeder.circuit.sources.nodes[0], *at_head]]
        self._from_upstream = upstream / np.maximum(np.linalg.norm(upstream, axis=0), 1e-300)

    def permits(self, kind: int) -> bool:
        return bool(self._feeder.sections.permits[:, kind].any())

    def is_at_head(self, location: Location) -> bool:
        """Whether the likeliest place is all but on the bus from which the feeder leaves."""
        branch = self._tree.branches[self._feeder.sections.names[location.sections[0]]]
        away = {branch.from_bus: location.positions[0], branch.to_bus: 1 - location.positions[0]}
        return away.get(self._head, 1) < _AT_HEAD

    def observe(self, example: Examples) -> tuple[Observation, Background]:
        """The first of `example`, and the state of the network before it."""
        nodes, (ratios,), (line_to_line,) = self._feeder.nodes, example.ratios, example.line_to_line
        background = self._operating.estimate(example.magnitudes[0][nodes != EARTH])
        return Observation(
            ratios, line_to_line, nodes, background.voltages[self._impedances.metered]
        ), background

    def locate(self, observation: Observation, background: Background, kind: int) -> Location:
        guess, possible = self._first_guess(observation, background, kind)
        for _ in range(_MOST_ROUNDS):
            replay = self._replay(guess, background.operation)
            drops = self._fault_drops(guess, replay.current)
            uncertainty = Uncertainty(
                observation, self._sensitivity.effects(observation, background, replay, drops)
            )
            cost = uncertainty.learn(observation.residual(replay.voltages[self._impedances.metered]))
            search = Search(self._impedances, observation, uncertainty.whitening(), replay.unfaulted)
            share = float(np.clip(guess.earth_share + uncertainty.estimate("earth path"), 0, 0.98))
            previous, guess = guess, replace(guess, earth_share=share)
            likely = possible[search.shortlist(search.coarsely(guess, possible), *_SHORTLIST)]
            likely = np.union1d(likely, [guess.section])
            fine = search.finely(guess, likely)
            guess = guess.moved_to_best(fine, likely)
            if self._is_near(previous, guess):
                break
        cost += _EARTH_PATH_COST * (guess.earth_share > 0.2) + search.log_determinant
        location = self._weigh(fine, likely, kind, cost, observation.size)
        upstream = search.least_misfit(self._from_upstream)
        if upstream < location.misfit + _FAR_FROM_UPSTREAM:  # The fault's own errors must not excuse it.
            search = Search(
                self._impedances, observation, uncertainty.whitening(OF_THE_FAULT), replay.unfaulted
            )
            return replace(location, upstream_misfit=search.least_misfit(self._from_upstream))
        return location

    def locate_without_clocks(self, example: Examples, background: Background, kind: int) -> Location:
        """For meters that give each window an angle reference of its own, such as phase A.

        The fit is linear in a meter's drift, so each meter is first turned toward the model, several times.
        """
        nodes, metered, (ratios,) = self._feeder.nodes, self._impedances.metered, example.ratios
        turns = np.angle(np.nansum(ratios, axis=1))
        for _ in range(_MOST_ROUNDS + 1):
            ratios = ratios * np.exp(-1j * turns)[:, None]
            seen = Observation(
                ratios, example.line_to_line[0], nodes, background.voltages[metered], has_jumps=False
            )
            guess, _ = self._first_guess(seen, background, kind)
            turns = seen.turns(self._replay(guess, background.operation).voltages[metered], len(ratios))
        return self.locate(seen, background, kind)

    def _first_guess(
        self, observation: Observation, background: Background, kind: int
    ) -> tuple[Guess, np.ndarray]:
        """And the sections that are worth another look."""
        (possible,) = np.nonzero(self._feeder.sections.permits[:, kind])
        drift = 0.03 if observation.has_jumps else 1
        error = 0.001 + 0.02 * abs(observation.ratios - 1).max()
        whitening = whitening_of(drift * observation.drift(), np.full(observation.size, error**2))
        search = Search(self._impedances, observation, whitening, background.voltages)
        guesses = [Guess(kind, share) for share in ((0, 0.8) if _has_earth_path(kind) else (0,))]
        misfits, guess = min(
            ((search.coarsely(g, possible), g) for g in guesses), key=lambda pair: pair[0].min()
        )
        likely = possible[search.shortlist(misfits, *_ROUGH_SHORTLIST)]
        return guess.moved_to_best(search.finely(guess, likely[:4]), likely), likely

    def _is_near(self, one: Guess, other: Guess) -> bool:
        """Near enough to share the loads' response and the covariance."""
        first, second = (guess.thevenin(self._impedances).trace() for guess in (one, other))
        return abs(first - second) <= 0.05 * abs(first) and abs(one.earth_share - other.earth_share) < 0.05

    def _replay(self, guess: Guess, operation: Operation) -> Replay:
        solver, position = self._feeder.solver, np.array([guess.position])
        admittance = guess.loops @ guess.loops.T / max(guess.resistance_ohm, 1e-5)
        shunts = Shunts(self._feeder.sections.line[[guess.section]], position, admittance[None])
        solution, rows = (
            solver.solve(operation, shunts),
            solver.impedance(self._impedances.ends[guess.section]),
        )
        (voltages,), (current,) = solution.voltages, solution.shunt_currents
        unfaulted = voltages + current @ end_shares(position[0]) @ rows
        return Replay(shunts, self._impedances.among_ends[guess.section], voltages, current, unfaulted, rows)

    def _fault_drops(self, guess: Guess, current: np.ndarray) -> dict[str, np.ndarray]:
        """By source of error, the voltage that one unit of it would drop inside the fault."""
        own, ohm = guess.thevenin(self._impedances), guess.resistance_ohm + 0.005
        per_ohm = np.linalg.pinv(guess.loops @ guess.loops.T, hermitian=True) @ current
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

    def _weigh(self, fine: Scan, sections: np.ndarray, kind: int, cost: float, size: int) -> Location:
        """Sums the likelihood over each section, tempered where even the best fit is poor."""
        misfit = float(fine.misfit.min())
        temper = max(1, misfit / size)
        logarithms = fine.log_likelihood(temper, self._most_ohm)
        weights = np.exp(logarithms - logarithms.max()) * self._prior[sections, kind, None] + 1e-300
        totals = weights.sum(axis=1)
        order = np.argsort(-totals)
        log_evidence = logarithms.max() + np.log(totals.sum() / len(fine.positions))
        return Location(
            sections=sections[order],
            probabilities=totals[order] / totals.sum(),
            positions=(weights @ fine.positions / totals)[order],
            resistance_ohm=float(fine.resistance_ohm[order[0], weights[order[0]].argmax()]),
            misfit=misfit,
            cost=cost - 2 * log_evidence + misfit - misfit / temper,
        )


def _has_earth_path(kind: int) -> bool:
    return bool(GROUNDED[kind] and FAULTED[kind].sum() == 2)
