"""Which rows of a history can be learnt from, and the baseline that they give."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from gridgene.errors import InputError
from gridgene.network.model import Network
from gridgene.progress import Progress, part
from gridgene.readings import EPOCH, to_instant
from gridgene.samples import Samples
from gridgene.warning.matcher import UNFORESEEABLE, History
from gridgene.warning.runs import within
from gridgene.warning.signature.baseline import SIGNATURE_SCALE, USUAL_HORIZON, Baseline
from gridgene.warning.signature.channels import choose_channels
from gridgene.warning.signature.kernels import fade
from gridgene.warning.signature.learning import FEWEST_HEALTHY, Excerpt, Learner
from gridgene.warning.signature.observed import final_views, has_precursor
from gridgene.warning.signature.physics import Physics, balanced, stretches
from gridgene.warning.signature.residual import Normal
from gridgene.warning.signature.screening import Screen, find_resets

FOLDS, LARGE_FOLDS = 8, 3  # More folds give a truer threshold, but each costs the cube of the channels.
LARGE_CHANNELS = 400
HORIZONS = (16, 1024)
_FITTED_ROWS, _FITTED_CELLS = 40_000, 10_000_000  # More adds time and memory, and hardly any accuracy.
_PIECE = 2048  # rows that are screened at once, and that stay together when a long history is thinned
_HEALTHY_VIEWS = 2048
_VIEWED_ROWS = 256  # at once, so that they stay in the cache
_FEWEST_TIMED_FAULTS = 8
_HORIZON_MARGIN = 1.25  # A ramp starts before it can be told from the noise.
_LEAST_HEALTHY_SHARE = 0.2
_SETTLED_CONFIGURATION = 672  # instants: a week at 15 minutes


@dataclass(frozen=True, eq=False)
class Survey:
    baseline: Baseline
    healthy: np.ndarray  # (instants,)
    folds: list[tuple[slice, Normal]]  # stretches of the history, each with a fit that has not seen it
    horizon_measured: bool


def survey(history: History, horizon: int | None, progress: Progress) -> Survey:
    samples = history.samples
    channels = choose_channels(history)
    screen = Screen.fit(channels, samples[-_FITTED_CELLS // (4 * len(channels)) :])
    usable, outage_times, excerpt = _screen(screen, samples)
    physics, learnable = _choose_configuration(history)
    learnable = usable & ~within(samples, history.excluded) & learnable
    ends = _ends(history, outage_times)
    chosen, healthy = _find_healthy(history, learnable, ends, horizon or USUAL_HORIZON, horizon is None)

    progress(0.1, "Learning normal behaviour")
    learner = Learner(samples, channels, physics, excerpt, healthy[excerpt.rows])
    if learner.physics and learner.physics.is_confirmed:
        learnable = usable & ~within(samples, history.excluded)  # The power flow follows the switches.
    pilot, measured = Baseline(screen, learner.physics, learner.pilot, chosen, np.empty(0)), None
    if horizon is None:
        pilot = _with_views(pilot, excerpt, learner.whitened, healthy)
        measured = _measure_horizon(pilot, excerpt, learner.whitened, np.searchsorted(samples.times, ends))
    chosen, healthy = _find_healthy(history, learnable, ends, measured or chosen, horizon is None)

    places, count = np.flatnonzero(healthy), FOLDS if len(channels) < LARGE_CHANNELS else LARGE_FOLDS
    edges = [0, *places[len(places) * np.arange(1, count) // count].tolist(), len(samples)]
    normal, normals = learner.cross_validate(
        healthy[excerpt.rows], np.searchsorted(excerpt.rows, edges).tolist(), part(progress, 0.3, 1)
    )
    baseline = _with_views(replace(pilot, horizon=chosen, normal=normal), excerpt, learner.whitened, healthy)
    folds = [(slice(*ends), fit) for ends, fit in zip(pairwise(edges), normals, strict=True)]
    return Survey(baseline, healthy, folds, measured == chosen)


def _screen(screen: Screen, samples: Samples) -> tuple[np.ndarray, np.ndarray, Excerpt]:
    """The usable instants, the times at which outages began, and evenly spread pieces to fit on."""
    starts = range(0, len(samples), _PIECE)
    room = max(1, min(_FITTED_ROWS, _FITTED_CELLS // len(screen.channels)) // _PIECE)
    wanted = set(np.linspace(len(starts) - 1, 0, min(room, len(starts))).round().astype(int).tolist())
    state, usable, outage, pieces = screen.start(), [], [], []
    for piece, start in enumerate(starts):
        screened = screen.advance(samples[start : start + _PIECE], state)
        usable.append(screened.usable)
        outage.append(screened.outage)
        if piece in wanted:
            rows = np.flatnonzero(screened.usable)
            resets, _ = find_resets(screened.usable, screened.broken, piece - 1 not in wanted)
            pieces.append((start + rows, screened.values[rows], screened.fresh[rows] | resets, resets))
    began = np.diff(np.concatenate(outage).astype(int), prepend=0) > 0
    excerpt = Excerpt(*(np.concatenate(field) for field in zip(*pieces, strict=True)))
    return np.concatenate(usable), samples.times[began], excerpt


def _choose_configuration(history: History) -> tuple[Physics | None, np.ndarray]:
    """The configuration to learn, and its instants: the latest, or the commonest while that is too new."""
    samples = history.samples
    inside = np.zeros(len(samples), bool)
    if history.network is None:
        return None, ~inside
    dated = ((EPOCH, history.network), *history.networks)
    configurations = tuple((time, balanced(network)) for time, network in dated)
    physics = Physics(configurations[-1][1], configurations, False, None)
    instants: dict[Network | None, np.ndarray] = {}
    for rows, network in stretches(samples, physics):
        instants.setdefault(network, inside.copy())[rows] = True
    if instants.get(physics.reference, inside).sum() < _SETTLED_CONFIGURATION:
        physics = replace(
            physics, reference=max(instants, key=lambda key: instants[key].sum()) or physics.reference
        )
    return physics, instants[physics.reference]


def _ends(history: History, outage_times: np.ndarray) -> np.ndarray:
    """The times of the outages, logged or not, that a fault may have been developing toward."""
    slack = np.timedelta64(2 * history.samples.sampling.interval)
    logged = []
    for fault in history.faults:
        time = to_instant(fault.time)
        outage_times = outage_times[abs(outage_times - time) > slack]
        if fault.onset not in UNFORESEEABLE:
            logged.append(time)
    return np.unique(np.concatenate([outage_times, np.array(logged, outage_times.dtype)]))


def _find_healthy(
    history: History, learnable: np.ndarray, ends: np.ndarray, horizon: int, may_shorten: bool
) -> tuple[int, np.ndarray]:
    """The instants at least a horizon before any of `ends`. Where faults crowd those out, it is shortened."""
    samples = history.samples
    repairs = [(fault.time, fault.restored_at) for fault in history.faults if fault.restored_at]
    # A logged repair that the meters hardly saw, on a lateral say, may last for days: only brief ones count.
    brief = [(start, end) for start, end in repairs if end - start < horizon * samples.sampling.interval]
    learnable = learnable & ~within(samples, brief)
    following = np.append(ends, np.datetime64("9999", "us"))[np.searchsorted(ends, samples.times, "right")]
    ahead = (following - samples.times) / np.timedelta64(samples.sampling.interval)
    # The history may end during a fault.
    learnable[len(samples) - min(horizon, len(samples) // 10) :] = False
    needed = max(FEWEST_HEALTHY, _LEAST_HEALTHY_SHARE * learnable.sum())
    while may_shorten and horizon > HORIZONS[0] and (learnable & (ahead > horizon)).sum() < needed:
        horizon = max(HORIZONS[0], horizon * 3 // 4)
    healthy = learnable & (ahead > horizon)
    if healthy.sum() < FEWEST_HEALTHY:
        raise InputError(
            f"too little healthy history: training needs {FEWEST_HEALTHY} instants that are neither in an "
            f"outage nor within {horizon} samples before one, not {healthy.sum()}"
        )
    return horizon, healthy


def _measure_horizon(pilot: Baseline, excerpt: Excerpt, whitened: np.ndarray, ends: np.ndarray) -> int | None:
    """As long as nearly all precursors last. Each is dated by the straight ramp that fits it best.

    `ends` are the rows of the history just after each outage began.
    """
    run_starts, lengths = np.flatnonzero(excerpt.resets), []
    for end in np.unique(np.searchsorted(excerpt.rows, ends[np.isin(ends - 1, excerpt.rows)])):
        residuals = whitened[run_starts[run_starts < end].max(initial=max(0, end - HORIZONS[1])) : end]
        views = final_views(pilot, residuals)
        if has_precursor(pilot, views):
            standing_out = views[SIGNATURE_SCALE] * (abs(views[SIGNATURE_SCALE]) > 2)
            along = (residuals @ standing_out)[::-1]
            fits = along.cumsum().cumsum() / np.sqrt((np.arange(1.0, len(along) + 1) ** 2).cumsum())
            lengths.append(fits.argmax() + 1)
    if len(lengths) < _FEWEST_TIMED_FAULTS:
        return None
    return int(np.clip(_HORIZON_MARGIN * np.quantile(lengths, 0.9), *HORIZONS))


def _with_views(baseline: Baseline, excerpt: Excerpt, whitened: np.ndarray, healthy: np.ndarray) -> Baseline:
    rows = np.flatnonzero(healthy[excerpt.rows])
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _HEALTHY_VIEWS)).astype(int)]
    sums, views = np.zeros((len(baseline.decays), whitened.shape[1])), []
    for start in range(0, len(whitened), _VIEWED_ROWS):
        piece = slice(start, start + _VIEWED_ROWS)
        faded = fade(whitened[piece, None], baseline.decays, baseline.norms, excerpt.resets[piece], sums)
        views.append(faded[rows[slice(*rows.searchsorted([piece.start, piece.stop]))] - start])
    return replace(baseline, healthy_views=np.concatenate(views).clip(-1e4, 1e4).astype(np.float16))
