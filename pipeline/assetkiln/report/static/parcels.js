// Loads and unpacks what parcels.py wrote. A small parcel is in the page, and a large one is a
// script of its own, which is fetched only when a viewer opens it.
"use strict";

const NUMBERS = {
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  float16: Uint16Array,
  float32: Float32Array,
};
const BITS = { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array };
const arriving = new Map();

function parcelArrives(name, text) {
  arriving.set(name, text);
}

async function parcelText(name) {
  if (byId(name)) return byId(name).textContent;
  const script = make("script", { src: `${name}.js` });
  await new Promise((resolve, reject) => {
    script.onload = resolve;
    script.onerror = () => reject(new Error(`assets/${name}.js is missing from the report.`));
    document.head.append(script);
  });
  const text = arriving.get(name);
  arriving.delete(name);
  script.remove();
  return text;
}

async function openParcel({ name }) {
  const letters = atob(await parcelText(name));
  const packed = new Uint8Array(letters.length);
  for (let at = 0; at < packed.length; at++) packed[at] = letters.charCodeAt(at);
  const stream = new Response(packed).body.pipeThrough(new DecompressionStream("deflate"));
  const whole = await new Response(stream).arrayBuffer();
  const length = new DataView(whole).getUint32(0, true);
  const header = JSON.parse(new TextDecoder().decode(new Uint8Array(whole, 4, length)));
  const body = new Uint8Array(whole, 4 + length);
  return { header, body, array: (place, like) => unpack(body, place, like) };
}

function unpack(body, [type, start, count, columns, colors], like) {
  const size = NUMBERS[type].BYTES_PER_ELEMENT;
  const bits = new BITS[size](count * columns);
  const bytes = new Uint8Array(bits.buffer);
  const stride = size * columns;
  for (let plane = 0; plane < stride; plane++) {
    const from = start + plane * count;
    for (let row = 0; row < count; row++) bytes[row * stride + plane] = body[from + row];
  }
  for (let at = 0; colors && at < bits.length; at += columns) {
    bits[at] += bits[at + 1];
    bits[at + 2] += bits[at + 1];
  }
  const [base, across] = like ? [new BITS[size](like.buffer), like.length / count] : [null, 0];
  for (let column = 0; column < columns; column++) {
    for (let row = 0, at = column; row < count; row++, at += columns) {
      if (column < across) bits[at] += base[row * across + column];
      else if (row) bits[at] += bits[at - columns];
    }
  }
  return new NUMBERS[type](bits.buffer);
}
