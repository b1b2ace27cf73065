// Draws each [data-chart] in the page's colours. Plotly is large, so it loads only when a page has a chart.
// Within a [data-zoom] part, a zoom puts `start` and `end` in the page's address and fetches that part anew.
// With [data-renew] the part is also fetched each minute.
const plotlyUrl = document.currentScript.dataset.plotly;
const SERIES = ["--accent", "--stroke", "--unknown", "--caution", "--text", "--alarm"];
const drawn = new Map(); // each chart's element, and the JSON that it shows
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
  const axis = { gridcolor: colour("--faint"), zerolinecolor: line, linecolor: line, automargin: true, title: { standoff: 8, font: { size: 12 } } };
  return {
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    colorway: SERIES.map(colour),
    font: { family: getComputedStyle(document.body).fontFamily, color: colour("--muted"), size: 12 },
    hoverlabel: { bgcolor: colour("--card"), bordercolor: line, font: { color: colour("--text") }, namelength: -1 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    margin: { l: 40, r: 12, t: 28, b: 30 },
    xaxis: axis,
    yaxis: axis,
  };
}

async function draw(element) {
  const isNew = !drawn.has(element);
  drawn.set(element, element.dataset.chart);
  await loadPlotly();
  const colours = {};
  const isColour = (key, value) => /color$|^\d+$/.test(key) && typeof value === "string" && /^--[a-z-]+$/.test(value);
  const figure = JSON.parse(element.dataset.chart, (key, value) => (isColour(key, value) ? (colours[value] ??= colour(value)) : value));
  // While `uirevision` stays the same, Plotly keeps the user's zoom through new data.
  // On a touch screen Plotly would take every drag, so the page could not be scrolled. See `zoomByTouch`.
  const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
  const layout = { uirevision: true, dragmode, ...figure.layout, template: { layout: theme() } };
  const zoomed = element.closest("[data-zoom]");
  await Plotly.react(element, figure.data, layout, {
    responsive: true,
    displayModeBar: false,
    showTips: false,
    doubleClick: zoomed ? false : "reset+autosize",
  });
  if (isNew) element.on("plotly_relayout", (change) => onZoom(element, change));
  // Plotly takes the two fingers of a pinch for a double tap.
  if (isNew && zoomed) element.on("plotly_doubleclick", () => element.isPinched || fetchZoomed(zoomed));
  if (isNew && zoomed && !dragmode) zoomByTouch(element);
}

// A sideways drag zooms in on what it crossed. A pinch takes the times under the fingers to where they end.
function zoomByTouch(element) {
  const LEAST_DRAG = 24; // pixels
  const fingers = new Map(); // where each began, and where it is
  element.style.touchAction = "pan-y";
  element.addEventListener("pointerdown", (event) => {
    fingers.set(event.pointerId, [event.clientX, event.clientX]);
    element.isPinched = fingers.size > 1;
  });
  element.addEventListener("pointermove", (event) => fingers.get(event.pointerId)?.splice(1, 1, event.clientX));
  element.addEventListener("pointercancel", () => fingers.clear());
  element.addEventListener("pointerup", () => {
    const [first, second] = fingers.values();
    const hasMoved = [...fingers.values()].some(([from, to]) => Math.abs(to - from) >= LEAST_DRAG);
    fingers.clear();
    if (!hasMoved) return;
    const { left, right } = element.querySelector(".nsewdrag").getBoundingClientRect();
    const pinched = (x) => first[0] + ((x - first[1]) * (second[0] - first[0])) / (second[1] - first[1]);
    const edges = second ? [left, right].map(pinched) : first;
    if (!edges.every(Number.isFinite)) return;
    // The axis holds times with no zone, so they are taken as UTC on the way in and out.
    const [start, end] = element.layout.xaxis.range.map((time) => Date.parse(`${time.replace(" ", "T")}Z`));
    const timeAt = (x) => new Date(start + ((end - start) * (x - left)) / (right - left)).toISOString().slice(0, -1);
    Plotly.relayout(element, { "xaxis.range": edges.map(timeAt).sort() });
  });
}

function onZoom(element, change) {
  const changed = (suffix) => Object.keys(change).some((key) => /^xaxis/.test(key) && key.includes(suffix));
  if (!changed("range")) return;
  const range = changed("autorange") ? null : element.layout.xaxis.range;
  element.dispatchEvent(new CustomEvent("chart:zoom", { bubbles: true, detail: range }));
  const part = element.closest("[data-zoom]");
  if (part && range) fetchZoomed(part, { start: range[0], end: range[1], zone: document.body.dataset.zone });
}

async function fetchZoomed(part, zoom = {}) {
  const address = new URL(location);
  for (const name of ["start", "end", "zone", "date"]) address.searchParams.delete(name);
  for (const [name, value] of Object.entries(zoom)) address.searchParams.set(name, value);
  history.replaceState(null, "", address);
  const page = await fetchPage(part.dataset.zoom + address.search);
  if (page && location.search === address.search) patchFrom(page, [part]);
}

function drawChanged() {
  for (const element of drawn.keys()) {
    if (element.isConnected) continue;
    window.Plotly?.purge(element);
    drawn.delete(element);
  }
  for (const element of document.querySelectorAll("[data-chart]")) {
    if (drawn.get(element) !== element.dataset.chart) draw(element);
  }
}

document.addEventListener("htmx:load", drawChanged);
document.addEventListener("page:patched", drawChanged);
// A chart in a closed section was drawn with no width.
document.addEventListener("toggle", ({ target }) => target.querySelectorAll(".js-plotly-plot").forEach((chart) => target.open && Plotly.Plots.resize(chart)), true);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => [...drawn.keys()].forEach(draw));
setInterval(() => document.querySelectorAll("[data-renew]").forEach((part) => fetchZoomed(part)), 60000);
drawChanged();
