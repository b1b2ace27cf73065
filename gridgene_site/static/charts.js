// Draws each [data-chart] in the page's colours. Plotly is large, so it loads only when a page has a chart.
// After a zoom the element fires "chart:zoom", whose detail is the x range, or null for the whole.
const plotlyUrl = document.currentScript.dataset.plotly;
const SERIES = ["--accent", "--stroke", "--unknown", "--caution", "--text", "--alarm"];
let plotlyLoaded;

function loadPlotly() {
  plotlyLoaded ??= new Promise((onload, onerror) =>
    document.head.append(Object.assign(document.createElement("script"), { src: plotlyUrl, onload, onerror })),
  );
  return plotlyLoaded;
}

function colour(variable) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(${variable})`;
  const value = getComputedStyle(probe).color;
  probe.remove();
  return value;
}

function theme() {
  const line = colour("--line");
  const axis = { gridcolor: line, zerolinecolor: line, linecolor: line, automargin: true, title: { standoff: 8 } };
  return {
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    colorway: SERIES.map(colour),
    font: { family: getComputedStyle(document.body).fontFamily, color: colour("--muted"), size: 12 },
    hoverlabel: { bgcolor: colour("--card"), bordercolor: line, font: { color: colour("--text") } },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    margin: { l: 40, r: 12, t: 28, b: 30 },
    xaxis: axis,
    yaxis: axis,
  };
}

async function draw(element) {
  await loadPlotly();
  const isColour = (key, value) => /color$|^\d+$/.test(key) && typeof value === "string" && /^--[a-z-]+$/.test(value);
  const figure = JSON.parse(element.dataset.chart, (key, value) => (isColour(key, value) ? colour(value) : value));
  const isNew = !element.data;
  await Plotly.react(element, figure.data, { ...figure.layout, template: { layout: theme() } }, {
    responsive: true,
    displayModeBar: false,
  });
  if (isNew) element.on("plotly_relayout", (change) => announceZoom(element, change));
}

function announceZoom(element, change) {
  const value = (suffix) => Object.entries(change).find(([key]) => /^xaxis/.test(key) && key.endsWith(suffix))?.[1];
  if (value("range[0]") === undefined && !value("autorange")) return;
  const detail = value("autorange") ? null : [value("range[0]"), value("range[1]")];
  element.dispatchEvent(new CustomEvent("chart:zoom", { bubbles: true, detail }));
}

function drawWithin(root) {
  if (root.matches?.("[data-chart]")) draw(root);
  root.querySelectorAll?.("[data-chart]").forEach(draw);
}

document.addEventListener("htmx:load", (event) => drawWithin(event.target));
document.addEventListener("htmx:beforeCleanupElement", (event) => event.target.data && window.Plotly?.purge(event.target));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawWithin(document));
