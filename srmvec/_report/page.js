"use strict";

const INK = "#1d2733";
const GREY = "#d9d9d9";
const BLANK = 255; // the code of an object without a value
const axis = { automargin: true, gridcolor: "#eef0f2", zerolinecolor: "#e1e4e8" };
const template = {
  layout: {
    font: { family: "system-ui, sans-serif", color: INK },
    margin: { l: 50, r: 10, t: 36, b: 40 },
    hovermode: "closest",
    hoverlabel: { namelength: -1 },
    showlegend: false,
    xaxis: axis,
    yaxis: axis,
  },
};
// The buttons are listed so that none of them can send the data anywhere.
const config = {
  responsive: true,
  displaylogo: false,
  modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
};
// Where a finger scrolls the page, dragging zooms only once that button is pressed.
const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
const points = JSON.parse(document.getElementById("map").textContent);
const colorings = new Map(points.colorings.map((each) => [each.key, each]));

// Plotly reads markup in its text, links included.
function plain(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function takeData(element) {
  const source = element.querySelector("script");
  source.remove();
  return JSON.parse(source.textContent);
}

async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return [...new Uint8Array(await new Response(stream).arrayBuffer())];
}

// Return the markers' colours, each object's value in words, and the entries of the key.
async function paintOf(level, key) {
  if (key === "cluster") {
    return { marker: { color: level.labels.map((k) => level.colors[k]) }, entries: [] };
  }
  if (key === "probability") {
    return { marker: shades(level.probabilities, 0, 1), range: [0, 1], entries: [] };
  }
  const { name, codes, levels, colors, low, high, step } = colorings.get(key);
  const values = await unpack(codes);
  const blank = values.includes(BLANK) ? [["no value", GREY]] : [];
  if (levels) {
    return {
      marker: { color: values.map((k) => colors[k] ?? GREY) },
      words: values.map((k) => `${name}: ${levels[k] ?? "no value"}`),
      entries: [...levels.map((each, k) => [each, colors[k]]), ...blank],
    };
  }
  const numbers = values.map((k) => (k === BLANK ? GREY : low + k * step));
  return { marker: shades(numbers, low, high), range: [low, high], entries: blank };
}

function shades(color, cmin, cmax) {
  return { color, cmin, cmax, colorscale: "Viridis" };
}

function drawKey(key, { entries, range }) {
  const span = (className, ...parts) => {
    const element = Object.assign(document.createElement("span"), { className });
    element.append(...parts);
    return element;
  };
  key.replaceChildren();
  if (range) {
    const [low, high] = range.map((end) => Number(end.toPrecision(3)));
    key.append(span("entry", `${low} `, span("ramp"), ` ${high}`));
  }
  for (const [name, color] of entries) {
    const dot = span("dot");
    dot.style.background = color;
    key.append(span("entry", dot, name));
  }
}

// Each cluster is named at its member nearest to the median of its places.
function labelsOf(level, isSmall) {
  const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];
  const members = level.centers.map((center) => [center]);
  level.labels.forEach((k, i) => members[k].push(i));
  const places = members.map((own) => {
    const x = median(own.map((i) => points.x[i]));
    const y = median(own.map((i) => points.y[i]));
    const away = (i) => Math.hypot(points.x[i] - x, points.y[i] - y);
    return own.reduce((best, i) => (away(i) < away(best) ? i : best));
  });
  return {
    x: places.map((i) => points.x[i]),
    y: places.map((i) => points.y[i]),
    text: level.captions.map(plain),
    mode: "text",
    textposition: "top center",
    textfont: { size: isSmall ? 10 : 14, weight: 700, color: INK, shadow: "auto" },
    hoverinfo: "skip",
    cliponaxis: true,
  };
}

async function drawMap(section) {
  const map = section.querySelector(".map");
  const chooser = section.querySelector("select");
  const level = map.level;
  const key = chooser.value;
  const paint = await paintOf(level, key);
  if (chooser.value !== key) return; // a later choice has overtaken this one
  const hovertext = points.names.map((name, i) => {
    const share = Math.round(100 * level.probabilities[i]);
    const answer = level.answers[level.answer[i]];
    const cluster = `cluster ${answer}${level.sizes[i] ? ` (${share}%)` : ""}`;
    const lines = [name, points.texts?.[i], cluster, paint.words?.[i]];
    return lines.filter(Boolean).map(plain).join("<br>");
  });
  const size = points.x.length > 1000 || map.clientWidth < 600 ? 5 : 8;
  const marker = {
    ...paint.marker,
    symbol: level.sizes.map((count) => ["x", "circle"][count] ?? "triangle-up"),
    size: level.sizes.map((count) => (count === 1 ? size : size + 2)),
    opacity: 0.85,
    line: { width: 0 },
  };
  const objects = { x: points.x, y: points.y, mode: "markers", marker, hovertext, hoverinfo: "text" };
  const layout = {
    template,
    dragmode,
    uirevision: true, // keeps the zoom when the colours change
    margin: { l: 0, r: 0, t: 0, b: 0 },
    xaxis: { visible: false },
    yaxis: { visible: false },
  };
  const isSmall = map.clientWidth / level.titles.length < 30;
  drawKey(section.querySelector(".key"), paint);
  await Plotly.react(map, [objects, labelsOf(level, isSmall)], layout, config);
  map.dataset.coloring = key;
}

function startMap(main) {
  const section = main.querySelector(".mapping");
  const chooser = section.querySelector("select");
  const map = section.querySelector(".map");
  map.level = takeData(map);
  for (const label of new Set(points.colorings.map((each) => each.group))) {
    const group = Object.assign(document.createElement("optgroup"), { label });
    const own = points.colorings.filter((each) => each.group === label);
    own.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
    group.append(...own.map((each) => new Option(each.name, each.key)));
    chooser.append(group);
  }
  chooser.addEventListener("change", () => drawMap(section));
  for (const button of main.querySelectorAll(".markers button")) {
    button.disabled = !colorings.has(button.value);
    button.addEventListener("click", () => {
      chooser.value = button.value;
      section.scrollIntoView();
      drawMap(section);
    });
  }
  drawMap(section);
}

// A level's figures are drawn when it is first shown, since Plotly needs their size.
function show(count) {
  for (const main of document.querySelectorAll("main")) {
    main.hidden = main.dataset.count !== count;
  }
  const main = document.querySelector("main:not([hidden])");
  if (main.dataset.drawn) {
    main.querySelectorAll(".js-plotly-plot").forEach((figure) => Plotly.Plots.resize(figure));
    return;
  }
  main.dataset.drawn = true;
  startMap(main);
  for (const figure of main.querySelectorAll(".figure")) {
    const { data, layout } = takeData(figure);
    if (layout.height) figure.style.height = `${layout.height}px`;
    Plotly.newPlot(figure, data, { ...layout, height: undefined, template, dragmode }, config);
  }
}

function search(box) {
  const wanted = box.value.trim().toLowerCase();
  const rows = [...box.parentElement.querySelectorAll("tbody tr")];
  for (const row of rows) {
    row.hidden = ![...row.cells].some((cell) => cell.textContent.toLowerCase().includes(wanted));
  }
  const found = rows.filter((row) => !row.hidden).length;
  box.nextElementSibling.value = wanted ? `${found} of ${rows.length} rows` : "";
}

for (const box of document.querySelectorAll("input[type=search]")) {
  box.addEventListener("input", () => search(box));
}
const levelChooser = document.getElementById("level");
levelChooser.addEventListener("change", () => show(levelChooser.value));
show(levelChooser.value);
