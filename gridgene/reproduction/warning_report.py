"""The early-warning paper's figures, drawn from our own trials."""

from collections.abc import Mapping

from plotly.graph_objects import Figure

from gridgene.reproduction.report import (
    COLOURS,
    SYMBOLS,
    Report,
    Section,
    add_published,
    add_series,
    panels,
    percent,
)
from gridgene.reproduction.warning_trials import CLASSIC, Findings, Score
from gridgene.simulation.episodes import BUDGET

PAPER = "“A Novel Fault Early Warning Model Based on Fault Gene Table for Smart Distribution Grids”"
_HIDDEN_SIZE = 12  # Fig. 9
_STATES_RIGHT = 0.95  # Fig. 9
_ACCURACY = 0.94  # Fig. 13
_BEST_AFTER = 120  # Fig. 14
_BEST_ACCURACY = 0.97  # Fig. 14
_STATES = ("Excellent", "Good", "Middle", "Bad")
_PANELS = (
    "First warning names the right component",
    "Any warning before the fault",
    "Healthy episodes warned",
)


def report(findings: Findings, origin: str) -> Report:
    """`origin` says where the episodes came from."""
    classic = findings.by_threshold[CLASSIC.weights][CLASSIC.threshold]
    setting = (
        f"{origin} Trained on {findings.training_episodes} episodes, with {findings.training_faults} faults"
        f" on {findings.components} components. Tested on {classic.tally.faults} later faults and"
        f" {classic.healthy} healthy episodes. Classic is the paper's method, at its weights and threshold."
        f" Default is GridGene's signature method, with a false-warning budget of {BUDGET}."
    )
    sections = _state_map(findings), _hidden_sizes(findings), _thresholds(findings), _growth(findings)
    columns = "Measure", "Published", "Classic", "Default"
    return Report(
        "Reproducing the early-warning paper", PAPER, setting, columns, _rows(findings, classic), sections
    )


def _rows(findings: Findings, classic: Score) -> tuple[tuple[str, ...], ...]:
    both = classic, findings.default_growth[findings.training_faults]
    best = max(findings.accuracy_by_size, key=lambda size: size.accuracy)
    leads = (score.tally.median_lead for score in both)
    rows = [
        (
            "States right, by 10-fold cross-validation",
            f"near {_STATES_RIGHT:.0%}",
            percent(best.accuracy),
            "",
        ),
        ("Best number of hidden units", str(_HIDDEN_SIZE), str(best.hidden_size), ""),
        (_PANELS[0], f"{_ACCURACY:.0%}", *(percent(score.tally.accuracy) for score in both)),
        (_PANELS[1], "", *(percent(score.tally.warned_share) for score in both)),
        (_PANELS[2], "", *(percent(score.false_share) for score in both)),
        (
            "Median lead of a right warning",
            "",
            *(f"{lead.total_seconds():.1f} s" if lead else "" for lead in leads),
        ),
    ]
    if _BEST_AFTER in findings.classic_growth:
        grown = (
            growth[_BEST_AFTER].tally.accuracy
            for growth in (findings.classic_growth, findings.default_growth)
        )
        rows.append(
            (
                f"Right after learning from {_BEST_AFTER} faults",
                f"near {_BEST_ACCURACY:.0%}",
                *map(percent, grown),
            )
        )
    return tuple(rows)


def _state_map(findings: Findings) -> Section:
    figure = Figure().update_xaxes(visible=False).update_yaxes(visible=False)
    for state, name in enumerate(_STATES):
        x, y = findings.state_map[findings.states == state].T
        marker = {"color": COLOURS[state], "symbol": SYMBOLS[state], "size": 6, "opacity": 0.8}
        figure.add_scatter(
            x=x, y=y, name=f"{name} ({len(x)})", mode="markers", marker=marker, hoverinfo="name"
        )
    text = (
        "Each point is one instant's bus goals, mapped to two dimensions by t-SNE and marked with its k-means"
        " state. k-means always returns four groups, so this shows how they lie, not that they foretell a"
        " fault."
    )
    return Section("The four states (Fig. 8)", text, figure)


def _hidden_sizes(findings: Findings) -> Section:
    figure = panels([""]).update_xaxes(title="Hidden units", dtick=2)
    curve = findings.accuracy_by_size
    add_series(
        figure, 0, "BP network", [size.hidden_size for size in curve], [size.accuracy for size in curve]
    )
    add_published(figure, [_HIDDEN_SIZE], [_STATES_RIGHT])
    figure.update_yaxes(range=[min(0.8, *(size.accuracy - 0.02 for size in curve)), 1])
    text = "How often the BP network gives a held-out instant its k-means state, over ten folds."
    return Section("Accuracy by hidden size (Fig. 9)", text, figure)


def _thresholds(findings: Findings) -> Section:
    curves = {
        "V {} · P {} · Q {}".format(*weights): scores for weights, scores in findings.by_threshold.items()
    }
    figure = _three_panels(curves, "Threshold")
    add_published(figure, [CLASSIC.threshold], [_ACCURACY])
    text = (
        "The classic method under the paper's four sets of weights. The paper counts a right warning of each"
        " fault (left) and runs no healthy episode. Read the middle panel against the right one: a warning"
        " says something only as far as the two differ."
    )
    return Section("Accuracy by threshold (Fig. 13)", text, figure)


def _growth(findings: Findings) -> Section:
    figure = _three_panels(
        {"Classic": findings.classic_growth, "Default": findings.default_growth}, "Faults seen"
    )
    add_published(figure, [_BEST_AFTER], [_BEST_ACCURACY])
    text = (
        "The classic table starts empty and gains a gene for each fault that it misses or misnames, as in the"
        " paper. The default method is trained afresh on the episodes so far. Every point is measured on the"
        " same test episodes."
    )
    return Section("Accuracy as the table grows (Fig. 14)", text, figure)


def _three_panels(curves: Mapping[str, Mapping[float, Score] | Mapping[int, Score]], axis: str) -> Figure:
    figure = panels(_PANELS)
    for style, (name, scores) in enumerate(curves.items()):
        shares = [(one.tally.accuracy, one.tally.warned_share, one.false_share) for one in scores.values()]
        for panel, series in enumerate(zip(*shares, strict=True), 1):
            add_series(figure, style, name, list(scores), series, panel)
    return figure.update_xaxes(title=axis)
