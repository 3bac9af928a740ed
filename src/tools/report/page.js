// Draws the facts that page.cc gathered. Names come from model files, so they enter the page only as text nodes.

const report = JSON.parse(document.getElementById("data").textContent);
const nodes = report.nodes;
const byId = (id) => document.getElementById(id);
const EXACT = 999;
const CHART = { width: 1180, height: 200, left: 62, top: 18, bottom: 22 };

function fill(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  for (const child of children.flat()) if (child != null) element.append(child);
  return element;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function scaled(value, base, units) {
  let unit = 0;
  for (; value >= base && unit + 1 < units.length; ++unit) value /= base;
  return `${unit === 0 ? Math.round(value) : value.toFixed(1)}${units[unit]}`;
}
const formatBytes = (value) => scaled(value, 1024, ["B", "K", "M", "G", "T"]);
const formatCount = (value) => scaled(value, 1000, ["", " k", " M", " G", " T"]);
const formatDecibels = (value) => (value >= EXACT ? "exact" : value <= -EXACT ? "−∞ dB" : `${value.toFixed(1)} dB`);
const formatShare = (value) => `${(100 * value).toFixed(1)}%`;
const formatReal = (value) => (Math.abs(value) >= 1e5 ? value.toExponential(1) : `${Number(Number(value).toPrecision(3))}`);
const formatRange = ([low, high]) => `${formatReal(low)} … ${formatReal(high)}`;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);
// Converters join the names of fused layers with semicolons. The end of the first says most.
function shorten(name, length) {
  const text = name.split(";")[0];
  return text.length > length ? `…${text.slice(1 - length)}` : text;
}

// A measure gives each node a value, and a heat from 0 to 1 that colours it.
function errorMeasure(key, title) {
  const values = nodes.map((node) => node[key]).filter((value) => Math.abs(value) < EXACT).sort((a, b) => a - b);
  // The scale suits the model, but a model that has no bad layer gets no hot colour.
  const hot = clamp(Math.floor(values[0] ?? 0), 0, 25);
  const cold = Math.ceil(clamp(values[Math.floor(values.length * 0.9)] ?? 0, hot + 20, 60));
  const heat = (value) => clamp((cold - value) / (cold - hot), 0, 1);
  const format = (value) => (value >= EXACT ? "none" : formatDecibels(value));
  return { key, title, format, heat, ends: [cold, hot], order: 1 };
}
function costMeasure(key, title, format) {
  const most = largest(nodes.map((node) => node[key] ?? 0));
  return { key, title, format, heat: (value) => Math.sqrt(value / (most || 1)), ends: [0, most], order: -1 };
}
const costs = [
  costMeasure("multiply_adds", "multiply-adds", formatCount),
  costMeasure("weight_bytes", report.kind === "quantize" ? "float weights" : "weights", formatBytes),
];
const showsCost = report.kind === "inspect";
if (showsCost && costs[0].ends[1] === 0) costs.reverse();
const errors = [errorMeasure("own", "own error"), errorMeasure("sqnr", "error so far")];
if (report.kind === "quantize") errors.unshift(errorMeasure("effect", "error at the outputs"));
const measures = showsCost ? costs : [...errors, ...costs];
const main = measures[0];
const counts = (node) => (showsCost ? node[main.key] > 0 : node[main.key] < EXACT);
// Worst or costliest first.
const ranked = nodes.map((_, index) => index).filter((index) => counts(nodes[index]));
ranked.sort((a, b) => main.order * (nodes[a][main.key] - nodes[b][main.key]));

function heatColour(heat) {
  const stops = [[198, 219, 232], [250, 232, 160], [246, 166, 90], [232, 92, 72]];
  const place = Math.min(heat, 0.999) * (stops.length - 1);
  const [from, to] = stops.slice(Math.floor(place));
  return `rgb(${from.map((value, index) => Math.round(value + (to[index] - value) * (place % 1)))})`;
}
const colourOf = (node, measure) => (node[measure.key] == null ? "#e4e6ea" : heatColour(measure.heat(node[measure.key])));

function addTip(element, describe) {
  const tip = byId("tip");
  element.addEventListener("mousemove", (event) => {
    const lines = describe(event);
    tip.hidden = !lines;
    if (!lines) return;
    tip.replaceChildren(...lines.map((line) => html("div", {}, line)));
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8)}px`;
  });
  element.addEventListener("mouseleave", () => (tip.hidden = true));
}

const measuredFacts = (node) =>
  measures.filter(({ key }) => node[key] != null && (node[key] !== 0 || errors.some((error) => error.key === key)))
    .map(({ key, title, format }) => [title, format(node[key])]);
const tipOf = (node) => [node.name, node.op, ...measuredFacts(node).map(([title, value]) => `${title}: ${value}`)];

function table(title, heads, rows) {
  const line = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  const body = html("tbody", {}, rows.map((cells) => line("td", cells)));
  byId("tables").append(html("section", {}, html("h2", {}, title), html("table", {}, html("thead", {}, line("th", heads)), body)));
}

function linkTo(index) {
  const link = html("button", { class: "link", title: nodes[index].name }, shorten(nodes[index].name || nodes[index].op, 32));
  link.addEventListener("click", () => reveal(index));
  return link;
}

function drawSummary() {
  const kinds = { quantize: "Quantisation", compare: "Comparison", inspect: "Model" };
  byId("kind").append(`Hone · ${kinds[report.kind]}`);
  byId("title").append(report.title);
  document.title = report.title;
  for (const { label, value, detail } of report.figures) {
    byId("figures").append(html("div", {}, html("span", {}, label), html("strong", {}, value), html("span", {}, detail)));
  }
  fill(byId("notes"), {}, report.notes.map((note) => html("li", {}, note)));
  if (showsCost) {
    const totals = new Map();
    for (const node of nodes.filter(({ op }) => op !== "INPUT")) {
      const [count, work, weights] = totals.get(node.op) ?? [0, 0, 0];
      totals.set(node.op, [count + 1, work + node.multiply_adds, weights + node.weight_bytes]);
    }
    const rows = [...totals].sort(([, a], [, b]) => b[1] - a[1] || b[0] - a[0]);
    table("Operators", ["kind", "count", "multiply-adds", "weights"],
      rows.map(([op, [count, work, weights]]) => [op, `${count}`, formatCount(work), formatBytes(weights)]));
  } else {
    const hasScores = report.outputs.some(({ top1 }) => top1 != null);
    table("Outputs", ["output", "SQNR", "largest error", ...(hasScores ? ["same top-1"] : [])],
      report.outputs.map(({ name, sqnr, error, top1 }) => [
        name, formatDecibels(sqnr), error == null ? "∞" : `${formatReal(100 * error)}%`,
        ...(hasScores ? [top1 == null ? "–" : formatShare(top1)] : []),
      ]));
  }
  const shown = measures.slice(0, 2);
  table(showsCost ? "Costliest layers" : "Layers that add the most error", ["layer", "operator", ...shown.map(({ title }) => title)],
    ranked.slice(0, 6).map((index) => [linkTo(index), nodes[index].op, ...shown.map(({ key, format }) => format(nodes[index][key]))]));
}

// Axes for `count` columns, with `bottom` and `top` as the values at those edges.
function chart(count, bottom, top, format, caption) {
  const plotHeight = CHART.height - CHART.top - CHART.bottom;
  const pitch = (CHART.width - CHART.left) / Math.max(count, 1);
  const y = (value) => CHART.top + plotHeight * (1 - clamp((value - bottom) / (top - bottom || 1), 0, 1));
  const picture = svg("svg", { viewBox: `0 0 ${CHART.width} ${CHART.height}`, class: "chart", role: "img" });
  for (let tick = 0; tick <= 4; ++tick) {
    const value = bottom + ((top - bottom) * tick) / 4;
    picture.append(svg("line", { x1: CHART.left, x2: CHART.width, y1: y(value), y2: y(value), class: "grid" }),
      svg("text", { x: CHART.left - 8, y: y(value) + 4, "text-anchor": "end" }, format(value)));
  }
  picture.append(svg("text", { x: CHART.width, y: CHART.height - 4, "text-anchor": "end" }, `${caption} →`));
  const shareAt = (event) => {
    const box = picture.getBoundingClientRect();
    return (((event.clientX - box.left) * CHART.width) / box.width - CHART.left) / (CHART.width - CHART.left);
  };
  return { picture, pitch, y, x: (column) => CHART.left + column * pitch, floor: y(bottom), shareAt };
}

function drawLayers() {
  byId("layers-title").append(showsCost ? `${main.title} by layer` : "Error by layer");
  const ownError = report.kind === "quantize"
    ? "the SQNR that the outputs would have if only that layer were quantised"
    : "the SQNR of the noise that a layer has beyond that of its inputs";
  byId("layers-hint").append(showsCost ? "Click a bar to find its layer in the graph."
    : `Higher is worse. Bars show ${ownError}. The line shows the error so far. Click a bar to find its layer.`);
  const shown = nodes.map((_, index) => index).filter((index) => nodes[index][main.key] != null);
  const finite = shown.flatMap((index) => [nodes[index][main.key], nodes[index].sqnr]).filter((value) => Math.abs(value) < EXACT);
  finite.sort((a, b) => a - b);
  const worst = Math.floor((finite[0] ?? 0) / 10) * 10;
  const span = Math.ceil((Math.min(finite.at(-1) ?? 0, (finite[finite.length >> 1] ?? 0) + 25) + 2 - worst) / 20) * 20;
  const caption = "layers, in the order in which they run";
  const { picture, pitch, x, y, floor, shareAt } = showsCost
    ? chart(shown.length, 0, main.ends[1], main.format, caption)
    : chart(shown.length, worst + span, worst, (value) => `${value} dB`, caption);
  shown.forEach((index, column) => {
    const top = y(nodes[index][main.key]);
    picture.append(svg("rect", { class: "bar", x: x(column + 0.1), width: Math.max(pitch * 0.8, 0.6), y: top,
      height: floor - top, fill: colourOf(nodes[index], main) }));
  });
  if (!showsCost) {
    picture.append(svg("polyline", { class: "trend", points: shown.map((index, column) => `${x(column + 0.5)},${y(nodes[index].sqnr)}`).join(" ") }));
  }
  const indexAt = (event) => shown[Math.floor(shareAt(event) * shown.length)];
  addTip(picture, (event) => indexAt(event) != null && tipOf(nodes[indexAt(event)]));
  picture.addEventListener("click", (event) => indexAt(event) != null && reveal(indexAt(event)));
  byId("layers").append(picture);
}

function drawMemory() {
  const { picture, x, y, floor, shareAt } = chart(1, 0, largest(report.memory.map(({ bytes }) => largest(bytes))), formatBytes, "operators");
  const keys = html("p", { class: "keys" });
  report.memory.forEach(({ label, bytes, names }, series) => {
    const steps = bytes.map((value, step) => `V${y(value)}H${x((step + 1) / bytes.length)}`).join("");
    picture.append(svg("path", { class: `series series${series}`, d: `M${x(0)},${floor}${steps}V${floor}` }));
    const peak = largest(bytes);
    keys.append(html("span", { class: `series${series}` }, `${label}: peak ${formatBytes(peak)} at ${shorten(names[bytes.indexOf(peak)] ?? "the start", 48)}`));
  });
  addTip(picture, (event) => shareAt(event) >= 0 && report.memory.flatMap(({ label, bytes, names }) => {
    const step = Math.floor(shareAt(event) * bytes.length);
    return step < bytes.length ? [names[step], `${label}: ${formatBytes(bytes[step])}`] : [];
  }));
  byId("memory").append(keys, picture);
}

function histogramPicture({ low, high, bars, range }) {
  const [width, height, margin] = [260, 64, 4];
  const [from, to] = [Math.min(low, range?.[0] ?? low), Math.max(high, range?.[1] ?? high)];
  const x = (value) => margin + ((value - from) / (to - from || 1)) * (width - 2 * margin);
  const picture = svg("svg", { viewBox: `0 0 ${width} ${height + 16}`, class: "histogram", role: "img" });
  if (range) picture.append(svg("rect", { class: "chosen", x: x(range[0]), width: x(range[1]) - x(range[0]), y: 0.5, height }));
  const step = (high - low) / bars.length;
  const paths = { kept: "", clipped: "" };
  bars.forEach((bar, index) => {
    const start = low + index * step;
    const isClipped = range && (start + step / 2 < range[0] || start + step / 2 > range[1]);
    const side = Math.max(x(start + step) - x(start), 1);
    if (bar > 0) paths[isClipped ? "clipped" : "kept"] += `M${x(start)},${height}v${(-bar * (height - 4)) / 100}h${side}V${height}z`;
  });
  for (const [kind, d] of Object.entries(paths)) picture.append(svg("path", { class: kind, d }));
  picture.append(svg("text", { x: margin, y: height + 14 }, formatReal(from)),
    svg("text", { x: width - margin, y: height + 14, "text-anchor": "end" }, formatReal(to)));
  if (range) picture.append(svg("text", { x: width / 2, y: height + 14, "text-anchor": "middle", class: "covered" }, formatRange(range)));
  return picture;
}

function drawHistograms() {
  const waiting = [...new Set([...ranked, ...nodes.keys()])].filter((index) => nodes[index].histogram);
  byId("ranges-section").hidden = waiting.length === 0;
  const hasRanges = waiting.some((index) => nodes[index].histogram.range);
  byId("ranges-hint").append(`${showsCost ? "Costliest" : "Worst"} layers first, with counts on a logarithmic scale.`,
    hasRanges ? " The band is the range that the integers cover; red values lie outside it and are clipped." : "");
  const showMore = (count) => {
    for (const index of waiting.splice(0, count)) {
      const node = nodes[index];
      const figure = counts(node) ? ` · ${main.format(node[main.key])}` : "";
      byId("histograms").append(html("figure", {}, linkTo(index),
        html("span", {}, `${node.op} · ${node.histogram.of}${figure}`), histogramPicture(node.histogram)));
    }
    byId("more").hidden = waiting.length === 0;
  };
  byId("more").addEventListener("click", () => showMore(96));
  showMore(8);
}

const layout = layOut(nodes);
const readers = nodes.map(() => []);
for (const { from, to } of layout.edges) readers[from].push(to);
const picture = svg("svg", { viewBox: `0 0 ${layout.width} ${layout.height}`, role: "img" });
const edges = layout.edges.map((edge) => svg("path", { class: "edge", d: edgePath(edge) }));
const boxes = nodes.map((node, index) => {
  const { x, y } = layout.cells[index];
  const isEdge = node.op === "INPUT" || node.is_output;
  const box = svg("g", { class: "node", transform: `translate(${x - BOX.width / 2},${y - BOX.height / 2})` },
    svg("rect", { width: BOX.width, height: BOX.height, rx: isEdge ? 14 : 4 }),
    svg("text", { x: 9, y: 16, class: "op" }, shorten(node.op.replace("DEPTHWISE_", "DW_"), 15)),
    svg("text", { x: 9, y: 30, class: "name" }, shorten(node.name, 25)),
    svg("text", { x: BOX.width - 8, y: 16, class: "value", "text-anchor": "end" }));
  box.addEventListener("click", () => select(index));
  addTip(box, () => tipOf(node));
  return box;
});
let selected = 0;
let zoom = 1;

function select(index) {
  boxes[selected].classList.remove("selected");
  selected = index;
  boxes[index].classList.add("selected");
  layout.edges.forEach(({ from, to }, edge) => edges[edge].classList.toggle("selected", from === index || to === index));
  const node = nodes[index];
  const links = (indices) => indices.length > 0 && indices.slice(0, 8).map(linkTo);
  const facts = [
    ["operator", node.op + (node.activation && node.activation !== "NONE" ? ` + ${node.activation}` : "")],
    [node.is_output ? "output" : "result", `${node.type} [${node.shape.join(", ")}]`],
    ...measuredFacts(node),
    ["covers", node.range && formatRange(node.range)],
    ["options", node.options],
    ["reads", links(node.from)],
    ["read by", links(readers[index])],
  ].filter(([, value]) => value);
  byId("details").replaceChildren(html("h3", {}, node.name),
    html("dl", {}, facts.flatMap(([title, value]) => [html("dt", {}, title), html("dd", {}, value)])));
  if (node.histogram) byId("details").append(html("p", { class: "hint" }, node.histogram.of), histogramPicture(node.histogram));
}

function centreOn(index) {
  const frame = byId("graph");
  frame.scrollTo(layout.cells[index].x * zoom - frame.clientWidth / 2, layout.cells[index].y * zoom - frame.clientHeight / 2);
}

function reveal(index) {
  select(index);
  centreOn(index);
  byId("graph-section").scrollIntoView({ block: "nearest" });
}

function setZoom(factor) {
  zoom = clamp(factor, 0.05, 2);
  fill(picture, { width: layout.width * zoom, height: layout.height * zoom }, []);
  centreOn(selected);
}

function colourBy(measure) {
  nodes.forEach((node, index) => {
    const value = node[measure.key];
    boxes[index].firstChild.setAttribute("fill", colourOf(node, measure));
    boxes[index].lastChild.textContent = value == null || (value === 0 && measure.order < 0) ? "" : measure.format(value);
  });
  const ramp = html("i");
  ramp.style.background = `linear-gradient(to right, ${[0, 1 / 3, 2 / 3, 1].map(heatColour)})`;
  byId("legend").replaceChildren(measure.format(measure.ends[0]), ramp, measure.format(measure.ends[1]));
}

function drawGraph() {
  byId("graph").append(fill(picture, {}, [edges, boxes]));
  fill(byId("measure"), {}, measures.map(({ title }) => html("option", {}, title)));
  byId("measure").addEventListener("change", (event) => colourBy(measures[event.target.selectedIndex]));
  byId("zoom-in").addEventListener("click", () => setZoom(zoom * 1.4));
  byId("zoom-out").addEventListener("click", () => setZoom(zoom / 1.4));
  const find = (start) => {
    const text = byId("search").value.toLowerCase();
    const order = [...nodes.keys()].map((step) => (start + step) % nodes.length);
    const found = order.find((index) => `${nodes[index].name} ${nodes[index].op}`.toLowerCase().includes(text));
    if (text && found != null) reveal(found);
  };
  byId("search").addEventListener("input", () => find(selected));
  byId("search").addEventListener("keydown", (event) => event.key === "Enter" && find(selected + 1));
  colourBy(main);
  select(ranked[0] ?? 0);
  setZoom(clamp((byId("graph").clientWidth - 20) / layout.width, 0.75, 1));
}

drawSummary();
drawLayers();
drawHistograms();
drawMemory();
if (nodes.length > 0) drawGraph();
