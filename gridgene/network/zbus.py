"""The implicit Z-bus iteration, compiled. Instants lie side by side in lanes, so each step is vector code."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU

from gridgene.compiling import kernel, subroutine

TOLERANCE_PU = 1e-7  # of a pass's change in all voltages together; what is then left is far smaller
MAX_PASSES = 100
_LANES = 64


class Model(NamedTuple):
    no_load_voltages: np.ndarray  # (buses,)
    from_index: np.ndarray  # (branches,)
    to_index: np.ndarray
    ratios: np.ndarray  # 1 ÷ tap
    admittances: np.ndarray
    source_susceptance: float
    fed: np.ndarray  # the buses that the source feeds
    results: np.ndarray  # (fed,) the bus in whose row the elimination leaves each one's voltage
    scales: np.ndarray  # (fed,) and what that is to be multiplied by
    targets: np.ndarray  # (steps,) Each step takes a multiple of one bus's row from another's.
    origins: np.ndarray
    multiples: np.ndarray


def elimination(factors: SuperLU, fed: np.ndarray) -> dict[str, np.ndarray]:
    """The fields of `Model` that come from the `factors` of the admittances among the `fed` buses."""
    pivots, buses = factors.U.diagonal(), fed[np.argsort(factors.perm_r)]
    forward, backward = sparse.tril(factors.L, -1), sparse.triu(factors.U, 1)
    rows, columns = np.r_[forward.row, backward.row], np.r_[forward.col, backward.col]
    order = np.argsort(np.r_[forward.col, 2 * len(fed) - backward.col], kind="stable")
    multiples = np.r_[forward.data, backward.data / pivots[backward.col]]
    return {
        "results": buses[factors.perm_c],
        "scales": 1 / pivots[factors.perm_c],
        "targets": buses[rows[order]],
        "origins": buses[columns[order]],
        "multiples": multiples[order],
    }


@kernel
def iterate(
    model: Model, powers: np.ndarray, source: np.ndarray, added: np.ndarray, loops: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The voltages, currents and source power. `added` impedances and `loops` may be empty."""
    count, size, branches = len(powers), powers.shape[1], len(model.admittances)
    all_voltages, currents = (
        np.empty((count, size), np.complex128),
        np.empty((count, branches), np.complex128),
    )
    supplied = np.empty(count, np.complex128)
    for first in range(0, count, _LANES):
        lanes = min(_LANES, count - first)
        loads, voltages, injected = (
            np.empty((size, 2, lanes)),
            np.empty((size, 2, lanes)),
            np.zeros((size, 2, lanes)),
        )
        for bus in range(size):
            for lane in range(lanes):
                _put(loads, bus, lane, powers[first + lane, bus].conjugate())
                _put(voltages, bus, lane, model.no_load_voltages[bus] * source[first + lane])
        drops = np.zeros((branches, 2, lanes))  # across the added impedances
        changes = np.full(lanes, np.inf)  # squared. An instant stops by itself, whatever it is solved with.
        for _ in range(MAX_PASSES):
            _draw(model.fed, loads, voltages, injected)
            if len(added):
                _compensate(model, added[first:], loops, voltages, changes, drops, injected)
            _eliminate(model.targets, model.origins, model.multiples, injected)
            if not _update(model, injected, source[first:], voltages, changes):
                break
        for lane in range(lanes):
            row, solved = first + lane, changes[lane] <= TOLERANCE_PU**2
            for bus in range(size):
                if not solved:
                    _put(voltages, bus, lane, complex(np.nan, np.nan))
                all_voltages[row, bus] = _get(voltages, bus, lane)
            supplied[row] = 1j * model.source_susceptance * all_voltages[row, 0]  # as yet, the current
        for branch, admittance in enumerate(model.admittances):
            start, end, ratio = model.from_index[branch], model.to_index[branch], model.ratios[branch]
            for lane in range(lanes):
                across = (
                    _get(voltages, start, lane) * ratio
                    - _get(voltages, end, lane)
                    - _get(drops, branch, lane)
                )
                currents[first + lane, branch] = admittance * across
                if start == 0 or end == 0:
                    supplied[first + lane] += admittance * across * (ratio if start == 0 else -1)
    for row in range(count):
        supplied[row] = all_voltages[row, 0] * supplied[row].conjugate()
    return all_voltages, currents, supplied


@subroutine
def _get(planes: np.ndarray, place: int, lane: int) -> complex:
    """From (places, 2, lanes). Vector instructions need real and imaginary parts apart."""
    return complex(planes[place, 0, lane], planes[place, 1, lane])


@subroutine
def _put(planes: np.ndarray, place: int, lane: int, value: complex) -> None:
    planes[place, 0, lane], planes[place, 1, lane] = value.real, value.imag


@subroutine
def _draw(fed: np.ndarray, loads: np.ndarray, voltages: np.ndarray, injected: np.ndarray) -> None:
    """The currents of constant powers, whose conjugates are `loads`."""
    for bus in fed:
        for lane in range(voltages.shape[2]):
            voltage = _get(voltages, bus, lane)
            _put(
                injected,
                bus,
                lane,
                _get(loads, bus, lane) * voltage * (1 / (voltage.real**2 + voltage.imag**2)),
            )


@subroutine
def _compensate(
    model: Model,
    added: np.ndarray,
    loops: np.ndarray,
    voltages: np.ndarray,
    changes: np.ndarray,
    drops: np.ndarray,
    injected: np.ndarray,
) -> None:
    """By the compensation theorem, so that an impedance far above its loop's own still converges."""
    for branch, admittance in enumerate(model.admittances):
        start, end, ratio = model.from_index[branch], model.to_index[branch], model.ratios[branch]
        for lane in range(len(changes)):
            impedance, drop = added[lane, branch], _get(drops, branch, lane)
            if impedance != 0 and changes[lane] > TOLERANCE_PU**2:
                current = admittance * (
                    _get(voltages, start, lane) * ratio - _get(voltages, end, lane) - drop
                )
                drop = impedance * (current + loops[branch] * drop) / (1 + loops[branch] * impedance)
                _put(drops, branch, lane, drop)
                _put(injected, start, lane, _get(injected, start, lane) + admittance * drop * ratio)
                _put(injected, end, lane, _get(injected, end, lane) - admittance * drop)


@subroutine
def _eliminate(targets: np.ndarray, origins: np.ndarray, multiples: np.ndarray, rows: np.ndarray) -> None:
    for step, multiple in enumerate(multiples):
        target, origin = targets[step], origins[step]
        for lane in range(rows.shape[2]):
            _put(rows, target, lane, _get(rows, target, lane) - multiple * _get(rows, origin, lane))


@subroutine
def _update(
    model: Model, results: np.ndarray, source: np.ndarray, voltages: np.ndarray, changes: np.ndarray
) -> bool:
    """Give the instants that are still moving their new voltages. True if any still is."""
    squares = np.zeros(len(changes))
    for place, bus in enumerate(model.fed):
        unloaded, scale, result = model.no_load_voltages[bus], model.scales[place], model.results[place]
        for lane in range(len(changes)):
            voltage = _get(voltages, bus, lane)
            change = unloaded * source[lane] + scale * _get(results, result, lane) - voltage
            squares[lane] += change.real**2 + change.imag**2
            _put(voltages, bus, lane, voltage + change if changes[lane] > TOLERANCE_PU**2 else voltage)
    moving = False
    for lane in range(len(changes)):
        if changes[lane] > TOLERANCE_PU**2:
            changes[lane] = squares[lane]
            moving |= squares[lane] > TOLERANCE_PU**2
    return moving
