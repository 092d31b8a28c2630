"use strict";

function makeSortable(table) {
  const body = table.tBodies[0];
  const headers = [...table.tHead.rows[0].cells];
  headers.forEach((header, column) => {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    header.append(button);
    button.addEventListener("click", () => {
      const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      body.append(...[...body.rows].sort((a, b) => sign * compare(a.cells[column], b.cells[column])));
    });
  });
}

function compare(a, b) {
  const [x, y] = [a, b].map((cell) => Number(cell.dataset.value?.replace("inf", "Infinity")));
  if (Number.isNaN(x) !== Number.isNaN(y)) return Number.isNaN(x) ? 1 : -1;
  return x - y || a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
}

function makeFilterable(table) {
  const label = Object.assign(document.createElement("label"), { className: "filter" });
  const input = Object.assign(document.createElement("input"), { type: "search" });
  label.append("Filter rows ", input);
  table.parentElement.before(label);
  input.addEventListener("input", () => {
    const wanted = input.value.toLowerCase();
    for (const row of table.tBodies[0].rows) row.hidden = !row.textContent.toLowerCase().includes(wanted);
  });
}

for (const table of document.querySelectorAll("table.studies")) {
  makeSortable(table);
  makeFilterable(table);
}

function startPlanner(planner) {
  const grid = JSON.parse(planner.querySelector("script").textContent);
  const sliders = planner.querySelectorAll("input");
  function show() {
    const sizes = [grid.subjects[sliders[0].value], grid.items[sliders[1].value]];
    sliders.forEach((slider, n) => {
      slider.setAttribute("aria-valuetext", sizes[n]);
      slider.nextElementSibling.value = sizes[n];
    });
    planner.querySelectorAll("dd").forEach((cell, n) => (cell.textContent = grid.designs[sizes.join(" ")][n]));
  }
  planner.addEventListener("input", show);
  planner.hidden = false;
  show();
}

document.querySelectorAll("#planner").forEach(startPlanner);
