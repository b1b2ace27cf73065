"""Takagi's single-ended distance, which relays report and engineers know."""

import numpy as np

from gridgene.diagnosis.examples import Examples
from gridgene.diagnosis.fit.locator import Locator
from gridgene.phasors import BALANCED, FaultType

_LOOPS = {1: [1], 2: [1, -1], 3: BALANCED.conj()}


def takagi_km(locator: Locator, example: Examples, meter: int, kind: FaultType, section: int) -> float | None:
    """From the substation, along the way to `section` and, past its end, along more of the same line.

    It is where Im[(V − Z·I)·conj(ΔI)] = 0, with Z the line's impedance from the meter on. None if a
    transformer changes the voltage on the way, or if lengths are unknown.
    """
    feeder = locator.feeder
    tree = locator.routes.tree
    lines = feeder.circuit.lines
    loop = np.zeros(3, complex)
    loop[list(kind.phases)] = _LOOPS[len(kind.phases)]
    volts = np.nan_to_num(example.ratios[0, meter] * locator.operating.volts(example)[meter]) * BALANCED
    before, during = np.nan_to_num(example.currents[0, meter]) * BALANCED * locator.routes.onward[meter]
    polarising = ((during - before) @ loop).conjugate()
    far = tree.ends(locator.routes.names[section])[1]
    way = tree.upstream(far)[::-1]
    start = len(tree.upstream(feeder.meters[meter].bus))
    base_kv = [
        feeder.network.buses[feeder.network.bus_index[bus]].base_kv for bus in (far, feeder.meters[meter].bus)
    ]
    if not np.isclose(base_kv[0], base_kv[1], rtol=0.05) or np.isnan(locator.routes.ends_km[section]).any():
        return None
    indices = locator.routes.line_indices
    left = (volts @ loop * polarising).imag
    km = 0.0
    for at, branch in enumerate(way):
        if branch.is_switch or branch.name not in indices:
            continue
        drop = (loop @ lines.impedance[indices[branch.name], :3, :3] @ during * polarising).imag * (
            at >= start
        )
        if drop > 0 and (left < drop or branch is way[-1]):
            return max(km + (branch.length_km or 0) * float(left / drop), 0.0)
        left -= drop
        km += branch.length_km or 0
    return None
