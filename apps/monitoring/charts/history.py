"""A grid's history: every channel of one meter, or the range of all meters' totals."""

from apps.core.charts import AXIS_TITLES, Chart
from apps.grids.services.equipment import equipment
from apps.monitoring.charts import panels
from apps.monitoring.forms import Stretch
from apps.monitoring.services.envelopes import envelopes, overall_envelopes
from apps.monitoring.services.status import Status
from gridgene.conversion import converted
from gridgene.readings import Quantity

PHASE_COLOURS = {"A": "--accent", "B": "--text", "C": "--caution"}
PANEL_HEIGHT = 120


def history(status: Status, stretch: Stretch) -> Chart:
    grid = status.grid
    sampling = status.live.sampling if status.live else None
    if stretch.meter:
        [found] = envelopes(grid, stretch.start, stretch.end, [stretch.meter], sampling)
    else:
        found = overall_envelopes(grid, stretch.start, stretch.end, sampling)
    # A total that only restates what the meter reports in its own units gets no panel.
    restated = {converted(one).quantity for one in found if converted(one) != one}
    shown = {one.quantity for one in found} - restated
    quantities = [quantity for quantity in Quantity if quantity in shown] or [Quantity.V_PU]
    layout = panels.layout_of([AXIS_TITLES[quantity] for quantity in quantities], stretch.start, stretch.end)
    traces: list[panels.Trace] = []
    for panel, quantity in enumerate(quantities):
        own = {one.phase: envelope for one, envelope in found.items() if one.quantity == quantity}
        for phase, envelope in own.items():
            colour = PHASE_COLOURS.get(phase[:1], "--stroke" if len(own) > 1 else "--accent")
            traces += panels.band(envelope, panel, phase, colour)
            if phase and not any(trace.get("legendgroup") == phase for trace in traces):
                traces[-1] |= {"name": f"Phase {phase}", "legendgroup": phase, "showlegend": True}
        if quantity in (Quantity.V_PU, Quantity.VOLTS):
            layout[f"yaxis{panel + 2}"] |= panels.live_range(own.values())
    layout["shapes"] = [
        panels.shade(max(period.starts_at, stretch.start), min(period.ends_at or stretch.end, stretch.end))
        for period in equipment(grid).periods
        if period.starts_at < stretch.end and (period.ends_at or stretch.end) > stretch.start
    ]
    layout["uirevision"] = f"{stretch.start} {stretch.end}"
    subject = f"meter {stretch.meter}" if stretch.meter else "all meters"
    return Chart(
        f"The readings of {subject}, with warnings and faults marked",
        [*traces, *panels.marks(grid, stretch.start, stretch.end)],
        layout,
        height=100 + PANEL_HEIGHT * max(len(quantities), 2),
    )
