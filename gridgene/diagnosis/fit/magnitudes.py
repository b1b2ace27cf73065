"""What the size of a fault current says, with no voltage to give it an angle, as from SCADA.

A near fault through some resistance draws as much as a bolted one further out, so the answer is wide.
"""

import numpy as np

from gridgene.diagnosis.examples import Examples
from gridgene.diagnosis.fit.location import midpoints
from gridgene.diagnosis.fit.locator import Locator
from gridgene.diagnosis.fit.observation import referenced
from gridgene.diagnosis.fit.scan import MIN_OHM
from gridgene.diagnosis.fit.search import Guess
from gridgene.network.solver import end_shares, thevenin
from gridgene.simulation.probes import ABSENT

_POSITIONS, _RESISTANCES = 4, 60
_ERROR = 0.08  # of the current, from the source, the lines and the CT together
_FREEDOM = 4  # of Student's t, since the source may be far from the model's


def bare_currents(locator: Locator, example: Examples) -> np.ndarray:
    """(meters, 3) the change of each current that has no voltage to go with it. NaN for the others.

    Where only the size during the fault is known, the usual load is taken off that.
    """
    probes = locator.feeder.probes
    before, during = example.currents[0].transpose(1, 0, 2)
    usual = abs(locator.operating.usual.readings[probes.current])
    changes = np.where(
        np.isnan(before), np.maximum(abs(during) - 0.7 * usual, 0 * abs(during)), during - before
    )
    return np.where((probes.current != ABSENT) & ~referenced(example, probes), changes, np.nan)


def log_likelihood(locator: Locator, changes: np.ndarray, kind: int, load_amps: np.ndarray) -> np.ndarray:
    """(sections, positions) summed over the fault's resistance.

    Args:
        changes: From `bare_currents`.
        kind: An index into `TYPES`.
        load_amps: (meters,) the rated load beyond each, part of which may have been lost or gained.
    """
    impedances = locator.impedances
    (meters,) = np.nonzero(np.isfinite(changes).any(axis=1))
    phases = np.nan_to_num(abs(changes[meters]), nan=-1).argmax(axis=1)
    measured = abs(changes[meters, phases])
    loops = Guess(kind, 0).loops
    positions = midpoints(_POSITIONS)
    along = loops.T @ end_shares(positions)
    own = loops.T @ thevenin(impedances.among_ends[:, None], impedances.line[:, None], positions) @ loops
    volts = along @ locator.operating.usual.voltages[impedances.ends][:, None, :, None]
    seen = along @ impedances.to_probes[:, None, :, locator.feeder.probes.current[meters, phases]]
    deviation = _ERROR * measured + 0.2 * load_amps[meters] + 1
    total = np.full(own.shape[:2], 1e-300)
    for ohm in np.geomspace(MIN_OHM, locator.max_ohm, _RESISTANCES):
        modelled = abs((np.linalg.solve(own + ohm * np.eye(loops.shape[1]), volts) * seen).sum(axis=2))
        total += ((1 + ((modelled - measured) / deviation) ** 2 / _FREEDOM) ** -((_FREEDOM + 1) / 2)).prod(
            axis=2
        )
    return np.log(total)
