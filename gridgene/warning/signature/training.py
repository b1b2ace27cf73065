"""Training: a first baseline and the genes, and then a replay of the history, which sets the thresholds."""

from dataclasses import replace
from datetime import timedelta

import numpy as np

from gridgene.errors import InputError
from gridgene.faults import Defect
from gridgene.progress import Progress
from gridgene.readings import EPOCH, to_datetime
from gridgene.samples import Samples
from gridgene.warning.goals import GoalScale
from gridgene.warning.matcher import UNFORESEEABLE, Basis, History, Training
from gridgene.warning.quality import QualityMonitor
from gridgene.warning.runs import after_gap, within
from gridgene.warning.settings import Settings
from gridgene.warning.signature import report
from gridgene.warning.signature.baseline import Baseline, Moments
from gridgene.warning.signature.channels import Channels, choose_channels, survey
from gridgene.warning.signature.detector import Detector, State
from gridgene.warning.signature.model import Model, encode, replay
from gridgene.warning.signature.neighbourhoods import find_groups
from gridgene.warning.signature.physics import Physics
from gridgene.warning.signature.records import correct_records
from gridgene.warning.signature.regulators import fit_regulators
from gridgene.warning.signature.residuals import Layout
from gridgene.warning.signature.setup import Configuration, Setup
from gridgene.warning.signature.standby import Standby

MIN_HEALTHY = 48  # instants
MAX_MISFIT = 0.25  # of the readings' variance, for a network model: impedances out by half, or so
_PRECURSOR = timedelta(hours=20)  # before a fault, in which nothing is learnt as normal
_REGULATOR_HISTORY = timedelta(days=45)
_STRETCH_ROWS = 192
_FIRST_CELLS = 1_000_000  # rows × channels from which the first baseline is fitted,
_MIN_STRETCHES = 12  # in at least this many stretches
_PASSES = 4  # of expectation-maximisation
_REPLAYED_ROWS = 2048  # between reports of progress


def train(history: History, settings: Settings, progress: Progress) -> Training:
    listed = {meter.name: meter for meter in history.meters}
    samples = history.samples
    meters = tuple(
        replace(listed.get(one.name, one), nominal_volts=one.nominal_volts)
        for one in samples.catalogue.meters
    )
    progress(0, "Checking the meter table")
    scale = GoalScale.fit(history.included_samples, settings.weights)
    channels = choose_channels(history.included_samples, meters, history.network)
    values, changes = (channels.select(rows) for rows in survey(history.included_samples))
    channels, corrections = correct_records(channels, changes)
    progress(0.05, "Learning normal behaviour")
    physics, misfit, problem = _check_network(history, channels, values)
    groups = find_groups(channels, changes)
    layout = Layout.fit(channels, values, groups, physics)
    setup = Setup(
        Basis(settings, samples.catalogue, to_datetime(samples.times[-1])),
        layout,
        tuple(one for group in groups for one in layout.neighbourhoods(group, physics)),
        Moments(np.empty(0), (), np.empty(0)),
        ((EPOCH, history.network or physics.network), *history.networks) if physics else (),
        misfit is None or misfit <= MAX_MISFIT,
        verdicts=history.verdicts,
        jacobians=physics.jacobians if physics else None,
    )
    if physics:
        setup.configurations[physics.network] = Configuration(layout, physics, setup.trusts_lines)
    healthy = _find_healthy(history, setup)
    setup = _with_fits(setup, samples, healthy)

    progress(0.2, "Building the gene table")
    observed = {
        gene.key: gene for fault in history.learnable_faults if (gene := encode(setup, samples, fault))
    }
    watched = {setup.networks[-1][1].circuit.regulators[fit.index].name for fit in setup.regulators}
    modelled = [
        one.gene
        for one in setup.configuration(setup.last_network).hypotheses
        if one.component and (one.cause is not Defect.STUCK_REGULATOR or one.component.name in watched)
    ]
    genes = (*observed.values(), *modelled)
    if not genes:
        raise InputError(
            "no faults to learn from: the readings show no precursor of any logged fault; add faults, a "
            "network that fits the readings, or a meter table that lists each customer's transformer"
        )

    detector = Detector(setup, genes, State.first(setup))
    detector.inquiry.fault_times = sorted(fault.time for fault in history.faults)
    for start in range(0, len(samples), _REPLAYED_ROWS):
        progress(0.3 + 0.7 * start / len(samples), "Setting the thresholds")
        rows = slice(start, start + _REPLAYED_ROWS)
        replay(setup, detector, samples[rows], healthy[rows])
    model = Model(setup, detector.hand_over(), scale)
    facts = report.facts(model, genes, history, misfit, corrections)
    return Training(
        model, genes, facts, report.cautions(model, genes, misfit, problem, corrections), corrections
    )


def with_standby(training: Training, history: History, progress: Progress) -> Training:
    """With a detector for SCADA alone, if the grid has smart meters and something that SCADA can watch."""
    model = training.model
    assert isinstance(model, Model)
    network = model.setup.last_network
    scada = np.array([not meter.transformer for meter in model.setup.channels.meters])
    if not (network and (network.circuit.capacitors or network.circuit.regulators)):
        return training
    if scada.all() or not scada.any():
        return training
    try:
        alone = train(
            replace(history, samples=history.samples.of_meters(scada)), model.basis.settings, progress
        )
    except InputError as error:
        caution = f"Warnings will wait for the smart meters, since SCADA alone gives no model: {error.cause}."
        return replace(training, cautions=(*training.cautions, caution))
    assert isinstance(alone.model, Model)
    return replace(training, model=replace(model, standby=Standby(alone.model.setup, alone.model.state)))


def _check_network(
    history: History, channels: Channels, values: np.ndarray
) -> tuple[Physics | None, float | None, str]:
    """The last configuration's physics and the share of the readings that it misses, or why there is none."""
    network = history.networks[-1][1] if history.networks else history.network
    if network is None:
        return None, None, ""
    try:
        physics = Physics(network, channels)
    except InputError as error:
        return None, None, error.cause
    if not physics.model.is_placed.any():
        return None, None, "none of the meters stands at a bus or a transformer of it"
    return physics, None if history.networks else physics.misfit(values), ""


def _find_healthy(history: History, setup: Setup) -> np.ndarray:
    """(instants,) those that are neither excluded, nor just before a logged fault or a wide outage."""
    samples = history.samples
    ends = [samples.count_before(fault.time) for fault in history.faults if fault.onset not in UNFORESEEABLE]
    if setup.is_small:
        is_dark = QualityMonitor.start(samples.catalogue).check(samples).dark.any(axis=1)
        ends += np.flatnonzero(np.diff(is_dark.astype(int), prepend=0) > 0).tolist()
    run_starts = np.flatnonzero(after_gap(samples))
    included = ~within(samples, history.excluded)
    length = setup.timing.samples(_PRECURSOR)
    while True:
        healthy = included.copy()
        for end in ends:
            healthy[max(end - length, run_starts[run_starts < end].max(initial=0)) : end] = False
        if healthy.sum() >= max(MIN_HEALTHY, included.sum() / 5) or length <= 4:
            return healthy
        length //= 2  # Where faults come this often, they develop faster.


def _with_fits(setup: Setup, samples: Samples, healthy: np.ndarray) -> Setup:
    """The setup with its first baseline and its regulators."""
    count = max(_MIN_STRETCHES, _FIRST_CELLS // (_STRETCH_ROWS * len(setup.channels)))
    firsts = np.arange(0, len(samples), _STRETCH_ROWS)
    stretches = []
    for first in firsts[np.unique(np.linspace(0, len(firsts) - 1, count).astype(int))]:
        excerpt = setup.excerpt(samples[first : first + _STRETCH_ROWS])
        rows = excerpt.rows[excerpt.rows.is_complete & healthy[first + excerpt.indices]]
        stretches += [rows] * bool(len(rows))
    if (found := sum(map(len, stretches))) < MIN_HEALTHY:
        raise InputError(
            f"too little healthy history: training needs {MIN_HEALTHY} instants at which most meters report, "
            f"and that are neither in an outage nor just before one, not {found}"
        )
    variables = np.vstack([rows.variables for rows in stretches])
    missing = np.vstack([rows.missing for rows in stretches])
    baseline = Baseline.vague(setup.neighbourhoods, len(setup.channels), variables, missing)
    for _ in range(_PASSES):
        baseline = setup.baseline(
            baseline.moments.at_most(0.01).merged(baseline.summarise(variables, missing), 1, 0)
        )
    fitted = replace(setup, moments=baseline.moments)
    if (physics := setup.configuration(setup.last_network).physics) and physics.model.circuit.regulators:
        rows = setup.excerpt(samples[-setup.timing.samples(_REGULATOR_HISTORY) :]).rows
        fitted = replace(fitted, regulators=fit_regulators(setup.layout, physics, rows))
    fitted.configurations.update(setup.configurations)
    return fitted
