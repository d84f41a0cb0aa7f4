// The model viewer: the source beside one output, under one camera. pages/mesh/ makes its data.
"use strict";

const VIEWS = [
  ["shaded", "Shaded"],
  ["clay", "Clay"],
  ["chunks", "Chunks"],
  ["wireframe", "Wireframe"],
  ["normals", "Normals"],
  ["uvs", "UVs"],
  ["distance", "Distance"],
];
const LARGEST_IMAGE = 4096;
const LENS = 3.2; // the cotangent of half the field of view

class Camera {
  // `points` are a sample of the model's, and `radius` is that of all of them.
  constructor(points, radius) {
    Object.assign(this, { points, radius });
    this.reset();
  }

  // Fits the whole model, unless a vast floor or sky would leave its detail a speck.
  reset() {
    Object.assign(this, { yaw: 0.6, pitch: 0.42 });
    const axes = this.axes();
    const seen = this.points.map((point) =>
      axes.map((axis) => axis.reduce((sum, part, k) => sum + part * point[k], 0)),
    );
    const sorted = axes.map((_, k) => Float64Array.from(seen, (point) => point[k]).sort());
    const fit = (share) => {
      const skipped = Math.floor(share * seen.length);
      const ends = sorted.map((along) => [along[skipped] ?? 0, along.at(-1 - skipped) ?? 0]);
      const middle = ends.map(([low, high]) => (low + high) / 2);
      const inside = seen.filter((point) =>
        ends.every(([low, high], k) => low <= point[k] && point[k] <= high),
      );
      const distance = inside.reduce((most, point) => {
        const [x, y, z] = point.map((along, k) => along - middle[k]);
        return Math.max(most, z + 1.15 * LENS * Math.max(Math.abs(x), Math.abs(y)));
      }, 0);
      const target = [0, 1, 2].map((k) =>
        axes.reduce((sum, axis, at) => sum + axis[k] * middle[at], 0),
      );
      return { distance: distance || this.radius * LENS, target };
    };
    const [whole, most] = [fit(0), fit(0.01)];
    Object.assign(this, seen.length >= 1000 && most.distance < whole.distance / 4 ? most : whole);
  }

  // Right, up and toward the eye.
  axes() {
    const [[cy, cp], [sy, sp]] = [Math.cos, Math.sin].map((f) => [f(this.yaw), f(this.pitch)]);
    return [
      [cy, 0, -sy],
      [-sy * sp, cp, -cy * sp],
      [sy * cp, sp, cy * cp],
    ];
  }

  // `dx` and `dy` are shares of the picture's side.
  drag(dx, dy, sideways) {
    const [[right, up], reach] = [this.axes(), (2 * this.distance) / LENS];
    if (sideways)
      this.target = this.target.map((at, k) => at + (up[k] * dy - right[k] * dx) * reach);
    else
      ((this.yaw -= 4 * dx), (this.pitch = Math.min(Math.max(this.pitch + 4 * dy, -1.57), 1.57)));
  }

  zoom(factor) {
    this.distance = Math.min(
      Math.max(this.distance / factor, this.radius / 1e4),
      this.radius * 100,
    );
  }

  matrices(aspect) {
    const axes = this.axes();
    const eye = this.target.map((at, k) => at + axes[2][k] * this.distance);
    const toView = [0, 1, 2].flatMap((k) => axes.map((axis) => axis[k]));
    const turn = [...[0, 3, 6].flatMap((at) => [...toView.slice(at, at + 3), 0]), 0, 0, 0, 1];
    const [near, lens] = [this.distance / 20, LENS * Math.min(aspect, 1)];
    const project = [lens / aspect, 0, 0, 0, 0, lens, 0, 0, 0, 0, -1, -1, 0, 0, -2 * near, 0];
    return {
      eye,
      toView,
      toScreen: multiply(project, multiply(turn, moveBy(eye.map((at) => -at)))),
    };
  }
}

const openImages = new Map();

// An image is either a file that the browser decodes, or texels that Python decoded.
async function openImage(parcel) {
  const { header, body, array } = await openParcel(parcel);
  if (header.texels) {
    const codes = array(header.texels);
    const [image, read] = [
      new ImageData(...header.size),
      new Texels(header, codes).reader({ exposure: 1 }),
    ];
    for (let y = 0; y < image.height; y++) image.data.set(read(y), 4 * y * image.width);
    return image;
  }
  const asStored = { premultiplyAlpha: "none", colorSpaceConversion: "none" };
  const image = await createImageBitmap(new Blob([body]), asStored);
  const [resizeWidth, resizeHeight] = [image.width, image.height].map((side) =>
    Math.min(side, LARGEST_IMAGE),
  );
  const fits = resizeWidth === image.width && resizeHeight === image.height;
  return fits
    ? image
    : createImageBitmap(image, { ...asStored, resizeWidth, resizeHeight, resizeQuality: "high" });
}

async function openSide(side) {
  side.model ??= new Model(await openParcel(side.parcel));
  side.images = {};
  for (const [key, parcel] of Object.entries(side.imageParcels)) {
    // A damaged image must not cost the model its picture.
    if (!openImages.has(parcel.name))
      openImages.set(parcel.name, await openImage(parcel).catch(() => null));
    side.images[key] = openImages.get(parcel.name);
  }
  return side;
}

function showLength(metres) {
  const [scale, unit] = metres < 1 ? [1000, "mm"] : [1, "m"];
  return `${+(metres * scale).toPrecision(2)} ${unit}`;
}

class ModelViewer {
  async open(viewer, { source, outputs, collision }) {
    Object.assign(this, { viewer, outputs });
    this.panes = (source ? [0, 1] : [1]).map(() => pane(make("canvas.studio")));
    for (const each of this.panes) each.painter = new Painter(each.canvas);
    this.source = source && (await openSide(source));
    this.collision = collision && (await openSide(collision));
    const first = (await openSide(outputs[0])).model;
    const model = this.source?.model ?? first;
    if (this.collision && source) this.collision.model.clips = model.clips; // It has the source's nodes.
    const { middle, radius } = boundsOf(model.pose());
    this.origin = middle.map(Math.fround);
    this.camera = new Camera(somePoints(model.pose({ origin: this.origin })), radius);

    this.makeControls(model.clips);
    viewer.stage.replaceChildren(...this.panes.map((each) => each.figure));
    const moving =
      (move) =>
      (...values) => (move(...values), this.paint());
    for (const { canvas } of this.panes) {
      const share = (pixels) => pixels / Math.min(canvas.clientWidth, canvas.clientHeight);
      followGestures(canvas, {
        drag: moving((dx, dy, sideways) => this.camera.drag(share(dx), share(dy), sideways)),
        zoom: moving((factor) => this.camera.zoom(factor)),
        reset: moving(() => this.camera.reset()),
      });
    }
    await this.chooseOutput();
    new ResizeObserver(() => this.paint()).observe(viewer.stage);
  }

  makeControls(clips) {
    const { viewer, outputs } = this;
    const pose = () => this.pose();
    const views = VIEWS.filter(([name]) => this.source || name !== "distance");
    this.view = viewer.tabs("view", "View", views, () => (this.play(false), this.pose()));
    const names = outputs.map((output, at) => [at, output.name]);
    this.which = viewer.select("output", "Output", names, () => this.chooseOutput());
    const count = Math.max(...outputs.map((output) => output.levels));
    const levels = Array.from({ length: count + 1 }, (_, at) => [
      at,
      at ? `LOD ${at}` : "Full detail",
    ]);
    this.level = viewer.select("lod", "Level of detail", levels, pose);
    this.shapes = this.collision && viewer.toggle("collision", "Collision", pose);

    this.clips = clips;
    const titles = [["", "At rest"], ...clips.map(({ name }, at) => [at, name])];
    this.clip = viewer.select(
      "clip",
      "Clip",
      titles,
      () => (this.play(this.clip.value !== ""), this.pose()),
    );
    this.player = make(
      "button.plain.play",
      { type: "button", onclick: () => this.play(!this.playing) },
      "Play",
    );
    if (clips.length) viewer.bar.append(this.player);
    const scrub = () => (this.play(false), viewer.busy(pose));
    this.time = viewer.slider(
      "time",
      "",
      { min: 0, max: 1, step: "any", value: 0, ariaLabel: "Time" },
      scrub,
    );
  }

  async chooseOutput() {
    this.output = await openSide(this.outputs[this.which.value]);
    this.pose();
  }

  play(wanted) {
    cancelAnimationFrame(this.playing);
    this.playing = 0;
    // Measuring takes too long to do for every frame.
    this.player.disabled = this.view.value === "distance";
    this.player.textContent = wanted && !this.player.disabled ? "Pause" : "Play";
    if (this.player.textContent === "Play") return;
    if (this.clip.value === "") this.clip.value = 0;
    const seconds = this.clips[this.clip.value].seconds || 1;
    const start = performance.now() / 1000 - this.time.value * seconds;
    const frame = () => {
      this.time.value = ((performance.now() / 1000 - start) / seconds) % 1;
      this.pose();
      this.playing = requestAnimationFrame(frame);
    };
    this.playing = requestAnimationFrame(frame);
  }

  pose() {
    const { source, output, origin } = this;
    const clip = this.clips[this.clip.value];
    const moment = { clip: this.clip.value, time: this.time.value * (clip?.seconds ?? 0), origin };
    this.time.parentNode.hidden = !clip;
    if (source) source.draws = source.model.pose(moment);
    output.draws = output.model.pose({ ...moment, level: +this.level.value });
    this.outlines = this.shapes?.checked ? this.collision.model.pose(moment) : [];

    const notes = clip ? [`${moment.time.toFixed(2)} of ${clip.seconds.toFixed(2)} s.`] : [];
    if (clip && !output.model.clips[moment.clip]) notes.push("This output does not have the clip.");
    if (Object.values(output.images).includes(null))
      notes.push("This browser cannot decode one of the images.");
    if (this.view.value === "distance") notes.push(...this.measure());
    if (this.view.value === "chunks")
      notes.push("A colour is one draw. Colours repeat after eight.");
    this.viewer.status.replaceChildren(...notes.flatMap((note) => [note, " "]));
    this.sides = source ? [source, output] : [output];
    this.sides.forEach(({ name, draws }, at) => {
      const triangles = draws.reduce(
        (sum, { part, places }) =>
          sum + ((part.corners === 3) * places.length * part.indices.length) / 3,
        0,
      );
      const text = triangles ? `${name}, ${triangles.toLocaleString("en")} triangles` : name;
      this.panes[at].caption.textContent = this.panes[at].canvas.ariaLabel = text;
    });
    this.paint();
  }

  // Each side is measured from the other, as what an output lacks shows only on the source.
  measure() {
    const {
      source,
      output,
      camera: { radius },
    } = this;
    [source.draws, output.draws] = [flatten(source.draws), flatten(output.draws)];
    const most = Math.max(
      measureDistances(source.draws, output.draws),
      measureDistances(output.draws, source.draws),
    );
    if (most === Infinity) return ["One side has nothing to measure from."];
    this.farthest = Math.max(most, radius / 500); // so that rounding does not look like harm
    if (most < radius * 1e-6) return ["Every vertex lies on the other side's surface."];
    const share = +((50 * most) / radius).toPrecision(2);
    return [
      `The farthest vertex is ${showLength(most)} from the other side's surface, or ${share}% of the model's size.`,
      make("span.whole", {}, "0", make("i.ramp"), showLength(this.farthest)),
    ];
  }

  paint() {
    this.sides.forEach((side, at) => {
      const shapes = side === this.output ? this.outlines : [];
      this.panes[at].painter.paint(side, shapes, this.view.value, this.camera, this.farthest ?? 1);
    });
  }
}

startViewers("model", (viewer, data) => {
  const sides = [data.source, data.outputs[0], data.collision].filter(Boolean);
  const parcels = sides.flatMap((side) => [side.parcel, ...Object.values(side.imageParcels)]);
  return viewer.whenAsked(
    "Open the viewer",
    parcels,
    () => new ModelViewer().open(viewer, data),
    data.crowded,
  );
});
