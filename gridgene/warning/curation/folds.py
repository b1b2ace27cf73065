"""Replaying a history so that no gene ever meets a fault that it was made from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from gridgene.genes import Gene
from gridgene.progress import Progress
from gridgene.readings import MICROSECOND
from gridgene.resampling import resample
from gridgene.samples import Samples
from gridgene.warning.curation.merging import reencode
from gridgene.warning.matcher import History, Model
from gridgene.warning.runs import Period, watched_periods
from gridgene.warning.scoring import Scorecard, default_window, from_alerts, score_warnings

FOLDS = 5


def cross_validate(
    model: Model, tables: Sequence[Sequence[Gene]], history: History, progress: Progress
) -> list[Scorecard]:
    """A scorecard for each table, over the whole history."""
    samples = history.samples
    basis = model.basis
    if samples.catalogue != basis.catalogue:
        samples = resample([samples.to_readings()], basis.catalogue)
    window = default_window(basis.sampling, basis.settings)
    folds = []
    for number, (start, end) in enumerate(_periods(history)):
        progress(number / FOLDS, "Replaying held-out faults")
        fold = samples[samples.count_before(start) : samples.count_before(end)]
        watched = [(since, min(until, end)) for since, until in watched_periods(fold)]
        unaware = [list(_unaware(model, table, samples, (start, end))) for table in tables]
        folds.append(
            [
                score_warnings(from_alerts(alerts), history.faults, watched, window, history.excluded)
                for alerts in model.rehearse(fold, unaware)
            ]
        )
    return [Scorecard.join(cards) for cards in zip(*folds, strict=True)]


def _periods(history: History) -> list[Period]:
    """Stretches with equally many faults. Each ends just after one, so as to cut through no precursor."""
    watched = watched_periods(history.samples)
    start = watched[0][0]
    end = watched[-1][1]
    times = sorted(fault.time for fault in history.faults if start < fault.time < end)
    lasts = [times[part[-1]] for part in np.array_split(np.arange(len(times)), FOLDS)[:-1] if len(part)]
    periods = pairwise(sorted({start, *(time + MICROSECOND for time in lasts), end}))
    count = history.samples.count_before
    return [(since, until) for since, until in periods if count(since) < count(until)]


def _unaware(model: Model, table: Sequence[Gene], samples: Samples, period: Period) -> Iterator[Gene]:
    """The table as it would be without the faults of a period. A merged gene is made again from the rest."""
    for gene in table:
        outside = tuple(time for time in gene.fault_times if not period[0] <= time < period[1])
        if outside == gene.fault_times:
            yield gene
        elif outside and (remade := reencode(model, samples, replace(gene, fault_times=outside))):
            yield remade
