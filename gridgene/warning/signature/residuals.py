"""From readings to the variables that the baseline describes.

These are each injection, each measurement less what the network model predicts of it, further regressors, and
the loads and currents that some defects follow.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from gridgene.readings import Quantity
from gridgene.warning.signature.baseline import Baseline, Neighbourhood
from gridgene.warning.signature.channels import Channels
from gridgene.warning.signature.neighbourhoods import Group
from gridgene.warning.signature.noise import NoiseSources
from gridgene.warning.signature.physics import Physics
from gridgene.warning.signature.proximity import principal_modes
from gridgene.warning.signature.smoothing import LAG_DECAY, fill_blanks, lagged_means

_GROWTH = np.exp(-1 / 8)  # A developing fault was this share of its size a sample ago.
_MIN_LOADS = 8  # to tell the grid's loading by; it is a median, which one failing bus cannot move
_CALM_LOADING = 0.9  # of the mean
_TAP_SWING_PU = 0.02  # Any tap may stand this far from where the history had it.
_LOAD_SWING = 0.2  # of its mean. Any load may change by this much, however steady the history had it.
_LOSS_MODES = 4  # Total load, its daily shape, sun and wind account for nearly all of a feeder's losses.
_FLOW_TOLERANCE = 0.008  # of a flow's size: with a larger error from guessed loads it is not judged
_MAX_GUESSED_SHARE = 0.15  # of the loads; with more, no defect of the primary network is judged


@dataclass(frozen=True, eq=False)
class Rows:
    variables: np.ndarray  # (rows, variables) float32, with a guess where one is missing
    missing: np.ndarray  # (rows, variables)
    is_complete: np.ndarray  # (rows,) enough of the loads are known to judge the primary network
    sensed: np.ndarray  # (rows, regulators) what each control would sense with its tap as modelled

    def __len__(self) -> int:
        return len(self.variables)

    @classmethod
    def join(cls, parts: list["Rows"]) -> "Rows":
        return cls(*(np.concatenate([getattr(part, one.name) for part in parts]) for one in fields(cls)))

    def __getitem__(self, rows: slice | np.ndarray) -> "Rows":
        return Rows(self.variables[rows], self.missing[rows], self.is_complete[rows], self.sensed[rows])


@dataclass
class ResidualState:
    guesses: np.ndarray  # (3, channels) each one's guess, its mean, and how much of a guess is still known
    lags: np.ndarray  # (predicted injections,)
    was_missing: np.ndarray  # (predicted injections,) in the row before
    gains: np.ndarray  # (channels,) of meters that were exchanged since training
    squares: np.ndarray  # (noise sources,) the usual squares of their loads


@dataclass(frozen=True, eq=False)
class Layout:
    """Where each kind of variable lies. The channels come first, in their own order."""

    channels: Channels
    sums: np.ndarray  # (regressors, channels) totals of the loads, for groups that do not see them all
    loss_axes: np.ndarray  # (channels, modes) main swings of the loads, whose products stand in for losses
    flow_spreads: (
        np.ndarray
    )  # (channels, flows) variance that a wholly unknown load adds, as a share of tolerance
    conductors: int

    @classmethod
    def fit(
        cls, channels: Channels, values: np.ndarray, groups: list[Group], physics: Physics | None
    ) -> "Layout":
        """`values` are (rows, channels) of the history. `physics` is given only if it is to be used."""
        loads = np.flatnonzero(channels.is_injection)
        flows = np.flatnonzero(channels.is_flow)
        sums = np.zeros((0, len(channels)), np.float32)
        spreads = np.zeros((len(channels), len(flows)), np.float32)
        if len(groups) > 1 and len(loads):
            slopes = np.zeros((len(flows), len(channels)), np.float32)
            if physics:
                slopes[:, loads] = physics.jacobian(flows, loads)
            sizes = np.sqrt(
                np.bincount(
                    channels.meter_index[flows], channels.means[flows] ** 2 + channels.deviations[flows] ** 2
                )
                / np.bincount(channels.meter_index[flows]).clip(1)
            )
            spreads[:] = (
                slopes.T
                * channels.deviations[:, None]
                / (_FLOW_TOLERANCE * sizes[channels.meter_index[flows]])
            ) ** 2
            sums = np.vstack([slopes[np.isin(flows, groups[0].own)], _phase_totals(channels)])
            sums = sums[abs(sums).max(axis=1) > 0.1]
        axes = np.zeros((len(channels), 0), np.float32)
        if physics is None and len(values) > 10 * len(loads) > 0 and channels.is_judged[loads].any():
            centred = np.nan_to_num(values - channels.means) * channels.is_injection
            axes = principal_modes(centred.T.astype(np.float32), min(_LOSS_MODES, len(loads)))
            axes /= (centred @ axes).std(axis=0).clip(1e-12)
        return cls(channels, sums, axes, spreads, len(physics.conductors) if physics else 0)

    @cached_property
    def predicted(self) -> np.ndarray:
        """The injections that are judged against their own past."""
        return np.flatnonzero(self.channels.is_injection & self.channels.is_judged)

    @cached_property
    def flows(self) -> np.ndarray:
        return np.flatnonzero(self.channels.is_flow)

    @cached_property
    def _transformer_loads(self) -> sparse.csr_array:
        """(transformers, channels)"""
        is_load = self.channels.is_injection & self.channels.of(Quantity.P_MW)
        loads = [self.channels.among(meters, is_load) for meters in self.channels.by_transformer.values()]
        return self.channels.sums(loads)

    @cached_property
    def noise(self) -> NoiseSources:
        return NoiseSources.of(self.channels)

    @cached_property
    def _phase_squares(self) -> np.ndarray:
        """(transformers, phases) sums the squares of their loads, which their copper losses follow."""
        phases = [self.channels.meters[meters[0]].phase for meters in self.channels.by_transformer.values()]
        sizes = (
            abs(self._transformer_loads @ self.channels.means)
            + self._transformer_loads @ self.channels.deviations
        )
        weights = np.array([[letter in (phase or "ABC") for letter in "ABC"] for phase in phases]).reshape(
            -1, 3
        )
        return (weights[:, weights.any(axis=0)] / sizes.clip(1e-6)[:, None]).astype(np.float32)

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """The variables of each kind."""
        modes = self.loss_axes.shape[1]
        sizes = {
            "channels": len(self.channels),
            "lags": len(self.predicted),
            "sums": len(self.sums),
            "losses": modes * (modes + 1) // 2 + self._phase_squares.shape[1],
            "one": 1,
            "flows": len(self.flows),
            "transformers": len(self.channels.by_transformer),
            "currents": self.conductors,
            "source": 1,
            "noise": len(self.noise),
        }
        ends = np.cumsum(list(sizes.values()))
        return {
            name: np.arange(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)
        }

    @cached_property
    def noise_columns(self) -> slice:
        """They come last."""
        end = sum(map(len, self.columns.values()))
        return slice(end - len(self.noise), end)

    def start(self) -> ResidualState:
        means = self.channels.means.astype(np.float32)
        return ResidualState(
            np.array([means, means, np.zeros_like(means)]),
            means[self.predicted],
            np.ones(len(self.predicted), bool),
            np.ones(len(means), np.float32),
            self.noise.usual_squares(self.channels),
        )

    def advance(
        self,
        values: np.ndarray,
        dark: np.ndarray,
        fresh: np.ndarray,
        physics: Physics | None,
        state: ResidualState,
    ) -> Rows:
        """The next rows.

        Args:
            values: (rows, channels), NaN where missing.
            dark: (rows, meters) without supply, so that their load is known to be nothing.
            fresh: (rows,) those with no row just before them.
            physics: Of the configuration in force, if the network model is used.
            state: Moves on to the last row.
        """
        channels = self.channels
        absent = np.isnan(values)
        filled, doubt = fill_blanks(values / state.gains, state.guesses)
        lags, stale = lagged_means(
            filled[:, self.predicted],
            absent[:, self.predicted],
            fresh,
            state.lags,
            state.was_missing,
        )
        if dark.any():
            unsupplied = dark[:, channels.meter_index] & channels.is_injection
            filled[unsupplied] = doubt[unsupplied] = 0
        outputs = physics.predict(filled) if physics else np.zeros((len(values), len(channels)))
        unsolved = np.isnan(outputs).any(axis=1)
        outputs[unsolved] = 0
        absent[unsolved] |= ~channels.is_injection
        absent[:, self.flows] |= doubt @ self.flow_spreads > 1
        swings = (filled - channels.means.astype(np.float32)) @ self.loss_axes
        first, second = np.triu_indices(swings.shape[1])
        transformers = (self._transformer_loads @ filled.T).T
        parts = [
            filled - outputs[:, : len(channels)],
            lags,
            filled @ self.sums.T,
            swings[:, first] * swings[:, second],
            transformers**2 @ self._phase_squares,
            np.ones((len(values), 1)),
            filled[:, self.flows],
            transformers,
            physics.currents(filled) if physics else filled[:, :0],
            physics.source(filled)[:, None] if physics else np.ones((len(values), 1)),
            self.noise.excesses(filled, state.squares),
        ]
        variables = np.hstack(parts, dtype=np.float32)
        missing = np.zeros(variables.shape, bool)
        missing[:, : len(channels)] = absent
        missing[:, self.columns["lags"]] = stale
        guessed = doubt @ channels.is_injection.astype(np.float32)
        is_complete = guessed <= _MAX_GUESSED_SHARE * channels.is_injection.sum()
        return Rows(variables, missing, is_complete, outputs[:, len(channels) :].astype(np.float32))

    def outputs(self, physics: Physics, rows: Rows) -> np.ndarray:
        """(rows, outputs) h under some configuration; NaN where it has no solution."""
        # The power flow reads only the injections, which the variables hold as they were metered.
        injections = rows.variables[:, : len(self.channels)]
        return physics.predict(injections, rows.variables[:, self.columns["source"][0]])

    def restated(self, rows: Rows, change: np.ndarray, currents: Physics | None = None) -> Rows:
        """The rows as they would be if h were greater by `change`, and with another network's `currents`."""
        count = len(self.channels)
        variables = rows.variables.copy()
        variables[:, :count] -= change[:, :count]
        if currents:
            variables[:, self.columns["currents"]] = currents.currents(rows.variables[:, :count])
        return replace(rows, variables=variables, sensed=rows.sensed + change[:, count:])

    def innovations(self, baseline: Baseline, variables: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """(rows, innovations) those of the baseline, with the injections' scaled to the grid's loading."""
        innovations = baseline.innovations(variables, missing)
        if len(self.predicted):
            is_injection = self.channels.is_injection[baseline.judged_channels]
            innovations[:, is_injection] /= self._loading(variables)[:, None]
        return innovations

    def _loading(self, variables: np.ndarray) -> np.ndarray:
        """(rows,) how many times their calm size the bus loads are, or 1. They swing in proportion to it."""
        loads = self.predicted[self.channels.of(Quantity.P_MW)[self.predicted]]
        if len(loads) < _MIN_LOADS:
            return np.ones(len(variables), np.float32)
        usual = np.maximum(abs(self.channels.means[loads]), self.channels.deviations[loads] / 2)
        return np.maximum(np.median(abs(variables[:, loads]) / usual, axis=1) / _CALM_LOADING, 1)

    def regain(self, state: ResidualState, channel: int, gain: float) -> None:
        """From now on a channel reads `gain` times what it did."""
        state.gains[channel] *= gain
        state.guesses[:2, channel] /= gain
        state.lags[self.predicted == channel] /= gain

    def neighbourhoods(self, group: Group, physics: Physics | None) -> list[Neighbourhood]:
        """A group's judged injections given their past, and its measurements given its injections."""
        channels = self.channels
        columns = self.columns
        injections = group.own[channels.is_injection[group.own]]
        measurements = group.own[~channels.is_injection[group.own]]
        predicted = injections[channels.is_judged[injections]]
        lags = columns["lags"][np.isin(self.predicted, injections)]
        # The flows at the head tell later groups all that these would.
        has_head = len(group.given) and len(self.flows) and physics
        regressors = [] if has_head else [columns["sums"], columns["losses"]]
        variables = np.concatenate([group.given, injections, *regressors, measurements])
        own = np.setdiff1d(group.own, predicted)
        found = (
            [self._neighbourhood(np.r_[lags, predicted], np.r_[lags, predicted], None)]
            if len(predicted)
            else []
        )
        return found + ([self._neighbourhood(variables, own, physics)] if len(measurements) else [])

    def _neighbourhood(
        self, variables: np.ndarray, own: np.ndarray, physics: Physics | None
    ) -> Neighbourhood:
        channels = self.channels
        is_own = np.isin(variables, own)
        couplings = np.eye(len(variables))
        nuisances = np.zeros((0, len(variables)))
        if physics:
            is_load = np.isin(variables, np.flatnonzero(channels.is_injection))
            is_measured = (variables < len(channels)) & ~is_load
            couplings[np.ix_(is_measured, is_load)] = -physics.jacobian(
                variables[is_measured], variables[is_load]
            )
            measured = np.ix_(is_measured, is_measured)
            couplings[measured] = physics.as_residuals(couplings[measured], variables[is_measured]).T
            taps = _TAP_SWING_PU * physics.tap_effects @ self._responses[variables].T * is_measured
            nuisances = np.vstack([taps, self._unseen_swings(variables, is_load)])
        responses = self._responses[variables]
        moved = np.flatnonzero(np.isin(np.arange(len(channels)), responses.indices) & channels.is_judged)
        is_judged = is_own & np.isin(variables, np.flatnonzero(channels.is_judged))
        coupled = np.flatnonzero((couplings != np.eye(len(variables))).any(axis=0))
        return Neighbourhood(
            variables,
            is_own,
            is_judged,
            coupled,
            couplings.T[coupled].astype(np.float32),
            moved,
            responses[:, moved].toarray(),
            nuisances,
        )

    def _unseen_swings(self, variables: np.ndarray, is_load: np.ndarray) -> np.ndarray:
        """(steady loads, variables) true changes of each, which the network model follows.

        Without them the baseline would learn that all of a steady load's variation is its meter's noise.
        """
        loads = variables[is_load]
        unseen = (_LOAD_SWING * self.channels.means[loads]) ** 2 - self.channels.deviations[loads] ** 2
        return (np.sqrt(unseen.clip(0))[:, None] * np.eye(len(variables))[is_load])[unseen > 0]

    @cached_property
    def _responses(self) -> sparse.csr_array:
        """(variables up to the losses, channels) how a developing change in each channel moves them."""
        identity = sparse.eye_array(len(self.channels), format="csr")
        share = _GROWTH * (1 - LAG_DECAY) / (1 - LAG_DECAY * _GROWTH)
        losses = sparse.csr_array((len(self.columns["losses"]), len(self.channels)))
        parts = [
            identity,
            share * identity[self.predicted],
            sparse.csr_array(self.sums),
            losses,
        ]
        return sparse.vstack(parts, format="csr", dtype=np.float32)


def _phase_totals(channels: Channels) -> np.ndarray:
    """(totals, channels) the active and the reactive load on each phase."""
    phases = np.array(
        [
            one.phase or channels.meters[m].phase
            for one, m in zip(channels.channels, channels.meter_index, strict=True)
        ]
    )
    return np.array(
        [
            channels.is_injection & channels.of(quantity) & (phases == phase)
            for quantity in (Quantity.P_MW, Quantity.Q_MVAR)
            for phase in np.unique(phases[channels.is_injection])
        ],
        np.float32,
    )
