"""What each kind of study's page shows of its result. Importing this loads the engine's heavy parts."""

from collections.abc import Callable
from typing import Any

from django.http import QueryDict

from apps.genes import charts
from apps.genes.models import Study
from apps.genes.services.findings import Duplicates, Motifs
from gridgene.archive import from_plain
from gridgene.warning.backtest import Report
from gridgene.warning.curation.evidence import Evidence
from gridgene.warning.curation.pruning import Pruning

CONFLICTS_SHOWN = 100
CHANCE = 0.05  # the p-value above which a motif may be no more than that


def _evidence(study: Study, query: QueryDict) -> dict[str, Any]:
    evidence = from_plain(study.result, Evidence)
    return {
        "evidence": evidence,
        "cards": [(study.against, evidence.live), (study.version, evidence.draft)],
        "changes": {"Lost": evidence.lost, "Gained": evidence.gained},
    }


def _duplicates(study: Study, query: QueryDict) -> dict[str, Any]:
    found = from_plain(study.result, Duplicates)
    return {"found": found, "conflicts": found.conflicts[:CONFLICTS_SHOWN]}


def _pruning(study: Study, query: QueryDict) -> dict[str, Any]:
    pruning = from_plain(study.result, Pruning)
    if not pruning.curve:
        return {}
    size = pruning.curve[-1].size - len(pruning.remove) - sum(len(group.others) for group in pruning.merge)
    chosen = min(pruning.curve, key=lambda trial: abs(trial.size - size))
    return {"curve": pruning.curve, "chosen": chosen, "chart": charts.accuracy_by_size(pruning.curve, chosen)}


def _motifs(study: Study, query: QueryDict) -> dict[str, Any]:
    return {"found": from_plain(study.result, Motifs), "chance": CHANCE}


def _backtest(study: Study, query: QueryDict) -> dict[str, Any]:
    report = from_plain(study.result, Report)
    trials = report.trials
    first = report.trials[0].scorecard
    kinds = [trial.scorecard.by_kind for trial in trials]
    return {
        "report": report,
        "trial": max(trials, key=lambda trial: trial.name == query.get("method")),
        "kinds": [
            (kind, [(trial.name, own[kind]) for trial, own in zip(trials, kinds, strict=True)])
            for kind in first.by_kind
        ],
        "unforeseeable": len(first.outcomes) - len(first.foreseeable),
        "trade_off": charts.trade_off(trials, report.settings.budget_per_week),
        "lead_times": charts.lead_times(trials),
    }


REPORTS: dict[str, Callable[[Study, QueryDict], dict[str, Any]]] = {
    Study.Kind.EVIDENCE: _evidence,
    Study.Kind.DEDUPLICATE: _duplicates,
    Study.Kind.PRUNE: _pruning,
    Study.Kind.MOTIFS: _motifs,
    Study.Kind.BACKTEST: _backtest,
}
