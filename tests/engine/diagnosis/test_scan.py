"""The misfit of a fault at many places at once."""

import numpy as np
import pytest

from gridgene.diagnosis.fit.scan import Stretches, scan
from gridgene.network.solver import thevenin

POSITIONS = np.array([0.0, 0.3, 1.0])


@pytest.mark.parametrize("loops", [1, 2, 3])
def test_it_finds_the_place_and_resistance_that_made_the_residual(loops):
    random = np.random.default_rng(loops)

    def drawn(*shape):
        return random.normal(size=(*shape, 2)) @ (1, 1j)

    line = (0.2 + 0.5j) * np.eye(loops) + 0.02 * drawn(4, loops, loops)
    among_ends = np.tile(4 * line, (2, 2))
    among_ends[:, loops:, loops:] += line
    stretches = Stretches(100 * drawn(4, 2 * loops), among_ends, line, drawn(4, 2 * loops, 12))

    def sag(section, x, ohm):
        """By solving the fault's loops directly."""
        shares = np.hstack([(1 - x) * np.eye(loops), x * np.eye(loops)])
        impedance = thevenin(among_ends[section], line[section], x) + ohm * np.eye(loops)
        current = np.linalg.solve(impedance, shares @ stretches.voltages[section])
        return (current @ shares @ stretches.sags[section]).real

    residual = -sag(2, 0.3, 1.7)
    found = scan(stretches, residual, POSITIONS)
    assert found.best() == (2, 1)
    assert found.resistance_ohm[2, 1] == pytest.approx(1.7)
    for (section, at), ohm in np.ndenumerate(found.resistance_ohm):
        left = residual + sag(section, POSITIONS[at], ohm)
        change = (sag(section, POSITIONS[at], ohm + 1e-3) - sag(section, POSITIONS[at], ohm - 1e-3)) / 2e-3
        assert found.misfit[section, at] == pytest.approx(left @ left, abs=1e-6)
        assert found.slope[section, at] == pytest.approx(left @ change, rel=1e-3, abs=1e-3)
        assert found.curvature[section, at] == pytest.approx(change @ change, rel=1e-3)
