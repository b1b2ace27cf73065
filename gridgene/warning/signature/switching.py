"""Topology errors: an abrupt, lasting change in many measurements that no defect explains."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from operator import itemgetter

import numpy as np

from gridgene.errors import InputError
from gridgene.network.model import Network
from gridgene.network.topology import transfers
from gridgene.warning.matcher import Notice, NoticeKind
from gridgene.warning.signature.baseline import Baseline, Moments
from gridgene.warning.signature.physics import Physics
from gridgene.warning.signature.pursuit import Pursuit
from gridgene.warning.signature.residuals import Layout, Rows

CONFIRMATION = timedelta(hours=1.5)
SETTLING = timedelta(days=1)  # for which the new configuration is measured before warnings resume
_JUMP = 6.0  # times the misfit two rows before, and times the usual
_STEADY = 3.0  # A step's misfit seldom grows by this factor; a developing fault's does.
_UNEXPLAINED_USUAL = 3.0  # times the usual misfit
_FITTING_USUAL = 1.5
_UNEXPLAINED_SHARE = 0.03
_GROWING_SHARE = 0.15  # The shapes are linear, so they leave more of a fault that is about to fail.
_IDENTIFIED_SHARE = 0.1  # of a step's misfit. The model's errors move with the load that was transferred.
_MAX_TRIALS = 150  # of switchings, each a power flow. With more, only switches and devices are taken to move.
_OLD_ROWS = 1000  # what the old covariance weighs beside the rows of the new configuration


@dataclass
class SwitchingState:
    jump_row: int | None = None  # of a step that is not yet judged
    jump_misfit: float = 0.0
    settling: int = 0  # rows still to be measured
    home: Moments | None = None  # the baseline of the recorded configuration, while another is in force
    recorded_row: int | None = None  # at which the network model last changed
    is_told: bool = False
    inferred: dict[str, bool] = field(default_factory=dict)  # switches taken to differ from the record

    def recorded(self, network: Network) -> Network:
        """The network in force, without what was inferred."""
        undone = {name: not closed for name, closed in self.inferred.items()}
        return network.switched(undone) if undone else network

    def notice(self, at: datetime) -> Notice:
        known = {} if self.home else self.inferred
        moves = (f"{name} {'closed' if closed else 'open'}" for name, closed in known.items())
        return Notice(NoticeKind.NETWORK_CHANGED, at, ended=not self.is_told, detail=" and ".join(moves))


def find_jumps(misfits: np.ndarray, rows: slice, measurements: int) -> list[int]:
    """Those of the window's `rows` at which the misfit, the measurements' χ², has leapt."""
    indices = np.arange(max(rows.start, 2), rows.stop)
    return indices[misfits[indices] > _JUMP * np.maximum(misfits[indices - 2], measurements)].tolist()


def is_unexplained(
    pursuit: Pursuit, state: SwitchingState, measurements: int, physics: Physics | None
) -> bool:
    """Whether the strongest suspect leaves much of the last row's misfit.

    A line that was opened looks like a bad contact in it. So where load can be transferred, only a line
    that is warned of already explains a steady step. That is on any radial feeder, since its model may lack
    a tie.
    """
    evidence = pursuit.evidence
    window = evidence.window
    row = slice(window.count - 1, window.count)
    misfit = float(window.misfits[row.start])
    is_growing = misfit > state.jump_misfit * _STEADY
    suspects = pursuit.state.suspects
    if not is_growing and physics and (physics.is_radial or physics.network.open_branches):
        suspects = [one for one in suspects if one.is_settled or not pursuit.library.is_line[one.column]]
    columns = _strongest_cause(pursuit, np.array(sorted(one.column for one in suspects), np.intp), row)
    conditional = evidence.geometry.given(columns.tolist(), columns)
    amounts = conditional.of(window.scores[row])[0] / conditional.roots.clip(0.1)
    explained = amounts @ evidence.geometry.given([], columns).of(window.raw_scores[row])[0]
    share = _GROWING_SHARE if is_growing else _UNEXPLAINED_SHARE
    return bool(misfit - explained > max(_UNEXPLAINED_USUAL * measurements, share * misfit))


def _strongest_cause(pursuit: Pursuit, columns: np.ndarray, row: slice) -> np.ndarray:
    """The hypothesis that shows most in a row. If it is a meter's error, that meter's others go with it."""
    if not len(columns):
        return columns
    library = pursuit.library
    alone = pursuit.evidence.geometry.given([], columns).of(pursuit.evidence.window.scores[row])[0]
    strongest = columns[[abs(alone).argmax()]]
    if library.erring[strongest[0]] < 0:
        return strongest
    meters = library.hypotheses[strongest[0]].meters
    errors = columns[library.erring[columns] >= 0]
    return errors[[library.hypotheses[column].meters == meters for column in errors]]


def fits(baseline: Baseline, rows: Rows) -> bool:
    """Whether these rows are normal under a baseline."""
    return _misfit(baseline, rows) < _FITTING_USUAL


def _misfit(baseline: Baseline, rows: Rows, free: np.ndarray | None = None) -> float:
    """The typical row's mean squared innovation, which is 1 in health. `free` shapes may have any size."""
    if not (np.isfinite(rows.variables).all() and (free is None or np.isfinite(free).all())):
        return np.inf
    innovations = baseline.innovations(rows.variables, rows.missing)
    if free is not None and len(free):
        shapes = baseline.whiten(free)
        innovations = innovations - innovations @ np.linalg.pinv(shapes, rcond=1e-5) @ shapes
    return float(np.median((innovations**2).mean(axis=1)))


def identify(
    layout: Layout, physics: Physics, recorded: Network, baseline: Baseline, rows: Rows
) -> dict[str, bool] | None:
    """How the switches differ from the `recorded` ones, if one power flow explains a step. Else None.

    Args:
        layout: Of the rows.
        physics: That the rows were made with.
        recorded: It is tried too, and so is each single transfer of load from it.
        baseline: From before the step.
        rows: From after it.
    """
    rows = rows[rows.is_complete]
    trials = transfers(recorded)
    if len(trials) > _MAX_TRIALS:
        devices = {branch.name for branch in recorded.branches if branch.is_switch or branch.breaker}
        devices |= {device.branch for device in recorded.devices} | set(recorded.open_branches)
        trials = [trial for trial in trials if trial.keys() <= devices]
    if not len(rows) or not 0 < len(trials) <= _MAX_TRIALS:
        return None

    outputs = layout.outputs(physics, rows)

    def misfit_under(switches: dict[str, bool]) -> float:
        try:
            other = Physics(recorded.switched(switches), layout.channels)
        except InputError:
            return np.inf
        with np.errstate(all="ignore"):  # A transfer may be more than the feeder can carry.
            taps = np.vstack([physics.tap_effects, other.tap_effects])
            return _misfit(baseline, layout.restated(rows, layout.outputs(other, rows) - outputs), taps)

    least, best = min(((misfit_under(trial), trial) for trial in [{}, *trials]), key=itemgetter(0))
    return best if least < max(_FITTING_USUAL, _IDENTIFIED_SHARE * _misfit(baseline, rows)) else None


def relearnt(baseline: Baseline, rows: Rows) -> Moments:
    """The moments for a new configuration, from a few of its rows.

    The old covariance stays, as that of the meters' noise. To it is added how the step follows the load.
    """
    level = baseline.summarise(rows.variables, rows.missing).level
    moved = replace(baseline, moments=replace(baseline.moments, level=level))
    summary = moved.summarise(rows.variables, rows.missing, robust=False)
    old = baseline.moments.scaled(_OLD_ROWS / baseline.moments.weights)
    both = old.merged(summary.scaled(_OLD_ROWS / summary.weights.clip(1)), 1, 0)
    return replace(both, weights=old.weights)  # The two covariances are added, not averaged.
