"use strict";

// Scrolls each listing to its loops.
for (const line of document.querySelectorAll("pre .focus")) {
  line.parentNode.scrollTop = line.offsetTop - 3 * line.offsetHeight;
}

const ROWS_ON_A_PAGE = 15;
const byId = (id) => document.getElementById(id);

function duration(seconds) {
  const [size, unit] = seconds < 1e-3 ? [1e-6, "µs"] : seconds < 1 ? [1e-3, "ms"] : [1, "s"];
  return `${(seconds / size).toFixed(3)} ${unit}`;
}

function cellText({ kind, keys, labels }, row) {
  const key = keys[row];
  if (key === null) return kind === "value" ? "–" : "";
  if (labels) return labels[key];
  return kind === "seconds" ? duration(key) : kind === "cost" ? key.toExponential(3) : String(key);
}

// A test of rows for one term of the filter: NAME=VALUE, or else a word in any column of text.
function matcher(columns, term) {
  const at = term.indexOf("="), value = term.slice(at + 1);
  const named = at > 0 ? columns.filter(({ name }) => name.toLowerCase() === term.slice(0, at)) : [];
  const holds = (label) => (named.length ? label.replaceAll(" ", ",") === value : label.includes(term));
  const tests = (named.length ? named : columns.filter(({ labels }) => labels)).map(({ keys, labels }) => {
    if (!labels) return (row) => String(keys[row]) === value;
    const wanted = labels.map((label) => holds(label.toLowerCase()));
    return (row) => wanted[keys[row]];
  });
  return (row) => tests.some((test) => test(row));
}

function showTrials(table, columns) {
  const all = Array.from(columns[1].keys.keys());
  columns[0].keys = all.map((row) => row + 1);
  let sorted = all, rows = all, first = 0;

  function show(start) {
    first = start;
    const shown = rows.slice(first, first + ROWS_ON_A_PAGE), body = table.tBodies[0];
    body.replaceChildren();
    for (const row of shown) {
      const line = body.insertRow();
      line.className = row + 1 === Number(table.dataset.winner) ? "winner" : columns[1].keys[row] ? "failure" : "";
      for (const column of columns) {
        Object.assign(line.insertCell(), { className: column.kind, textContent: cellText(column, row) });
      }
    }
    const [from, to, count] = [first + 1, first + shown.length, rows.length].map((it) => it.toLocaleString("en"));
    byId("shown").textContent = shown.length ? `${from} to ${to} of ${count}` : "No trial matches";
    byId("previous").disabled = first === 0;
    byId("next").disabled = first + ROWS_ON_A_PAGE >= rows.length;
  }

  function filter() {
    const tests = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean).map((term) => matcher(columns, term));
    rows = sorted.filter((row) => tests.every((test) => test(row)));
    show(0);
  }

  // Empty cells come last, in either direction.
  function sortBy({ keys }, heading) {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const filled = all.filter((row) => keys[row] !== null).sort((a, b) => sign * (keys[a] - keys[b]));
    sorted = filled.concat(all.filter((row) => keys[row] === null));
    filter();
  }

  const buttons = columns.map((column) => {
    const heading = table.tHead.rows[0].appendChild(document.createElement("th"));
    heading.className = column.kind;
    const button = heading.appendChild(document.createElement("button"));
    return Object.assign(button, { textContent: column.name, onclick: () => sortBy(column, heading) });
  });
  byId("filter").oninput = filter;
  byId("previous").onclick = () => show(first - ROWS_ON_A_PAGE);
  byId("next").onclick = () => show(first + ROWS_ON_A_PAGE);
  buttons[Math.max(0, columns.findIndex(({ kind }) => kind === "seconds" || kind === "cost"))].click();
}

if (byId("table")) showTrials(byId("table"), JSON.parse(byId("columns").textContent));
