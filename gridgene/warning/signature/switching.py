"""Topology errors: an abrupt, lasting change in many measurements that no defect explains."""

from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np

from gridgene.network.model import Network
from gridgene.warning.signature.baseline import Baseline, Moments
from gridgene.warning.signature.hypotheses import LINES
from gridgene.warning.signature.pursuit import Pursuit

CONFIRMATION = timedelta(hours=1.5)
SETTLING = timedelta(days=1)  # for which the new configuration is measured before warnings resume
_JUMP = 6.0  # times the misfit two rows before, and times the usual
_STEADY = 3.0  # A step's misfit stays within this factor; a developing fault's goes on growing.
_UNEXPLAINED_USUAL = 3.0  # times the usual misfit
_FITTING_USUAL = 1.5
_UNEXPLAINED_SHARE = 0.03
_EXPLAINING_SUSPECTS = 2
_OLD_ROWS = 1000  # what the old covariance weighs beside the rows of the new configuration


@dataclass
class SwitchingState:
    jump_row: int | None = None  # of a step that is not yet judged
    jump_misfit: float = 0.0
    settling: int = 0  # rows still to be measured
    home: Moments | None = None  # the baseline of the recorded configuration, while another is in force
    recorded_row: int | None = None  # at which the network model last changed
    is_told: bool = False


def find_jumps(misfits: np.ndarray, rows: slice, measurements: int) -> list[int]:
    """Those of the window's `rows` at which the misfit, the measurements' χ², has leapt."""
    indices = np.arange(max(rows.start, 2), rows.stop)
    return indices[misfits[indices] > _JUMP * np.maximum(misfits[indices - 2], measurements)].tolist()


def is_unexplained(
    pursuit: Pursuit, state: SwitchingState, measurements: int, network: Network | None
) -> bool:
    """Whether the last row's misfit is still the step's, and the strongest suspects leave much of it.

    A line that was opened looks like a bad contact in it. So where load can be transferred, no defect of a
    line explains a step.
    """
    evidence = pursuit.evidence
    window = evidence.window
    row = slice(window.count - 1, window.count)
    misfit = float(window.misfits[row.start])
    if not state.jump_misfit / _STEADY < misfit < state.jump_misfit * _STEADY:
        return False
    columns = np.array(sorted(suspect.column for suspect in pursuit.state.suspects), np.intp)
    if network and not all(branch.closed for branch in network.branches):
        columns = columns[pursuit.library.families[columns] != LINES]
    alone = evidence.geometry.given([], columns).of(window.scores[row])[0]
    columns = np.sort(columns[np.argsort(-abs(alone))[:_EXPLAINING_SUSPECTS]])
    conditional = evidence.geometry.given(columns.tolist(), columns)
    amounts = conditional.of(window.scores[row])[0] / conditional.roots.clip(0.1)
    explained = amounts @ evidence.geometry.given([], columns).of(window.raw_scores[row])[0]
    return bool(misfit - explained > max(_UNEXPLAINED_USUAL * measurements, _UNEXPLAINED_SHARE * misfit))


def fits(baseline: Baseline, variables: np.ndarray, missing: np.ndarray) -> bool:
    """Whether these rows are normal under a baseline."""
    return bool(np.median((baseline.innovations(variables, missing) ** 2).mean(axis=1)) < _FITTING_USUAL)


def relearnt(baseline: Baseline, variables: np.ndarray, missing: np.ndarray) -> Moments:
    """The moments for a new configuration, from a few of its rows.

    The old covariance stays, as that of the meters' noise. To it is added how the step follows the load.
    """
    moved = replace(
        baseline, moments=replace(baseline.moments, level=baseline.summarise(variables, missing).level)
    )
    summary = moved.summarise(variables, missing, robust=False)
    old = baseline.moments.scaled(_OLD_ROWS / baseline.moments.weights)
    both = old.merged(summary.scaled(_OLD_ROWS / summary.weights.clip(1)), 1, 0)
    return replace(both, weights=old.weights)  # The two covariances are added, not averaged.
