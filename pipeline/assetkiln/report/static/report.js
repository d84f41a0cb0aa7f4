// The index's table. Its filters, its order and the reader's place in it are kept in the address.
"use strict";

const STEP = 100; // rows drawn at a time
const COMMON = ["GPU memory", "Change", "File size", "Could save"];
const FILTERS = ["search", "kind", "status", "folder", "list"];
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

let matching = [];
let columns = [];

const ASSET = {
  label: "Asset",
  key: (row) => row.place,
  draw(row) {
    const cut = row.source.lastIndexOf("/") + 1;
    const icon = row.icon
      ? make("img.icon", { loading: "lazy", alt: "", src: row.icon })
      : make("span.icon", {}, row.source.split(".").pop().slice(0, 4));
    const name = make(
      "span",
      {},
      make("span.faint", {}, row.source.slice(0, cut)),
      row.source.slice(cut),
    );
    return make("a.asset.page", { href: row.page }, icon, name);
  },
};

const KIND = {
  label: "Kind",
  key: (row) => kinds.indexOf(kindsByName.get(row.kind)),
  draw: (row) => make("span.whole", {}, make(`i.dot.${kindsByName.get(row.kind).color}`), row.kind),
};

const STATUS = {
  label: "Findings",
  // Within a level, whatever is furthest over its budget comes first.
  key: (row) =>
    (row.levels.length ? severity.indexOf(row.levels[0]) : severity.length) +
    0.5 / (1 + row.excess),
  draw(row) {
    const tags = row.levels.map((level) => make(`span.tag.${level}`, {}, levels[level]));
    return make("span.whole", { title: row.findings }, ...tags);
  },
};

function figureColumn(label, at) {
  return {
    label,
    number: true,
    key: (row) => row.figures[at]?.[0],
    draw: (row) => make(`span.${row.figures[at]?.[2] ?? ""}`, {}, row.figures[at]?.[1] ?? ""),
  };
}

function isWanted() {
  const words = fold(address.get("search")).split(/\s+/);
  const [kind, status, folder] = ["kind", "status", "folder"].map(address.get);
  const folderOf = (row) => row.source.slice(0, row.source.lastIndexOf("/") + 1) || "/";
  return (row) =>
    (!kind || row.kind === kind) &&
    (!status || (status === "clean" ? !row.levels.length : row.levels.includes(status))) &&
    (!folder || folderOf(row) === folder) &&
    words.every((word) => row.text.includes(word));
}

function heading(column, sorted, descending) {
  const button = make("button", {}, column.label);
  const cell = make(column.number ? "th.number" : "th", {}, button);
  if (column === sorted) cell.ariaSort = descending ? "descending" : "ascending";
  button.onclick = () => {
    const down = column === sorted ? !descending : column.number;
    change({ sort: column.label, order: down ? "down" : "" });
    document.querySelector("[aria-sort] button").focus();
  };
  return cell;
}

function draw() {
  const own = kindsByName.get(address.get("kind"))?.columns ?? [];
  columns = [ASSET, KIND, STATUS, ...[...COMMON, ...own].map(figureColumn)];
  const sorted = columns.find((column) => column.label === address.get("sort")) ?? STATUS;
  const descending = address.get("order") === "down";
  matching = rows.filter(isWanted()).sort((a, b) => {
    const [first, second] = [sorted.key(a), sorted.key(b)];
    const blanksLast = (first === undefined) - (second === undefined);
    return blanksLast || (descending ? second - first : first - second) || 0;
  });

  const headings = columns.map((column) => heading(column, sorted, descending));
  document.querySelector("#assets thead").replaceChildren(make("tr", {}, ...headings));
  document.querySelector("#assets tbody").replaceChildren();
  const [some, all] = [matching, rows].map((list) => list.length.toLocaleString("en"));
  byId("count").textContent = `${some} of ${all}`;
  byId("folder").hidden = !address.get("folder");
  byId("folder").textContent = `In ${address.get("folder")} ✕`;
  // What a filter finds comes straight under the search box.
  byId("overview").hidden = FILTERS.some(address.get);
  byId("clear").hidden = !byId("overview").hidden;
  drawMore();
}

function drawMore() {
  const body = document.querySelector("#assets tbody");
  for (const row of matching.slice(body.rows.length, body.rows.length + STEP)) {
    const cells = columns.map((column) =>
      make(column.number ? "td.number" : "td", {}, column.draw(row)),
    );
    body.append(make("tr", {}, ...cells));
  }
  byId("more").hidden = body.rows.length >= matching.length;
}

function change(values) {
  address.set({ ...values, at: "", y: "" });
  draw();
}

function filter(values) {
  change(values);
  showFilters();
  scrollTo(0, 0);
}

function showFilters() {
  for (const name of ["search", "kind", "status"]) byId(name).value = address.get(name);
}

// The place is a row and its height in the window, which holds in a window of another size too.
function savePlace() {
  const drawn = [...document.querySelector("#assets tbody").rows];
  const at = scrollY ? drawn.findIndex((row) => row.getBoundingClientRect().bottom > 0) : -1;
  const y = at < 0 ? "" : Math.round(drawn[at].getBoundingClientRect().top);
  address.set({ at: matching[at]?.source ?? "", y });
}

function followAddress() {
  showFilters();
  draw();
  const at = matching.findIndex((row) => row.source === address.get("at"));
  const drawn = document.querySelector("#assets tbody").rows;
  while (at >= 0 && drawn.length < Math.min(at + STEP / 2, matching.length)) drawMore();
  scrollTo(0, at < 0 ? 0 : scrollY + drawn[at].getBoundingClientRect().top - address.get("y"));
}

for (const name of ["search", "kind", "status"]) {
  byId(name)[name === "search" ? "oninput" : "onchange"] = (event) =>
    filter({ [name]: event.target.value });
}
byId("search").onkeydown = (event) => {
  if (event.key === "Enter") document.querySelector("a.asset")?.click();
};
byId("folder").onclick = () => filter({ folder: "" });
byId("clear").onclick = () => filter(Object.fromEntries(FILTERS.map((name) => [name, ""])));
byId("more").onclick = drawMore;
new IntersectionObserver(
  (sightings, observer) => {
    if (!sightings.at(-1).isIntersecting) return;
    drawMore();
    // A quick scroll can keep the button in view, which would not count as a change.
    observer.disconnect();
    observer.observe(byId("more"));
  },
  { rootMargin: "600px" },
).observe(byId("more"));

for (const name of ["click", "auxclick", "contextmenu"]) {
  addEventListener(name, (event) => {
    const link = event.target.closest("a.page");
    if (!link) return;
    savePlace();
    if (String(address.all())) carryView(link, address.all());
  });
}
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").select();
  byId("search").focus();
});
let resting;
addEventListener("scroll", () => {
  clearTimeout(resting);
  resting = setTimeout(savePlace, 200);
});
addEventListener("hashchange", followAddress);
history.scrollRestoration = "manual";
followAddress();
if (!scrollY) byId("search").focus();
