"""Train on the start of a history, replay the rest as if it were live, and score the warnings."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

import numpy as np

from gridgene.errors import InputError
from gridgene.genes import Gene, Origin
from gridgene.progress import Progress, part, silent
from gridgene.readings import to_datetime
from gridgene.warning import methods
from gridgene.warning.curation.pruning import Pruning, apply_pruning, prune
from gridgene.warning.feeding import Circumstances, Driver
from gridgene.warning.limits import LimitAlarm
from gridgene.warning.matcher import Excursion, Fact, History, Matcher, Notice, Rise, Step, Trace, Training
from gridgene.warning.runs import watched_periods
from gridgene.warning.scoring import (
    Raised,
    Scorecard,
    Tally,
    default_window,
    from_alerts,
    from_excursions,
    from_trace,
    score_warnings,
)
from gridgene.warning.settings import Method, Settings

LIMIT_ALARM = "limit alarm"
TRAINING_SHARE = 2 / 3
_BATCH = 4096  # Samples between reports of progress.
_FACTORS: dict[str, tuple[float, ...]] = {
    Method.SIGNATURE: (0.8, 0.9, 1, 1.1, 1.2, 1.4, 1.7, 2, 3),  # Nothing fainter is followed.
    Method.CLASSIC: (0.75, 0.8125, 0.875, 0.9375, 1, 1.0625, 1.125, 1.1875),  # 0.6 to 0.95, from 0.8
    LIMIT_ALARM: (0.6, 0.7, 0.85, 1, 1.2, 1.5, 2),
}


@dataclass(frozen=True)
class TradeOff:
    """The result at `factor` times the threshold that was used."""

    factor: float
    false_per_week: float | None
    total: Tally


@dataclass(frozen=True)
class Trial:
    """How one method did."""

    name: str  # a `Method`, the same with ", pruned" or ", curated", or `LIMIT_ALARM`
    warnings: tuple[Raised, ...]
    scorecard: Scorecard
    curve: tuple[TradeOff, ...]
    genes: int = 0
    modelled_genes: int = 0  # among them
    notices: tuple[Notice, ...] = ()
    facts: tuple[Fact, ...] = ()
    cautions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Report:
    """Holds no arrays, so `gridgene.archive.to_plain` turns it into JSON."""

    start: datetime
    split: datetime
    end: datetime
    window: timedelta  # how long before a fault a warning may come
    settings: Settings
    trials: tuple[Trial, ...]  # the chosen method's first
    pruning: Pruning | None = None
    left_out: tuple[str, ...] = ()  # whole sentences: the methods that could not be compared, and why


def backtest(
    history: History,
    settings: Settings,
    split: datetime | None = None,
    *,
    compare: bool = False,
    pruned: bool = False,
    curate: Callable[[Training, History], Sequence[Gene]] | None = None,
    window: timedelta | None = None,
    progress: Progress = silent,
) -> Report:
    """Nothing from `split` on is trained on: later faults only score. By default two thirds train.

    `compare` adds the other method and a limit alarm. `pruned` puts a trial of the pruned table first, and
    `curate` one of the table that it makes from the training and the history before the split.
    """
    samples = history.samples
    if not len(samples):
        raise InputError("the history has no readings")
    split = split or to_datetime(samples.times[int(len(samples) * TRAINING_SHARE)])
    window = window or default_window(samples.sampling, settings)
    past, future = divide(history, split)
    rivals = [method for method in Method if compare and method != settings.method]
    stage = 1 / (1 + len(rivals) + 2 * pruned + bool(curate))

    training = methods.train(past, settings, part(progress, 0, stage / 2))
    trials = [_try(training, future, window, part(progress, stage / 2, stage))]
    pruning = None
    left_out = []
    if pruned:
        pruning = prune(training.model, training.genes, past, part(progress, stage, 2.5 * stage))
        genes = apply_pruning(training.model, training.genes, pruning.merge, pruning.remove)
        kept = replace(training, genes=tuple(genes))
        trial = _try(kept, future, window, part(progress, 2.5 * stage, 3 * stage))
        trials.insert(0, replace(trial, name=f"{trial.name}, pruned"))
    if curate:
        curated = replace(training, genes=tuple(curate(training, past)))
        trial = _try(curated, future, window, silent)
        trials.insert(0, replace(trial, name=f"{trial.name}, curated"))
    for method in rivals:
        try:
            training = methods.train(
                past, replace(settings, method=method), part(progress, 1 - stage, 1 - stage / 2)
            )
        except InputError as error:
            left_out.append(f"The {method} method is left out: {error}.")
        else:
            trials.append(_try(training, future, window, part(progress, 1 - stage / 2, 1)))
    if compare:
        trials.append(_try_limit_alarm(past, future, settings, window))
    start = to_datetime(samples.times[0])
    end = to_datetime(samples.times[-1])
    return Report(start, split, end, window, settings, tuple(trials), pruning, tuple(left_out))


def replay(matcher: Matcher, history: History, progress: Progress = silent) -> list[Step]:
    """Feed a history to a live matcher, with its excluded periods and changes of network and meters."""
    samples = history.samples
    driver = Driver(matcher)
    circumstances = Circumstances(history.excluded, history.networks, history.meter_changes)
    steps: list[Step] = []
    for start in range(0, len(samples), _BATCH):
        progress(start / len(samples), "Replaying")
        steps += driver.steps(samples[start : start + _BATCH], circumstances)
    return steps


def divide(history: History, split: datetime) -> tuple[History, History]:
    """What may be trained on, and what is then replayed and scored."""
    samples = history.samples
    count = history.samples.count_before(split)
    if not 0 < count < len(samples):
        first, last = (to_datetime(time).isoformat() for time in samples.times[[0, -1]])
        raise InputError(f"{split.isoformat()} is outside the history, {first} to {last}", field="split")
    # Not even the existence of a meter that first reports later may reach the training.
    reported = ~np.isnan(samples.values[:count]).all(axis=0)
    known = np.bincount(samples.catalogue.meter_index, reported, len(samples.meters)) > 0
    if not known.all():
        samples = samples.of_meters(known)
    earlier = tuple(fault for fault in history.faults if fault.time < split)
    networks = tuple(change for change in history.networks if change[0] < split)
    verdicts = tuple(verdict for verdict in history.verdicts if verdict.raised_at < split)
    past = replace(
        history,
        samples=samples[:count],
        faults=earlier,
        networks=networks,
        meter_changes=(),
        verdicts=verdicts,
    )
    swaps = tuple(
        change for change in history.meter_changes if change[0] > to_datetime(samples.times[count - 1])
    )
    return past, replace(history, samples=samples[count:], meter_changes=swaps)


def _try(training: Training, future: History, window: timedelta, progress: Progress) -> Trial:
    steps = replay(training.model.start(training.genes), future, progress)
    start = to_datetime(future.samples.times[0])
    warnings = from_alerts(alert for step in steps for alert in step.alerts if alert.raised_at >= start)
    if traces := [step.trace for step in steps if step.trace]:
        at_factor = partial(from_trace, _join(traces), future.samples.times)
    else:
        excursions = [excursion for step in steps for excursion in step.excursions]
        excursions += [_still_open(warning, future) for warning in warnings if not warning.cleared_at]
        at_factor = partial(from_excursions, excursions)
    return replace(
        _score(training.model.basis.settings.method, warnings, at_factor, future, window),
        genes=len(training.genes),
        modelled_genes=sum(gene.origin == Origin.MODELLED for gene in training.genes),
        notices=tuple(notice for step in steps for notice in step.notices),
        facts=training.facts,
        cautions=training.cautions,
    )


def _still_open(warning: Raised, future: History) -> Excursion:
    """Its later course is not known, so it counts under any threshold."""
    rises = tuple(Rise(warning.raised_at, np.inf, component) for component in warning.candidates[:1])
    return Excursion(rises, watched_periods(future.samples)[-1][1])


def _try_limit_alarm(past: History, future: History, settings: Settings, window: timedelta) -> Trial:
    alarm = LimitAlarm.fit(past, settings.budget_per_week, window)
    at_factor = partial(from_trace, alarm.trace(future.samples), future.samples.times)
    trial = _score(LIMIT_ALARM, at_factor(1), at_factor, future, window)
    return replace(trial, facts=(Fact("Limit", f"{alarm.limit:.1f} standard deviations"),))


def _score(
    name: str,
    warnings: Sequence[Raised],
    at_factor: Callable[[float], list[Raised]],
    future: History,
    window: timedelta,
) -> Trial:
    watched = watched_periods(future.samples)

    def score(raised: Iterable[Raised]) -> Scorecard:
        return score_warnings(raised, future.faults, watched, window, future.excluded)

    cards = {factor: score(warnings if factor == 1 else at_factor(factor)) for factor in _FACTORS[name]}
    curve = tuple(TradeOff(factor, card.false_per_week, card.total) for factor, card in cards.items())
    return Trial(str(name), tuple(warnings), cards[1], curve)


def _join(traces: Sequence[Trace]) -> Trace:
    levels, leaders = zip(*((trace.levels, trace.leaders) for trace in traces), strict=True)
    return replace(traces[0], levels=np.concatenate(levels), leaders=np.concatenate(leaders))
