// What every page has. Text goes in only as text nodes. What the reader has chosen is kept in the
// address, so that links can set it, and Back or a copy of the address returns to it.
"use strict";

const byId = (id) => document.getElementById(id);

function make(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes.filter(Boolean));
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

const address = {
  all: () => new URLSearchParams(location.hash.slice(1)),
  get: (name) => address.all().get(name) ?? "",
  set(values) {
    const all = address.all();
    for (const [name, value] of Object.entries(values)) {
      if (value === "") all.delete(name);
      else all.set(name, value);
    }
    history.replaceState(null, "", `#${all}`);
  },
};

function showBytes(bytes) {
  return bytes < 2 ** 20 ? `${Math.ceil(bytes / 1024)} KiB` : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

// A link to an asset's page takes the index's view along, for "All assets" to return to. Firefox
// gives each file a storage of its own, so the address is the only way.
function carryView(link, view) {
  const [page, hash] = link.getAttribute("href").split("#");
  const values = new URLSearchParams(hash);
  values.set("from", view);
  link.setAttribute("href", `${page}#${values}`);
}

// Called by status.js, which a later build rewrites.
function reportIsOld(message) {
  const label = make("span.tag.error", {}, "Out of date");
  const item = make("li", {}, label, make("div", {}, message));
  document.querySelector("header").after(make("ul.findings.stale", { role: "alert" }, item));
  byId("all-well")?.remove();
}

function startAssetPage() {
  if (address.get("from")) {
    byId("home").hash = address.get("from");
    for (const link of document.querySelectorAll("a.page")) carryView(link, address.get("from"));
  }
  for (const link of document.querySelectorAll("a.cause")) {
    link.onclick = (event) => {
      event.preventDefault();
      byId(link.hash.slice(1)).scrollIntoView();
    };
  }
  byId(address.get("to"))?.scrollIntoView();
}

for (const lines of document.querySelectorAll("pre.paste")) {
  const button = make("button.plain", { type: "button" }, "Copy");
  button.onclick = () => {
    getSelection().selectAllChildren(lines); // so that Ctrl-C works where the clipboard is refused
    navigator.clipboard?.writeText(`\n${lines.textContent}\n`).then(
      () => (button.textContent = "Copied"),
      () => (button.textContent = "Press Ctrl-C"),
    );
  };
  lines.after(button);
}
if (byId("home")) startAssetPage();
