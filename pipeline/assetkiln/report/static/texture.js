// The texture viewer: source, result and difference under one zoom. pages/texture/ makes its data.
"use strict";

const CHANNELS = [
  ["rgb", "RGB"],
  ["r", "R"],
  ["g", "G"],
  ["b", "B"],
  ["a", "Alpha"],
];
const GAINS = [8, 1, 32, 255].map((gain) => [gain, `Difference × ${gain}`]);
const CLOSEST = 96; // screen pixels to a texel

class TextureViewer {
  constructor(viewer, textures) {
    Object.assign(this, { viewer, textures, zoom: 1, u: 0.5, v: 0.5 });
    this.panes = [0, 1, 2].map(() => this.makePane());
    viewer.stage.replaceChildren(...this.panes.map((each) => each.figure));
    const names = textures.map((texture, at) => [at, texture.name]);
    this.which = viewer.select("image", "Image", names, () => this.chooseTexture());
    new ResizeObserver(() => this.draw()).observe(viewer.stage);
  }

  makePane() {
    const made = pane(make("canvas.checkered"));
    made.readout = made.figure.appendChild(make("code.readout"));
    followGestures(made.canvas, {
      drag: (dx, dy) => this.moveTo(...this.under(...this.middle(-dx, -dy)), this.zoom),
      zoom: (factor, x, y) => this.zoomAbout(factor, x, y),
      reset: () => this.moveTo(0.5, 0.5, 1),
    });
    for (const name of ["pointermove", "pointerdown"]) {
      made.canvas.addEventListener(name, (event) =>
        this.read(...this.under(event.offsetX, event.offsetY)),
      );
    }
    return made;
  }

  async chooseTexture() {
    const { viewer } = this;
    const texture = (this.texture = this.textures[this.which.value]);
    const [paint, load] = [() => this.paint(), () => this.load()];
    viewer.bar.replaceChildren(...(this.textures.length > 1 ? [this.which] : []));
    const opacity = texture.opacity ? [["rgba", "RGBA"]] : [];
    const test = texture.opacity ? [["test", "Alpha test"]] : [];
    this.channels = viewer.tabs("channels", "Channels", [...opacity, ...CHANNELS, ...test], paint);
    this.layer = viewer.select(
      "layer",
      "Layer",
      texture.layers.map((l, at) => [at, l.name]),
      load,
    );
    const mips = texture.layers[0].mips.map(({ size }, at) => [
      at,
      `Mip ${at}: ${size.join(" × ")}`,
    ]);
    this.mip = viewer.select("mip", "Mip", mips, load);
    this.gain = viewer.select("gain", "Gain of the difference", GAINS, paint);
    const cutoffs = { min: 0, max: 1, step: "any", value: texture.cutoff };
    this.cutoff = viewer.slider("cutoff", "Cutoff", cutoffs, paint);
    const stops = { min: -12, max: 12, step: 0.5, value: 0 };
    this.exposure = viewer.slider("exposure", "Exposure", stops, paint);
    this.intended = viewer.toggle("intended", "Count the changes made on purpose", paint);
    const button = (text, onclick) => make("button.plain", { type: "button", onclick }, text);
    this.toWorst = button("Worst texel", () => this.showWorst());
    viewer.bar.append(
      make(
        "span.ends",
        {},
        this.toWorst,
        button("Fit", () => this.moveTo(0.5, 0.5, 1)),
      ),
    );
    await this.load();
  }

  async load() {
    const layer = this.texture.layers[this.layer.value];
    const mip = layer.mips[this.mip.value];
    const show = async ({ parcel, at }, isSample = false) => {
      const { header, array } = await openParcel(parcel);
      const { file, given, result } = header[at];
      const texels = (entry, like) => entry && new Texels(entry, array(entry.texels, like?.codes));
      this.given = texels(given);
      this.result = texels(result, this.given);
      this.file = texels(file, file?.like && this.given);
      this.isSample = isSample;
      this.paint();
    };
    this.viewer.stage.querySelector(".load")?.remove();
    if (mip.parcel.bytes > LIGHT_BYTES && layer.sample) await show(layer.sample, true);
    await this.viewer.whenAsked("Load every texel", [mip.parcel], () => show(mip));
  }

  paint() {
    const { file, given, result, texture } = this;
    const look = {
      channels: this.channels.value,
      cutoff: +this.cutoff.value,
      gain: +this.gain.value,
      exposure: 2 ** this.exposure.value,
      light: texture.light,
    };
    const source = file ?? given;
    const against = file && this.intended.checked ? file : given;
    this.sheets = [source && pictureOf(source, look), pictureOf(result, look)];
    this.sheets.push(source && differenceOf(against, result, look));

    const isTop = this.isSample || this.mip.value === "0";
    const sized = (name, texels) => (this.isSample ? name : `${name}, ${texels.size.join(" × ")}`);
    const captions = [
      source && sized(isTop ? "Your file" : "Your file, filtered", source),
      sized(texture.format, result),
      against === file ? "Difference from your file" : "What the format lost",
    ];
    this.panes.forEach((each, at) => {
      each.figure.hidden = !this.sheets[at];
      each.caption.textContent = captions[at];
      each.canvas.ariaLabel = captions[at];
    });
    this.cutoff.parentNode.hidden = look.channels !== "test";
    this.exposure.parentNode.hidden = ![source, result].some((t) => t?.type.startsWith("float"));
    this.intended.parentNode.hidden = !file;
    this.gain.hidden = !source;
    this.toWorst.hidden = !this.sheets[2]?.worst.gap || this.isSample;
    const changes = texture.changes
      ? [make("br"), make("b", {}, "Changed on purpose: "), texture.changes]
      : [];
    this.viewer.status.replaceChildren(this.summary(look), ...changes);
    this.draw();
  }

  summary({ channels, cutoff }) {
    const {
      result,
      sheets: [, , difference],
    } = this;
    if (this.isSample)
      return "This is a sample of the top mip's texels, each with its exact value.";
    const parts = [];
    if (channels === "test") parts.push(`The cutoff is ${cutoff.toFixed(2)}.`);
    if (difference?.worst.gap) {
      const [share, gap] = [100 * difference.share, difference.worst.gap].map(
        (n) => +n.toPrecision(3),
      );
      parts.push(`${share}% of the texels differ, by at most ${gap} of 255.`);
    } else if (difference) parts.push("No texel differs.");
    const cut = [result, this.file].find(
      (each) => each && each.width * each.height < each.size[0] * each.size[1],
    );
    if (cut) parts.push(`Of so large an image, only ${cut.width} × ${cut.height} texels are here.`);
    return parts.join(" ");
  }

  // The size of the whole image on the screen.
  extent(zoom = this.zoom) {
    const [{ clientWidth, clientHeight }, [width, height]] = [
      this.panes[1].canvas,
      this.texture.layers[0].mips[0].size,
    ];
    const scale = Math.min(clientWidth / width, clientHeight / height) * zoom;
    return [width * scale, height * scale];
  }

  middle(dx = 0, dy = 0) {
    const { clientWidth, clientHeight } = this.panes[1].canvas;
    return [clientWidth / 2 + dx, clientHeight / 2 + dy];
  }

  // The point of the image, from 0 to 1, under a point of a pane.
  under(x, y) {
    const [[width, height], [middleX, middleY]] = [this.extent(), this.middle()];
    return [this.u + (x - middleX) / width, this.v + (y - middleY) / height];
  }

  // The zoom at which a texel of the result takes so many pixels.
  zoomFor(pixels) {
    return Math.max((pixels * this.result.size[0]) / this.extent(1)[0], 1);
  }

  zoomAbout(factor, x, y) {
    const zoom = Math.min(Math.max(this.zoom * factor, 1), this.zoomFor(CLOSEST));
    const [[u, v], kept] = [this.under(x, y), this.zoom / zoom];
    this.moveTo(u + (this.u - u) * kept, v + (this.v - v) * kept, zoom);
  }

  showWorst() {
    const { u, v } = this.sheets[2].worst;
    this.moveTo(u, v, this.zoomFor(16));
    this.read(u, v);
  }

  moveTo(u, v, zoom) {
    const within = (share) => Math.min(Math.max(share, 0), 1);
    Object.assign(this, { u: within(u), v: within(v), zoom, marked: null });
    this.draw();
  }

  read(u, v) {
    if (!this.result || this.isSample) return;
    this.panes[0].readout.textContent = (this.file ?? this.given)?.spell(u, v) ?? "";
    this.panes[1].readout.textContent = this.result.spell(u, v);
    this.marked = [u, v];
    this.draw();
  }

  draw() {
    this.panes.forEach(({ canvas }, at) => {
      const sheet = this.sheets?.[at];
      if (!sheet) return;
      fitCanvas(canvas);
      const pen = canvas.getContext("2d");
      const [width, height] = this.extent().map((side) => side * devicePixelRatio);
      const box = ([u, v, across, down]) => [
        canvas.width / 2 + (u - this.u) * width,
        canvas.height / 2 + (v - this.v) * height,
        across * width,
        down * height,
      ];
      pen.clearRect(0, 0, canvas.width, canvas.height);
      pen.imageSmoothingEnabled = sheet.place[2] * width < sheet.canvas.width;
      pen.imageSmoothingQuality = "high";
      pen.drawImage(sheet.canvas, ...box(sheet.place));
      const { size } = this.result;
      if (this.marked && width / size[0] >= 8) {
        const corner = this.marked.map(
          (share, axis) => Math.floor(share * size[axis]) / size[axis],
        );
        pen.strokeStyle = "#0ff";
        pen.strokeRect(...box([...corner, 1 / size[0], 1 / size[1]]));
      }
    });
  }
}

startViewers("texture", (viewer, textures) => new TextureViewer(viewer, textures).chooseTexture());
