// Prints buffer views that the npm encoder compressed, in every mode, filter and version, each
// with what the npm decoder makes of it.
import { MeshoptDecoder, MeshoptEncoder as encoder } from "meshoptimizer";

await Promise.all([MeshoptDecoder.ready, encoder.ready]);
const count = 300;
const views = [];

function add(source, byteStride, mode, filter, version) {
  const packed = encoder.encodeGltfBuffer(source, count, byteStride, mode, version);
  const plain = new Uint8Array(count * byteStride);
  MeshoptDecoder.decodeGltfBuffer(plain, count, byteStride, packed, mode, filter);
  const [data, expected] = [packed, plain].map((bytes) => Buffer.from(bytes).toString("hex"));
  views.push({ extension: { count, byteStride, mode, filter }, data, expected });
}

const units = Float32Array.from(
  Array.from({ length: count }, (_, i) => {
    const [a, b] = [i * 0.37, i * 0.11];
    return [Math.cos(a) * Math.cos(b), Math.sin(a) * Math.cos(b), Math.sin(b), 0];
  }).flat(),
);
const colors = units.map((value, i) => (i % 4 === 3 ? (i % 29) / 28 : Math.abs(value)));
for (const version of [0, 1]) {
  const attributes = (source, stride, filter) => add(source, stride, "ATTRIBUTES", filter, version);
  attributes(new Uint8Array(units.buffer), 16, "NONE");
  attributes(encoder.encodeFilterOct(units, count, 4, 8), 4, "OCTAHEDRAL");
  attributes(encoder.encodeFilterOct(units, count, 8, 12), 8, "OCTAHEDRAL");
  attributes(encoder.encodeFilterQuat(units, count, 8, 12), 8, "QUATERNION");
  attributes(encoder.encodeFilterExp(units, count, 16, 15), 16, "EXPONENTIAL");
  attributes(encoder.encodeFilterColor(colors, count, 4, 6), 4, "COLOR");
  attributes(encoder.encodeFilterColor(colors, count, 8, 12), 8, "COLOR");
}
for (const Type of [Uint16Array, Uint32Array]) {
  const indices = new Uint8Array(Type.from({ length: count }, (_, i) => (i * 7) % 101).buffer);
  for (const mode of ["TRIANGLES", "INDICES"]) add(indices, Type.BYTES_PER_ELEMENT, mode, "NONE");
}
console.log(JSON.stringify(views));
