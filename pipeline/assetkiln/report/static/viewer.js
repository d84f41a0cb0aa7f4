// What the viewers share: controls that live in the address, dragging and zooming, and asking
// before heavy data is loaded.
"use strict";

const LIGHT_BYTES = 1 << 20; // of data that is loaded without asking
const HEAT = [
  [0, 0, 4],
  [66, 16, 104],
  [188, 55, 84],
  [248, 142, 12],
  [252, 255, 170],
];

// The colour of a share from 0 to 1, as red, green and blue from 0 to 255.
function heat(share) {
  const place = Math.min(share, 0.9999) * (HEAT.length - 1);
  const [low, high] = HEAT.slice(Math.floor(place));
  return low.map((part, at) => part + (high[at] - part) * (place % 1));
}

function startViewers(kind, start) {
  for (const root of document.querySelectorAll(`.viewer[data-kind="${kind}"]`)) {
    const viewer = new Viewer(root);
    viewer.busy(() => start(viewer, JSON.parse(root.querySelector("script").textContent)));
  }
}

class Viewer {
  constructor(root) {
    this.root = root;
    this.bar = make("div.controls");
    this.status = make("p.status", { role: "status" });
    this.stage = root.querySelector(".stage");
    this.stage.before(this.bar);
    this.stage.after(this.status);
    this.queue = Promise.resolve();
    this.waiting = 0;
  }

  // Runs slow work after any that came before, and shows its failure in the page.
  busy(work) {
    this.waiting++;
    this.root.setAttribute("aria-busy", "true");
    this.queue = this.queue
      .then(work)
      .catch((error) => this.status.replaceChildren(make("span.error", {}, error.message)))
      .finally(() => this.root.setAttribute("aria-busy", String(--this.waiting > 0)));
  }

  // Runs `work` now if the parcels are light, and otherwise when the reader presses a button.
  async whenAsked(label, parcels, work, isSlow = false) {
    const bytes = [...new Map(parcels.map((each) => [each.name, each.bytes])).values()].reduce(
      (sum, each) => sum + each,
      0,
    );
    if (bytes <= LIGHT_BYTES && !isSlow) return work();
    const button = make("button.load", { type: "button" }, `${label} (${showBytes(bytes)})`);
    button.onclick = () => {
      Object.assign(button, { disabled: true, textContent: "Loading…" });
      this.busy(() => work().finally(() => button.remove()));
    };
    this.stage.append(button);
  }

  // Each control has a `value`. `options` are pairs of a value and a label, the default first.
  select(name, label, options, changed) {
    const select = make("select", { name, ariaLabel: label });
    for (const [value, text] of options) select.append(make("option", { value }, text));
    const saved = address.get(this.key(name));
    if (options.some(([value]) => String(value) === saved)) select.value = saved;
    select.onchange = () => this.change(name, select.selectedIndex ? select.value : "", changed);
    if (options.length > 1) this.bar.append(select);
    return select;
  }

  tabs(name, label, options, changed) {
    const saved = options.find(([value]) => value === address.get(this.key(name)));
    const control = { value: (saved ?? options[0])[0] };
    const buttons = options.map(([value, text], at) => {
      const input = make("input", { type: "radio", name: this.key(name), value });
      input.checked = value === control.value;
      input.onchange = () => {
        control.value = value;
        this.change(name, at ? value : "", changed);
      };
      return make("label", {}, input, make("span", {}, text));
    });
    this.bar.append(make("div.tabs", { role: "radiogroup", ariaLabel: label }, ...buttons));
    return control;
  }

  toggle(name, label, changed) {
    const input = make("input", { type: "checkbox", name, checked: !!address.get(this.key(name)) });
    input.onchange = () => this.change(name, input.checked ? "on" : "", changed);
    this.bar.append(make("label.toggle", {}, input, label));
    return input;
  }

  slider(name, label, range, changed) {
    const input = make("input", { type: "range", name, ...range });
    input.value = address.get(this.key(name)) || range.value;
    input.oninput = changed;
    input.onchange = () => address.set({ [this.key(name)]: input.value });
    this.bar.append(make("label.toggle", {}, label, input));
    return input;
  }

  key(name) {
    return `${this.root.dataset.kind}.${name}`;
  }

  change(name, value, changed) {
    address.set({ [this.key(name)]: value });
    this.busy(changed);
  }
}

// Calls `drag(dx, dy, sideways)`, `zoom(factor, x, y)` and `reset()` for mouse, touch and keys.
function followGestures(target, { drag, zoom, reset }) {
  const held = new Map();
  const inside = ({ clientX, clientY }) => {
    const { left, top } = target.getBoundingClientRect();
    return [clientX - left, clientY - top];
  };
  target.tabIndex = 0;
  target.oncontextmenu = (event) => event.preventDefault();
  target.ondblclick = reset;
  target.onpointerdown = (event) => {
    held.set(event.pointerId, inside(event));
    target.setPointerCapture(event.pointerId);
  };
  target.onpointerup = target.onpointercancel = (event) => held.delete(event.pointerId);
  target.addEventListener("pointermove", (event) => {
    if (!held.has(event.pointerId)) return;
    const [[x0, y0], [x, y]] = [held.get(event.pointerId), inside(event)];
    const other = [...held].find(([id]) => id !== event.pointerId)?.[1];
    const span = (a, b) => Math.hypot(a - other[0], b - other[1]) || 1;
    held.set(event.pointerId, [x, y]);
    if (other) zoom(span(x, y) / span(x0, y0), (x + other[0]) / 2, (y + other[1]) / 2);
    const sideways = !!other || event.shiftKey || event.buttons > 1;
    drag((x - x0) / held.size, (y - y0) / held.size, sideways);
  });
  target.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      zoom(2 ** (-event.deltaY / (event.deltaMode ? 9 : 300)), ...inside(event));
    },
    { passive: false },
  );
  target.onkeydown = (event) => {
    const move = {
      ArrowLeft: [30, 0],
      ArrowRight: [-30, 0],
      ArrowUp: [0, 30],
      ArrowDown: [0, -30],
    };
    const factor = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (move[event.key]) drag(...move[event.key], event.shiftKey);
    else if (factor) zoom(factor, target.clientWidth / 2, target.clientHeight / 2);
    else if (event.key === "0") reset();
    else return;
    event.preventDefault();
  };
}

// Gives a canvas one pixel for each of the screen's.
function fitCanvas(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) =>
    Math.max(Math.round(side * devicePixelRatio), 1),
  );
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
}

function pane(canvas) {
  const caption = make("figcaption");
  return { canvas, caption, figure: make("figure.pane", {}, caption, canvas) };
}
