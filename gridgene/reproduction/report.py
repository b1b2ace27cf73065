"""What an experiment found, and that as one HTML file that opens with no network."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs
from plotly.subplots import make_subplots

# Okabe and Ito's colours, which the colour-blind can tell apart. Series differ in symbol as well.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7")
SYMBOLS = ("circle", "square", "diamond", "x", "triangle-up")
PUBLISHED_COLOUR = "#59636e"

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1f2328 }
main { max-width: 66rem; margin: 2rem auto; padding: 0 1rem }
h1 { margin-bottom: 0 } h2 { margin: 2.5rem 0 0 } p { max-width: 50rem }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .4rem .6rem; border-bottom: 1px solid #d1d9e0; text-align: right }
th:first-child { text-align: left } tbody th { font-weight: normal } thead th { border-bottom-width: 2px }
"""


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    figure: Figure


@dataclass(frozen=True)
class Report:
    title: str
    paper: str
    setting: str  # what was run, on which data
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]  # each published figure beside ours
    sections: tuple[Section, ...]

    def html(self) -> str:
        header = "".join(f'<th scope="col">{escape(column)}</th>' for column in self.columns)
        return "\n".join(
            [
                '<!doctype html><html lang="en"><meta charset="utf-8">',
                '<meta name="viewport" content="width=device-width, initial-scale=1">',
                f"<title>{escape(self.title)}</title><style>{_STYLE}</style>",
                f"<script>{get_plotlyjs()}</script>",
                f"<main><h1>{escape(self.title)}</h1>",
                f"<p>{escape(self.paper)}</p><p>{escape(self.setting)}</p>",
                f"<table><thead><tr>{header}</tr></thead>",
                f"<tbody>{''.join(map(_row, self.rows))}</tbody></table>",
                *(_section(section, number) for number, section in enumerate(self.sections)),
                "</main></html>",
            ]
        )


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def panels(titles: Sequence[str]) -> Figure:
    """Plots side by side, on one scale of shares."""
    figure = make_subplots(
        cols=len(titles), subplot_titles=titles, shared_yaxes=True, horizontal_spacing=0.04
    )
    figure.update_yaxes(range=[-0.03, 1.03], tickformat=".0%", hoverformat=".1%")
    return figure.update_annotations(font_size=13)


def add_series(
    figure: Figure, style: int, name: str, x: Sequence[float], shares: Sequence[float | None], panel: int = 1
) -> None:
    """A curve of shares, in a figure from `panels`. Its name enters the legend once."""
    figure.add_scatter(
        x=list(x),
        y=list(shares),
        name=name,
        legendgroup=name,
        showlegend=panel == 1,
        mode="lines+markers",
        marker={"color": COLOURS[style], "symbol": SYMBOLS[style], "size": 7},
        row=1,
        col=panel,
    )


def add_published(figure: Figure, x: Sequence[float | str], shares: Sequence[float], panel: int = 1) -> None:
    """Stars for the figures that a paper states in its text."""
    figure.add_scatter(
        x=list(x),
        y=list(shares),
        name="Published",
        legendgroup="Published",
        showlegend=not any(figure.select_traces({"name": "Published"})),
        mode="markers",
        marker={"color": PUBLISHED_COLOUR, "symbol": "star", "size": 14},
        row=1,
        col=panel,
    )


def _row(cells: Sequence[str]) -> str:
    values = "".join(f"<td>{escape(cell) or '–'}</td>" for cell in cells[1:])
    return f'<tr><th scope="row">{escape(cells[0])}</th>{values}</tr>'


def _section(section: Section, number: int) -> str:
    figure = Figure(section.figure).update_layout(
        template="plotly_white",
        height=420,
        margin={"l": 60, "r": 20, "t": 40, "b": 50},
        font={"family": "system-ui, sans-serif", "size": 13},
        legend={"orientation": "h", "y": -0.2, "yanchor": "top"},
    )
    plot = figure.to_html(
        full_html=False, include_plotlyjs=False, div_id=f"plot-{number}", config={"displayModeBar": False}
    )
    return f"<section><h2>{escape(section.title)}</h2><p>{escape(section.text)}</p>{plot}</section>"
