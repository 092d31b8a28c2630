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
      body.append(...[...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column], sign)));
    });
  });
}

// Cells with no number come last in either order.
function compare(a, b, sign) {
  const [x, y] = [a, b].map((cell) => Number(cell.dataset.value?.replace("inf", "Infinity")));
  if (Number.isNaN(x) !== Number.isNaN(y)) return Number.isNaN(x) ? 1 : -1;
  return sign * (x - y || a.textContent.localeCompare(b.textContent, undefined, { numeric: true }));
}

function folded(text) {
  return text.toLowerCase().replace(/[−–]/g, "-").replace(/\s+/g, " ").trim();
}

// The rows with a cell that holds the text as whole words, or else as the start of a word.
function matching(rows, text) {
  const literal = text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  const start = /^\p{Script=Han}/u.test(text) ? "" : "(?<![\\p{L}\\p{N}]|\\d[.,])";
  for (const end of ["(?![\\p{L}\\p{N}])", ""]) {
    const pattern = new RegExp(start + literal + end, "u");
    const found = rows.filter((row) => [...row.cells].some((cell) => pattern.test(folded(cell.textContent))));
    if (found.length) return found;
  }
  return [];
}

function makeFilterable(table) {
  const box = Object.assign(document.createElement("p"), { className: "filter" });
  const label = document.createElement("label");
  const input = Object.assign(document.createElement("input"), { type: "search", autocomplete: "off" });
  const status = document.createElement("output");
  label.append("Filter rows ", input);
  box.append(label, " ", status);
  table.parentElement.before(box);
  function show() {
    const rows = [...table.tBodies[0].rows], text = folded(input.value);
    const shown = new Set(text ? matching(rows, text) : rows);
    for (const row of rows) row.classList.toggle("filtered", !shown.has(row));
    table.tFoot?.classList.toggle("filtered", shown.size < rows.length); // it is about all rows
    status.value = text ? `${shown.size} of ${rows.length} rows` : "";
  }
  input.addEventListener("input", show);
  addEventListener("pageshow", show);
}

for (const table of document.querySelectorAll("table.studies")) {
  makeSortable(table);
  makeFilterable(table);
}

// Each number of items has its own sizes, so the slider of subjects keeps to the nearest.
function startPlanner(planner) {
  const { choices } = JSON.parse(planner.querySelector("script").textContent);
  const [subjects, items] = planner.querySelectorAll("input");
  let wanted;
  function show(event) {
    const choice = choices[items.value], sizes = choice.designs.map((design) => design.subjects);
    subjects.max = sizes.length - 1;
    if (event?.target === items) {
      const distances = sizes.map((size) => Math.abs(size - wanted));
      subjects.value = distances.indexOf(Math.min(...distances));
    } else {
      wanted = sizes[subjects.value];
    }
    const design = choice.designs[subjects.value];
    for (const [slider, size] of [[subjects, design.subjects], [items, choice.items]]) {
      slider.setAttribute("aria-valuetext", size);
      slider.nextElementSibling.value = size?.toLocaleString("en") ?? "";
    }
    planner.querySelectorAll("dd").forEach((cell, n) => (cell.textContent = design.cells[n]));
    planner.querySelector(".needed").textContent = choice.needed;
  }
  planner.addEventListener("input", show);
  addEventListener("pageshow", show);
  planner.hidden = false;
  show();
}

document.querySelectorAll("#planner").forEach(startPlanner);
