"use strict";

const INK = "#1d2733";
const GREY = "#d9d9d9";
const MOST_NAMED = 40; // clusters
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

// Cut a long name in the middle, since names mostly differ at one end.
function brief(name) {
  const letters = [...name];
  return letters.length <= 48 ? name : [...letters.slice(0, 23), "…", ...letters.slice(-24)].join("");
}

const label = (name) => plain(brief(name));
const titled = (text, more) => ({ title: { text }, ...more });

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
    return { marker: { color: level.label.map((k) => level.colors[k]) }, entries: [] };
  }
  if (key === "probability") {
    return { marker: shades(level.probability, 0, 1), range: [0, 1], entries: [] };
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

function span(className, ...parts) {
  const element = Object.assign(document.createElement("span"), { className });
  element.append(...parts);
  return element;
}

function keyOf({ entries = [], range, ramp = "" }) {
  const parts = entries.map(([name, color]) => {
    const dot = span("dot");
    dot.style.background = color;
    return span("entry", dot, brief(name));
  });
  if (!range) return parts;
  const [low, high] = range.map((end) => Number(end.toPrecision(3)));
  return [span("entry", `${low} `, span(`ramp ${ramp}`), ` ${high}`), ...parts];
}

// Each cluster is named at its member nearest to the median of its places.
function labelsOf(level, isSmall) {
  const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];
  const members = level.titles.map(() => []);
  level.label.forEach((k, i) => members[k].push(i));
  const places = members.map((own) => {
    const x = median(own.map((i) => points.x[i]));
    const y = median(own.map((i) => points.y[i]));
    const away = (i) => Math.hypot(points.x[i] - x, points.y[i] - y);
    return own.reduce((best, i) => (away(i) < away(best) ? i : best), own[0]);
  });
  return {
    x: places.map((i) => points.x[i]),
    y: places.map((i) => points.y[i]),
    text: level.titles.map(plain),
    mode: "text",
    textposition: "top center",
    textfont: { size: isSmall ? 10 : 14, weight: 700, color: INK, shadow: "auto" },
    hoverinfo: "skip",
    cliponaxis: true,
  };
}

const symbolOf = (answerSize) => ["x", "circle"][answerSize] ?? "triangle-up";

async function drawMap(section) {
  const map = section.querySelector(".map");
  const chooser = section.querySelector("select");
  const level = map.level;
  const key = chooser.value;
  const paint = await paintOf(level, key);
  if (chooser.value !== key) return; // a later choice has overtaken this one
  const hovertext = points.names.map((name, i) => {
    const share = Math.round(100 * level.probability[i]);
    const answer = brief(level.answer[i]);
    const cluster = `cluster ${answer}${level.size[i] ? ` (${share}%)` : ""}`;
    const lines = [name, points.texts[i], cluster, paint.words?.[i]];
    return lines.filter(Boolean).map(plain).join("<br>");
  });
  const size = points.x.length > 1000 || map.clientWidth < 600 ? 5 : 8;
  const marker = {
    ...paint.marker,
    symbol: level.size.map(symbolOf),
    size: level.size.map((count) => (count === 1 ? size : size + 2)),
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
  section.querySelector(".key").replaceChildren(...keyOf(paint));
  await Plotly.react(map, [objects, labelsOf(level, isSmall)], layout, config);
  map.dataset.coloring = key;
}

function startMap(main) {
  const section = main.querySelector(".mapping");
  const chooser = section.querySelector("select");
  const map = section.querySelector(".map");
  map.level = takeData(map);
  for (const name of new Set(points.colorings.map((each) => each.group))) {
    const group = Object.assign(document.createElement("optgroup"), { label: brief(name) });
    const own = points.colorings.filter((each) => each.group === name);
    own.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
    group.append(...own.map((each) => new Option(brief(each.name), each.key)));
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
  return map.level;
}

function clusterAxis(names, places = names.map((_, k) => k)) {
  const step = names.length <= MOST_NAMED ? 1 : Math.floor(names.length / 15);
  const some = (values) => values.filter((_, i) => i % step === 0);
  const ticks = { tickvals: some(places), ticktext: some(names).map(label) };
  return titled("Cluster", { ...ticks, showgrid: false, zeroline: false });
}

function dots(x, y, hovertext, marker) {
  return { x, y, mode: "markers", marker, hovertext, hoverinfo: "text" };
}

const legendBelow = {
  showlegend: true,
  legend: { orientation: "h", yref: "container", y: 0, yanchor: "bottom" },
};

// Each takes a figure's data, the level's titles and colours, and the element that will hold it.
// It returns Plotly's traces and layout.
const figures = {
  tissue({ name, x, y, label: labels, size: sizes }, { titles, colors }, element) {
    const room = Math.min(element.clientWidth, element.clientHeight);
    const marker = {
      color: labels.map((k) => colors[k]),
      symbol: sizes.map(symbolOf),
      opacity: sizes.map((count) => (count > 1 ? 0.45 : 1)),
      size: Math.min(Math.max((0.8 * room) / Math.sqrt(x.length), 2), 10), // regions read as areas
      line: { width: 0 },
    };
    const layout = {
      title: { text: label(name), font: { size: 14 } },
      margin: { l: 0, r: 0, b: 0 },
      xaxis: { visible: false },
      yaxis: { visible: false, scaleanchor: "x" },
    };
    return [[dots(x, y, labels.map((k) => plain(titles[k])), marker)], layout];
  },

  heatmap({ bars, blocks, titles, borders, limit }, _, element) {
    const cells = (z, y0) => ({ type: "heatmap", z, y0, dy: 1, showscale: false, hoverongaps: false });
    const ramps = { grey: ["#fff", INK], signed: ["#2166ac", "#f7f7f7", "#b2182b"] };
    const scale = (colors) => colors.map((color, k) => [k / (colors.length - 1), color]);
    const hovertemplate = "%{y}: %{z:.3~g}<extra></extra>";
    const key = element.previousElementSibling;
    const explain = (name, paint) => key.append(span("", span("name", `${brief(name)} `), ...keyOf(paint)));
    explain("markers, in standard deviations", { range: [-limit, limit], ramp: "signed" });
    explain("probability", { range: [0, 1], ramp: "grey" });

    const data = bars.map(({ name, values, levels, colors }, line) => {
      const bar = { ...cells([values], line), ygap: 1 };
      if (line === 1) return { ...bar, zmin: 0, zmax: 1, colorscale: scale(ramps.grey), hovertemplate };
      if (!levels) {
        const known = values.filter((value) => value !== null);
        if (known.length) explain(name, { range: [Math.min(...known), Math.max(...known)] });
        return { ...bar, colorscale: "Viridis", hovertemplate };
      }
      const count = levels.length;
      if (line && count <= 12) explain(name, { entries: levels.map((each, k) => [each, colors[k]]) });
      const colorscale = colors.flatMap((color, k) => [[k / count, color], [(k + 1) / count, color]]);
      const text = [values.map((k) => label(levels[k] ?? ""))];
      return { ...bar, zmin: -0.5, zmax: count - 0.5, colorscale, text, hoverinfo: "text" };
    });
    const rows = bars.map((bar, line) => [line, bar.name]);
    const annotations = [];
    let top = bars.length;
    for (const [view, features, values] of blocks) {
      top += 1.6; // for the view's name
      const place = { x: 0, xref: "paper", y: top - 0.5, yanchor: "bottom", borderpad: 0 };
      annotations.push({ ...place, text: `<b>${label(view)}</b>`, showarrow: false });
      const colors = { zmin: -limit, zmax: limit, colorscale: scale(ramps.signed) };
      data.push({ ...cells(values, top), ...colors, hovertemplate });
      features.forEach((name, i) => rows.push([top + i, name]));
      top += features.length;
    }

    element.style.height = `${14 * top + 70}px`;
    const middles = titles.map((_, k) => (borders[k] + borders[k + 1] - 1) / 2);
    const bare = { showgrid: false, zeroline: false, tickfont: { size: 11 } };
    const ticks = { tickvals: rows.map(([y]) => y), ticktext: rows.map(([, name]) => label(name)) };
    const border = { type: "line", yref: "paper", y0: 0, y1: 1, line: { width: 1, color: "#fff" } };
    const inner = titles.length <= MOST_NAMED ? borders.slice(1, -1) : [];
    const layout = {
      margin: { t: 50, b: 6 },
      xaxis: { ...clusterAxis(titles, middles), ...bare, title: undefined, side: "top" },
      yaxis: { ...bare, ...ticks, range: [top - 0.5, -0.5] },
      annotations,
      shapes: inner.map((x) => ({ ...border, x0: x - 0.5, x1: x - 0.5 })),
    };
    return [data, layout];
  },

  abundance({ name, shares, condition, arms, colors }, { titles }) {
    // Within its cluster's column, a sample stands by its condition.
    const low = Math.min(...condition);
    const offset = (i) => 0.5 * ((condition[i] - low) / (Math.max(...condition) - low) - 0.5);
    const trace = (samples, marker) => ({
      x: samples.flatMap((i) => titles.map((_, k) => k + offset(i))),
      y: samples.flatMap((i) => shares[i]),
      mode: "markers",
      marker: { size: 7, line: { width: 0.5, color: INK }, ...marker },
      hoverinfo: "y+name",
    });
    const samples = condition.map((_, i) => i);
    const layout = {
      xaxis: clusterAxis(titles),
      yaxis: titled("Share of the sample", { tickformat: ".0%", hoverformat: ".1%" }),
    };
    if (!arms) {
      const color = condition.flatMap((value) => titles.map(() => value));
      const colorbar = titled(label(name), { thickness: 10 });
      return [[{ ...trace(samples, { color, colorscale: "Viridis", colorbar }), name: "" }], layout];
    }
    const data = arms.map((arm, k) => ({
      ...trace(samples.filter((i) => condition[i] === k), { color: colors[k] }),
      name: label(arm),
    }));
    return [data, { ...layout, ...legendBelow }];
  },

  survival({ curves, ticks }, { titles, colors }) {
    const data = curves.map(({ cluster, times, surviving, is_censored }) => {
      const color = colors[cluster];
      const size = is_censored.map((each) => 6 * each);
      return {
        name: plain(titles[cluster]),
        x: times,
        y: surviving,
        mode: "lines+markers",
        line: { shape: "hv", color },
        marker: { symbol: "line-ns-open", size, color, line: { width: 1 }, opacity: 1 },
      };
    });
    const yaxis = titled("Without the event", { range: [0, 1.03], tickformat: ".0%" });
    return [data, { xaxis: titled("Time", { tickvals: ticks }), yaxis }];
  },

  hazards({ hazard_ratio: ratios, low, high }, { titles, colors }) {
    const array = ratios.map((ratio, k) => high[k] - ratio);
    const arrayminus = ratios.map((ratio, k) => ratio - low[k]);
    const names = titles.map((title, k) => `${plain(title)}: ${ratios[k]?.toPrecision(3)}`);
    const marker = { color: colors, size: 11, symbol: "square" };
    const error_x = { array, arrayminus, color: INK, thickness: 1, width: 0 };
    const line = { width: 1, dash: "dash", color: INK };
    const layout = {
      xaxis: titled("Hazard ratio, with its 95% interval", { type: "log", dtick: "D2", minorloglabels: "complete" }),
      yaxis: { ...clusterAxis(titles), range: [titles.length - 0.5, -0.5] },
      shapes: [{ type: "line", yref: "paper", y0: 0, y1: 1, x0: 1, x1: 1, line }],
    };
    return [[{ ...dots(ratios, titles.map((_, k) => k), names, marker), error_x }], layout];
  },

  profile({ name, rows, levels, colors }, level) {
    const layout = { xaxis: clusterAxis(level.titles), title: { text: label(name), font: { size: 14 } } };
    if (!levels) {
      const boxes = rows.flatMap((cuts, k) => {
        if (cuts.includes(null)) return [];
        const [lowerfence, q1, median, q3, upperfence] = cuts.map((cut) => [cut]);
        const line = { color: level.colors[k], width: 1.5 };
        return { type: "box", x: [k], lowerfence, q1, median, q3, upperfence, line, hoverinfo: "y" };
      });
      return [boxes, layout];
    }
    const bars = levels.map((each, j) => ({
      type: "bar",
      name: label(each),
      y: rows.map((own) => own[j]),
      marker: { color: colors[j] },
      hoverinfo: "y+name",
    }));
    const stacked = { barmode: "stack", barnorm: "fraction", yaxis: { tickformat: ".0%" } };
    return [bars, { ...layout, ...stacked, ...legendBelow }];
  },

  chart({ sep, pos, names }, { titles, colors }) {
    const u = titles.length; // the centres come first
    const grey = { color: "#a8adb4", size: 5, opacity: 0.6 };
    const others = dots(sep.slice(u), pos.slice(u), names.slice(u).map(plain), grey);
    const hover = titles.map((title, k) => `${plain(names[k])}<br>centre of ${plain(title)}`);
    const centers = dots(sep.slice(0, u), pos.slice(0, u), hover, { color: colors, size: 11 });
    if (u <= MOST_NAMED / 2) {
      Object.assign(centers, { text: titles.map(plain), textposition: "middle left", mode: "markers+text" });
    }
    const xaxis = titled("Sep: distance to an object of higher Pos");
    return [[others, centers], { xaxis, yaxis: titled("Pos: evidence of being a centre") }];
  },

  tree({ leaves, icoord, dcoord, scale }, { titles, colors }) {
    const places = icoord.map((bracket) => bracket.map((x) => (x - 5) / 10));
    const [x, y] = [places, dcoord].map((brackets) => brackets.flatMap((own) => [...own, null]));
    const lines = { x, y, mode: "lines", line: { color: INK, width: 1 }, hoverinfo: "skip" };
    const names = leaves.map((k) => titles[k]);
    const marker = { color: leaves.map((k) => colors[k]), size: names.length <= MOST_NAMED ? 11 : 4 };
    const ends = dots(leaves.map((_, i) => i), leaves.map(() => 0), names.map(plain), marker);
    const ticks = { tickvals: Object.values(scale), ticktext: Object.keys(scale) };
    const yaxis = { ...ticks, zeroline: false, range: [-0.3, 8.2] };
    return [[lines, ends], { xaxis: clusterAxis(names), yaxis, margin: { l: 95 } }];
  },
};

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
  const level = startMap(main);
  for (const figure of main.querySelectorAll(".figure")) {
    const [data, layout] = figures[figure.dataset.kind](takeData(figure), level, figure);
    Plotly.newPlot(figure, data, { ...layout, template, dragmode }, config);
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
