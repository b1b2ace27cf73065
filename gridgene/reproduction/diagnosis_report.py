"""The diagnosis paper's figures, drawn from our own trials."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from plotly.graph_objects import Figure

from gridgene.reproduction.diagnosis_trials import CONDITIONS, Contender, Result, Trial, World
from gridgene.reproduction.report import (
    COLOURS,
    PUBLISHED_COLOUR,
    SYMBOLS,
    Report,
    Section,
    add_series,
    panels,
    percent,
)

PAPER = "The paper on SFS/SBS-optimised SVMs for fault diagnosis in active distribution networks"
_PATTERNS = ("", "/", ".")


@dataclass(frozen=True)
class _Measure:
    name: str
    of: Callable[[Result], float | None]
    published_svm: str = ""
    published_bp: str = ""


_STATE = _Measure("State right", lambda result: result.general.state, "96%")
_FALSE = _Measure("Harmless events called faults", lambda result: result.general.false_faults)
_TYPE = _Measure("Type right", lambda result: result.general.fault_type, "97.27%", "85.24%")
_AREA = _Measure("Fault in the suspected area", lambda result: result.located.within_one)
_EXACT = _Measure("Section exactly right", lambda result: result.located.exact)
_PUBLISHED_AREAS = dict(zip(CONDITIONS, (("95%", "66.33%"), ("100%", ""), ("96%", "")), strict=True))


def report(trials: Sequence[Trial], seed: int) -> Report:
    sample = trials[0].results[Contender.SVM]
    setting = (
        f"IEEE 33 with two wind generators and a meter at every bus, simulated with seed {seed}. Only"
        " fundamental phasors are simulated: the paper's transient simulation also offered harmonics."
        " Ideal has bolted faults, an exact model and no noise. Realistic has faults of 0.01 to 50 Ω, errors"
        " in the model and the meters, and harmless events such as motor starts. Each generator condition is"
        f" tested on {sample.general.events} events for state and type, and {sample.located.events} A–B"
        " faults for location, all away from the middle of the line, where the paper's methods were trained."
        " Default is GridGene's fitted method, trained once along the whole of each line."
    )
    columns = "Measure", "Published SVM", "Published BP", *Contender
    sections = [_bars(trials, world) for world in World] + [_positions(trials), _plane(trials[0])]
    return Report(
        "Reproducing the diagnosis paper", PAPER, setting, columns, tuple(_rows(trials)), tuple(sections)
    )


def _rows(trials: Sequence[Trial]) -> Iterator[tuple[str, ...]]:
    """A row that names no generator condition is their mean."""
    for world in World:
        own = [trial for trial in trials if trial.world is world]
        lines = [(m.name, m.published_svm, m.published_bp, m, own) for m in (_STATE, _FALSE, _TYPE)]
        lines += [(f"Suspected area, {t.condition}", *_PUBLISHED_AREAS[t.condition], _AREA, [t]) for t in own]
        for name, svm, bp, measure, among in [*lines, (_EXACT.name, "", "", _EXACT, own)]:
            published = (svm, bp) if world is World.IDEAL else ("", "")
            ours = (fmean(measure.of(trial.results[one]) or 0 for trial in among) for one in Contender)
            yield f"{world}: {name}", *published, *map(percent, ours)


def _bars(trials: Sequence[Trial], world: World) -> Section:
    measures = _STATE, _TYPE, _AREA
    own = [trial for trial in trials if trial.world is world]
    figure = panels([measure.name for measure in measures])
    for panel, measure in enumerate(measures, 1):
        for style, contender in enumerate(Contender):
            shares = [measure.of(trial.results[contender]) for trial in own]
            figure.add_bar(
                x=[trial.condition for trial in own],
                y=shares,
                name=contender,
                legendgroup=contender,
                showlegend=panel == 1,
                marker={"color": COLOURS[style], "pattern": {"shape": _PATTERNS[style], "solidity": 0.1}},
                text=[f"{100 * (share or 0):.0f}" for share in shares],
                textposition="outside",
                cliponaxis=False,
                row=1,
                col=panel,
            )
    features = "; ".join(f"{trial.condition}, {len(trial.features)}" for trial in own)
    text = (
        "The suspected area is the named section and those that meet it. The SVM sees the features that SFS"
        f" and SBS chose, and the BP network sees them all. Features chosen for location: {features}."
    )
    return Section(f"{world}: state, type and location", text, figure.update_yaxes(range=[0, 1.08]))


def _positions(trials: Sequence[Trial]) -> Section:
    figure = panels([world.value for world in World])
    for panel, world in enumerate(World, 1):
        for style, contender in enumerate(Contender):
            curves = [trial.results[contender].by_position for trial in trials if trial.world is world]
            shares = [fmean(curve[position].exact or 0 for curve in curves) for position in curves[0]]
            add_series(figure, style, contender, list(curves[0]), shares, panel)
    figure.update_traces(mode="markers", marker_size=10)
    figure.add_vrect(
        0.4, 0.6, fillcolor=PUBLISHED_COLOUR, opacity=0.12, line_width=0, annotation_text="SVM, BP<br>trained"
    )
    text = (
        "The share of faults whose very section is named, over the generator conditions. A fault at either"
        " end of a line is on a bus that the next line shares, so the two ends together score about half."
    )
    figure.update_xaxes(title="Position along the line", tickformat=".0%", range=[-0.05, 1.05])
    return Section("The exact section, by position", text, figure)


def _plane(trial: Trial) -> Section:
    (across, x), (up, y) = (*trial.plane.items(), *trial.plane.items())[:2]  # SFS may have stopped at one.
    figure = Figure().update_xaxes(title=f"Bus {across} (pu)").update_yaxes(title=f"Bus {up} (pu)")
    for number, section in enumerate(dict.fromkeys(trial.sections)):
        own = [name == section for name in trial.sections]
        marker = {"color": COLOURS[number % len(COLOURS)], "symbol": SYMBOLS[number % 4], "size": 6}
        figure.add_scatter(x=x[own], y=y[own], name=section, mode="markers", marker=marker, showlegend=False)
    text = (
        f"The training faults ({trial.world}, {trial.condition}) by the first two features that SFS picks."
        " Each streak is one section; point at it for its name."
    )
    return Section("Sections in the plane of two features (Fig. 12)", text, figure)
