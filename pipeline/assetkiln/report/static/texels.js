// Texels as they are stored, and the three pictures of them: source, result and difference.
"use strict";

const HEAT_WORDS = new Uint32Array(
  Uint8Array.from({ length: 1024 }, (_, at) => heat((at >> 2) / 255)[at & 3] ?? 255).buffer,
);

function fromHalf(bits) {
  const [exponent, fraction] = [(bits >> 10) & 31, (bits & 1023) / 1024];
  const size = exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14;
  return bits & 32768 ? -size : size;
}

// `layout` has a letter for each channel: of R, G, B and A, L for grey, or a normal's X and Y.
// `window` is the part of the whole image that is here, as left, top, width and height.
class Texels {
  constructor({ size, window, layout, texels }, codes) {
    Object.assign(this, { size, window, layout, codes, type: texels[0] });
    [, , this.width, this.height] = window;
  }

  // The place in `codes` of the texel under a point of the whole image, from 0 to 1; or else -1.
  column(u) {
    const x = Math.floor(u * this.size[0]) - this.window[0];
    return x >= 0 && x < this.width ? x : -1;
  }

  row(v) {
    const y = Math.floor(v * this.size[1]) - this.window[1];
    return y >= 0 && y < this.height ? y : -1;
  }

  // The stored numbers of one texel, in words.
  spell(u, v) {
    const [x, y] = [this.column(u), this.row(v)];
    if (x < 0 || y < 0) return "";
    const numbers = [...this.layout].map((letter, channel) => {
      const code = this.codes[(y * this.width + x) * this.layout.length + channel];
      const value = this.type === "float16" ? fromHalf(code) : code;
      return `${letter} ${+value.toPrecision(7)}`;
    });
    return `${x + this.window[0]}, ${y + this.window[1]}:  ${numbers.join("  ")}`;
  }

  // A function that gives a row as RGBA, where 255 is white. Nothing is rounded or cut off.
  reader({ exposure, light }) {
    const { codes, layout, type, width } = this;
    const curve = (x) => (x <= 0.0031308 ? 12.92 * x : 1.055 * x ** (1 / 2.4) - 0.055);
    const tone = (x) => 255 * (light ? curve(x * exposure) : x * exposure);
    const same = (x) => 255 * x;
    const levels = (shown) => {
      if (type === "float32") return shown;
      const most = type === "uint8" ? 255 : 65535;
      const level = (_, code) => (type === "float16" ? shown(fromHalf(code)) : (code * 255) / most);
      const table = Float32Array.from({ length: most + 1 }, level);
      return (code) => table[code];
    };
    const [color, opacity] = [levels(tone), levels(same)];
    const [r, g, b] = ["RXL", "GYL", "BL"].map((any) =>
      [...layout].findIndex((c) => any.includes(c)),
    );
    const [a, count, rebuild] = [layout.indexOf("A"), layout.length, layout === "XY"];
    const out = new Float32Array(width * 4);
    return (y) => {
      for (let to = 0, from = y * width * count; to < out.length; to += 4, from += count) {
        out[to] = color(codes[from + r]);
        out[to + 1] = g < 0 ? 0 : color(codes[from + g]);
        out[to + 2] = b < 0 ? 0 : color(codes[from + b]);
        out[to + 3] = a < 0 ? 255 : opacity(codes[from + a]);
        if (rebuild) {
          // as a shader would
          const flat = (out[to] / 127.5 - 1) ** 2 + (out[to + 1] / 127.5 - 1) ** 2;
          out[to + 2] = Math.sqrt(Math.max(1 - flat, 0)) * 127.5 + 127.5;
        }
      }
      return out;
    };
  }
}

// What of a row is to be seen: "rgba", "rgb", one channel, or the "test" of alpha.
function chooseChannels(row, { channels, cutoff }) {
  const only = "rgba".indexOf(channels);
  if (channels === "rgba") return row;
  for (let at = 0; at < row.length; at += 4) {
    if (channels.length === 1) row[at] = row[at + 1] = row[at + 2] = row[at + only];
    row[at + 3] = channels === "test" && row[at + 3] < cutoff * 255 ? 0 : 255;
  }
  return row;
}

function sheetOf(image, { window, size }) {
  const canvas = make("canvas", { width: image.width, height: image.height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return { canvas, place: window.map((texels, at) => texels / size[at % 2]) };
}

function pictureOf(texels, look) {
  const [image, read] = [new ImageData(texels.width, texels.height), texels.reader(look)];
  for (let y = 0; y < texels.height; y++) {
    image.data.set(chooseChannels(read(y), look), y * texels.width * 4);
  }
  return sheetOf(image, texels);
}

// The largest difference in any channel that is shown, at each texel of `source`, and the worst.
function differenceOf(source, result, look) {
  const image = new ImageData(source.width, source.height);
  const words = new Uint32Array(image.data.buffer);
  const [readSource, readResult] = [source.reader(look), result.reader(look)];
  const middle = (at, axis) => (source.window[axis] + at + 0.5) / source.size[axis];
  const columns = Int32Array.from({ length: source.width }, (_, x) => result.column(middle(x, 0)));
  const worst = { gap: 0, u: 0.5, v: 0.5 };
  let changed = 0;
  for (let y = 0; y < source.height; y++) {
    const row = result.row(middle(y, 1));
    if (row < 0) continue;
    const [was, is] = [readSource(y), readResult(row)].map((each) => chooseChannels(each, look));
    for (let x = 0; x < source.width; x++) {
      if (columns[x] < 0) continue;
      const [i, j] = [x * 4, columns[x] * 4];
      let gap = Math.abs(was[i + 3] - is[j + 3]);
      // Nobody sees the colour of a clear texel.
      for (let c = was[i + 3] && is[j + 3] ? 0 : 3; c < 3; c++) {
        gap = Math.max(gap, Math.abs(was[i + c] - is[j + c]));
      }
      if (gap) changed++;
      if (gap > worst.gap) Object.assign(worst, { gap, u: middle(x, 0), v: middle(y, 1) });
      words[y * source.width + x] = HEAT_WORDS[Math.min(Math.ceil(gap * look.gain), 255)];
    }
  }
  return { ...sheetOf(image, source), worst, share: changed / words.length };
}
