"use strict";

const axis = { automargin: true, gridcolor: "#eef0f2", zerolinecolor: "#e1e4e8" };
const template = {
  layout: {
    font: { family: "system-ui, sans-serif", color: "#1d2733" },
    margin: { l: 50, r: 10, t: 44, b: 40 },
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

// A level's figures are drawn when it is first shown, since Plotly needs their size.
function show(count) {
  for (const level of document.querySelectorAll("main")) {
    level.hidden = level.dataset.count !== count;
  }
  for (const figure of document.querySelectorAll("main:not([hidden]) .figure")) {
    const source = figure.querySelector("script");
    if (source) {
      const { data, layout } = JSON.parse(source.textContent);
      source.remove();
      Plotly.newPlot(figure, data, { ...layout, template }, config);
    } else {
      Plotly.Plots.resize(figure);
    }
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
const chooser = document.getElementById("level");
chooser.addEventListener("change", () => show(chooser.value));
show(chooser.value);
