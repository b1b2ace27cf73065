"""Forward selection among 238 features, beside scikit-learn's `SequentialFeatureSelector`.

The task is the diagnosis paper's: the section of an A-B fault on IEEE 33, from 34 meters with seven features
each. Both choices then go into the same SVM, and are scored on faults that neither has seen.
"""

from dataclasses import replace

import numpy as np
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.result import Result, best_seconds
from gridgene.diagnosis.classic.method import PENALTY, amplitudes, cross_validate, differences
from gridgene.diagnosis.classic.selection import select_features
from gridgene.diagnosis.examples import Examples
from gridgene.phasors import FaultType
from gridgene.readings import Meter
from gridgene.simulation.disturbances import Feeder
from gridgene.simulation.faults import TYPES
from gridgene.simulation.ieee33 import feeder_model

TARGET_RATIO = 20
FEATURES_CHOSEN = 3
FAULTS_PER_SECTION, TEST_FAULTS = 21, 4000
FEWEST_PER_SECTION = 4  # With fewer, a fold of the peer's has one fault to a class.


def run(scale: float) -> Result:
    network = feeder_model()
    feeder = Feeder(network, [*network.default_meters, Meter("DG1", "18")])
    count = max(round(FAULTS_PER_SECTION * scale), FEWEST_PER_SECTION) * len(feeder.sections.names)
    names, features, labels = _faults(feeder, count, seed=0)
    _, test_features, test_labels = _faults(feeder, TEST_FAULTS, seed=1)
    svm, chosen = make_pipeline(StandardScaler(), SVC(C=PENALTY)), {}

    def with_gridgene() -> None:
        chosen["gridgene"], _ = select_features(
            "",
            names,
            features,
            labels,
            lambda columns: cross_validate(features[:, columns], labels),
            FEATURES_CHOSEN,
        )

    def with_sklearn() -> None:
        selector = SequentialFeatureSelector(svm, n_features_to_select=FEATURES_CHOSEN, cv=2)
        chosen["sklearn"] = selector.fit(features, labels).get_support(indices=True)

    seconds = {
        "gridgene": best_seconds(with_gridgene, repeats=3),
        "sklearn": best_seconds(with_sklearn, repeats=1),
    }
    accuracy = {
        name: 100 * svm.fit(features[:, columns], labels).score(test_features[:, columns], test_labels)
        for name, columns in chosen.items()
    }
    figures: dict[str, float | int | str | bool] = {"features": len(names), "faults": count}
    figures |= {f"{name}_s": time for name, time in seconds.items()}
    figures |= {f"{name}_accuracy_percent": share for name, share in accuracy.items()}
    ratio = seconds["sklearn"] / seconds["gridgene"]
    met = ratio >= TARGET_RATIO and accuracy["gridgene"] >= accuracy["sklearn"] - 1
    return Result(
        f"{TARGET_RATIO}× SequentialFeatureSelector, within a point of its accuracy", met, figures, ratio
    )


def _faults(feeder: Feeder, count: int, seed: int) -> tuple[list[str], np.ndarray, np.ndarray]:
    random, meters = np.random.default_rng(seed), [meter.name for meter in feeder.meters]
    sections = random.permutation(count) % len(feeder.sections.names)
    plan = replace(
        feeder.plan(random, faults=count), types=np.full(count, TYPES.index(FaultType.AB)), section=sections
    )
    examples = Examples.simulated(feeder.simulate(plan, random))
    (names, values), (more_names, more) = amplitudes(examples, meters), differences(examples, meters)
    return names + more_names, np.hstack([values, more]), sections
