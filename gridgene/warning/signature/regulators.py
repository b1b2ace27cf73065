"""Stuck regulators: the control's voltage is outside its band, and yet the tap does not move.

No tap position is needed. The residuals of the meters just beyond a regulator, less those just before it,
give its tap. Those beyond it, plus what the network model puts between them and the control, give the sensed
voltage.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr

from gridgene.compiling import kernel
from gridgene.warning.matcher import Alert
from gridgene.warning.signature.physics import Physics
from gridgene.warning.signature.residuals import Layout, Rows

THRESHOLD = 12.0  # nats
_SIDE_CHANNELS = 9
_MIN_ROWS = 500
_FOLLOWING = 0.75  # of a tap's change, in a voltage that is beyond it
_CHANCE_OF_ERROR = 0.02  # that a row reads outside the band for another reason
_LEAK_NATS = 0.05  # a row
_MOVE = 0.6  # of a step
_EDGE = 0.85  # of the half band: the fit is fixed by the readings beyond this
_DISTINCT_CAPACITORS = 0.1  # Two whose effects on the metered flows differ by less count as one.
_NOISE_FACTOR = 2.5  # the sensed voltage's noise, in median steps of the resting tap


@dataclass(frozen=True, eq=False)
class RegulatorFit:
    """Voltages are per unit."""

    index: int  # among the circuit's regulators
    channels: np.ndarray  # those beyond it, then those before it
    beyond: int  # how many are beyond it
    upstream: tuple[int, ...]  # the regulators that feed it
    regressors: np.ndarray  # variables
    local: np.ndarray  # (regressors, channels) the drop in each one's own transformer and service
    offsets: np.ndarray  # (channels,)
    tap_slopes: np.ndarray  # (regressors,) what else changes the voltage across it
    sensed_slopes: np.ndarray  # (regressors,)
    centre: float  # of the band
    half_band: float
    set_volts: float
    step: float
    noise: float

    def transferred(self, physics: Physics) -> np.ndarray:
        """Those of its channels that this configuration feeds from its other side."""
        is_beyond = physics.tap_effects[self.index, self.channels] > _FOLLOWING
        return self.channels[is_beyond != (np.arange(len(self.channels)) < self.beyond)]


class RegulatorReader:
    """Reads several regulators at once."""

    def __init__(self, fits: Sequence[RegulatorFit]) -> None:
        self._indices = np.array([fit.index for fit in fits])
        self._centres = np.array([fit.centre for fit in fits])
        self._regressors = np.unique(np.concatenate([fit.regressors for fit in fits]))
        shape = len(fits), 2, _SIDE_CHANNELS  # beyond it and before it
        self._channels = np.zeros(shape, np.intp)
        self._offsets = np.full(shape, np.nan)  # A side with fewer channels is padded with blanks.
        local = np.zeros((len(self._regressors), *shape))
        self._slopes = np.zeros((2, len(self._regressors), len(fits)))
        for index, fit in enumerate(fits):
            rows = np.searchsorted(self._regressors, fit.regressors)
            self._slopes[:, rows, index] = fit.tap_slopes, fit.sensed_slopes
            for side, own in enumerate(np.split(np.arange(len(fit.channels)), [fit.beyond])):
                self._channels[index, side, : len(own)] = fit.channels[own]
                self._offsets[index, side, : len(own)] = fit.offsets[own]
                local[rows, index, side, : len(own)] = fit.local[:, own]
        self._sizes = np.array([(fit.beyond, len(fit.channels) - fit.beyond) for fit in fits])
        self._local = local.reshape(len(local), self._channels.size)
        self._needs = (self._local != 0).astype(np.float32)

    def read(
        self, variables: np.ndarray, missing: np.ndarray, sensed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """(rows, regulators) the tap, and the sensed voltage less the band's centre; NaN if unknown."""
        regressors = variables[:, self._regressors]
        drops = regressors @ self._local
        drops[missing[:, self._regressors] @ self._needs > 0] = np.nan
        levels = variables[:, self._channels] - drops.reshape(-1, *self._offsets.shape) - self._offsets
        levels[missing[:, self._channels]] = np.nan
        beyond, before = np.moveaxis(_middle(levels, self._sizes), -1, 0)
        in_tap, in_sensed = regressors @ self._slopes
        return beyond - before - in_tap, beyond + sensed[:, self._indices] - in_sensed - self._centres


@dataclass
class RegulatorState:
    # The evidence; the tap at rest; the rows it has rested; the last two taps; the last and the worst excess;
    # the rows for which the tap has been away from its rest.
    running: np.ndarray = field(default_factory=lambda: np.array([0, np.nan, 0, np.nan, np.nan, 0, 0, 0]))
    alert: Alert | None = None

    @property
    def evidence(self) -> float:
        return float(self.running[0])

    @property
    def excess(self) -> float:
        """The furthest that it has been outside its band since the tap last moved, per unit."""
        return float(self.running[6])

    def advance(
        self, fit: RegulatorFit, taps: np.ndarray, errors: np.ndarray, rest_rows: int, move_rows: int
    ) -> bool:
        """Whether the tap moved: was away from its rest for `move_rows` on end."""
        excesses = abs(errors) - fit.half_band
        # The control acts within an interval, so only an excess that lasts for two counts.
        excesses = np.fmin(excesses, np.concatenate([self.running[5:6], excesses[:-1]])) + 0 * excesses
        ratios = -np.log(_CHANCE_OF_ERROR + (1 - _CHANCE_OF_ERROR) * ndtr(-excesses / fit.noise))
        self.running[5] = abs(errors[-1]) - fit.half_band
        move = _MOVE * fit.step
        return _accumulate(taps.astype(float), excesses, ratios, move, rest_rows, move_rows, self.running)


@kernel
def _accumulate(
    taps: np.ndarray,
    excesses: np.ndarray,
    ratios: np.ndarray,
    move: float,
    rest_rows: int,
    move_rows: int,
    running: np.ndarray,
) -> bool:
    """Sum how unlikely it is that a working control would have left the tap still, since it last moved."""
    moved = False
    for row in range(len(taps)):
        if np.isnan(taps[row]) or np.isnan(ratios[row]):
            continue
        first = running[3]
        second = running[4]
        third = taps[row]
        tap = max(min(first, second), min(max(first, second), third))  # The median ignores one bad row.
        running[3] = second
        running[4] = third
        if abs(tap - running[1]) <= move:
            running[0] = max(running[0] + ratios[row] - _LEAK_NATS, 0)
            running[2] += 1
            running[1] += (tap - running[1]) / min(running[2], rest_rows)
            running[6] = max(running[6], excesses[row])
            running[7] = 0
        elif running[7] + 1 < move_rows:
            running[7] += 1
        else:
            running[0] = running[2] = running[6] = running[7] = 0
            running[1] = tap
            moved = True
    return moved


def _middle(levels: np.ndarray, sizes: np.ndarray | None = None) -> np.ndarray:
    """The mean of the middle half along the last axis, which a few failing meters do not move.

    It is NaN where less than half are numbers: of `sizes`, if the axis is padded.
    """
    ordered = np.sort(levels)
    counts = np.count_nonzero(np.isfinite(ordered), axis=-1)
    trimmed = ((counts + 1) // 4)[..., None]
    ranks = np.arange(levels.shape[-1])
    is_middle = (ranks >= trimmed) & (ranks < counts[..., None] - trimmed)
    is_enough = (2 * counts >= (len(ranks) if sizes is None else sizes)) & (counts > 0)
    return ordered.sum(axis=-1, where=is_middle) / np.where(is_enough, counts - 2 * trimmed[..., 0], np.nan)


def find_sides(layout: Layout, physics: Physics) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """For each regulator with voltage meters on both sides, the nearest channels beyond and before it."""
    channels = layout.channels
    model = physics.model
    circuit = model.circuit
    responses = physics.sensitivity.to_taps().outputs
    follows = responses > _FOLLOWING  # (regulators, outputs)
    is_plain = channels.is_voltage & (
        (responses[:, : len(channels)] < 0.25) | follows[:, : len(channels)]
    ).all(axis=0)
    terminals = {
        index: own[0]
        for index in np.flatnonzero(is_plain).tolist()
        if len(
            own := model.terminals_of(
                channels.meters[channels.meter_index[index]], channels.channels[index].phase
            )
        )
        == 1
    }

    def way(node: int) -> set[str]:
        return {
            branch.name
            for branch in physics.tree.upstream(physics.network.buses[circuit.node_bus[node]].name)
        }

    ways = {pair: way(max(pair)) for pair in set(terminals.values())}
    found = {}
    for index, regulator in enumerate(circuit.regulators):
        coil = regulator.output.coils[regulator.control.coil]
        own_way = way(max(coil))
        near = [one for one, pair in terminals.items() if circuit.phases_of(pair) == circuit.phases_of(coil)]
        near.sort(key=lambda one: len(ways[terminals[one]] ^ own_way))
        upstream = follows[:, len(channels) + index] & (np.arange(len(follows)) != index)
        beyond = [one for one in near if follows[index, one] and follows[:, one].sum() == upstream.sum() + 1]
        before = [one for one in near if (follows[:, one] == upstream).all()]
        if beyond and before:
            found[index] = np.array(beyond[:_SIDE_CHANNELS]), np.array(before[:_SIDE_CHANNELS])
    return found


def fit_regulators(layout: Layout, physics: Physics, rows: Rows) -> tuple[RegulatorFit, ...]:
    """From consecutive rows of the history, in which the regulators mostly worked."""
    rows = rows[rows.is_complete]
    if len(rows) < _MIN_ROWS:
        return ()
    fits = (
        _fit(layout, physics, rows, index, *sides) for index, sides in find_sides(layout, physics).items()
    )
    return tuple(fit for fit in fits if fit)


def _fit(
    layout: Layout, physics: Physics, rows: Rows, index: int, beyond: np.ndarray, before: np.ndarray
) -> RegulatorFit | None:
    channels = layout.channels
    regulator = physics.model.circuit.regulators[index]
    own = np.r_[beyond, before]
    loads = [
        channels.among(
            channels.by_transformer.get(channels.meters[meter].transformer, []), channels.is_injection
        )
        for meter in channels.meter_index[own]
    ]
    flows = layout.flows[:24]
    regressors = np.unique(np.concatenate([flows, *loads]))
    values = rows.variables[:, regressors].astype(float)
    steps = np.diff(np.where(rows.missing[:, own], np.nan, rows.variables[:, own]), axis=0)
    common = np.nan_to_num(_middle(steps[:, len(beyond) :]))
    local = np.zeros((len(regressors), len(own)))
    for column, own_loads in enumerate(loads):
        used = np.isin(regressors, own_loads)
        # Those before the regulator say how the source moved; a channel must not explain itself.
        others = common * (column < len(beyond))
        local[used, column] = _robust_slopes(np.diff(values[:, used], axis=0), steps[:, column] - others)
    levels = np.where(rows.missing[:, own], np.nan, rows.variables[:, own] - values @ local)
    no_slopes = np.zeros(len(regressors))
    half_band = regulator.control.band_volts / 2 / regulator.control.set_volts
    fit = RegulatorFit(
        index,
        own,
        len(beyond),
        tuple(np.flatnonzero(physics.sensitivity.to_taps().outputs[:, before[0]] > _FOLLOWING).tolist()),
        regressors,
        local,
        np.nanmean(levels, axis=0),
        no_slopes,
        no_slopes,
        0,
        half_band,
        regulator.control.set_volts,
        regulator.step,
        0,
    )
    (tap,), (sensed,) = map(
        np.transpose, RegulatorReader([fit]).read(rows.variables, rows.missing, rows.sensed)
    )
    if np.isfinite(tap).sum() < _MIN_ROWS:
        return None
    is_flow = np.isin(regressors, flows)
    tap_slopes, sensed_slopes, free = _capacitor_slopes(physics, fit, is_flow)
    tap_slopes += free[:, is_flow] @ _robust_slopes(
        np.diff(values @ free[:, is_flow], axis=0), np.diff(tap - values @ tap_slopes)
    )
    noise = float(np.nanmedian(abs(np.diff(tap - values @ tap_slopes))))
    phase = physics.model.circuit.phases_of(regulator.output.coils[regulator.control.coil])
    is_own_flow = is_flow & np.array(
        [one < len(channels) and channels.channels[one].phase in ("", phase) for one in regressors]
    )
    band_slopes, centre, outside = _fit_band(
        values @ free[:, is_own_flow], sensed - values @ sensed_slopes, half_band
    )
    sensed_slopes += free[:, is_own_flow] @ band_slopes
    if noise > _MOVE * regulator.step / 2 or outside > 0.25:
        return None  # The taps cannot be told apart, or the control is not set as the model says.
    return replace(
        fit, tap_slopes=tap_slopes, sensed_slopes=sensed_slopes, centre=centre, noise=_NOISE_FACTOR * noise
    )


def _capacitor_slopes(
    physics: Physics, fit: RegulatorFit, is_flow: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The slopes that take capacitors out of the tap and the sensed voltage, by the network model.

    They cannot be learnt: the control answers a capacitor within the interval, so a fit would take that tap
    change for part of the capacitor's effect, and later see a stuck tap move whenever the capacitor switches.

    Returns both, (regressors,), and the projection onto the slopes that no capacitor bears on.
    """
    units = [[unit] for bank in physics.model.circuit.capacitors for unit in bank.units]
    shapes = physics.sensitivity.to_power(units, np.full(len(units), 1e3j)).outputs.astype(float)
    flows = np.zeros((len(units), len(fit.regressors)))
    flows[:, is_flow] = shapes[:, fit.regressors[is_flow]]
    inverse = np.linalg.pinv(flows, rcond=_DISTINCT_CAPACITORS)
    beyond = _middle(shapes[:, fit.channels[: fit.beyond]])
    before = _middle(shapes[:, fit.channels[fit.beyond :]])
    sensed = shapes[:, len(physics.channels) + fit.index]
    return inverse @ (beyond - before), inverse @ (beyond - sensed), np.eye(len(inverse)) - inverse @ flows


def _robust_slopes(regressors: np.ndarray, target: np.ndarray) -> np.ndarray:
    """By least absolute deviations, since a few rows hold a tap change."""
    kept = np.isfinite(target)
    regressors = regressors[kept]
    target = target[kept]
    slopes = np.zeros(regressors.shape[1])
    for _ in range(8 if len(slopes) else 0):
        weighted = regressors.T / (abs(target - regressors @ slopes) + 2e-4)
        slopes = np.linalg.lstsq(weighted @ regressors, weighted @ target, rcond=1e-8)[0]
    return slopes


def _fit_band(
    regressors: np.ndarray, sensed: np.ndarray, half_band: float
) -> tuple[np.ndarray, float, float]:
    """The slopes and the centre that keep `sensed` within its band, and the share of rows still outside it.

    Least squares would mistake the control's own action for a slope. The band's edges are sharp, and do not.
    """
    kept = np.isfinite(sensed)
    means = regressors[kept].mean(axis=0)
    scales = regressors[kept].std(axis=0).clip(1e-12)
    design = np.column_stack([(regressors[kept] - means) / scales, np.ones(kept.sum())])
    target = (sensed[kept] - sensed[kept].mean()) / half_band

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        errors = target - design @ line
        beyond = np.sign(errors) * (abs(errors) - _EDGE).clip(0)
        roots = np.sqrt(beyond**2 + 0.2**2)  # Far outside, as when it was stuck, a row's pull is bounded.
        return float(roots.sum() + line[:-1] @ line[:-1]), np.r_[2 * line[:-1], 0] - (beyond / roots) @ design

    line = minimize(loss, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B").x
    slopes = line[:-1] * half_band / scales
    centre = sensed[kept].mean() + line[-1] * half_band - means @ slopes
    return slopes, float(centre), float((abs(target - design @ line) > 1.1).mean())
