// The index's table. Text goes in only as text nodes. The view is kept in the address, so that
// links can set it and the back button returns to it.
"use strict";

const STEP = 100; // rows drawn at a time
const COMMON = ["GPU memory", "Change", "File size"];
const byId = (id) => document.getElementById(id);
const { kinds, levels, rows } = JSON.parse(byId("data").textContent);
const kindsByName = new Map(kinds.map((kind) => [kind.name, kind]));
const severity = Object.keys(levels);
const names = new Intl.Collator("en", { numeric: true });
const fold = (text) => text.normalize("NFC").toLowerCase().replaceAll("\\", "/");

rows.sort((a, b) => names.compare(a.source, b.source));
rows.forEach((row, place) => {
  row.place = place;
  row.text = fold(`${row.source}\n${row.findings}`);
});

let view = new URLSearchParams();
let matching = [];
let columns = [];

function make(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

const ASSET = {
  label: "Asset",
  key: (row) => row.place,
  draw(row) {
    const cut = row.source.lastIndexOf("/") + 1;
    const icon = row.icon
      ? Object.assign(make("img", "icon"), { loading: "lazy", alt: "", src: row.icon })
      : make("span", "icon", row.source.split(".").pop().slice(0, 4));
    const name = make("span", "", make("span", "faint", row.source.slice(0, cut)));
    name.append(row.source.slice(cut));
    return Object.assign(make("a", "asset", icon, name), { href: row.page });
  },
};

const KIND = {
  label: "Kind",
  key: (row) => kinds.indexOf(kindsByName.get(row.kind)),
  draw: (row) => make("span", "whole", make("i", `dot ${kindsByName.get(row.kind).color}`), row.kind),
};

const STATUS = {
  label: "Findings",
  key: (row) => (row.levels.length ? severity.indexOf(row.levels[0]) : severity.length),
  draw(row) {
    const tags = row.levels.map((level) => make("span", `tag ${level}`, levels[level]));
    return Object.assign(make("span", "whole", ...tags), { title: row.findings });
  },
};

function figureColumn(label, at) {
  return {
    label,
    number: true,
    key: (row) => row.figures[at]?.[0],
    draw: (row) => make("span", row.figures[at]?.[2], row.figures[at]?.[1] ?? ""),
  };
}

function isWanted() {
  const words = fold(view.get("search") ?? "").split(/\s+/);
  const [kind, status, folder] = ["kind", "status", "folder"].map((name) => view.get(name));
  const folderOf = (row) => row.source.slice(0, row.source.lastIndexOf("/") + 1) || "/";
  return (row) =>
    (!kind || row.kind === kind) &&
    (!status || (status === "clean" ? !row.levels.length : row.levels.includes(status))) &&
    (!folder || folderOf(row) === folder) &&
    words.every((word) => row.text.includes(word));
}

function heading(column, sorted, descending) {
  const button = make("button", "", column.label);
  const cell = make("th", column.number ? "number" : "", button);
  if (column === sorted) cell.ariaSort = descending ? "descending" : "ascending";
  button.onclick = () => {
    const down = column === sorted ? !descending : column.number;
    change({ sort: column.label, order: down ? "down" : "" });
    document.querySelector("[aria-sort] button").focus();
  };
  return cell;
}

function draw() {
  const own = kindsByName.get(view.get("kind"))?.columns ?? [];
  columns = [ASSET, KIND, STATUS, ...[...COMMON, ...own].map(figureColumn)];
  const sorted = columns.find((column) => column.label === view.get("sort")) ?? STATUS;
  const descending = view.get("order") === "down";
  matching = rows.filter(isWanted()).sort((a, b) => {
    const [first, second] = [sorted.key(a), sorted.key(b)];
    const blanksLast = (first === undefined) - (second === undefined);
    return blanksLast || (descending ? second - first : first - second) || 0;
  });

  const headings = columns.map((column) => heading(column, sorted, descending));
  document.querySelector("#assets thead").replaceChildren(make("tr", "", ...headings));
  document.querySelector("#assets tbody").replaceChildren();
  const [some, all] = [matching, rows].map((list) => list.length.toLocaleString("en"));
  byId("count").textContent = `${some} of ${all}`;
  byId("folder").hidden = !view.get("folder");
  byId("folder").textContent = `In ${view.get("folder")} ✕`;
  drawMore();
}

function drawMore() {
  const body = document.querySelector("#assets tbody");
  for (const row of matching.slice(body.rows.length, body.rows.length + STEP)) {
    const cells = columns.map((column) => make("td", column.number && "number", column.draw(row)));
    body.append(make("tr", "", ...cells));
  }
  byId("more").hidden = body.rows.length >= matching.length;
}

function change(values) {
  for (const [name, value] of Object.entries(values)) view.set(name, value);
  history.replaceState(null, "", `#${view}`);
  draw();
}

function followAddress() {
  view = new URLSearchParams(location.hash.slice(1));
  for (const name of ["search", "kind", "status"]) byId(name).value = view.get(name) ?? "";
  draw();
  if (location.hash) byId("assets").scrollIntoView();
}

for (const name of ["search", "kind", "status"]) {
  byId(name).oninput = (event) => change({ [name]: event.target.value });
}
for (const link of document.querySelectorAll('a[href^="#"]')) {
  link.onclick = () => byId("assets").scrollIntoView(); // even if the address is that already
}
byId("folder").onclick = () => change({ folder: "" });
byId("more").onclick = drawMore;
new IntersectionObserver(([seen]) => seen.isIntersecting && drawMore(), {
  rootMargin: "600px",
}).observe(byId("more"));
addEventListener("hashchange", followAddress);
followAddress();
